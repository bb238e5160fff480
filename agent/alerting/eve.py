"""Reports as events in Suricata's EVE format."""

import socket
from collections.abc import Sequence
from typing import Any

import communityid
import numpy as np

from agent.alerting.incidents.reports import SEVERITY, Report
from agent.alerting.networks import address_text
from agent.alerting.wording import headline
from agent.policy import Policy
from featurize.packets import ICMP, ICMPV6, TCP, UDP
from models.classes import CLASSES, DOS, PROBE, R2L, U2R
from models.tables.times import moment

_PROTOCOLS = {TCP: "TCP", UDP: "UDP", ICMP: "ICMP", ICMPV6: "IPv6-ICMP"}
_CATEGORIES = {
    DOS: "Attempted Denial of Service",
    PROBE: "Attempted Information Leak",
    U2R: "Attempted Administrator Privilege Gain",
    R2L: "Attempted User Privilege Gain",
}
_ATTACK_TITLES = {
    DOS: "denial of service",
    PROBE: "scan",
    U2R: "privilege escalation",
    R2L: "password guessing or remote break-in",
}
_SIGNATURES = {  # by scope: the id to which the class's number is added, and how the title ends
    "source": (1_990_000, ""),
    "victim": (1_990_010, " from many sources"),
    "outside": (1_990_020, " from outside (summary)"),
    "overflow": (1_990_030, " by further sources (summary)"),
    "rate_limit": (1_990_040, " alerts over the rate limit (summary)"),
}
_LOW_SEVERITY = 3
_DIGITS = 6


def eve_event(
    report: Report, reasons: Sequence[tuple[str, Any, str]], policy: Policy, interfaces: Sequence[str]
) -> dict[str, Any]:
    snapshot = report.example[0]
    event = {"timestamp": _timestamp(snapshot["end"]), "flow_id": int(snapshot["flow_id"])}
    if interfaces:
        event["in_iface"] = interfaces[snapshot["interface"]]
    event["event_type"] = "alert"
    if vlans := [int(snapshot[tag]) for tag in ("outer_vlan", "inner_vlan") if snapshot[tag]]:
        event["vlan"] = vlans
    event |= _endpoints(snapshot) | {"alert": _signature(report), "flow": _flow(snapshot)}
    if interfaces:
        event["host"] = socket.gethostname()
    return event | {"ids": _details(report, reasons, policy)}


def _timestamp(nanoseconds: int) -> str:
    return f"{moment(int(nanoseconds)):%Y-%m-%dT%H:%M:%S.%f%z}"


def _endpoints(snapshot: np.void) -> dict[str, Any]:
    source, dest = address_text(*snapshot["src_ip"].item()), address_text(*snapshot["dest_ip"].item())
    protocol, src_port, dest_port = (
        int(snapshot["ip_protocol"]),
        int(snapshot["src_port"]),
        int(snapshot["dest_port"]),
    )
    fields = {"src_ip": source, "src_port": src_port, "dest_ip": dest, "dest_port": dest_port}
    fields["proto"] = _PROTOCOLS.get(protocol, f"{protocol:03}")
    if protocol in (ICMP, ICMPV6):
        fields |= {"src_port": 0, "dest_port": 0, "icmp_type": src_port, "icmp_code": dest_port}
    flow = communityid.FlowTuple(protocol, source, dest, src_port, dest_port)
    return fields | {"community_id": communityid.CommunityID().calc(flow)}


def _signature(report: Report) -> dict[str, Any]:
    first_id, ending = _SIGNATURES[report.scope]
    return {
        "action": "allowed",
        "gid": 1,
        "signature_id": first_id + report.attack,
        "rev": 1,
        "signature": f"IDS-AGENT {CLASSES[report.attack]}: {_ATTACK_TITLES[report.attack]}{ending}",
        "category": _CATEGORIES[report.attack],
        "severity": _LOW_SEVERITY if report.scope == "outside" else SEVERITY[report.attack],
    }


def _flow(snapshot: np.void) -> dict[str, Any]:
    return {
        "pkts_toserver": int(snapshot["src_packets"]),
        "pkts_toclient": int(snapshot["dst_packets"]),
        "bytes_toserver": int(snapshot["src_wire_bytes"]),
        "bytes_toclient": int(snapshot["dst_wire_bytes"]),
        "start": _timestamp(snapshot["start"]),
    }


def _details(report: Report, reasons: Sequence[tuple[str, Any, str]], policy: Policy) -> dict[str, Any]:
    return {
        "class": CLASSES[report.attack],
        "summary": headline(report),
        "reasons": [{"column": column, "value": value, "text": text} for column, value, text in reasons],
        "probabilities": _by_class(report.probabilities),
        "risks": _by_class(policy.costs.risks(report.probabilities)),
        "model": policy.model.name,
        "incident": _incident(report),
    }


def _incident(report: Report) -> dict[str, Any]:
    incident = {
        "id": report.incident,
        "scope": report.scope,
        "state": report.state,
        "start": _timestamp(report.start),
        "end": _timestamp(report.end),
        "connections": report.connections,
        "sources": report.sources.total,
        "targets": report.hosts.total,
        "ports": report.ports.total,
        "first_sources": report.sources.first,
        "first_targets": report.hosts.first,
        "first_ports": report.ports.first,
    }
    if report.other_classes:
        incident["other_classes"] = {CLASSES[attack]: count for attack, count in report.other_classes.items()}
    if report.summarised_alerts:
        incident["summarised_alerts"] = report.summarised_alerts
    return incident


def _by_class(values: np.ndarray) -> dict[str, float]:
    return {name: float(f"{value:.{_DIGITS}g}") for name, value in zip(CLASSES, values, strict=True)}
