import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6

from tests.support.frames import decode
from tools.fuzz.containers import SECOND
from tools.fuzz.traffic import CLIENT, CLIENT_V6, SERVER, SERVER_V6, START, timed

MILLISECOND = SECOND // 1000


def spaced(packets, gap=MILLISECOND):
    return [frame._replace(time=START + index * gap) for index, frame in enumerate(timed(packets))]


def datagram(id, transport=None, payload=b"12345678", **fields):
    return IP(src=CLIENT, dst=SERVER, id=id, **fields) / (transport or UDP(sport=4000, dport=5000)) / payload


@pytest.mark.parametrize("batch_frames", [1, 1000])
@pytest.mark.parametrize("transport", [None, ICMP(), TCP()])
def test_a_mirrored_datagram_counts_once(transport, batch_frames):
    copies = [datagram(id, transport, ttl=ttl) for id in range(100, 110) for ttl in (64, 63)]
    decoded = decode(spaced(copies), batch_frames)
    assert (len(decoded.packets), decoded.skipped) == (10, {"duplicate": 10})


@pytest.mark.parametrize("ip", [IP(src=CLIENT, dst=SERVER, id=0), IPv6(src=CLIENT_V6, dst=SERVER_V6)])
def test_copies_are_recognised_without_an_ip_id(ip):
    packets = [ip / UDP(sport=443, dport=5000, chksum=0) / (bytes(20) + bytes([n]) * 20) for n in range(10)]
    assert decode(spaced(packets)).skipped == {}
    assert decode(spaced(packet for packet in packets for _ in range(2))).skipped == {"duplicate": 10}


@pytest.mark.parametrize("id", [0, 1, 4242])
def test_a_flood_of_one_packet_is_not_collapsed(id):
    assert len(decode(spaced([datagram(id)] * 100)).packets) == 99


def test_a_flood_of_one_packet_keeps_its_size_on_a_tap_that_doubles_everything():
    packets = [*map(datagram, range(100, 120)), *[datagram(0)] * 100]
    assert len(decode(spaced(packet for packet in packets for _ in range(2))).packets) == 120


@pytest.mark.parametrize(
    "frames",
    [
        spaced([datagram(7)] * 2, gap=20 * MILLISECOND),
        spaced([datagram(0)] * 2, gap=3 * MILLISECOND),
        spaced([datagram(7), datagram(8)]),
        spaced([datagram(7), datagram(7, payload=b"87654321")]),
        spaced([datagram(7, ICMP(seq=1)), datagram(7, ICMP(seq=2))]),
        spaced([datagram(7, TCP(window=1)), datagram(7, TCP(window=2))]),
    ],
)
def test_other_repeats_stand(frames):
    assert decode(frames).skipped == {}
