"""What every attack has: a description, two parties and a habit in source ports."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from ipaddress import ip_address
from typing import NamedTuple

from tools.corpus.traffic.scene import Host, Network, Scene
from tools.corpus.traffic.wire import Packet

CLEARANCE_SECONDS = 10.0
"""The least time between two attacks from one source on one port: over twice a tap's worst clock error."""


class Attack(NamedTuple):
    attacker: Host | None
    """None when the sources are forged or many."""
    victim: Host | None
    """The victim, or one of them, if it has honest clients."""
    parameters: str
    service: int = 80
    """The port on which honest clients use the victim."""
    port: int | None = None
    """The attacked port, if there is just one."""
    network: Network | None = None
    """What is attacked, if that is not just `victim`."""
    routine: Sequence[Packet] = ()
    """Ordinary traffic that belongs to the story."""
    honest_login: Callable[[Host, Host, float, bool], None] | None = None
    """Logs a client in to a server at a time, perhaps after a typo."""


Variant = Callable[[Scene], Attack]


class Act(NamedTuple):
    """An attack with its packets, and the victim's reactions to them."""

    variant: str
    attack: Attack
    packets: list[Packet]
    start: float
    end: float

    @property
    def kind(self) -> str:
        return self.variant.partition("-")[0]

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def attacker(self) -> str:
        return _address_of(self.attack.attacker)

    @property
    def victim(self) -> str:
        if network := self.attack.network:
            return str(network if network.num_addresses > 1 else network[0])
        return _address_of(self.attack.victim)

    def starting_at(self, start: float) -> "Act":
        packets, routine = (
            [packet._replace(time=packet.time + start - self.start) for packet in part]
            for part in (self.packets, self.attack.routine)
        )
        return Act(self.variant, self.attack._replace(routine=routine), packets, start, start + self.seconds)


def _address_of(host: Host | None) -> str:
    return str(ip_address(host.address)) if host else ""


def perform(name: str, variant: Variant, scene: Scene) -> Act:
    """Runs a variant in an empty scene, and leaves it empty."""
    attack, packets = variant(scene), scene.take()
    times = [packet.time for packet in packets]
    return Act(name, attack, packets, min(times), max(times))


def pick_attacker(scene: Scene) -> Host:
    if scene.attacker:
        return scene.attacker
    attacker = scene.resident() or scene.anywhere()
    attacker.unix = scene.dice.chance(0.92)
    return attacker


def pick_victim(scene: Scene) -> Host:
    return scene.victim or scene.resident() or (scene.local() if scene.dice.chance(0.8) else scene.remote())


def raw_source_ports(scene: Scene, fixed: bool = True, disguises: tuple[int, ...] = ()) -> Iterator[int]:
    """Source ports as tools that build their own packets choose them.

    `fixed` allows one port throughout, which may be one of `disguises`: ports that firewalls tend to trust.
    """
    dice = scene.dice
    if fixed and dice.chance(0.55):
        disguised = dice.chance(0.2) and disguises
        return itertools.repeat(dice.choice(disguises) if disguised else dice.randrange(32768, 65536))
    if dice.chance(0.5):
        return (1024 + index % 64512 for index in itertools.count(dice.count(1, 60000)))
    return (dice.randrange(1024, 65536) for _ in itertools.count())
