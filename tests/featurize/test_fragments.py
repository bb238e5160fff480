import random
import struct

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import GRE

from featurize.decode import Decoder
from featurize.decode.fragments import MAX_BYTES, MAX_DATAGRAMS, MAX_FRAMES_PER_DATAGRAM, MAX_PIECES
from tests.support.frames import decode
from tools.fuzz.containers import SECOND, frame_batch
from tools.fuzz.traffic import CLIENT, CLIENT_V6, SERVER, SERVER_V6, START, timed

TEXT = random.Random(0).randbytes(300)
V4, V6 = IP(src=CLIENT, dst=SERVER), IPv6(src=CLIENT_V6, dst=SERVER_V6)
SEGMENT = TCP(sport=40000, dport=80, flags="PA", seq=7) / TEXT
UDP_HEADER = bytes(UDP(sport=40000, dport=53, len=48, chksum=0))
FRAGMENTED = {
    "ipv4": lambda: (V4 / SEGMENT, fragment(V4 / SEGMENT, 64)),
    "tcp header in pieces": lambda: (V4 / SEGMENT, fragment(V4 / SEGMENT, 8)),
    "ipv6": lambda: (
        V6 / SEGMENT,
        fragment6(V6 / IPv6ExtHdrFragment(id=1) / IPv6ExtHdrDestOpt() / SEGMENT, 96),
    ),
    "tunnel": lambda: (V4 / GRE() / V6 / SEGMENT, fragment(V4 / GRE() / V6 / SEGMENT, 40)),
    "inside and outside a tunnel": lambda: (
        V4 / GRE() / V4 / SEGMENT,
        [
            outer
            for id, inner in enumerate(fragment(V4 / SEGMENT, 128))
            for outer in fragment(IP(src=CLIENT, dst=SERVER, id=id) / GRE() / inner, 48)
        ],
    ),
}


def piece(offset, data, more=True, id=1, protocol=17, src=1):
    """An IPv4 fragment, built without scapy because some tests need many thousands."""
    fields = (0x45, 20 + len(data), id, more << 13 | offset // 8, protocol, src, 2)
    return struct.pack("!BxHHHxB2xII", *fields) + data


def decoded_before_the_end(packets):
    return Decoder().decode(frame_batch(timed(packets))).packets


@pytest.mark.parametrize("name", FRAGMENTED)
def test_fragments_in_any_order_and_batch_size_give_the_whole_packet(name):
    whole, pieces = FRAGMENTED[name]()
    pieces = [bytes(part) for part in pieces]
    of_the_frames = ("time", "frames", "wire_bytes")
    expected = decode(timed([whole])).apart_from(*of_the_frames)
    rng = random.Random(2)
    for order in [pieces, pieces[::-1], *(rng.sample(pieces, len(pieces)) for _ in range(10))]:
        decoded = decode(timed(order), batch_frames=rng.choice([1, 3, 1000]))
        assert decoded.apart_from(*of_the_frames) == expected
        assert decoded.fields(*of_the_frames) == [(timed(order)[-1].time, len(order), sum(map(len, order)))]


def test_the_start_of_a_reassembled_datagram_is_handed_on():
    assert decode(timed(fragment(V4 / UDP() / TEXT, 64))).payloads == [TEXT[:128]]


@pytest.mark.parametrize("step", [1, -1])
def test_copies_from_a_mirror_port_are_not_wrong(step):
    decoded = decode(timed(part for part in fragment(V4 / SEGMENT, 64)[::step] for _ in range(2)))
    assert decoded.fields("wrong_fragments", "payload_bytes") == [(0, 300)]
    assert decoded.skipped == {"duplicate": 1}


def test_a_short_snap_length_keeps_the_size_and_the_first_bytes():
    decoded = decode([frame.snapped(60) for frame in timed(fragment(V4 / SEGMENT, 128))])
    assert (decoded.fields("payload_bytes"), decoded.payloads) == ([(300,)], [TEXT[:20]])


def test_many_reassembled_payloads_in_one_batch():
    payloads = [bytes([number]) * 60000 for number in range(40)]
    header = bytes(TCP(chksum=0)) + b"text"
    pieces = [(piece(0, header, protocol=6), piece(24, data, False, protocol=6)) for data in payloads]
    decoded = decode(timed([*(part for pair in pieces for part in pair), V4 / SEGMENT]))
    assert decoded.payloads == [*(b"text" + data for data in payloads), TEXT]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("pieces", "wrong"),
    [
        ([piece(0, UDP_HEADER + bytes(28)), piece(24, bytes(4), more=False)], {1, 2}),
        ([piece(0, UDP_HEADER + bytes(24)), piece(24, bytes(16))], {1}),
        ([piece(0, UDP_HEADER + bytes(24)), piece(0, UDP_HEADER + b"x" * 24)], {1}),
        ([piece(0, UDP_HEADER), piece(65528, bytes(100), more=False)], {1}),
    ],
    ids=["teardrop", "overlap", "other bytes", "too long"],
)
def test_wrong_fragments_surface_at_once(pieces, wrong, step):
    (packet,) = decoded_before_the_end(pieces[::step])
    assert packet[["dest_port", "frames"]].item() == (53, 2)
    assert packet["wrong_fragments"] in wrong


def test_ping_of_death():
    pieces = [piece(0, bytes(ICMP()) + bytes(1472), protocol=1)]
    pieces += [piece(1480 * number, bytes(1480), number < 44, protocol=1) for number in range(1, 45)]
    packets = decoded_before_the_end(pieces)
    assert packets[["protocol", "src_port", "wrong_fragments", "frames"]].tolist() == [(1, 8, 1, 45)]


def test_the_longest_legal_datagram_is_not_wrong():
    pieces = [piece(0, bytes(ICMP()) + bytes(65504), protocol=1), piece(65512, bytes(3), False, protocol=1)]
    assert decode(timed(pieces)).fields("wrong_fragments", "payload_bytes") == [(0, 65507)]


def test_wrong_fragments_surface_without_their_header():
    decoded = decode(timed([piece(8, bytes(16)), piece(16, bytes(16))]))
    assert decoded.fields("protocol", "dest_port", "wrong_fragments") == [(17, 0, 1)]


def test_a_lone_first_fragment_surfaces_when_time_passes_on_a_quiet_link():
    decoder = Decoder()
    assert len(decoder.decode(frame_batch(timed([piece(0, UDP_HEADER + bytes(16))]))).packets) == 0
    assert len(decoder.advance(START + SECOND).packets) == 0
    packets = decoder.advance(START + 3 * SECOND).packets
    assert packets[["time", "dest_port", "payload_bytes", "wrong_fragments"]].tolist() == [(START, 53, 40, 0)]


def test_a_slowly_sent_header_is_waited_for():
    pieces = fragment(V4 / TCP(dport=22), 8)
    assert decode(timed(pieces, step=10 * SECOND)).fields("dest_port") == [(22,)]
    assert decode(timed(pieces, step=31 * SECOND)).skipped["incomplete_fragment"] == 2


def test_an_id_used_again_does_not_clash_with_leftovers():
    fresh = [piece(0, UDP_HEADER + bytes(16)), piece(24, bytes(24), more=False)]
    decoded = decode(timed([piece(16, bytes(9), more=False)]) + timed(fresh, start=START + 5 * SECOND))
    assert decoded.fields("wrong_fragments", "frames") == [(0, 1), (0, 2)]


def test_fragments_whose_first_never_comes_surface_unless_the_tap_is_just_lossy():
    tails = [piece(24, bytes(24), more=False, id=id) for id in range(5)]
    assert decode(timed(tails)).fields("protocol", "dest_port", "payload_bytes") == [(17, 0, 24)] * 5
    heads = [piece(0, UDP_HEADER + bytes(16), id=id) for id in range(4)]
    assert decode(timed(heads + tails)).skipped == {"incomplete_fragment": 1}


@pytest.mark.parametrize(("checksum", "wrong"), [(None, [(1,)]), (0, [(1,)]), (0x1234, [])])
def test_a_corrupted_header_makes_no_illegal_fragment(checksum, wrong):
    packet = IP(src=CLIENT, dst=SERVER, flags="MF", chksum=checksum) / UDP() / b"odd"
    assert decode(timed([packet])).fields("wrong_fragments") == wrong


def test_fragments_are_reassembled_in_a_capture_whose_checksums_are_all_wrong():
    pieces = [bytes(part) for part in fragment(V4 / SEGMENT, 64)]
    assert decode(timed(part[:10] + b"xx" + part[12:] for part in pieces)).payloads == [TEXT]


@pytest.mark.parametrize(
    ("count", "pieces", "size"),
    [(2 * MAX_DATAGRAMS, 1, 8), (MAX_PIECES // 50, 60, 8), (MAX_BYTES // 50000, 1, 60000)],
    ids=["datagrams", "pieces", "bytes"],
)
def test_past_each_limit_the_oldest_go_on_early(count, pieces, size):
    flood = [
        piece(size * part, struct.pack("!HHI", 1, src, 0).ljust(size), src=src)
        for src in range(count)
        for part in range(pieces)
    ]
    frames = timed([*flood, *fragment(V4 / SEGMENT, 64)], step=1)
    decoded = decode(frames, batch_frames=5000)
    whole_at = decoded.payloads.index(TEXT)
    assert 0 < whole_at < count
    assert [port for protocol, port in decoded.fields("protocol", "dest_port") if protocol == 17] == [
        *range(count)
    ]


def test_one_first_fragment_sent_endlessly_is_visible():
    packets = decode(timed([piece(0, UDP_HEADER + bytes(16))] * 2000, step=1)).packets
    assert packets["frames"].sum() == 2000
    assert packets["frames"].max() == MAX_FRAMES_PER_DATAGRAM


def test_random_fragments_give_the_same_packets_for_any_batch_size_and_hash_key():
    rng = random.Random(3)
    pieces = [
        piece(
            8 * rng.randrange(6),
            TEXT[: rng.choice([8, 16, 21])],
            rng.random() < 0.7,
            rng.randrange(40),
            protocol,
        )
        for protocol in rng.choices([1, 4, 6, 17], k=3000)
    ]
    frames = timed(pieces, step=SECOND // 50)
    assert decode(frames, batch_frames=7).apart_from() == decode(frames, batch_frames=3000).apart_from()
