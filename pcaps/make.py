"""python -m pcaps.make: writes the sample captures and their labels beside this file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tools.corpus.attacks.attack import Variant, perform
from tools.corpus.attacks.floods import flood
from tools.corpus.attacks.guessing import guess
from tools.corpus.attacks.probes import port_scan
from tools.corpus.labelling import ALL_NORMAL, Label, label_attacks, write_labels
from tools.corpus.surroundings import add_bystanders
from tools.corpus.traffic import everyday
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.wire import WHOLE, in_order, write_pcap

EPOCH = 1_767_258_000  # 2026-01-01 09:00 UTC

# The corpus's seeds start with a number, so it never holds these scenes.
_BYSTANDER_SEED = "sample/bystanders/17"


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


SAMPLES: dict[str, tuple[str, Callable[[Scene], list[Label]]]] = {
    "ordinary": ("sample/ordinary", _ordinary),
    "scan": ("sample/scan/5", partial(_attack, "probe", partial(port_scan, "syn", pace=(500, 120)))),
    "flood": ("sample/flood/4", partial(_attack, "dos", partial(flood, "syn", "single", pace=(900, 300)))),
    "guessing": ("sample/guessing/5", partial(_attack, "r2l", partial(guess, "ftp", pace=(60, 4)))),
}


def make(folder: Path) -> None:
    for name, (seed, fill) in SAMPLES.items():
        scene = Scene(seed, version=4, reserved=True)
        write_labels(folder / f"{name}.labels.csv", fill(scene), EPOCH)
        write_pcap(folder / f"{name}.pcap", in_order(scene.packets), EPOCH, WHOLE)


if __name__ == "__main__":
    make(Path(__file__).parent)
