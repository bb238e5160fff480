"""What every attack has: a description, two parties and a habit in source ports."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tools.corpus.traffic.scene import Host, Scene


class Attack(NamedTuple):
    attacker: Host | None
    """None when the sources are forged or many."""
    victim: Host | None
    """None when there are many."""
    parameters: str
    service: int = 80
    """The port on which honest clients use the victim."""
    reflected_from: int | None = None
    """The port of answers that a sensor takes for the victim's own connections."""


Variant = Callable[[Scene], Attack]


def pick_attacker(scene: Scene) -> Host:
    attacker = scene.resident() or scene.anywhere()
    attacker.unix = scene.dice.chance(0.92)
    return attacker


def pick_victim(scene: Scene) -> Host:
    return scene.resident() or (scene.local() if scene.dice.chance(0.8) else scene.remote())


def raw_source_ports(scene: Scene, fixed: bool = True, disguises: tuple[int, ...] = ()) -> Iterator[int]:
    """Source ports as tools that build their own packets choose them.

    `fixed` allows one port throughout, which may be one of `disguises`: ports that firewalls tend to trust.
    Give none for packets that would then pass for a server's replies, since the victim would be the source.
    """
    dice = scene.dice
    if fixed and dice.chance(0.55):
        disguised = dice.chance(0.2) and disguises
        return itertools.repeat(dice.choice(disguises) if disguised else dice.randrange(32768, 65536))
    if dice.chance(0.5):
        return (1024 + index % 64512 for index in itertools.count(dice.count(1, 60000)))
    return (dice.randrange(1024, 65536) for _ in itertools.count())
