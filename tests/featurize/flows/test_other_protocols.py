import random
import struct

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.inet6 import ICMPv6DestUnreach, ICMPv6ParamProblem, IPv6
from scapy.layers.sctp import SCTP, SCTPChunkAbort, SCTPChunkCookieEcho, SCTPChunkInit, SCTPChunkInitAck

from agent.outputs.records import RecordFormat
from featurize.decode import Decoder
from tests.support.decoded import only_record, pick, records_of, snapshots_of
from tools.fuzz.containers import frame_batch
from tools.fuzz.traffic import CLIENT, CLIENT_V6, SERVER, SERVER_V6, timed

OUT, BACK = IP(src=CLIENT, dst=SERVER), IP(src=SERVER, dst=CLIENT)
GRE_OF_IP = b"\0\0\x08\0"


def decoded(packets):
    return Decoder().decode(frame_batch(timed(packets)))


def stream(protocol, payloads):
    header = bytes(IP(src=CLIENT, dst=SERVER, proto=protocol, len=0))
    return only_record(decoded(header + payload for payload in payloads))


@pytest.mark.parametrize(
    ("probe", "error"),
    [
        (IP(src=CLIENT, dst=SERVER, proto=99), BACK / ICMP(type=3, code=2)),
        (
            IPv6(src=CLIENT_V6, dst=SERVER_V6, nh=99),
            IPv6(src=SERVER_V6, dst=CLIENT_V6) / ICMPv6ParamProblem(code=1),
        ),
    ],
)
def test_protocol_unreachable_refuses_a_probe(probe, error):
    record, _ = records_of(decoded([probe, error / bytes(probe)]))
    assert pick(record, "protocol_type", "ip_protocol", "dest_port", "outcome") == ("other", 99, 0, "refused")


def test_an_icmpv6_error_refuses_a_probe_only_if_its_quote_reaches_past_the_ports():
    probe = bytes(IPv6(src=CLIENT_V6, dst=SERVER_V6) / UDP(sport=40000, dport=161) / b"data")
    error = IPv6(src=SERVER_V6, dst=CLIENT_V6) / ICMPv6DestUnreach(code=4)
    for length in range(len(probe) + 1):
        record, _ = records_of(decoded([probe, error / probe[:length]]))
        assert record["outcome"] == ("refused" if length >= 48 else "unanswered"), length


@pytest.mark.parametrize(
    ("chunks", "outcome"),
    [
        ([SCTPChunkInit], "unanswered"),
        ([SCTPChunkInit, SCTPChunkAbort], "refused"),
        ([SCTPChunkInit, SCTPChunkInitAck], "abandoned"),
        ([SCTPChunkInit, SCTPChunkInitAck, SCTPChunkAbort], "abandoned"),
        ([SCTPChunkInit, SCTPChunkInitAck, SCTPChunkCookieEcho], "served"),
        ([SCTPChunkCookieEcho, SCTPChunkAbort], "stray"),
    ],
)
def test_sctp_has_ports_and_an_outcome(chunks, outcome):
    ends = OUT / SCTP(sport=40000, dport=3868), BACK / SCTP(sport=3868, dport=40000)
    record = only_record(decoded(ends[turn % 2] / chunk() for turn, chunk in enumerate(chunks)))
    assert pick(record, "src_ip", "dest_port", "ip_protocol", "outcome") == (CLIENT, 3868, 132, outcome)


@pytest.mark.parametrize(("protocol", "header"), [(47, GRE_OF_IP), (50, b""), (50, b"spi!"), (99, b"")])
def test_a_flood_of_junk_or_of_one_packet_shows_as_repeats(protocol, header):
    rng = random.Random(1)
    for payloads in ([b"X" * 99] * 500, [rng.randbytes(99) for _ in range(500)]):
        assert stream(protocol, [header + payload for payload in payloads])["peak_repeats"] > 450


@pytest.mark.parametrize("forged", [True, False])
def test_a_tunnel_whose_inner_addresses_never_recur_is_a_flood_on_its_endpoint(forged):
    rng, outer, inner = (
        random.Random(1),
        bytes(IP(src=CLIENT, dst=SERVER, proto=47, len=0)),
        bytes(OUT / UDP()),
    )
    addresses = [rng.randbytes(4) + (rng.randbytes(4) if forged else inner[16:20]) for _ in range(500)]
    records = records_of(decoded(outer + GRE_OF_IP + inner[:12] + each + inner[20:] for each in addresses))
    floods = [pick(each, "src_ip", "dest_ip") for each in records if each["peak_repeats"] > 400]
    assert (floods, len(records)) == (([(CLIENT, SERVER)], 65) if forged else ([], 500))


def test_a_real_tunnel_seen_one_way_shows_no_repeats():
    rng = random.Random(1)
    esp = [struct.pack("!II", 77 + n % 2, n // 2) + rng.randbytes(99) for n in range(500)]
    pptp = [
        struct.pack("!HHHHIBH", 0x3001, 0x880B, 102, 5, n, 0xFD, 0x9000 + n) + rng.randbytes(99)
        for n in range(500)
    ]
    assert stream(50, esp)["peak_repeats"] == stream(47, pptp)["peak_repeats"] == 0


def test_kdd_rows_leave_out_the_protocols_that_kdd_lacks():
    snapshots = snapshots_of(decoded([IP(src=CLIENT, dst=SERVER, proto=50), OUT / ICMP()]))
    ((text, lines),) = RecordFormat(kdd=True).lines(snapshots)
    assert (lines, bytes(text)[:7]) == (1, b"0,icmp,")
