"""Decoded packets built directly, for tests of the connection table and the windows."""

import ipaddress
from typing import NamedTuple

import numpy as np

from featurize.flows import Extractor
from featurize.packets import ICMP, ICMPV6, PACKET, TCP, UDP, PacketBatch
from featurize.schema import COLUMNS, SECOND, SNAPSHOT

EPOCH = 1_600_000_000 * SECOND
CLIENT, SERVER = ("192.0.2.1", 40000), ("198.51.100.2", 80)
TCP_FLAGS = {"F": 0x01, "S": 0x02, "R": 0x04, "P": 0x08, "A": 0x10, "U": 0x20}


class Packet(NamedTuple):
    at: float
    source: tuple
    destination: tuple
    protocol: int
    payload: bytes = b""
    flags: str = ""
    seq: int = 0
    ack: int = 0
    segment: int = 0
    window_closed: bool = False


def tcp(at, source, destination, flags, seq=0, ack=0, payload=b"", segment=0):
    return Packet(at, source, destination, TCP, payload, flags, seq % 2**32, ack % 2**32, segment)


def udp(at, source, destination, payload=b"data", segment=0):
    return Packet(at, source, destination, UDP, payload, segment=segment)


def icmp(at, source, destination, icmp_type, code=0, number=0, payload=b""):
    protocol = ICMPV6 if ":" in source else ICMP
    return Packet(at, (source, icmp_type), (destination, code), protocol, payload, seq=number)


def conversation(at=0.0, client=CLIENT, server=SERVER, turns=(b"x" * 10, b"y" * 20), close=True, isn=1000):
    """A handshake, turns that alternate starting with the client's, and an orderly close."""
    ends, sent = (client, server), [isn, 5000]
    packets = []

    def send(side, flags, payload=b""):
        time = at + 0.001 * len(packets)
        packets.append(tcp(time, ends[side], ends[1 - side], flags, sent[side], sent[1 - side], payload))
        sent[side] += len(payload) + ("S" in flags or "F" in flags)

    send(0, "S")
    send(1, "SA")
    send(0, "A")
    for turn, payload in enumerate(turns):
        if payload:
            send(turn % 2, "PA", payload)
    if close:
        send(0, "FA")
        send(1, "FA")
        send(0, "A")
    return packets


def halves(address):
    parsed = ipaddress.ip_address(address)
    return divmod(int(parsed) | (0xFFFF << 32 if parsed.version == 4 else 0), 1 << 64)


def address_of(value):
    parsed = ipaddress.IPv6Address(int(value["high"]) << 64 | int(value["low"]))
    return str(parsed.ipv4_mapped or parsed)


def to_batch(packets):
    rows, offset = np.zeros(len(packets), PACKET), 0
    for row, packet in zip(rows, packets, strict=True):
        row["time"] = 0 if packet.at is None else EPOCH + round(packet.at * 1e6) * 1000
        row["src_high"], row["src_low"] = halves(packet.source[0])
        row["dest_high"], row["dest_low"] = halves(packet.destination[0])
        row["src_port"], row["dest_port"] = packet.source[1], packet.destination[1]
        row["protocol"], row["segment"], row["frames"] = packet.protocol, packet.segment, 1
        row["tcp_flags"] = sum(TCP_FLAGS[letter] for letter in packet.flags)
        row["window_closed"] = packet.window_closed
        row["sequence"], row["acknowledgement"] = packet.seq, packet.ack
        row["payload_offset"], row["wire_bytes"] = offset, 54 + len(packet.payload)
        row["payload_bytes"] = row["payload_captured"] = len(packet.payload)
        offset += len(packet.payload)
    return PacketBatch(rows, np.frombuffer(b"".join(packet.payload for packet in packets), np.uint8))


def snapshots_of(packets, batch_size=1 << 30, extractor=None):
    extractor = extractor or Extractor(max_connections=1 << 14)
    rows, data = packets if isinstance(packets, PacketBatch) else to_batch(packets)
    batches = [np.zeros(0, SNAPSHOT)]
    for start in range(0, len(rows), batch_size):
        batches += extractor.feed(PacketBatch(rows[start : start + batch_size], data))
    return np.concatenate([*batches, *extractor.finish()])


def readable(snapshot):
    """A snapshot as a dictionary, with names for categories and text for addresses."""
    row = dict(zip(snapshot.dtype.names, snapshot.item(), strict=True))
    row |= {name: column.names[row[name]] for name, column in COLUMNS.items() if column.names}
    return row | {name: address_of(snapshot[name]) for name in ("src_ip", "dest_ip")}


def records_of(packets, **options):
    snapshots = snapshots_of(packets, **options)
    return sorted(map(readable, snapshots[snapshots["final"]]), key=lambda record: record["start"])


def only_record(packets):
    (record,) = records_of(packets)
    return record


def pick(record, *names):
    return tuple(record[name] for name in names)
