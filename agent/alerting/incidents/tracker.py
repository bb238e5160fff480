"""Open incidents, and when each is reported.

Every decision is taken at a set moment on the snapshots' clock, after exactly the snapshots before it.
The reports are therefore the same however the traffic was cut into batches.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from agent.alerting.incidents import thresholds
from agent.alerting.incidents.cases import NO_ROW, forget, new_cases, release
from agent.alerting.incidents.evidence import weigh
from agent.alerting.incidents.gathering import blends_in, gather
from agent.alerting.incidents.reports import SEVERITY, Report, describe
from agent.policy import Policy
from models.verdicts import SnapshotScores

_NEVER = np.iinfo(np.int64).max

TimedReports = Iterator[tuple[int, Report]]


@dataclass(eq=False)
class _Incident:
    row: int
    case: np.void
    """A view of its row in the table."""
    announced: bool = False
    start: int = 0
    """As first reported. Readers tell incidents apart by it, so it never moves."""
    considered: tuple[int, int] = (0, 0)
    """Its connections and last packet time when it was last weighed for a report."""
    roll_up_at: int = 0
    roll_up_after: int = thresholds.FIRST_ROLL_UP_AFTER
    absorbed: Counter[int] = field(default_factory=Counter)
    """By class, the connections of closed cases that this one overshadowed."""

    @property
    def subject(self) -> tuple[int, ...]:
        return int(self.case["scope"]), int(self.case["high"]), int(self.case["low"])

    @property
    def attack(self) -> int:
        return int(self.case["attack"])

    @property
    def progress(self) -> tuple[int, int]:
        return int(self.case["connections"]), int(self.case["end"])


class Tracker:
    def __init__(self) -> None:
        self._cases = new_cases()
        self._by_subject: dict[tuple[int, ...], list[_Incident]] = {}
        self._timers: list[tuple[int, int, _Incident]] = []
        self.open_incidents = 0

    def observe(self, snapshots: np.ndarray, scores: SnapshotScores, policy: Policy) -> TimedReports:
        """Take in a batch, and yield the reports that fall due within it."""
        observations = weigh(snapshots, scores, policy)
        position = 0
        while position < len(observations):
            yield from self.advance(int(observations["clock"][position]))
            until = self._timers[0][0] if self._timers else _NEVER
            position, *opened = gather(
                self._cases, snapshots, scores.probabilities, observations, position, until
            )
            for row in opened:
                if row != NO_ROW:
                    self._open(row)

    def advance(self, clock: int) -> TimedReports:
        """The reports that are due by `clock`, each with its moment."""
        while self._timers and self._timers[0][0] <= clock:
            now, _, incident = heapq.heappop(self._timers)
            ended = now - incident.case["clock"] >= thresholds.END_AFTER
            if blends_in(self._cases.rows, incident.row):
                self._close(incident)
                release(self._cases, incident.row)
                continue
            if report := self._review(incident, now, ended):
                yield now, report
            if ended:
                self._close(incident)
                forget(self._cases, incident.row)
            else:
                end = int(incident.case["clock"]) + thresholds.END_AFTER
                self._schedule(incident, min(max(incident.roll_up_at, now + thresholds.CHECK_EVERY), end))

    def finish(self, clock: int) -> TimedReports:
        """Whatever is still unreported when the input ends."""
        for _, _, incident in sorted(self._timers):
            if blends_in(self._cases.rows, incident.row):
                continue
            if report := self._review(incident, clock, ended=True):
                yield clock, report
        self._timers.clear()
        self.open_incidents = 0

    def _open(self, row: int) -> None:
        incident = _Incident(row, self._cases.rows[row])
        self._by_subject.setdefault(incident.subject, []).append(incident)
        self._schedule(incident, int(incident.case["clock"]) + thresholds.FIRST_REPORT_AFTER)

    def _close(self, incident: _Incident) -> None:
        self.open_incidents -= incident.announced
        if main := self._overshadowing(incident):
            main.absorbed[incident.attack] += int(incident.case["connections"])
        self._by_subject[incident.subject].remove(incident)
        if not self._by_subject[incident.subject]:
            del self._by_subject[incident.subject]

    def _schedule(self, incident: _Incident, moment: int) -> None:
        heapq.heappush(self._timers, (moment, int(incident.case["number"]), incident))

    def _review(self, incident: _Incident, now: int, ended: bool) -> Report | None:
        """A report, if there is news and its time has come."""
        if incident.progress == incident.considered or (now < incident.roll_up_at and not ended):
            return None
        incident.considered = incident.progress
        if self._overshadowing(incident):
            return None
        report = self._report(incident, "new" if not incident.announced else "ended" if ended else "ongoing")
        if not incident.announced:
            incident.announced, incident.start = True, report.start
            self.open_incidents += 1
        report.start = incident.start
        incident.case["example_weight"] = 0
        incident.roll_up_at = now + incident.roll_up_after
        incident.roll_up_after = min(
            incident.roll_up_after * thresholds.ROLL_UP_GROWTH, thresholds.LONGEST_ROLL_UP
        )
        return report

    def _report(self, incident: _Incident, state: str) -> Report:
        report = describe(self._cases, incident.row, state)
        report.other_classes = others = incident.absorbed.copy()
        for other in self._by_subject[incident.subject]:
            if _overshadows(incident, other):
                others[other.attack] += int(other.case["connections"])
        return report

    def _overshadowing(self, incident: _Incident) -> _Incident | None:
        related = self._by_subject[incident.subject]
        return next((main for main in related if _overshadows(main, incident)), None)


def _overshadows(main: _Incident, minor: _Incident) -> bool:
    """Whether `minor` looks like a few misclassified connections of `main`, and not a second attack."""
    if minor.announced or minor.attack == main.attack:
        return False
    if minor.case["strong"] or SEVERITY[minor.attack] < SEVERITY[main.attack]:
        return False
    if main.announced and minor.case["connections"] < thresholds.SECOND_CLASS_CONNECTIONS:
        return True
    factor = thresholds.MAIN_CLASS_FACTOR if main.announced else 1
    outnumbered = main.case["connections"] > factor * minor.case["connections"]
    return bool(outnumbered and minor.case["clock"] - main.case["clock"] <= thresholds.SECOND_CLASS_OUTLASTS)
