import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP

from tests.support.frames import decode
from tools.fuzz.containers import SECOND
from tools.fuzz.traffic import CLIENT, SERVER, START, timed

MILLISECOND = SECOND // 1000


def spaced(packets, gap=MILLISECOND):
    return [frame._replace(time=START + index * gap) for index, frame in enumerate(timed(packets))]


def datagram(id, transport=None, payload=b"12345678", **fields):
    return IP(src=CLIENT, dst=SERVER, id=id, **fields) / (transport or UDP(sport=4000, dport=5000)) / payload


@pytest.mark.parametrize("batch_frames", [1, 1000])
@pytest.mark.parametrize("transport", [None, ICMP()])
def test_a_mirrored_datagram_counts_once(transport, batch_frames):
    copies = [datagram(id, transport, ttl=ttl) for id in range(100, 110) for ttl in (64, 63)]
    decoded = decode(spaced(copies), batch_frames)
    assert (len(decoded.packets), decoded.skipped) == (10, {"duplicate": 10})


@pytest.mark.parametrize(("id", "left"), [(0, 100), (1, 100), (4242, 99)])
def test_a_flood_of_one_packet_is_not_collapsed(id, left):
    assert len(decode(spaced([datagram(id)] * 100)).packets) == left


@pytest.mark.parametrize(
    "frames",
    [
        spaced([datagram(7)] * 2, gap=20 * MILLISECOND),
        spaced([datagram(7), datagram(8)]),
        spaced([datagram(7), datagram(7, payload=b"87654321")]),
        spaced([datagram(7, ICMP(seq=1)), datagram(7, ICMP(seq=2))]),
        spaced([datagram(7, TCP())] * 2),
    ],
)
def test_other_repeats_stand(frames):
    assert decode(frames).skipped == {}
