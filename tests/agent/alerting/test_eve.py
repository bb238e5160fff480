from collections import defaultdict
from datetime import datetime
from itertools import repeat

import numpy as np
import pytest

from agent.alerting.kinds import KINDS
from featurize.packets import ICMP, ICMPV6, UDP
from featurize.schema import OUTCOMES
from models.costs import CUP_COSTS
from tests.support.command import SAMPLES, run_command
from tests.support.flagged import (
    ATTACKER,
    EPOCH,
    ESTABLISHED,
    VICTIM,
    alerts_for,
    connections,
    guesses,
    incident,
    scaled_costs,
    scan,
    spread,
)


def first_alert(attack="probe", interfaces=(), costs=CUP_COSTS, **details):
    return alerts_for(connections([0, 0.1, 0.25], attack, **details), interfaces=interfaces, costs=costs)[0]


def test_the_envelope():
    alert = first_alert(source="1.2.3.4", src_port=1122, host="5.6.7.8", port=3344, src_wire_bytes=60)
    assert datetime.strptime(alert["timestamp"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() == EPOCH + 0.25
    assert alert["community_id"] == "1:wCb3OG7yAFWelaUydu0D+125CLM="
    assert [alert[key] for key in ("event_type", "src_ip", "src_port", "dest_ip", "dest_port", "proto")] == [
        "alert", "1.2.3.4", 1122, "5.6.7.8", 3344, "TCP",
    ]  # fmt: skip
    assert (alert["flow"]["pkts_toserver"], alert["flow"]["bytes_toserver"]) == (1, 60)
    assert not {"vlan", "in_iface", "icmp_type"} & alert.keys()
    assert alert["ids"]["summary"] == "3 connections from 1.2.3.4 to 5.6.7.8 on port 3344 in 250 ms"


@pytest.mark.parametrize(
    ("attack", "category", "severity"),
    [
        ("probe", "Attempted Information Leak", 2),
        ("dos", "Attempted Denial of Service", 2),
        ("r2l", "Attempted User Privilege Gain", 1),
        ("u2r", "Attempted Administrator Privilege Gain", 1),
    ],
)
def test_each_class_has_its_stock_category(attack, category, severity):
    alert = first_alert(attack)["alert"]
    assert (alert["category"], alert["severity"], alert["action"]) == (category, severity, "allowed")
    assert 1_000_000 <= alert["signature_id"] < 2_000_000 and attack in alert["signature"]


def test_probabilities_risks_and_reasons():
    details = first_alert("r2l", confidence=0.9, costs=scaled_costs(misses=10))["ids"]
    assert details["probabilities"] == pytest.approx(
        {"normal": 0.1, "dos": 0, "probe": 0, "u2r": 0, "r2l": 0.9}
    )
    assert details["risks"] == pytest.approx({"normal": 36, "dos": 2, "probe": 1.9, "u2r": 2, "r2l": 0.2})
    assert details["reasons"] and all(reason["text"] for reason in details["reasons"])


@pytest.mark.parametrize(
    ("protocol", "name", "source", "host"),
    [(ICMP, "ICMP", "10.0.0.1", "10.0.0.2"), (ICMPV6, "IPv6-ICMP", "2001:db8::1", "2001:db8::2")],
)
def test_icmp_has_a_type_and_code_and_no_ports(protocol, name, source, host):
    alert = first_alert(ip_protocol=protocol, source=source, host=host, src_port=3, port=1)
    assert (alert["proto"], alert["src_ip"], alert["icmp_type"], alert["icmp_code"]) == (name, source, 3, 1)
    assert alert["src_port"] == alert["dest_port"] == incident(alert)["ports"] == 0


def test_interface_names_stay_text():
    name = 'e"\n\x1b\udcff'
    alert = first_alert(interfaces=("eth0", name), interface=1, outer_vlan=10, inner_vlan=20)
    assert (alert["in_iface"], alert["vlan"]) == (name, [10, 20])


TIMES, TURNS = spread(40, 1), np.arange(40)
KINDS_SHOWN = {
    "port_scan": scan(40),
    "host_sweep": connections(TIMES, "probe", host=(VICTIM, TURNS)),
    "protocol_scan": connections(TIMES, "probe", ip_protocol=100 + TURNS, port=0),
    "web_scan": connections(TIMES, "probe", app_protocol="http", refusals=20, **ESTABLISHED),
    "syn_flood": connections(TIMES, "dos", outcome="unanswered"),
    "tcp_flood": connections(TIMES, "dos", outcome="stray"),
    "udp_flood": connections(TIMES, "dos", ip_protocol=UDP),
    "icmp_flood": connections(TIMES, "dos", ip_protocol=ICMP, src_port=8, port=0),
    "ip_flood": connections(TIMES, "dos", ip_protocol=47, src_port=0, port=0),
    "dns_flood": connections(TIMES, "dos", ip_protocol=UDP, dns_query=1, app_protocol="dns"),
    "request_flood": connections(TIMES, "dos", **ESTABLISHED),
    "reflection": connections(TIMES, "dos", VICTIM, ("203.0.113.0", TURNS), unsolicited=1),
    "carpet_bombing": connections(TIMES, "dos", host=(VICTIM, TURNS)),
    "slow_connections": connections(TIMES, "dos", still_open=1, **ESTABLISHED),
    "malformed_packets": connections(TIMES, "dos", wrong_fragment=2),
    "password_guessing": guesses(TIMES, app_protocol="ssh"),
    "password_spraying": guesses(TIMES, login_new_users=1),
    "privilege_escalation": connections([0], "u2r", root_shell=1),
    "other": connections([0], "r2l"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_told_from_the_others(kind):
    assert {alert["ids"]["kind"] for alert in alerts_for(KINDS_SHOWN[kind])} == {kind}


@pytest.mark.parametrize(
    "answer",
    [
        {"ip_protocol": ICMP, "src_port": 0, "port": 0},
        {"src_port": 443, "flag": "RSTR", "outcome": "refused"},
    ],
)
def test_ping_replies_and_refused_syn_acks_from_many_hosts_are_reflection(answer):
    alerts = alerts_for(connections(TIMES, "dos", ("203.0.113.0", TURNS), **answer))
    assert {alert["ids"]["kind"] for alert in alerts} == {"reflection"}


def test_held_connections_stay_slow_though_the_full_server_answers_no_more():
    refused = connections(spread(100, 1, 1), "dos", outcome="unanswered")
    assert alerts_for(KINDS_SHOWN["slow_connections"], refused)[-1]["ids"]["kind"] == "slow_connections"


def test_the_signature_technique_and_protocol_are_where_suricata_has_them():
    alert = alerts_for(KINDS_SHOWN["password_guessing"])[0]
    assert (alert["alert"]["signature_id"], alert["app_proto"]) == (1_990_004, "ssh")
    assert alert["alert"]["signature"] == "IDS-AGENT r2l: password guessing"
    assert alert["alert"]["metadata"]["mitre_technique_id"] == ["T1110.001"]


def test_each_field_has_one_type():
    types = defaultdict(set)

    def note(path, value):
        types[path].add(type(value))
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else zip(repeat("[]"), value):
                note(f"{path}.{key}", item)

    for attack in KINDS_SHOWN.values():
        note("", alerts_for(attack))
    assert types[".[].ids.reasons.[].value"] == {float}
    assert {path for path, seen in types.items() if len(seen) > 1} == set()


def test_a_scan_lists_the_ports_that_accepted_it():
    outcomes = np.array(
        [OUTCOMES.index(name) for name in ("refused", "abandoned", "unanswered", "served", "stray")]
    )
    last = incident(alerts_for(scan(5, outcome=outcomes, dst_packets=[1, 1, 0, 3, 1]))[-1])
    assert last["open_ports"] == [2, 4]


@pytest.mark.parametrize("sources", [1, 25])
def test_open_ports_include_those_whose_connections_passed_as_normal(sources):
    def passed(time, port, outcome="abandoned", **details):
        details |= {"outcome": outcome, "dst_packets": 1}
        return connections([time], "probe", port=port, confidence=1e-5, **details)

    ports = scan(100, 10, source=(ATTACKER, np.arange(100) % sources))
    others = passed(4.05, 993, "served", source="198.18.9.9"), passed(6.05, 995, host="198.18.1.2")
    assert incident(alerts_for(ports, passed(5.05, 443), *others)[-1])["open_ports"] == [443]


@pytest.mark.parametrize(
    ("details", "verified"),
    [
        ({}, True),
        ({"outcome": "abandoned", "flag": "S1"}, False),
        ({"flag": "OTH"}, False),
        ({"ip_protocol": UDP}, False),
    ],
)
def test_only_a_whole_handshake_verifies_a_source(details, verified):
    assert incident(alerts_for(guesses(TIMES, **details))[-1])["source_verified"] is verified


def test_a_flood_gives_its_peak_and_not_its_mean():
    sent = np.cumsum([200] * 10 + [10_000] * 3 + [200] * 10)
    inside_one = connections(
        2 * np.arange(23), "dos", as_one=True, src_packets=sent, src_wire_bytes=100 * sent
    )
    of_many = connections(np.append(spread(2000, 20), spread(30_000, 6, 20)), "dos", src_wire_bytes=100)
    cut_short = connections([0, 2, 4, 5], "dos", as_one=True, src_packets=[1, 10_000, 20_000, 25_000])
    cut_short["snapshot"]["src_wire_bytes"] = 100 * cut_short["snapshot"]["src_packets"]
    for flood in (inside_one, of_many, cut_short):
        last = incident(alerts_for(flood)[-1])
        assert (last["peak_packets_per_second"], last["peak_bits_per_second"]) == pytest.approx(
            (5000, 4e6), rel=0.01
        )


def test_a_uid_is_the_same_for_one_capture_and_differs_between_attacks_and_sensors():
    def uid(start=0, **settings):
        return incident(alerts_for(scan(start=start), **settings)[0])["uid"]

    assert uid() == uid()
    assert len({uid(), uid(start=1), uid(interfaces=("eth0",)), uid(interfaces=("eth1",))}) == 4


def test_an_alert_names_its_file_among_several_that_overlap(capfd):
    files = {"probe": SAMPLES / "scan.pcap", "dos": SAMPLES / "flood.pcap", "r2l": SAMPLES / "guessing.pcap"}
    alerts = run_command(capfd, "--pcap", *files.values()).alerts
    named = {(alert["ids"]["class"], alert["capture_file"]) for alert in alerts}
    assert named == {(attack, str(path)) for attack, path in files.items()}
