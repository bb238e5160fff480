"""An incident as one EVE event describes it. The event is not trusted: types and sizes are checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from ipaddress import ip_network
from socket import AF_INET, AF_INET6, inet_pton
from typing import Any, NamedTuple

from agent.alerting.incidents.thresholds import END_AFTER, LONGEST_ROLL_UP, ROLL_UP_GROWTH
from agent.cli.messages import printable
from models.classes import ATTACKS

_LONGEST_TEXT = 400
_LONGEST_LIST = 128
_MOST_REASONS = 3
_LARGEST_NUMBER = 2**63
_LATEST_SECOND = 9e9
_PORTS = range(1 << 16)


class Values(NamedTuple):
    """How many distinct values an incident had, and those that its alert lists."""

    total: int
    first: tuple


@dataclass(slots=True)
class Incident:
    uid: str
    """Empty in an event of release 0.1.0, until the reader of the log gives it one."""
    number: int
    flow_id: int
    attack: str
    kind: str
    scope: str
    state: str
    severity: int
    risk: float
    """The expected cost of passing one of its connections."""
    start: int
    end: int
    src_ip: str
    dest_ip: str
    connections: int
    sources: Values
    targets: Values
    target_network: str
    """The narrowest around its targets, if there are several."""
    ports: Values
    open_ports: tuple[int, ...]
    logins_succeeded: int
    source_verified: bool | None
    peak_packets_per_second: float
    peak_bits_per_second: float
    merged_into: str
    """The uid of a larger attack that it proved to be part of."""
    summary: str
    reasons: tuple[str, ...]
    app_proto: str
    asset: str
    filter: str
    sensor: str
    capture_file: str

    @property
    def attacker(self) -> str | None:
        return self.src_ip if self.scope == "source" else None

    @property
    def victim(self) -> str | None:
        """The host or network that a distributed attack is reported under."""
        return (self.target_network or self.dest_ip) if self.scope == "victim" else None

    @property
    def latest_end(self) -> int:
        """How far it can have run unreported. Roll-ups get rarer as it gets older."""
        if self.state == "ended":
            return self.end
        return self.end + END_AFTER + min(ROLL_UP_GROWTH * (self.end - self.start), LONGEST_ROLL_UP)

    def supersedes(self, other: "Incident") -> bool:
        """Of two alerts about one incident, whether this is the later, in whichever order they were read."""
        return self._progress() >= other._progress()

    def _progress(self) -> tuple[bool, int, int]:
        return self.state == "ended", self.end, self.connections


def parse_incident(event: Any) -> Incident:
    """Raises ValueError for anything but one of our alerts."""
    try:
        return _parse(event, event["ids"], event["ids"]["incident"])
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("not an alert") from error


def _parse(event: Mapping[str, Any], details: Mapping[str, Any], incident: Mapping[str, Any]) -> Incident:
    start, end = _time(incident["start"]), _time(incident["end"])
    if details["class"] not in ATTACKS or end < start:
        raise ValueError("not an alert")
    verified = incident.get("source_verified")
    return Incident(
        uid=_text(incident, "uid"),
        number=int(_number(incident, "id")),
        flow_id=int(_number(event, "flow_id")),
        attack=details["class"],
        kind=_text(details, "kind"),
        scope=_text(incident, "scope"),
        state=_text(incident, "state"),
        severity=int(_number(event.get("alert", {}), "severity")),
        risk=_number(details.get("risks", {}), "normal", most=float("inf")),
        start=start,
        end=end,
        src_ip=_address(event["src_ip"]),
        dest_ip=_address(event["dest_ip"]),
        connections=int(_number(incident, "connections")),
        sources=_addresses(incident, "sources"),
        targets=_addresses(incident, "targets"),
        target_network=_network(_text(incident, "target_network")),
        ports=Values(int(_number(incident, "ports")), _ports(incident, "first_ports")),
        open_ports=_ports(incident, "open_ports"),
        # The rate limit never holds back an incident's first won login, so a summary only repeats such news.
        logins_succeeded=0
        if incident["scope"] == "rate_limit"
        else int(_number(incident, "logins_succeeded")),
        source_verified=verified if isinstance(verified, bool) else None,
        peak_packets_per_second=_number(incident, "peak_packets_per_second"),
        peak_bits_per_second=_number(incident, "peak_bits_per_second"),
        merged_into=_text(incident, "merged_into"),
        summary=_text(details, "summary"),
        reasons=tuple(_text(reason, "text") for reason in details.get("reasons", [])[:_MOST_REASONS]),
        app_proto=_text(event, "app_proto"),
        asset=_text(details, "asset"),
        filter=_text(incident, "filter", longest=4 * _LONGEST_TEXT),
        sensor=_text(event, "host"),
        capture_file=_text(event, "capture_file"),
    )


def _text(fields: Mapping[str, Any], name: str, longest: int = _LONGEST_TEXT) -> str:
    text = fields.get(name, "")
    if len(text) > longest:
        text = text[:longest] + "..."
    return text if text.isprintable() else printable(text)


def _number(fields: Mapping[str, Any], name: str, most: float = _LARGEST_NUMBER) -> float:
    number = fields.get(name, 0)
    if not 0 <= number < most:
        raise ValueError(f"{name} is out of range")
    return number


def _time(text: str) -> int:
    seconds = datetime.fromisoformat(text).timestamp()
    if not 0 <= seconds < _LATEST_SECOND:
        raise ValueError("the time is out of range")
    return round(seconds * 1e6) * 1000


def _address(text: str) -> str:
    try:
        inet_pton(AF_INET6 if ":" in text else AF_INET, text)  # many times faster than `ipaddress`
    except OSError:
        raise ValueError("not an address") from None
    return text


def _network(text: str) -> str:
    return text and str(ip_network(text))


def _addresses(incident: Mapping[str, Any], name: str) -> Values:
    listed = incident.get(f"first_{name}", [])[:_LONGEST_LIST]
    return Values(int(_number(incident, name)), tuple(map(_address, listed)))


def _ports(incident: Mapping[str, Any], name: str) -> tuple[int, ...]:
    return tuple(_PORTS.index(port) for port in map(int, incident.get(name, [])[:_LONGEST_LIST]))
