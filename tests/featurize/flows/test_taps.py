"""The same traffic, seen through a clean tap and through faulty ones, gives the same records."""

import random
import socket
import struct
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from featurize.flow_meter import FlowMeter
from featurize.schema import SECOND
from tests.support.decoded import TCP_FLAGS, readable
from tests.support.random_traffic import FAILED_LOGIN
from tools.fuzz.containers import Frame, frame_batch
from tools.fuzz.traffic import START
from tools.fuzz.wrappings import RAW_IP

CLIENTS = ["192.0.2.1", "192.0.2.2", "2001:db8::1"]
SERVERS = {False: ["198.51.100.1", "198.51.100.2"], True: ["2001:db8:1::1"]}
COLUMNS = ("src_ip", "src_port", "dest_ip", "dest_port", "flag", "outcome", "unsolicited", "login_failures")
COLUMNS += ("src_packets", "dst_packets", "src_bytes", "dst_bytes")
KINDS = ("login", "health check", "syn scan", "syn flood", "ack flood", "ping", "dns")


class Sent(NamedTuple):
    time: int
    data: bytes
    is_reply: bool


def ip_packet(source, destination, protocol, payload):
    """Built without scapy, for speed. The IPv4 id is always 0."""
    if ":" not in source:
        addresses = socket.inet_aton(source) + socket.inet_aton(destination)
        return struct.pack("!BxH5xB2x", 0x45, 20 + len(payload), protocol) + addresses + payload
    addresses = b"".join(socket.inet_pton(socket.AF_INET6, each) for each in (source, destination))
    return struct.pack("!B3xHBx", 0x60, len(payload), 58 if protocol == 1 else protocol) + addresses + payload


def segments(rng, ports, steps):
    sent = [rng.getrandbits(31), rng.getrandbits(31)]
    for side, flags, payload in steps:
        bits = sum(TCP_FLAGS[letter] for letter in flags)
        numbers = sent[side], sent[1 - side] * ("A" in flags)
        yield (
            side,
            6,
            struct.pack("!HHIIBBH4x", ports[side], ports[1 - side], *numbers, 0x50, bits, 999) + payload,
        )
        sent[side] += len(payload) + ("S" in flags or "F" in flags)


def exchange(rng, kind, number, is_ipv6):
    """Each packet's side (1 for the server), protocol and IP payload."""
    port = 33000 + number
    if kind == "ping":
        types = (128, 129) if is_ipv6 else (8, 0)
        return [(side, 1, struct.pack("!B3xHH", types[side], 7, number)) for side in (0, 1)]
    if kind == "dns":
        headers = (port, 53, 20, number, 0x0100), (53, port, 20, number, 0x8180)
        return [(side, 17, struct.pack("!HHH2xHHH6x", *headers[side], 1)) for side in (0, 1)]
    opening, closing = [(0, "S", b""), (1, "SA", b""), (0, "A", b"")], [(0, "FA", b""), (1, "FA", b"")]
    turns = [(turn % 2, "PA", text) for turn, text in enumerate(FAILED_LOGIN) if text]
    server_port, steps = {
        "login": (21, opening + turns + closing),
        "health check": (8080, opening + closing),
        "syn scan": (1 + number, [(0, "S", b""), (1, "RA", b"")]),
        "syn flood": (80, opening[:2]),
        "ack flood": (80, [(0, "A", b""), (1, "R", b"")]),
    }[kind]
    return segments(rng, (port, server_port), steps)


@cache
def traffic(kinds, seed=0, count=300):
    rng, at, packets = random.Random(seed), START, []
    for number in range(count):
        at += rng.randrange(1, 40_000) * 1000
        kind, client = rng.choice(kinds), rng.choice(CLIENTS)
        if kind.endswith("flood"):
            client = f"203.0.{number // 250}.{1 + number % 250}"
        hosts, time = (client, rng.choice(SERVERS[":" in client])), at
        for side, protocol, payload in exchange(rng, kind, number, ":" in client):
            time += rng.randrange(40, 60) * 1000
            packets.append(Sent(time, ip_packet(hosts[side], hosts[1 - side], protocol, payload), bool(side)))
    return sorted(packets)


def records(packets, batch_frames=97, live=False):
    frames = [Frame(packet.time, packet.data, RAW_IP) for packet in packets]
    batches = (frame_batch(frames[at : at + batch_frames]) for at in range(0, len(frames), batch_frames))
    extracted = FlowMeter(4096).run(batches, live)
    snapshots = np.concatenate([item for item in extracted if not isinstance(item, int)])
    return [readable(snapshot) for snapshot in snapshots[snapshots["first"]]]


def summary(found, after=0):
    """As of each first snapshot, which is what the windows count."""
    rows = (tuple(row[name] for name in COLUMNS) for row in found if row["start"] >= START + after * SECOND)
    return sorted(rows)


def skewed(packets, seconds):
    return [each._replace(time=each.time + each.is_reply * round(seconds * SECOND)) for each in packets]


@pytest.mark.parametrize("arrange", [sorted, list], ids=["sorted", "alternating"])
@pytest.mark.parametrize("seconds", [-7, -2.1, -0.3, -0.0002, 0.0002, 0.3, 2.1, 7])
@pytest.mark.parametrize(
    "kinds", [KINDS, ("syn flood",), ("ack flood",), ("ping",), ("login",)], ids="+".join
)
def test_replies_timed_by_another_clock(kinds, seconds, arrange):
    clean = traffic(kinds)
    assert summary(records(arrange(skewed(clean, seconds)))) == summary(records(clean))


@pytest.mark.parametrize("seconds", [-7, -2.1, -0.3, 2.1, 7])
def test_a_ping_flood_that_repeats_one_number_shows_its_skew_by_its_start(seconds):
    hosts, clean = (CLIENTS[0], SERVERS[False][0]), []
    for time in range(START, START + 4 * SECOND, SECOND // 500):
        for side, protocol, payload in exchange(None, "ping", 0, False):
            packet = ip_packet(hosts[side], hosts[1 - side], protocol, payload)
            clean.append(Sent(time + 50_000 * side, packet, bool(side)))
    assert summary(records(sorted(skewed(clean, seconds)))) == summary(records(clean))


@pytest.mark.parametrize("seconds", [-2.1, 2.1])
def test_a_live_tap_is_corrected_once_its_skew_has_shown(seconds):
    clean = traffic(("login", "syn flood"), count=600)
    found = records(sorted(skewed(clean, seconds)), batch_frames=10, live=True)
    assert summary(found, after=6) == summary(records(clean), after=6)


def test_a_quiet_link_releases_the_packets_that_waited_for_late_replies():
    packets, meter = sorted(skewed(traffic(("ping",)), 2.1)), FlowMeter(4096)
    list(meter.feed(frame_batch([Frame(packet.time, packet.data, RAW_IP) for packet in packets])))
    list(meter.feed(packets[-1].time + 3 * SECOND))
    assert meter.extractor.packets == len(packets)


def test_a_clean_live_tap_is_not_kept_waiting():
    packets, meter = traffic(KINDS), FlowMeter(4096)
    for packet in packets[:200]:
        list(meter.feed(frame_batch([Frame(packet.time, packet.data, RAW_IP)])))
        assert meter.extractor.packets == meter.decoder.packets or packet is packets[0]


@pytest.mark.parametrize("seed", range(3))
def test_doubled_packets(seed):
    clean = traffic(KINDS, seed)
    doubled = sorted(clean + [each._replace(time=each.time + 70_000) for each in clean])
    assert summary(records(doubled)) == summary(records(clean))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["syn scan", "syn flood", "ack flood", "ping", "dns"])
def test_an_answer_whose_request_was_lost_is_not_held_against_its_sender(kind, seed):
    rng, servers = random.Random(seed), SERVERS[False] + SERVERS[True]
    found = records([each for each in traffic((kind,), seed) if rng.random() > 0.2])
    assert [row for row in found if row["unsolicited"] or (row["src_ip"] in servers and row["failed"])] == []


def test_repeated_answers_to_a_lossy_syn_flood_are_not_taken_for_a_late_clock():
    rng, server, packets = random.Random(0), SERVERS[False][0], []
    for number in range(1000):
        client, time = f"203.0.{number // 250}.{1 + number % 250}", START + number * SECOND // 2000
        (_, _, syn), (_, _, answer) = exchange(rng, "syn flood", number, False)
        packets.append(Sent(time, ip_packet(client, server, 6, syn), False))
        reply = ip_packet(server, client, 6, answer)
        packets += [Sent(time + 50_000 + wait * SECOND, reply, True) for wait in (0, 1, 3, 7)]
    found = records([each for each in sorted(packets) if rng.random() > 0.2], batch_frames=4096)
    assert min(row["start"] for row in found) >= START
    assert sum(row["unsolicited"] for row in found) < 50  # 4% lose both the SYN and its first answer


def test_the_last_replies_of_a_lossy_ping_flood_are_excused_like_the_first():
    rng, hosts, packets = random.Random(0), (CLIENTS[0], SERVERS[False][0]), []
    for number in range(3000):
        for side, protocol, payload in exchange(rng, "ping", number, False):
            packet = ip_packet(hosts[side], hosts[1 - side], protocol, payload)
            packets.append(Sent(START + number * SECOND // 1000 + 50_000 * side, packet, bool(side)))
    found = records([each for each in packets if rng.random() > 0.2])
    assert {row["outcome"] for row in found if row["src_ip"] == hosts[1]} == {"reply"}


@pytest.mark.parametrize("kind", ["login", "health check"])
def test_a_connection_that_lost_any_one_packet_still_works(kind):
    clean = traffic((kind,), count=1)
    for lost in range(len(clean)):
        (row,) = records(clean[:lost] + clean[lost + 1 :])
        assert (row["src_ip"] in CLIENTS, row["failed"], row["unsolicited"]) == (True, 0, 0)
