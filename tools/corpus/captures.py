"""One generated capture: a variant, its surroundings, what the tap does to both, and their labels."""

from collections.abc import Sequence
from typing import NamedTuple

from tools.corpus.attacks.attack import Act
from tools.corpus.labelling import ALL_NORMAL, Label, after_first_round, label_attacks, without_noise
from tools.corpus.ordinary.monitoring import MONITORS
from tools.corpus.surroundings import add_bystanders, add_history, add_unlucky_clients
from tools.corpus.traffic import everyday
from tools.corpus.traffic.noise import add_noise
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.wire import Packet, in_order
from tools.corpus.transforms import TRANSFORMS
from tools.corpus.variants import ATTACKS, MAY_START_LATE, NOISY, ORDINARY

_ALONE_SHARE = 0.1
_HISTORY_SHARE = 0.35
_LONG_ATTACK_SECONDS = 600


class Capture(NamedTuple):
    packets: list[Packet]
    labels: list[Label]
    acts: Sequence[Act] = ()


def _tapped(scene: Scene, packets: list[Packet], tap: str) -> list[Packet]:
    return TRANSFORMS[tap](in_order(packets), scene.dice) if tap else in_order(packets)


def ordinary_capture(variant: str, seed: str, tap: str = "") -> Capture:
    scene = Scene(seed, version=4 if variant in NOISY else None)
    dice = scene.dice
    ORDINARY[variant](scene)
    if variant in MAY_START_LATE and dice.chance(_HISTORY_SHARE):
        end = max(packet.time for packet in scene.packets)
        everyday.office(
            scene, [scene.local(), scene.local()], -dice.spread(60, 20_000), end, dice.count(10, 60)
        )
    packets, labels = _tapped(scene, scene.packets, tap), [ALL_NORMAL]
    if variant in MONITORS and packets:
        labels = [after_first_round(packets)]
    return Capture(packets, without_noise(labels) if variant in NOISY else labels)


def attack_capture(variant: str, seed: str, tap: str = "", background: Sequence[Packet] = ()) -> Capture:
    # Only hosts that both send and receive: no broadcast or multicast address.
    residents = {packet.src for packet in background} & {packet.dest for packet in background}
    scene = Scene(seed, version=4 if variant in NOISY else None, residents=sorted(residents))
    dice, acts = scene.dice, ATTACKS[variant](scene)
    for act in () if dice.chance(_ALONE_SHARE) else acts:
        add_bystanders(scene, act, busy=not background)
        add_unlucky_clients(scene, act)
        if dice.chance(0.7 if act.end - act.start > _LONG_ATTACK_SECONDS else _HISTORY_SHARE):
            add_history(scene, act)
    ordinary = [*scene.take(), *background, *(packet for act in acts for packet in act.attack.routine)]
    labels = label_attacks(acts, ordinary)
    if variant in NOISY:
        hosts = [act.attack.victim or scene.local() for act in acts]
        start, end = min(act.start for act in acts), max(act.end for act in acts)
        add_noise(scene, hosts, start - dice.spread(10, 600), end + 10)
        labels = without_noise(labels)
    hostile = [packet for act in acts for packet in act.packets]
    return Capture(_tapped(scene, hostile + ordinary + scene.take(), tap), labels, acts)
