"""Open incidents, and when each is reported.

Every decision is taken at a set moment on the snapshots' clock, after exactly the snapshots before it.
The reports are therefore the same however the traffic was cut into batches.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from agent.alerting.incidents import thresholds
from agent.alerting.incidents.candidates import (
    ANNOUNCED,
    ENDED,
    GATHERING,
    HOST,
    HOSTS,
    NETWORK,
    NO_ROW,
    SAMPLES,
    SOURCE,
    is_open,
    is_sampled,
    new_candidates,
    release,
)
from agent.alerting.incidents.gathering import gather
from agent.alerting.incidents.observations import observe
from agent.alerting.incidents.progress import PROGRESS
from agent.alerting.incidents.reports import Report, describe
from agent.alerting.incidents.scopes import blends_into, group_row, is_distributed, reported_under
from agent.alerting.incidents.strays import are_bystanders, are_strays
from agent.alerting.networks import site_of
from agent.policy import Policy
from models.verdicts import SnapshotScores

_NEVER = np.iinfo(np.int64).max

TimedReports = Iterator[tuple[int, Report]]


@dataclass(eq=False)
class _Incident:
    row: int
    candidate: np.void
    """A view of its row in the table."""
    site: tuple[int, ...]
    """The network of its first target."""
    due: int = _NEVER
    first: Report | None = None
    """Readers tell incidents apart by their first report's id and start, so those never change."""
    began_at: int = 0
    roll_up_at: int = 0
    reported: tuple[int, ...] = ()
    """Its `progress` at the last report."""
    urgent_reports: int = 0
    main: "_Incident | None" = None
    """The incident that this one is taken to be strays of."""
    strays: list["_Incident"] = field(default_factory=list)
    absorbed: Counter[int] = field(default_factory=Counter)
    """By class, the connections of strays that have closed."""

    @property
    def subject(self) -> tuple[int, ...]:
        return int(self.candidate["scope"]), int(self.candidate["high"]), int(self.candidate["low"])

    @property
    def progress(self) -> tuple[int, ...]:
        totals = self.candidate["totals"]
        return int(totals["connections"]), int(self.candidate["end"]), int(totals["logins_succeeded"])

    @property
    def misclassified(self) -> Counter[int]:
        """Its connections, if they are of another class than its main incident."""
        if self.main and self.main.candidate["attack"] == self.candidate["attack"]:
            return Counter()
        return Counter({int(self.candidate["attack"]): int(self.candidate["totals"]["connections"])})

    @property
    def ends_at(self) -> int:
        """If nothing more happens. A slow attack may pause for longer than a fast one."""
        is_fast = self.candidate["totals"]["tries"] >= thresholds.MANY_TRIES
        pauses = min(
            thresholds.END_AFTER_PAUSES * int(self.candidate["longest_pause"]), thresholds.FORGET_AFTER
        )
        quiet = max(pauses, thresholds.END_AFTER if is_fast else thresholds.SLOW_END_AFTER)
        return int(self.candidate["active_clock"]) + quiet


_Index = dict[tuple[int, ...], list[_Incident]]


class Tracker:
    def __init__(self) -> None:
        self._table = new_candidates()
        self._progress = np.zeros(0, PROGRESS)
        self._by_row: dict[int, _Incident] = {}
        self._by_subject: _Index = {}
        self._sources_by_site: _Index = {}
        self._timers: list[tuple[int, int, _Incident]] = []
        self._turns = count()
        self.open_incidents = 0

    @property
    def hindsight_misses(self) -> float:
        """How many more misses the incidents have revealed than their connections' probabilities foretold."""
        return float(self._table.status[0]["hindsight_misses"])

    def observe(self, snapshots: np.ndarray, scores: SnapshotScores, policy: Policy) -> TimedReports:
        """Take in a batch, and yield the reports that fall due within it."""
        snapshots, observations = observe(snapshots, scores, policy)
        if (highest := int(observations["slot"].max(initial=0))) >= len(self._progress):
            former, self._progress = self._progress, np.zeros(2 * highest + 1, PROGRESS)
            self._progress[: len(former)] = former
        position = 0
        while position < len(observations):
            yield from self.advance(int(observations["clock"][position]))
            until = self._timers[0][0] if self._timers else _NEVER
            position, *active, winner = gather(
                self._table, self._progress, snapshots, observations, position, until
            )
            now = int(observations["clock"][position - 1])
            for row in active:
                if row != NO_ROW:
                    wait = thresholds.CHECK_EVERY if row in self._by_row else thresholds.FIRST_REPORT_AFTER
                    self._schedule(self._incident(row), now + wait)
            if winner != NO_ROW:
                yield from self._review(self._incident(winner), now, won_login=True)

    def advance(self, clock: int) -> TimedReports:
        """The reports that are due by `clock`, each with its moment."""
        while self._timers and self._timers[0][0] <= clock:
            now, _, incident = heapq.heappop(self._timers)
            if incident.due == now:
                incident.due = _NEVER
                yield from self._review(incident, now)

    def finish(self, clock: int) -> TimedReports:
        """Whatever is still unreported when the input ends, and the end of every incident."""
        for incident in list(self._by_row.values()):
            if not incident.first and incident.row in self._by_row:
                yield from self._review(incident, clock)
        for incident in list(self._by_row.values()):
            if incident.first:
                yield from self._end(incident, clock)
        self._timers.clear()

    def _incident(self, row: int) -> _Incident:
        if row not in self._by_row:
            site = tuple(map(int, site_of(self._table.examples[row]["dest_ip"])))
            incident = self._by_row[row] = _Incident(row, self._table.rows[row], site)
            for index, key in self._listings(incident):
                index.setdefault(key, []).append(incident)
        return self._by_row[row]

    def _listings(self, incident: _Incident) -> Iterator[tuple[_Index, tuple[int, ...]]]:
        yield self._by_subject, incident.subject
        if incident.candidate["scope"] == SOURCE:
            yield self._sources_by_site, incident.site

    def _schedule(self, incident: _Incident, moment: int) -> None:
        if moment < incident.due:
            incident.due = moment
            heapq.heappush(self._timers, (moment, next(self._turns), incident))

    def _review(self, incident: _Incident, now: int, won_login: bool = False) -> TimedReports:
        urgent = won_login and incident.urgent_reports < thresholds.URGENT_REPORTS
        incident.urgent_reports += urgent
        if not incident.first and not won_login and self._is_under_another_name(incident):
            self._close(incident, GATHERING, now)
            return
        if not incident.first:
            self._set_main(incident, self._find_main(incident))
            if not incident.main:
                yield from self._announce(incident, now, urgent)
        elif urgent or (
            incident.roll_up_at <= now < incident.ends_at and incident.progress != incident.reported
        ):
            yield now, self._report(incident, now, "ongoing", urgent)
        if now >= incident.ends_at:
            yield from self._end(incident, now)
            return
        incident.candidate["watched"] = True
        has_news = incident.first and incident.progress != incident.reported
        self._schedule(incident, min(incident.ends_at, incident.roll_up_at if has_news else _NEVER))

    def _is_under_another_name(self, incident: _Incident) -> bool:
        """Whether it is part of a distributed attack, or was taken for one but is a few sources' own work."""
        if HOST <= incident.candidate["scope"] <= NETWORK and not is_distributed(incident.candidate):
            return True
        owner = reported_under(self._table.rows, incident.row)
        return owner != incident.row and owner in self._by_row

    def _find_main(self, incident: _Incident) -> _Incident | None:
        target = self._table.examples[incident.row]["dest_ip"]
        subjects = incident.subject, (HOST, *target.item()), (NETWORK, *map(int, site_of(target)))
        for subject in subjects:
            for other in self._by_subject.get(subject, ()):
                if not other.main and are_strays(incident.candidate, other.candidate):
                    return other
        if incident.candidate["scope"] > NETWORK:
            return None
        groups = [group for subject in subjects[1:] for group in self._by_subject.get(subject, ())]
        sources = (
            it for it in self._sources_by_site.get(incident.site, ()) if _attacks(it.candidate, target)
        )
        for other in chain(groups, sources):
            is_another = other is not incident and not other.main
            if is_another and are_bystanders(incident.candidate, other.candidate):
                return other
        return None

    def _set_main(self, incident: _Incident, main: _Incident | None) -> None:
        if main is not incident.main:
            if incident.main:
                incident.main.strays.remove(incident)
            if main:
                main.strays.append(incident)
            incident.main = main

    def _announce(self, incident: _Incident, now: int, urgent: bool) -> TimedReports:
        """A distributed attack carries on the incident of the first of its parts, and ends the others'."""
        candidate = incident.candidate
        candidate["state"], candidate["reported"] = ANNOUNCED, True
        parts = self._announced_parts(incident)
        if parts:
            incident.first, incident.began_at = parts[0].first, parts[0].began_at
            candidate["totals"]["logins_succeeded"] += parts[0].candidate["totals"]["logins_succeeded"]
            self._close(parts[0], GATHERING, now)
        else:
            incident.began_at = now - int(candidate["end"] - candidate["start"])
            self._table.status[0]["hindsight_misses"] += candidate["passed"]
        candidate["passed"] = 0
        self.open_incidents += 1
        report = self._report(incident, now, "ongoing" if parts else "new", urgent)
        yield now, report
        for part in parts[1:]:
            last = self._report(part, now, "ended")
            last.merged_into = report.identity
            self._close(part, GATHERING, now)
            yield now, last

    def _announced_parts(self, group: _Incident) -> list[_Incident]:
        if not HOST <= group.candidate["scope"] <= NETWORK:
            return []
        rows = self._table.rows
        return [
            other
            for other in self._by_row.values()
            if other.first
            and (above := blends_into(rows, other.row)) != NO_ROW
            and reported_under(rows, above) == group.row
        ]

    def _end(self, incident: _Incident, now: int) -> TimedReports:
        if incident.first:
            yield now, self._report(incident, now, "ended")
            # Attackers who come one after another are no distributed attack.
            for scope in (HOST, NETWORK):
                group = group_row(self._table.rows, incident.row, scope)
                if group != NO_ROW and not is_open(self._table.rows[group]):
                    _wind_up(self._table.rows[group])
        for strays in list(incident.strays):
            self._close(strays, ENDED, now)
        self._close(incident, ENDED, now)

    def _close(self, incident: _Incident, state: int, now: int) -> None:
        if incident.main and state == ENDED:
            incident.main.absorbed += incident.misclassified
        self._set_main(incident, None)
        for strays in list(incident.strays):
            self._set_main(strays, None)
            self._schedule(strays, now + thresholds.CHECK_EVERY)
        self.open_incidents -= incident.first is not None
        incident.due = _NEVER
        del self._by_row[incident.row]
        for index, key in self._listings(incident):
            index[key].remove(incident)
            if not index[key]:
                del index[key]
        release(self._table, incident.row, state)
        if state == ENDED or incident.first:  # so that its number is never given to a second incident
            _wind_up(incident.candidate)

    def _report(self, incident: _Incident, now: int, state: str, urgent: bool = False) -> Report:
        report = describe(self._table, incident.row, state)
        first = incident.first = incident.first or report
        report.incident, report.identity, report.start = first.incident, first.identity, first.start
        report.urgent = urgent
        report.other_classes = sum((each.misclassified for each in incident.strays), incident.absorbed.copy())
        incident.reported = incident.progress
        incident.candidate["example_probability"] = 0
        wait = max(thresholds.ROLL_UP_GROWTH * (now - incident.began_at), thresholds.FIRST_ROLL_UP_AFTER)
        incident.roll_up_at = now + min(wait, thresholds.LONGEST_ROLL_UP)
        return report


def _attacks(source: np.void, host: np.void) -> bool:
    return source["totals"]["distinct"][HOSTS] > SAMPLES or is_sampled(
        source, HOSTS, host["high"], host["low"]
    )


def _wind_up(candidate: np.void) -> None:
    candidate["state"], candidate["evidence"], candidate["passed"] = ENDED, 0, 0
