"""What an imperfect tap does to traffic. Each takes packets in time order."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from featurize.packets import TCP, UDP
from tools.corpus.traffic import sctp, wire
from tools.corpus.traffic.datagrams import is_error
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.wire import Packet, in_order

MOST_CLOCK_ERROR = 4.0


def conversation_of(packet: Packet) -> frozenset[bytes]:
    ports = packet.data[:4] if packet.protocol in (TCP, UDP, sctp.PROTOCOL) else b""
    return frozenset((packet.src + ports[:2], packet.dest + ports[2:]))


def _with_directions(packets: Iterable[Packet]) -> Iterator[tuple[Packet, bool]]:
    """Each packet, and whether it is a request. Whoever speaks first makes the requests."""
    openers: dict[frozenset[bytes], bytes] = {}
    fragmented: dict[tuple[bytes, int], bool] = {}
    for packet in packets:
        fragment = packet.fragment
        if fragment and fragment.offset:
            yield packet, fragmented.get((packet.src, fragment.identifier), True)
            continue
        asks = not is_error(packet) and openers.setdefault(conversation_of(packet), packet.src) == packet.src
        if fragment:
            fragmented[packet.src, fragment.identifier] = asks
        yield packet, asks


def _one_way(requests: bool, packets: list[Packet], dice: Dice) -> list[Packet]:
    return [packet for packet, asks in _with_directions(packets) if asks == requests]


def _mid_stream(packets: list[Packet], dice: Dice) -> list[Packet]:
    return packets[int(len(packets) * dice.uniform(0.2, 0.6)) :]


def _duplicated(packets: list[Packet], dice: Dice) -> list[Packet]:
    share, delay = dice.choice((1, 1, 0.5)), dice.spread(1e-6, 2e-4)
    copies = [packet._replace(time=packet.time + delay) for packet in packets if dice.chance(share)]
    return in_order(packets + copies)


def _lossy(packets: list[Packet], dice: Dice) -> list[Packet]:
    loss = dice.choice((dice.spread(0.01, 0.25), dice.uniform(0.15, 0.25)))
    return [packet for packet in packets if not dice.chance(loss)]


def _two_clocks(sign: int, packets: list[Packet], dice: Dice) -> list[Packet]:
    """The two directions are stamped apart, and merged by their stamps or left in the order of arrival."""
    error = sign * dice.spread(0.0002, MOST_CLOCK_ERROR)
    stamped = [
        packet if asks else packet._replace(time=packet.time + error)
        for packet, asks in _with_directions(packets)
    ]
    return in_order(stamped) if dice.chance(0.8) else stamped


def _snapped(packets: list[Packet], dice: Dice) -> list[Packet]:
    snap_bytes = dice.choice((96, 128))
    return [wire.snapped(packet, snap_bytes) for packet in packets]


TRANSFORMS: dict[str, Callable[[list[Packet], Dice], list[Packet]]] = {
    "requests-only": partial(_one_way, True),
    "replies-only": partial(_one_way, False),
    "mid-stream": _mid_stream,
    "duplicated": _duplicated,
    "lossy": _lossy,
    "replies-early": partial(_two_clocks, -1),
    "replies-late": partial(_two_clocks, 1),
    "snapped": _snapped,
}
KEEPING_ATTACKS = tuple(name for name in TRANSFORMS if name not in ("replies-only", "mid-stream"))
"""Those that leave an attack's own packets, from its start."""
