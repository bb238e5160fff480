"""Labels that tell each attack from the others and from ordinary traffic."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import NamedTuple

from featurize.flows.services import FIRST_EPHEMERAL_PORT, IS_SERVER_PORT
from featurize.packets import TCP, UDP
from tools.corpus.attacks.attack import CLEARANCE_SECONDS, Act
from tools.corpus.attacks.reflection import AMPLIFIERS
from tools.corpus.traffic import wire
from tools.corpus.traffic.noise import OTHER_NETWORKS
from tools.corpus.traffic.wire import ACK, RST, SYN, Packet
from tools.corpus.transforms import conversation_of


class Label(NamedTuple):
    """A row of a labels file. An empty cell matches anything, and the last matching row wins."""

    kind: str
    src_ip: str = ""
    dest_ip: str = ""
    dest_port: str = ""
    start: float | None = None
    end: float | None = None


ALL_NORMAL = Label("normal")
_RETRY_SECONDS = 2


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])


def time_text(time: float | None, epoch: int) -> str:
    return "" if time is None else f"{epoch + time:.6f}"


def write_labels(path: Path, labels: Sequence[Label], epoch: int) -> None:
    columns = ("class", *Label._fields[1:])
    if all(label.start is None for label in labels):
        write_csv(path, columns[:-2], (label[:-2] for label in labels))
    else:
        rows = ((*row[:-2], time_text(row.start, epoch), time_text(row.end, epoch)) for row in labels)
        write_csv(path, columns, rows)


def label_attacks(acts: Sequence[Act], ordinary: Sequence[Packet]) -> list[Label]:
    """All that an attacker opens, or all that reaches the victim of many sources, but for honest pairs."""
    blamed: list[Label] = []
    for act in sorted(acts, key=lambda act: bool(act.attacker)):
        label = Label(act.kind, src_ip=act.attacker) if act.attacker else Label(act.kind, dest_ip=act.victim)
        if act.attacker and any(earlier.src_ip == act.attacker for earlier in blamed):
            margin = CLEARANCE_SECONDS / 2
            port = str(act.attack.port or "")
            label = Label(act.kind, act.attacker, act.victim, port, act.start - margin, act.end + margin)
        blamed.append(label)
        blamed += (
            label._replace(src_ip=label.dest_ip, dest_ip=label.src_ip, dest_port=str(port))
            for port in sorted(set(_ports_of_seeming_replies(act.packets)))
        )
    return [ALL_NORMAL, *blamed, *_honest_pairs(blamed, ordinary)]


def _ports_of_seeming_replies(packets: Sequence[Packet]) -> Iterator[int]:
    """The source ports of opening packets that pass for a server's, so that either end may be the source."""
    seen = set()
    for packet in packets:
        if packet.protocol not in (TCP, UDP) or (packet.fragment and packet.fragment.offset):
            continue
        if (conversation := conversation_of(packet)) not in seen:
            seen.add(conversation)
            if _passes_for_a_reply(packet):
                yield wire.ports(packet)[0]


def _passes_for_a_reply(packet: Packet) -> bool:
    src_port, dest_port = wire.ports(packet)
    from_server = src_port < 1024 or src_port in AMPLIFIERS or bool(IS_SERVER_PORT[src_port])
    if packet.protocol == UDP:
        return from_server
    flags, payload = wire.flags_and_payload(packet)
    downhill = bool(payload) and src_port < FIRST_EPHEMERAL_PORT <= dest_port
    return bool(flags & (ACK | RST) and (flags & SYN or from_server or downhill))


def _honest_pairs(blamed: Sequence[Label], ordinary: Sequence[Packet]) -> list[Label]:
    pairs = {(packet.src, packet.dest) for packet in ordinary}
    pairs |= {(dest, src) for src, dest in pairs}  # the originator may be a side that the tap never saw
    cells = {(label.src_ip, label.dest_ip) for label in blamed}
    rules = [[ip_network(cell) if cell else None for cell in rule] for rule in cells]
    return [
        Label("normal", str(pair[0]), str(pair[1]))
        for pair in ((ip_address(src), ip_address(dest)) for src, dest in sorted(pairs))
        if any(
            all(network is None or host in network for host, network in zip(pair, rule, strict=True))
            for rule in rules
        )
    ]


def after_first_round(packets: Sequence[Packet]) -> Label:
    """A monitor's first round cannot be told from a sweep, so its traffic is normal only from then on."""
    first_checks: dict[tuple[frozenset[bytes], int], frozenset[bytes]] = {}
    end = packets[0].time
    for packet in packets:
        service = min(wire.ports(packet)) if packet.protocol in (TCP, UDP) else 0
        target, conversation = (frozenset((packet.src, packet.dest)), service), conversation_of(packet)
        if target not in first_checks:
            first_checks[target] = conversation
            end = max(end, packet.time + _RETRY_SECONDS)
        elif packet.protocol == TCP and first_checks[target] == conversation:
            end = max(end, packet.time + 0.001)
    return Label("normal", start=end)


def without_noise(labels: Sequence[Label]) -> list[Label]:
    """The same rows, matching nothing that comes from the Internet's background noise or answers it."""
    return [
        label._replace(src_ip=src, dest_ip=dest)
        for label in labels
        for src in ([label.src_ip] if label.src_ip else OTHER_NETWORKS)
        for dest in ([label.dest_ip] if label.dest_ip else OTHER_NETWORKS)
    ]
