"""Stored connections through the sensor's own tracker of incidents."""

from typing import NamedTuple

import numpy as np

from agent.alerting.incidents.reports import Report
from agent.alerting.incidents.tracker import TimedReports, Tracker
from agent.datasets.records import as_snapshots, order_of_start
from agent.policy import Policy
from models.verdicts import SnapshotScores, Verdicts

NEEDED_COLUMNS = frozenset({"flow_id", "src_ip", "dest_ip", "start", "end"})


class ReplayedIncident(NamedTuple):
    reports: list[Report]
    clocks: list[int]
    """When each was made."""


class Replay:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._verdicts = Verdicts(policy.model, policy.costs, policy.assets)
        self._tracker = Tracker()
        self._incidents: dict[int, ReplayedIncident] = {}
        self._clock = 0

    def feed_snapshots(self, snapshots: np.ndarray) -> SnapshotScores:
        scores = self._verdicts.score(snapshots)
        if len(snapshots):
            self._clock = int(snapshots["snapshot_clock"][-1])
            self._note(self._tracker.observe(snapshots, scores, self._policy))
            self._note(self._tracker.advance(self._clock))
        return scores

    def feed_records(self, records: np.ndarray) -> None:
        """In order of their starts. Any that began before the last call's latest are taken to come late."""
        snapshots = as_snapshots(records.take(order_of_start(records)))
        snapshots["snapshot_clock"] = np.maximum.accumulate(snapshots["snapshot_clock"].clip(self._clock))
        self.feed_snapshots(snapshots)

    def finish(self) -> list[ReplayedIncident]:
        self._note(self._tracker.finish(self._clock))
        return list(self._incidents.values())

    def _note(self, reports: TimedReports) -> None:
        for clock, report in reports:
            incident = self._incidents.setdefault(report.incident, ReplayedIncident([], []))
            incident.reports.append(report)
            incident.clocks.append(clock)
