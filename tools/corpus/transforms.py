"""What an imperfect tap does to traffic. Each takes packets in time order."""

from collections.abc import Callable
from functools import partial

from featurize.packets import TCP, UDP
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.wire import Packet, in_order


def _one_way(requests: bool, packets: list[Packet], dice: Dice) -> list[Packet]:
    """One direction of each conversation. Whoever speaks first makes the requests."""
    openers: dict[frozenset[bytes], bytes] = {}
    kept = []
    for packet in packets:
        ports = packet.data[:4] if packet.protocol in (TCP, UDP) and not packet.fragment else b""
        conversation = frozenset((packet.src + ports[:2], packet.dest + ports[2:]))
        if (openers.setdefault(conversation, packet.src) == packet.src) == requests:
            kept.append(packet)
    return kept


def _mid_stream(packets: list[Packet], dice: Dice) -> list[Packet]:
    return packets[int(len(packets) * dice.uniform(0.2, 0.6)) :]


def _duplicated(packets: list[Packet], dice: Dice) -> list[Packet]:
    share, delay = dice.choice((1, 1, 0.5)), dice.spread(1e-6, 2e-4)
    copies = [packet._replace(time=packet.time + delay) for packet in packets if dice.chance(share)]
    return in_order(packets + copies)


def _lossy(packets: list[Packet], dice: Dice) -> list[Packet]:
    loss = dice.spread(0.01, 0.25)
    return [packet for packet in packets if not dice.chance(loss)]


TRANSFORMS: dict[str, Callable[[list[Packet], Dice], list[Packet]]] = {
    "requests-only": partial(_one_way, True),
    "replies-only": partial(_one_way, False),
    "mid-stream": _mid_stream,
    "duplicated": _duplicated,
    "lossy": _lossy,
}
