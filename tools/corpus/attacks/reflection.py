"""Answers to requests that the victim never made."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

from tools.corpus.attacks.attack import Attack, Variant, pick_victim
from tools.corpus.attacks.floods import flood_pace
from tools.corpus.traffic import ber, datagrams, everyday, wire
from tools.corpus.traffic.datagrams import Icmp
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Scene, covering
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.tcp import MSS_OPTION
from tools.corpus.traffic.wire import ACK, RST, SYN, Packet

_SSDP = b"HTTP/1.1 200 OK\r\nCACHE-CONTROL: max-age=120\r\nST: upnp:rootdevice\r\nUSN: uuid:"
_LDAP_ENTRY = ber.APPLICATION | 4

AMPLIFIERS: dict[int, Callable[[Dice, int], bytes]] = {
    19: lambda dice, size: (bytes(range(33, 105)) + b"\r\n") * (size // 74),
    53: lambda dice, size: datagrams.dns_answer(dice, datagrams.dns_query(dice), size // 16),
    123: lambda dice, size: b"\xd7\x00\x03\x2a\0\6\0\x48" + dice.randbytes(432),
    389: lambda dice, size: ber.element(ber.SEQUENCE, ber.integer(1), ber.element(_LDAP_ENTRY, bytes(size))),
    1900: lambda dice, size: _SSDP.ljust(dice.randint(260, 380), b"0") + b"\r\n\r\n",
    3702: lambda dice, size: b'<?xml version="1.0"?><soap:Envelope>'.ljust(size),
    11211: lambda dice, size: b"\0\1\0\0\0\x40\0\0VALUE a 0 90000\r\n".ljust(1400, b"x"),
}
"""An answer from each port, of about the given size if the protocol leaves a choice."""


def _victim_ports(dice: Dice) -> Iterator[int]:
    if dice.chance(0.5):
        return itertools.repeat(dice.choice((80, 443, 53, 27015, dice.randrange(1024, 65536))))
    return (dice.randrange(1024, 65536) for _ in itertools.count())


def _reflect(
    scene: Scene,
    make: Callable[[float, bytes, bytes], list[Packet]],
    what: str,
    cost: int,
    carpet: bool = False,
) -> Attack:
    """`make` gives what one reflector sends at one time, which is about `cost` frames."""
    dice, victim = scene.dice, pick_victim(scene)
    addresses = [victim.address]
    if carpet or dice.chance(0.2):
        addresses = scene.subnet(2 ** dice.randint(8, 10) - 2) if carpet else scene.subnet(255)[-1:]
        victim = scene.host_at(addresses[0])
    manner = dice.choice(("silent", "silent", "complaining", "working", "working"))
    state = (
        Port.CLOSED
        if manner == "complaining" or (manner == "working" and dice.chance(0.4))
        else Port.FILTERED
    )
    count, rate = flood_pace(dice)
    count, rate = max(count // cost, 300), max(rate / cost, 60)
    if manner == "working":
        everyday.office(scene, [victim], -dice.spread(5, 300), count / rate + 1, dice.count(10, 60))
    routine, target = scene.take(), Target(scene, victim)
    reflectors = [scene.internet_address() for _ in range(dice.count(20, 3000))]
    for time in dice.paced(count, rate):
        for packet in make(time, dice.choice(reflectors), dice.choice(addresses)):
            target.react(
                datagrams.send(scene, packet), state if packet.dest == victim.address else Port.FILTERED
            )
    words = f"{count} {what} at {rate:.0f}/s from {len(reflectors)} reflectors, {manner} victim"
    served = victim if manner == "working" else None
    return Attack(None, served, words, network=covering(addresses), routine=routine)


def amplify(
    services: tuple[int, ...], scene: Scene, fragmented: bool = False, carpet: bool = False
) -> Attack:
    dice = scene.dice
    used, ports = dice.sample(services, dice.count(1, len(services))), _victim_ports(dice)
    size = dice.count(1600, 4000) if fragmented else dice.count(200, 1380)
    answers = [(port, AMPLIFIERS[port](dice, int(size * dice.uniform(0.9, 1)))) for port in used * 4]
    train = dice.count(1, 10) if used[0] in (123, 1900, 11211) else 1

    def make(time: float, reflector: bytes, victim: bytes) -> list[Packet]:
        (service, answer), dest = dice.choice(answers), (victim, next(ports))
        return [wire.udp(time + index * 2e-5, (reflector, service), dest, answer) for index in range(train)]

    return _reflect(scene, make, f"answers from ports {sorted(used)}", train * (size // 1480 + 1), carpet)


def reflect_segments(scene: Scene) -> Attack:
    """Servers answer forged SYNs, and may repeat themselves."""
    dice = scene.dice
    services, ports = dice.sample((80, 443, 22, 179, 25), dice.count(1, 3)), _victim_ports(dice)
    waits, closed_share = dice.choice(((0,), (0,), (0, 1, 3))), dice.choice((0, 0, 0.1))

    def make(time: float, reflector: bytes, victim: bytes) -> list[Packet]:
        ends, number = ((reflector, dice.choice(services)), (victim, next(ports))), dice.getrandbits(32)
        if dice.chance(closed_share):
            return [wire.tcp(time, *ends, RST | ACK, 0, number)]
        return [
            wire.tcp(time + wait, *ends, SYN | ACK, number, ~number, options=MSS_OPTION) for wait in waits
        ]

    return _reflect(scene, make, "SYN-ACKs", len(waits))


def smurf(scene: Scene) -> Attack:
    dice, victim = scene.dice, pick_victim(scene)
    reflectors = scene.subnet(dice.count(10, 250))
    (count, rate), size = flood_pace(dice), dice.choice((56, 512, 1024))
    for index, time in enumerate(dice.paced(count, rate)):
        round_number, reflector = divmod(index, len(reflectors))
        datagrams.ping(
            scene, time, reflectors[reflector], victim.address, round_number, size, Icmp.ECHO_REPLY
        )
    return Attack(None, victim, f"{count} echo replies at {rate:.0f}/s from {len(reflectors)} reflectors")


VARIANTS: dict[str, Variant] = {
    "dos-smurf": smurf,
    "dos-reflection-dns": partial(amplify, (53,)),
    "dos-reflection-ntp": partial(amplify, (123,)),
    "dos-reflection-other": partial(amplify, (19, 389, 1900, 3702, 11211)),
    "dos-reflection-fragments": partial(amplify, (53, 389), fragmented=True),
    "dos-reflection-carpet": partial(amplify, (53, 123, 389, 1900), carpet=True),
    "dos-reflection-syn-ack": reflect_segments,
}
