"""Floods of packets, from one source, a botnet, or forged sources, at one host or over a whole subnet."""

import itertools
from collections.abc import Iterator
from functools import partial

from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim, raw_source_ports
from tools.corpus.traffic import datagrams, wire
from tools.corpus.traffic.datagrams import Icmp
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Host, Scene, covering
from tools.corpus.traffic.targets import Port, Target, disown
from tools.corpus.traffic.tcp import MSS_OPTION, Connection
from tools.corpus.traffic.wire import ACK, ESP, FIN, GRE, PSH, RST, SYN, Packet

_FLAGS = {"syn": (SYN,), "ack": (ACK, ACK, ACK | PSH), "rst-fin": (RST, RST | ACK, FIN, FIN | ACK)}
_SERVICES = (80, 80, 443, 443, 22, 25, 53, 8080, 3389)
_OTHER_PROTOCOLS = (2, 4, 33, 41, 46, 51, 89, 103, 112, 115, 132, 136, 253, 255)


def flood_pace(dice: Dice) -> tuple[int, float]:
    """A number of packets, and how many go in a second. Fast floods are short, to keep files small."""
    rate = dice.spread(100, 50_000)
    return min(int(rate * dice.spread(2, 40)), dice.count(1200, 5000)), rate


def flood_sources(scene: Scene, origin: str) -> tuple[Host | None, Iterator[bytes]]:
    dice = scene.dice
    if origin == "single":
        attacker = pick_attacker(scene)
        return attacker, itertools.repeat(attacker.address)
    if origin == "forged":
        return None, (scene.internet_address() for _ in itertools.count())
    bots = [scene.internet_address() for _ in range(dice.count(8, 500))]
    return None, (dice.choice(bots) for _ in itertools.count())


def _payloads(dice: Dice) -> Iterator[bytes]:
    if dice.chance(0.25):
        return (dice.randbytes(dice.randint(1, 1400)) for _ in itertools.count())
    size = dice.choice((0, dice.count(1, 100), dice.count(16, 1400), 512, 1024, 1400))
    if dice.chance(0.5):
        return itertools.repeat(b"X" * size)
    return (dice.randbytes(size) for _ in itertools.count())


class _Flooder:
    """Makes the packets of one flood."""

    def __init__(self, scene: Scene, kind: str, one_flow: bool, single: bool) -> None:
        dice = self._dice = scene.dice
        self._kind = kind
        self.port = dice.choice(_SERVICES) if dice.chance(0.75) else dice.randrange(1, 65536)
        # From one source, small datagrams to random ports would be a scan.
        self.random_ports = kind == "udp" and not one_flow and dice.chance(0.3)
        self._source_ports = raw_source_ports(scene, not single, (53, 20, 80) * (kind == "syn"))
        if one_flow:
            self._source_ports = itertools.repeat(dice.randrange(1024, 65536))
        self._flags = dice.choice(_FLAGS.get(kind, (0,)))
        self._options = MSS_OPTION * (kind == "syn" and dice.chance(0.4))
        carries_data = kind in ("udp", "icmp") or (kind != "rst-fin" and dice.chance(0.25))
        self._payloads = _payloads(dice) if carries_data else itertools.repeat(b"")
        if self.random_ports and single:
            self._payloads = itertools.repeat(dice.blob(300, 1400))
        elif kind == "icmp":
            self._payloads = itertools.repeat(bytes(dice.choice((0, 56, 56, dice.count(8, 1400), 1400))))
        self._sequence = dice.getrandbits(32) if one_flow and dice.chance(0.5) else None
        self._words = itertools.count(dice.getrandbits(15) << 16, dice.choice((0, 1, 1, 256)))

    def packet(self, time: float, src: bytes, dest: bytes) -> Packet:
        dice, payload = self._dice, next(self._payloads)
        if self._kind == "icmp":
            return wire.icmp(time, src, dest, Icmp.ECHO.at(src), next(self._words), payload)
        source = src, next(self._source_ports)
        if self._kind == "udp":
            return wire.udp(
                time, source, (dest, dice.randrange(1, 65536) if self.random_ports else self.port), payload
            )
        numbers = self._sequence or dice.getrandbits(32), dice.getrandbits(32) if self._flags & ACK else 0
        return wire.tcp(time, source, (dest, self.port), self._flags, *numbers, payload, self._options)


def flood(
    kind: str, origin: str, scene: Scene, one_flow: bool = False, pace: tuple[int, float] | None = None
) -> Attack:
    dice = scene.dice
    attacker, sources = flood_sources(scene, origin)
    target, flooder = Target(scene, pick_victim(scene)), _Flooder(scene, kind, one_flow, origin == "single")
    count, rate = pace or flood_pace(dice)
    state = dice.choices((Port.OPEN, Port.CLOSED, Port.FILTERED), (5, 3, 2))[0]
    if flooder.random_ports and state is Port.OPEN:
        state = Port.CLOSED
    backlog, answered_share = dice.count(128, 1024), dice.choice((1, 1, 1, dice.random(), 0))
    disowns = dice.chance(0.6)
    for index, time in enumerate(dice.paced(count, rate)):
        packet = flooder.packet(time, next(sources), target.host.address)
        scene.add(packet)
        syn_ack = target.react(packet, state) if index < backlog or dice.chance(answered_share) else None
        if syn_ack and attacker and disowns:
            disown(scene, attacker, syn_ack)
        elif syn_ack and index < backlog and not one_flow:
            scene.packets += [syn_ack._replace(time=syn_ack.time + wait) for wait in (1, 3, 7)]
    port = "random ports" if flooder.random_ports else f"port {flooder.port}"
    words = f"{kind} flood ({origin}) of {count} packets at {rate:.0f}/s, {port}, {state.value}"
    attacked = None if flooder.random_ports or kind == "icmp" else flooder.port
    return Attack(attacker, target.host, words, attacked if attacked and state is Port.OPEN else 80, attacked)


def sustained_flood(scene: Scene) -> Attack:
    dice = scene.dice
    pace = dice.count(40_000, 60_000), dice.spread(2000, 50_000)
    return flood(
        dice.choice(("syn", "syn", "udp", "icmp")), dice.choice(("single", "forged")), scene, pace=pace
    )


def ack_flood_in_connection(scene: Scene) -> Attack:
    """Bare acknowledgements on one established connection, or on one that never was."""
    dice = scene.dice
    if dice.chance(0.5):
        return flood("ack", "single", scene, one_flow=True)
    attacker, victim, port = pick_attacker(scene), pick_victim(scene), dice.choice((80, 443, 8080))
    count, rate = flood_pace(dice)
    connection = Connection(scene, attacker, victim, port, 0).open()
    start = connection.time
    for time in dice.paced(count, rate):
        connection.time = start + time
        connection.emit(connection.client, ACK)
    return Attack(attacker, victim, f"{count} ACKs at {rate:.0f}/s in an established connection", port)


def carpet(kind: str, scene: Scene) -> Attack:
    """A flood spread so thinly over a subnet that no one address need stand out."""
    dice = scene.dice
    origin = dice.choice(("forged", "forged", "forged", "botnet"))
    (_, sources), flooder = flood_sources(scene, origin), _Flooder(scene, kind, False, False)
    addresses, live_share = (
        scene.subnet(2 ** dice.randint(8, 12) - 2),
        dice.choice((0, dice.spread(0.02, 0.6))),
    )
    live = {
        address: Target(scene, scene.host_at(address)) for address in addresses if dice.chance(live_share)
    }
    state, in_turn, rate = dice.choice((Port.OPEN, Port.CLOSED)), dice.chance(0.3), dice.spread(300, 50_000)
    count = max(min(int(rate * 20), dice.count(2500, 7000)), len(addresses))
    for index, time in enumerate(dice.paced(count, rate)):
        dest = addresses[index % len(addresses)] if in_turn else dice.choice(addresses)
        packet = datagrams.send(scene, flooder.packet(time, next(sources), dest))
        if dest in live:
            live[dest].react(packet, state)
    served = dice.choice(list(live.values())).host if live else None
    words = f"{kind} flood ({origin}) of {count} packets at {rate:.0f}/s over {len(addresses)} addresses"
    return Attack(None, served, words, flooder.port, network=covering(addresses))


def _protocol_header(dice: Dice, protocol: int) -> bytes:
    if protocol == GRE:
        return dice.choice((b"\0\0\x08\0", b"\0\0\x65\x58", b"\0\0\0\0", b""))
    return dice.randbytes(4) * (protocol == ESP and dice.chance(0.5))


def protocol_flood(protocols: tuple[int, ...], scene: Scene) -> Attack:
    """Junk under an IP protocol that has no ports."""
    dice, origin = scene.dice, scene.dice.choice(("single", "single", "botnet", "forged"))
    (attacker, sources), target = flood_sources(scene, origin), Target(scene, pick_victim(scene))
    (count, rate), protocol = flood_pace(dice), dice.choice(protocols)
    header, size = _protocol_header(dice, protocol), dice.choice((dice.count(24, 1400), 512, 1400))
    state, constant = dice.choice((Port.CLOSED, Port.FILTERED)), dice.chance(0.3)
    for time in dice.paced(count, rate):
        junk = b"X" * size if constant else b"\x07" + dice.randbytes(size)  # never the start of an IP header
        packet = Packet(time, next(sources), target.host.address, protocol, header + junk)
        target.react(datagrams.send(scene, packet), state)
    return Attack(
        attacker, target.host, f"IP protocol {protocol} flood ({origin}) of {count} packets at {rate:.0f}/s"
    )


VARIANTS: dict[str, Variant] = {
    **{
        f"dos-{kind}{'' if origin == 'single' else '-' + origin}": partial(flood, kind, origin)
        for kind in (*_FLAGS, "udp", "icmp")
        for origin in ("single", "botnet", "forged")
    },
    "dos-udp-one-flow": partial(flood, "udp", "single", one_flow=True),
    "dos-syn-one-flow": partial(flood, "syn", "single", one_flow=True),
    "dos-ack-one-flow": ack_flood_in_connection,
    "dos-sustained": sustained_flood,
    **{f"dos-carpet-{kind}": partial(carpet, kind) for kind in ("syn", "udp", "icmp")},
    "dos-gre": partial(protocol_flood, (GRE,)),
    "dos-esp": partial(protocol_flood, (ESP,)),
    "dos-ip-protocol": partial(protocol_flood, _OTHER_PROTOCOLS),
}
