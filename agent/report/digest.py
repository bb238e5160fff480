"""What a report keeps of any number of alerts, in bounded memory."""

from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from heapq import nlargest
from typing import Any

from agent.alert_log.incident import Incident, parse_incident
from agent.alert_log.reader import MOST_OPEN_INCIDENTS
from featurize.schema import SECOND

MOST_KEPT = 10_000
_MOST_HOSTS = 20_000
_MOST_BINS = 20_000
BIN_SECONDS = (1, 5, 10, 30, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, *(86_400 << n for n in range(12)))
"""Each is a multiple of the one before, so that bins can be merged."""


def by_risk(incident: Incident) -> tuple:
    """A key by which the worst is greatest. Costs count to the nearest whole, and size decides the rest."""
    return (
        incident.logins_succeeded > 0,
        incident.attack == "u2r",  # it too has worked, unlike guessing of the same severity
        -incident.severity,
        round(incident.risk),
        bool(incident.open_ports),
        incident.connections,
        -incident.start,
    )


@dataclass(slots=True)
class HostTotals:
    incidents: int = 0
    connections: int = 0
    logins_succeeded: int = 0
    attacks: set[str] = field(default_factory=set)

    @property
    def weight(self) -> tuple[int, ...]:
        return self.logins_succeeded, self.incidents, self.connections


class Hosts:
    """Totals for each address. When there are too many, the lighter half is forgotten."""

    def __init__(self) -> None:
        self.totals: dict[str, HostTotals] = {}
        self.is_exact = True

    def add(self, address: str, incident: Incident, is_alone: bool = True) -> None:
        """Connections and logins cannot be shared out among an incident's several targets."""
        totals = self.totals.setdefault(address, HostTotals())
        totals.incidents += 1
        totals.attacks.add(incident.attack)
        if is_alone:
            totals.connections += incident.connections
            totals.logins_succeeded += incident.logins_succeeded
        if len(self.totals) > _MOST_HOSTS:
            self.totals, self.is_exact = dict(self.top(_MOST_HOSTS // 2)), False

    def top(self, count: int) -> list[tuple[str, HostTotals]]:
        return nlargest(count, self.totals.items(), key=lambda item: item[1].weight)


class Digest:
    """Takes alerts in about the order in which they were written. The totals are whole after `finish`."""

    def __init__(self) -> None:
        self.incidents: list[Incident] = []
        """The worst, from the worst down."""
        self.by_attack: Counter[str] = Counter()
        self.connections = self.logins_succeeded = 0
        self.sources, self.targets = Hosts(), Hosts()
        self.start, self.end = 1 << 63, 0
        self.bin_seconds = BIN_SECONDS[0]
        self.starts: Counter[tuple[int, str]] = Counter()
        """Incidents, by the first second of the bin that they started in and by class."""
        # Apart, so that a stream of short incidents cannot push out a long one between two of its alerts.
        self._open: OrderedDict[str, Incident] = OrderedDict()
        self._ended: OrderedDict[str, Incident] = OrderedDict()

    def add_event(self, event: dict[str, Any]) -> None:
        self.add(parse_incident(event))

    def add(self, incident: Incident) -> None:
        known = self._open.pop(incident.uid, None) or self._ended.pop(incident.uid, incident)
        latest = incident if incident.supersedes(known) else known
        recent = self._ended if latest.state == "ended" else self._open
        recent[latest.uid] = latest
        if len(recent) > MOST_OPEN_INCIDENTS:
            self._count(recent.popitem(last=False)[1])

    def finish(self) -> None:
        for recent in (self._ended, self._open):
            while recent:
                self._count(recent.popitem(last=False)[1])
        self._keep_worst()

    def starts_in_bins(self, seconds: int) -> Counter[tuple[int, str]]:
        merged: Counter[tuple[int, str]] = Counter()
        for (second, attack), count in self.starts.items():
            merged[second - second % seconds, attack] += count
        return merged

    def _count(self, incident: Incident) -> None:
        self.by_attack[incident.attack] += 1
        if not incident.merged_into:
            self.connections += incident.connections
            self.logins_succeeded += incident.logins_succeeded
        self.start, self.end = min(self.start, incident.start), max(self.end, incident.end)
        if incident.attacker:
            self.sources.add(incident.attacker, incident)
        for target in incident.targets.first:
            self.targets.add(target, incident, is_alone=incident.targets.total == 1)
        second = incident.start // SECOND
        self.starts[second - second % self.bin_seconds, incident.attack] += 1
        if len(self.starts) > _MOST_BINS:
            self.bin_seconds = BIN_SECONDS[BIN_SECONDS.index(self.bin_seconds) + 1]
            self.starts = self.starts_in_bins(self.bin_seconds)
        self.incidents.append(incident)
        if len(self.incidents) > 2 * MOST_KEPT:
            self._keep_worst()

    def _keep_worst(self) -> None:
        self.incidents = sorted(self.incidents, key=by_risk, reverse=True)[:MOST_KEPT]
