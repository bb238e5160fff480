"""Reports as events in Suricata's EVE format."""

import hashlib
import socket
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import communityid
import numpy as np

from agent.alerting.incidents.reports import Report
from agent.alerting.kinds import app_protocol, kind_of
from agent.alerting.networks import address_text
from agent.alerting.packet_filter import packet_filter
from agent.alerting.wording import headline
from agent.policy import Policy
from featurize.packets import ESP, ICMP, ICMPV6, SCTP, TCP, UDP
from models.classes import CLASSES, DOS, PROBE, R2L, U2R
from models.explain import Reason
from models.tables.times import moment

_PROTOCOLS = {TCP: "TCP", UDP: "UDP", ICMP: "ICMP", ICMPV6: "IPv6-ICMP", SCTP: "SCTP", ESP: "ESP"}
_PROTOCOLS |= {2: "IGMP", 41: "IPv6", 47: "GRE", 51: "AH"}
_CATEGORIES = {
    DOS: "Attempted Denial of Service",
    PROBE: "Attempted Information Leak",
    U2R: "Attempted Administrator Privilege Gain",
    R2L: "Attempted User Privilege Gain",
}
_SEVERITIES = {DOS: 2, PROBE: 2, R2L: 1, U2R: 1}  # as in Suricata's stock classification: 1 is worst
_SIGNATURES = {  # by scope: the id to which the class's number is added, and how the title ends
    "source": (1_990_000, ""),
    "victim": (1_990_010, " from many sources"),
    "outside": (1_990_020, " from outside (summary)"),
    "overflow": (1_990_030, " by further sources (summary)"),
    "rate_limit": (1_990_040, " alerts over the rate limit (summary)"),
}
_LOW_SEVERITY = 3
_DIGITS, _UID_DIGITS = 6, 20


class Origin(NamedTuple):
    """What the frames' `interface` numbers stand for: live interfaces, or else capture files."""

    interfaces: Sequence[str]
    capture_files: Mapping[int, str]


def eve_event(report: Report, reasons: Sequence[Reason], policy: Policy, origin: Origin) -> dict[str, Any]:
    snapshot = report.example[0]
    event = {"timestamp": _timestamp(snapshot["end"]), "flow_id": int(snapshot["flow_id"])}
    if origin.interfaces:
        event["in_iface"] = origin.interfaces[snapshot["interface"]]
    event["event_type"] = "alert"
    if vlans := [int(snapshot[tag]) for tag in ("outer_vlan", "inner_vlan") if snapshot[tag]]:
        event["vlan"] = vlans
    event |= _endpoints(snapshot) | {"alert": _signature(report)}
    if name := app_protocol(report):
        event["app_proto"] = name
    event["flow"] = _flow(snapshot)
    if origin.interfaces:
        event["host"] = socket.gethostname()
    if name := origin.capture_files.get(int(snapshot["interface"])):
        event["capture_file"] = name
    return event | {"ids": _details(report, reasons, policy, origin)}


def _uid(identity: str, origin: Origin) -> str:
    """A file's incidents are the same wherever it is read, but each sensor on a link has its own."""
    sensor = [socket.gethostname(), *origin.interfaces] if origin.interfaces else []
    return hashlib.sha256(ascii([identity, *sensor]).encode()).hexdigest()[:_UID_DIGITS]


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
    ports = (src_port, dest_port) if protocol in (TCP, UDP, SCTP, ICMP, ICMPV6) else ()
    flow = communityid.FlowTuple(protocol, source, dest, *ports)
    return fields | {"community_id": communityid.CommunityID().calc(flow)}


def _signature(report: Report) -> dict[str, Any]:
    first_id, ending = _SIGNATURES[report.scope]
    kind = kind_of(report)
    if report.scope == "victim" and report.sources.total == 1:
        ending = " from a forged source"
    if report.logins_succeeded:
        ending += ", login succeeded"
    return {
        "action": "allowed",
        "gid": 1,
        "signature_id": first_id + report.attack,
        "rev": 1,
        "signature": f"IDS-AGENT {CLASSES[report.attack]}: {kind.title}{ending}",
        "category": _CATEGORIES[report.attack],
        "severity": _LOW_SEVERITY if report.scope == "outside" else _SEVERITIES[report.attack],
        "metadata": {f"mitre_{key}": [value] for key, value in kind.technique._asdict().items()},
    }


def _flow(snapshot: np.void) -> dict[str, Any]:
    return {
        "pkts_toserver": int(snapshot["src_packets"]),
        "pkts_toclient": int(snapshot["dst_packets"]),
        "bytes_toserver": int(snapshot["src_wire_bytes"]),
        "bytes_toclient": int(snapshot["dst_wire_bytes"]),
        "start": _timestamp(snapshot["start"]),
    }


def _details(report: Report, reasons: Sequence[Reason], policy: Policy, origin: Origin) -> dict[str, Any]:
    asset = policy.assets.of(report.record)
    return {
        "class": CLASSES[report.attack],
        "kind": kind_of(report).name,
        **({"asset": asset.name} if asset else {}),
        "summary": headline(report),
        "reasons": [{"column": column, "value": value, "text": text} for column, value, text in reasons],
        "probabilities": _by_class(report.probabilities),
        "risks": _by_class((asset.costs if asset else policy.costs).risks(report.probabilities)),
        "model": policy.model.name,
        "incident": _incident(report, origin),
    }


def _incident(report: Report, origin: Origin) -> dict[str, Any]:
    incident = {
        "id": report.incident,
        "uid": _uid(report.identity, origin),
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
        "open_ports": report.open_ports,
        "logins_succeeded": report.logins_succeeded,
        "source_verified": report.source_verified,
        "filter": packet_filter(report),
    }
    if report.network and report.hosts.total > 1:
        incident["target_network"] = str(report.network)
    if report.attack == DOS:
        incident["peak_packets_per_second"] = round(report.peak_packets)
        incident["peak_bits_per_second"] = round(report.peak_bits)
    if report.merged_into:
        incident["merged_into"] = _uid(report.merged_into, origin)
    if report.other_classes:
        incident["other_classes"] = {CLASSES[attack]: count for attack, count in report.other_classes.items()}
    if report.summarised_alerts:
        incident["summarised_alerts"] = report.summarised_alerts
    return incident


def _by_class(values: np.ndarray) -> dict[str, float]:
    return {name: float(f"{value:.{_DIGITS}g}") for name, value in zip(CLASSES, values, strict=True)}
