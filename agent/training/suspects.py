"""Incidents in traffic that was given as normal, and the connections that belong to them."""

from collections.abc import Sequence

import numpy as np

from agent.alerting.incidents.reports import Report
from agent.alerting.incidents.tracker import TimedReports, Tracker
from agent.policy import Policy
from agent.training.spool import Batch
from featurize.schema import SECOND
from models.classes import NORMAL
from models.verdicts import SnapshotScores

SUBJECT_COLUMNS = {"source": "src_ip", "victim": "dest_ip"}
"""By an incident's scope, the column with the address that it is about."""

_KEY = "S16"  # an address as one value that NumPy compares quickly
_MARGIN = 60 * SECOND  # an attack's first connections pass as normal, and so may its last


class Suspects:
    """Follows one source's snapshots as a sensor would."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._tracker = Tracker()
        self._latest: dict[int, Report] = {}
        self._clock = 0

    def observe(self, batch: Batch, scores: SnapshotScores) -> None:
        doubted = scores._replace(verdicts=np.where(batch.presumed, scores.verdicts, np.uint8(NORMAL)))
        self._clock = int(batch.snapshots["snapshot_clock"][-1])
        self._note(self._tracker.observe(batch.snapshots, doubted, self._policy))
        self._note(self._tracker.advance(self._clock))

    def finish(self) -> list[Report]:
        """The last report of each incident."""
        self._note(self._tracker.finish(self._clock))
        return list(self._latest.values())

    def _note(self, reports: TimedReports) -> None:
        self._latest.update((report.incident, report) for _, report in reports)


class Dragnet:
    """Finds a suspect's snapshots: its flagged ones at any time, and all that began around its incidents."""

    def __init__(self, incidents: Sequence[Report]) -> None:
        self._starts = np.array([each.start for each in incidents], np.int64) - _MARGIN
        self._ends = np.array([each.end for each in incidents], np.int64) + _MARGIN
        self._columns = np.array([SUBJECT_COLUMNS.get(each.scope, "") for each in incidents], str)
        self._subjects = np.array([_subject(each) for each in incidents], _KEY)

    def implicated(self, batch: Batch) -> np.ndarray:
        snapshots, flagged = batch.snapshots, batch.verdicts != NORMAL
        starts = snapshots["start"].copy()
        in_order = np.sort(starts)
        current = in_order.searchsorted(self._ends, "right") > in_order.searchsorted(self._starts)
        found = np.zeros(len(snapshots), bool)
        for column in SUBJECT_COLUMNS.values():
            keys, about_column = _keys(snapshots[column]), self._columns == column
            found[flagged] |= np.isin(keys[flagged], self._subjects[about_column])
            if len(incidents := np.flatnonzero(current & about_column)):
                order = keys.argsort()
                by_address, subjects = keys[order], self._subjects[incidents]
                firsts, stops = by_address.searchsorted(subjects), by_address.searchsorted(subjects, "right")
                for incident, first, stop in zip(incidents, firsts, stops, strict=True):
                    rows = order[first:stop]
                    found[rows] |= self._began_during(incident, starts[rows])
        # Attackers too many to follow one by one share an incident, which has no address.
        for incident in np.flatnonzero(current & (self._columns == "")):
            found |= flagged & self._began_during(incident, starts)
        return found & batch.presumed

    def _began_during(self, incident: np.intp, starts: np.ndarray) -> np.ndarray:
        return (self._starts[incident] <= starts) & (starts <= self._ends[incident])


def _subject(incident: Report) -> bytes:
    column = SUBJECT_COLUMNS.get(incident.scope)
    return _keys(incident.example[column])[0] if column else b""


def _keys(addresses: np.ndarray) -> np.ndarray:
    return addresses.copy().view(_KEY)
