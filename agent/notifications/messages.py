"""Which alerts are news, and how each is put."""

from collections import OrderedDict
from typing import Any, NamedTuple

from agent.alert_log import wording
from agent.alert_log.incident import Incident, parse_incident
from agent.alert_log.reader import MOST_OPEN_INCIDENTS

_GROWTH = 10


class Message(NamedTuple):
    uid: str
    change: str
    """`opened`, `worsened` or `ended`."""
    is_urgent: bool
    title: str
    body: str
    """One line, since syslog takes no more."""
    event: dict[str, Any]


class News:
    def __init__(self) -> None:
        self._told: OrderedDict[str, Incident] = OrderedDict()

    def of(self, event: dict[str, Any]) -> Message | None:
        incident = parse_incident(event)
        told = self._told.get(incident.uid)
        if incident.state == "ended":
            self._told.pop(incident.uid, None)
            return _message(incident, "ended", event)
        if told and not _is_worse(incident, told):
            return None
        self._told[incident.uid] = incident
        if len(self._told) > MOST_OPEN_INCIDENTS:
            self._told.popitem(last=False)
        return _message(incident, "worsened" if told else "opened", event)


def _is_worse(now: Incident, before: Incident) -> bool:
    return (
        now.severity < before.severity
        or now.logins_succeeded > before.logins_succeeded
        or (bool(now.open_ports) and not before.open_ports)
        or now.connections >= _GROWTH * before.connections
        or now.peak_packets_per_second >= _GROWTH * before.peak_packets_per_second > 0
    )


def _message(incident: Incident, change: str, event: dict[str, Any]) -> Message:
    won = "Login succeeded: " if incident.logins_succeeded else ""
    parties = f"from {wording.source(incident)} to {wording.target(incident)}"
    facts = {
        "": incident.summary,
        "outcome: ": wording.outcome(incident),
        "why: ": ", ".join(incident.reasons),
        "asset: ": incident.asset,
        "began ": f"{wording.when(incident.start)} UTC",
        "severity ": str(incident.severity),
        "sensor ": incident.sensor,
        "uid ": incident.uid,
    }
    return Message(
        incident.uid,
        change,
        incident.severity == 1,
        f"[ids-agent] {won}{wording.title(incident)} {parties} ({change})",
        "; ".join(name + text for name, text in facts.items() if text),
        event,
    )
