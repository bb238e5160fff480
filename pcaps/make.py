"""python -m pcaps.make: writes the sample captures and their labels beside this file."""

from collections.abc import Callable
from functools import partial
from ipaddress import ip_address
from pathlib import Path

from tools.corpus.attacks.attack import Variant, perform
from tools.corpus.attacks.floods import flood
from tools.corpus.attacks.guessing import Guesser, guess
from tools.corpus.attacks.probes import Scanner, port_scan
from tools.corpus.labelling import ALL_NORMAL, Label, label_attacks, write_labels
from tools.corpus.surroundings import add_bystanders
from tools.corpus.traffic import everyday
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.wire import WHOLE, in_order, write_pcap

EPOCH = 1_767_258_000  # 2026-01-01 09:00 UTC

# The corpus's seeds start with a number, so it never holds these scenes.
_BYSTANDER_SEED = "sample/bystanders/17"
_OPEN_PORTS = (21, 22, 80, 443)
_GUESSING_START, _GUESSING_CONNECTIONS = 85, 40


def _ordinary(scene: Scene) -> list[Label]:
    everyday.office(scene, [scene.local() for _ in range(5)], 0, 60, actions=35)
    return [ALL_NORMAL]


def _attack(kind: str, variant: Variant, scene: Scene) -> list[Label]:
    act = perform(kind, variant, scene)
    scene.dice.seed(_BYSTANDER_SEED)  # few bystanders, to keep the file small
    add_bystanders(scene, act, busy=True)
    labels = label_attacks([act], scene.packets)
    scene.packets[:0] = act.packets
    return labels


def _break_in(scene: Scene) -> list[Label]:
    """A scan finds an FTP server, guessing follows, and the last password is right."""
    dice, server, clients = scene.dice, scene.local(), [scene.local() for _ in range(5)]
    scanner, guesser = Scanner(scene, "syn"), Guesser(scene, "ftp")
    scanner.host = guesser.host = attacker = scene.remote()
    guesser.tries, guesser.delay, target = 3, 0.05, Target(scene, server)
    for number, port in enumerate(dice.sample(range(1, 501), 500)):
        scanner.probe(10 + number / 60, target, port, Port.OPEN if port in _OPEN_PORTS else Port.CLOSED)
    for number in range(1, _GUESSING_CONNECTIONS + 1):
        guesser.session(server, _GUESSING_START + number / 2, succeeds=number == _GUESSING_CONNECTIONS)
    guesser.honest_login(clients[0], server, 2, mistypes=True)
    everyday.office(scene, clients, 0, 120, actions=20)
    source = str(ip_address(attacker.address))
    return [ALL_NORMAL, Label("probe", source), Label("r2l", source, start=_GUESSING_START)]


SAMPLES: dict[str, tuple[str, Callable[[Scene], list[Label]]]] = {
    "ordinary": ("sample/ordinary", _ordinary),
    "scan": ("sample/scan/5", partial(_attack, "probe", partial(port_scan, "syn", pace=(500, 120)))),
    "flood": ("sample/flood/4", partial(_attack, "dos", partial(flood, "syn", "single", pace=(900, 300)))),
    "guessing": ("sample/guessing/5", partial(_attack, "r2l", partial(guess, "ftp", pace=(60, 4)))),
    "break-in": ("sample/break-in", _break_in),
}


def make(folder: Path) -> None:
    for name, (seed, fill) in SAMPLES.items():
        scene = Scene(seed, version=4, reserved=True)
        write_labels(folder / f"{name}.labels.csv", fill(scene), EPOCH)
        write_pcap(folder / f"{name}.pcap", in_order(scene.packets), EPOCH, WHOLE)


if __name__ == "__main__":
    make(Path(__file__).parent)
