"""What kind of attack an incident is, in the field's words. A kind describes, and decides nothing."""

from typing import NamedTuple

from agent.alerting.incidents.reports import Report
from agent.alerting.incidents.thresholds import SEVERAL_TRIES, SHARED_BY
from featurize.packets import ICMP, ICMPV6
from featurize.schema import APP_PROTOCOLS, FLAGS
from models.classes import DOS, PROBE, R2L, U2R


class Technique(NamedTuple):
    """From MITRE ATT&CK, spelt as in the metadata of Suricata's rules."""

    tactic_id: str
    tactic_name: str
    technique_id: str
    technique_name: str


class AttackKind(NamedTuple):
    name: str
    title: str
    technique: Technique


_RECONNAISSANCE, _DISCOVERY = ("TA0043", "Reconnaissance"), ("TA0007", "Discovery")
_IMPACT, _CREDENTIALS = ("TA0040", "Impact"), ("TA0006", "Credential_Access")
_SCANNING = Technique(*_RECONNAISSANCE, "T1595", "Active_Scanning")
_BLOCK_SCANNING = Technique(*_RECONNAISSANCE, "T1595.001", "Scanning_IP_Blocks")
_WORDLISTS = Technique(*_RECONNAISSANCE, "T1595.003", "Wordlist_Scanning")
_SERVICE_DISCOVERY = Technique(*_DISCOVERY, "T1046", "Network_Service_Discovery")
_DIRECT_FLOOD = Technique(*_IMPACT, "T1498.001", "Direct_Network_Flood")
_REFLECTION = Technique(*_IMPACT, "T1498.002", "Reflection_Amplification")
_OS_EXHAUSTION = Technique(*_IMPACT, "T1499.001", "OS_Exhaustion_Flood")
_SERVICE_EXHAUSTION = Technique(*_IMPACT, "T1499.002", "Service_Exhaustion_Flood")
_CRASHING = Technique(*_IMPACT, "T1499.004", "Application_or_System_Exploitation")
_GUESSING = Technique(*_CREDENTIALS, "T1110.001", "Password_Guessing")
_SPRAYING = Technique(*_CREDENTIALS, "T1110.003", "Password_Spraying")
_ESCALATION = Technique("TA0004", "Privilege_Escalation", "T1068", "Exploitation_for_Privilege_Escalation")
_EXPLOIT = Technique("TA0001", "Initial_Access", "T1190", "Exploit_Public_Facing_Application")

KINDS = {
    kind.name: kind
    for kind in (
        AttackKind("port_scan", "port scan", _SERVICE_DISCOVERY),
        AttackKind("host_sweep", "host sweep", _BLOCK_SCANNING),
        AttackKind("protocol_scan", "IP protocol scan", _SCANNING),
        AttackKind("web_scan", "web path scan", _WORDLISTS),
        AttackKind("syn_flood", "SYN flood", _OS_EXHAUSTION),
        AttackKind("tcp_flood", "TCP flood", _OS_EXHAUSTION),
        AttackKind("udp_flood", "UDP flood", _DIRECT_FLOOD),
        AttackKind("icmp_flood", "ICMP flood", _DIRECT_FLOOD),
        AttackKind("ip_flood", "IP flood", _DIRECT_FLOOD),
        AttackKind("dns_flood", "DNS query flood", _SERVICE_EXHAUSTION),
        AttackKind("request_flood", "request flood", _SERVICE_EXHAUSTION),
        AttackKind("reflection", "reflection flood", _REFLECTION),
        AttackKind("carpet_bombing", "flood spread over a network", _DIRECT_FLOOD),
        AttackKind("slow_connections", "slow connections", _SERVICE_EXHAUSTION),
        AttackKind("malformed_packets", "malformed packets", _CRASHING),
        AttackKind("password_guessing", "password guessing", _GUESSING),
        AttackKind("password_spraying", "password spraying", _SPRAYING),
        AttackKind("privilege_escalation", "privilege escalation", _ESCALATION),
        AttackKind("other", "remote break-in", _EXPLOIT),
    )
}
_FLOODS = {  # by the commonest pattern
    "reflected": "reflection",
    "land": "malformed_packets",
    "fragments": "malformed_packets",
    "slow": "slow_connections",
    "requests": "request_flood",
    "syn": "syn_flood",
    "tcp": "tcp_flood",
    "dns": "dns_flood",
    "udp": "udp_flood",
    "icmp": "icmp_flood",
    "ip": "ip_flood",
}
_ECHO_REPLIES = {ICMP: 0, ICMPV6: 129}
_SPRAYED = 3  # hosts or user names


def kind_of(report: Report) -> AttackKind:
    name = {DOS: _flood, PROBE: _scan, R2L: _break_in, U2R: lambda _: "privilege_escalation"}[report.attack]
    return KINDS[name(report)]


def app_protocol(report: Report) -> str | None:
    """That of the connection in the envelope, if its payload showed it."""
    number = report.example[0]["app_protocol"]
    return APP_PROTOCOLS[number] if number else None


def _flood(report: Report) -> str:
    is_spread = report.hosts.total >= SHARED_BY and not report.is_summary
    if is_spread:
        return "carpet_bombing"
    return "reflection" if report.scope == "victim" and _are_answers(report) else _FLOODS[report.pattern]


def _are_answers(report: Report) -> bool:
    """Ping replies, or SYN-ACKs that the victim resets. Their records have the sender as the originator."""
    example = report.example[0]
    if report.pattern == "icmp":
        return _ECHO_REPLIES.get(int(example["ip_protocol"])) == example["src_port"]
    return report.pattern == "syn" and FLAGS[example["flag"]] == "RSTR" and not report.source_verified


def _scan(report: Report) -> str:
    if len(report.protocols) >= SEVERAL_TRIES or (report.pattern == "ip" and len(report.protocols) > 1):
        return "protocol_scan"
    asks_for_paths = app_protocol(report) == "http" or report.example[0]["refusals"]
    if (
        asks_for_paths
        and report.pattern in ("requests", "slow")
        and report.hosts.total * report.ports.total < SHARED_BY
    ):
        return "web_scan"
    return "host_sweep" if report.hosts.total > report.ports.total else "port_scan"


def _break_in(report: Report) -> str:
    mostly_new_users = report.new_users >= max(_SPRAYED, report.login_failures / 2)
    if report.hosts.total >= _SPRAYED or (mostly_new_users and report.scope == "source"):
        return "password_spraying"
    example = report.example[0]
    tried_logins = (
        report.login_failures
        or report.logins_succeeded
        or example["involves_login"]
        or example["alike_replies"]
    )
    return "password_guessing" if tried_logins or report.connections > 1 else "other"
