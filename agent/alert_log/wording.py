"""An incident in a few words, for a table, a page or a message."""

from agent.alert_log.incident import Incident, Values
from agent.alerting.kinds import KINDS
from agent.cli.messages import counted
from featurize.schema import SECOND
from models.tables.times import moment

CLASS_NAMES = {
    "probe": "scan",
    "dos": "denial of service",
    "r2l": "guessing or break-in",
    "u2r": "privilege escalation",
}
_SUMMARIES = {
    "outside": "from outside",
    "overflow": "by further sources",
    "rate_limit": "over the rate limit",
}
_NAMED_PORTS, _NAMED_OPEN_PORTS = 3, 8
_SHORT_UID = 8


def title(incident: Incident) -> str:
    """Such as `SYN flood`."""
    words = KINDS[incident.kind].title if incident.kind in KINDS else CLASS_NAMES[incident.attack]
    if incident.scope in _SUMMARIES:
        words += f" ({_SUMMARIES[incident.scope]})"
    return words[:1].upper() + words[1:]


def short_uid(incident: Incident) -> str:
    return incident.uid[:_SHORT_UID]


def source(incident: Incident) -> str:
    return incident.attacker or _one_or_count(incident.sources, "source")


def target(incident: Incident) -> str:
    return incident.victim or _one_or_count(incident.targets, "host")


def ports(incident: Incident) -> str:
    """Such as `port 21 (ftp)` or `500 ports`; nothing for ICMP."""
    total, first = incident.ports
    if not 0 < total <= min(_NAMED_PORTS, len(first)):
        return counted(total, "port") if total else ""
    protocol = f" ({incident.app_proto})" if incident.app_proto and total == 1 else ""
    return f"port{'s' * (total > 1)} {', '.join(map(str, first))}{protocol}"


def outcome(incident: Incident) -> str:
    """What came of it; nothing if its alert does not say."""
    parts = []
    if incident.logins_succeeded:
        parts.append(f"{counted(incident.logins_succeeded, 'login')} succeeded")
    if found := incident.open_ports:
        more = f" and {len(found) - _NAMED_OPEN_PORTS} more" * (len(found) > _NAMED_OPEN_PORTS)
        parts.append(
            f"open port{'s' * (len(found) > 1)} {', '.join(map(str, found[:_NAMED_OPEN_PORTS]))}{more}"
        )
    if packets := incident.peak_packets_per_second:
        parts.append(f"peak {packets:,.0f} packets/s, {_bit_rate(incident.peak_bits_per_second)}")
    if incident.merged_into:
        parts.append(f"became part of {incident.merged_into[:_SHORT_UID]}")
    if not parts and incident.kind:
        return {"probe": "no open port seen", "r2l": "no successful login seen"}.get(incident.attack, "")
    return "; ".join(parts)


def when(nanoseconds: int) -> str:
    return f"{moment(nanoseconds):%Y-%m-%d %H:%M:%S}"


def duration(nanoseconds: int) -> str:
    seconds = nanoseconds / SECOND
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{max(1, round(seconds * 1000))} ms"


def _bit_rate(bits: float) -> str:
    prefix, size = next((each for each in (("G", 1e9), ("M", 1e6), ("k", 1e3)) if bits >= each[1]), ("", 1))
    return f"{bits / size:,.1f} {prefix}bit/s"


def _one_or_count(values: Values, noun: str) -> str:
    return values.first[0] if values.total == 1 and values.first else counted(values.total, noun)
