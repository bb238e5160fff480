from datetime import datetime

import pytest

from featurize.packets import ICMP, ICMPV6
from models.costs import CUP_COSTS
from tests.support.flagged import EPOCH, alerts_for, connections, incident, scaled_costs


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
