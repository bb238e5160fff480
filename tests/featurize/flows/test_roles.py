"""Who is the source when a connection's first packet looks like an answer."""

import random

import pytest
from scapy.layers.inet import IP, UDP

from tests.support.decoded import conversation, icmp, only_record, pick, records_of, tcp, udp

ATTACKER, VICTIM = "198.51.100.66", "192.0.2.10"
ROLES = "src_ip", "outcome", "unsolicited"


@pytest.mark.parametrize(("flags", "outcome"), [("A", "stray"), ("FA", "stray"), ("SA", "refused")])
def test_a_probe_that_poses_as_an_answer_is_blamed_on_its_sender(flags, outcome):
    probe = tcp(0, (ATTACKER, 443), (VICTIM, 5000), flags, 7, 9)
    reset = tcp(0.001, (VICTIM, 5000), (ATTACKER, 443), "R", 9)
    assert pick(only_record([probe, reset]), *ROLES, "dest_port") == (ATTACKER, outcome, 0, 5000)
    assert pick(only_record([probe]), *ROLES, "src_packets") == (VICTIM, "one_way", 1, 0)


@pytest.mark.parametrize("port", [123, 1900, 11211])
def test_a_reflected_answer_that_is_refused_has_the_reflector_as_its_source(port):
    answer = udp(0, (ATTACKER, port), (VICTIM, 5000), bytes(400))
    quote = bytes(IP(src=ATTACKER, dst=VICTIM) / UDP(sport=port, dport=5000))
    record, _ = records_of([answer, icmp(0.001, VICTIM, ATTACKER, 3, 3, payload=quote)])
    assert pick(record, *ROLES, "src_bytes") == (ATTACKER, "refused", 0, 400)
    assert pick(only_record([answer]), *ROLES) == (VICTIM, "one_way", 1)


@pytest.mark.parametrize(
    ("sender", "receiver", "is_broadcast"),
    [
        ("192.0.2.7", "192.0.2.255", True),
        ("10.1.2.3", "10.1.255.255", True),
        (ATTACKER, "192.0.2.255", False),
    ],
)
def test_an_address_ending_in_255_is_a_broadcast_only_from_inside(sender, receiver, is_broadcast):
    record = only_record([udp(0, (sender, 123), (receiver, 5000))])
    assert pick(record, "src_ip", "unsolicited") == ((sender, 0) if is_broadcast else (receiver, 1))


def test_a_reset_that_is_timed_before_its_cause_does_not_make_the_victim_the_source():
    reset, probe = (
        tcp(0, (VICTIM, 80), (ATTACKER, 53), "R", 9),
        tcp(0.001, (ATTACKER, 53), (VICTIM, 80), "A", 7, 9),
    )
    assert pick(only_record([reset, probe]), *ROLES) == (ATTACKER, "stray", 0)


def test_a_flood_of_answers_in_one_connection_shows_as_repeats():
    rng, ends = random.Random(1), ((ATTACKER, 443), (VICTIM, 5000))
    for flood in (
        [tcp(n / 1000, *ends, "A", rng.getrandbits(32), rng.getrandbits(32)) for n in range(1000)],
        [udp(n / 1000, *ends, rng.randbytes(100)) for n in range(1000)],
        [udp(n / 1000, *ends, bytes(100)) for n in range(1000)],
    ):
        record = only_record(flood)
        assert pick(record, "unsolicited", "peak_packets") == (1, 1000)
        assert record["peak_repeats"] > 750


def test_a_download_seen_one_way_shows_no_repeats():
    rng, ends = random.Random(1), ((ATTACKER, 443), (VICTIM, 5000))
    stream = only_record([tcp(n / 1000, *ends, "A", 100 * n, 1, bytes(100)) for n in range(1000)])
    assert pick(stream, *ROLES, "peak_repeats") == (VICTIM, "one_way", 0, 0)
    quic = [udp(n / 1000, *ends, bytes([0x40 | rng.getrandbits(6)]) + rng.randbytes(99)) for n in range(1000)]
    assert pick(only_record(quic), "peak_packets", "peak_repeats") == (1000, 0)


def test_a_server_on_a_high_port_that_speaks_first_after_a_timeout_stays_the_responder():
    client, server = (VICTIM, 40000), (ATTACKER, 50000)
    later = tcp(1000, server, client, "PA", 5021, 1011, b"news")
    records = records_of([*conversation(0, client, server, close=False), later])
    assert [pick(record, "src_ip", "unsolicited") for record in records] == [(VICTIM, 0)] * 2
