import random

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

from tests.support.decoded import CLIENT, SERVER, icmp, only_record, pick, records_of, udp

RESOLVER = (SERVER[0], 53)
DNS_QUERY, DNS_RESPONSE = bytes(12), b"\0\0\x80" + bytes(9)


def test_udp_is_sf_whether_or_not_it_is_answered():
    query, response = udp(0, CLIENT, RESOLVER, DNS_QUERY), udp(0.1, RESOLVER, CLIENT, DNS_RESPONSE + b"abc")
    columns = "flag", "service", "outcome", "src_bytes", "dst_bytes"
    assert pick(only_record([query]), *columns) == ("SF", "domain_u", "unanswered", 12, 0)
    assert pick(only_record([query, response]), *columns) == ("SF", "domain_u", "served", 12, 15)


@pytest.mark.parametrize(
    ("payload", "source"),
    [(DNS_RESPONSE, CLIENT), (DNS_QUERY, RESOLVER), (b"", RESOLVER), (b"\xaa" * 40, RESOLVER)],
)
def test_port_53_is_the_server_only_if_it_sends_a_response(payload, source):
    assert only_record([udp(0, RESOLVER, CLIENT, payload)])["src_ip"] == source[0]


@pytest.mark.parametrize("group", ["224.0.0.251", "255.255.255.255"])
def test_nobody_owes_an_answer_to_a_group(group):
    assert pick(only_record([udp(0, CLIENT, (group, 5353))]), "outcome", "failed") == ("one_way", 0)


def test_each_icmp_message_is_a_record():
    pings = [icmp(n / 10, CLIENT[0], SERVER[0], 8, payload=bytes(56)) for n in range(3)]
    records = records_of([*pings, icmp(0.25, SERVER[0], CLIENT[0], 0, payload=bytes(56))])
    assert [pick(record, "service", "outcome") for record in records] == [
        ("eco_i", "unanswered"),
        ("eco_i", "unanswered"),
        ("eco_i", "served"),
        ("ecr_i", "reply"),
    ]
    assert {pick(record, "flag", "duration", "src_bytes", "dst_bytes") for record in records} == {
        ("SF", 0, 56, 0)
    }


def test_an_echo_reply_that_nobody_asked_for_is_stray():
    assert only_record([icmp(0, SERVER[0], CLIENT[0], 0)])["outcome"] == "stray"


@pytest.mark.parametrize(
    ("header", "client", "server", "error", "service", "outcome"),
    [
        (IP, CLIENT[0], SERVER[0], (3, 3), "urp_i", "refused"),
        (IP, CLIENT[0], SERVER[0], (3, 1), "urh_i", "refused"),
        (IP, CLIENT[0], SERVER[0], (11, 0), "tim_i", "served"),
        (IPv6, "2001:db8::1", "2001:db8::2", (1, 4), "urp_i", "refused"),
    ],
)
def test_an_icmp_error_answers_the_datagram_that_it_quotes(header, client, server, error, service, outcome):
    quote = bytes(header(src=client, dst=server) / UDP(sport=40000, dport=9))
    probe, answer = records_of(
        [udp(0, (client, 40000), (server, 9)), icmp(0.1, server, client, *error, payload=quote)]
    )
    assert (probe["outcome"], answer["outcome"], answer["service"]) == (outcome, "reply", service)
    assert probe["unrewarded"] == (outcome == "refused")


def test_the_busiest_two_seconds_tell_a_flood_from_a_stream():
    stream = only_record([udp(n / 100, CLIENT, SERVER, n.to_bytes(4)) for n in range(300)])
    flood = only_record([udp(n / 100, CLIENT, SERVER) for n in range(300)])
    noise = only_record([udp(n / 100, CLIENT, SERVER, random.Random(n).randbytes(40)) for n in range(300)])
    assert noise["peak_repeats"] > 170
    assert pick(stream, "peak_packets", "peak_repeats") == (200, 0)
    assert pick(flood, "peak_packets", "peak_repeats") == (200, 198)
