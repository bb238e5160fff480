"""The connections that belong to incidents in traffic that was given as normal."""

from collections.abc import Sequence

import numpy as np

from agent.alerting.incidents.reports import Report
from agent.labels.matching import address_keys, as_acted
from agent.training.spool import Batch
from featurize.schema import SECOND
from models.classes import NORMAL

_COLUMNS = ("src_ip", "dest_ip")
_MARGIN = 60 * SECOND  # an attack's first connections pass as normal, and so may its last


def subject_column(incident: Report) -> str:
    """The column with the address that an incident is about; empty if it has many at both ends."""
    if incident.scope == "source":
        return "src_ip"
    return "dest_ip" if incident.scope == "victim" and incident.hosts.total == 1 else ""


class Dragnet:
    """Finds a suspect's records: its flagged ones at any time, and all that began around its incidents."""

    def __init__(self, incidents: Sequence[Report]) -> None:
        self._starts = np.array([each.start for each in incidents], np.int64) - _MARGIN
        self._ends = np.array([each.end for each in incidents], np.int64) + _MARGIN
        self._columns = np.array([subject_column(each) for each in incidents], str)
        self._subjects = np.array(
            [address_keys(each.example[subject_column(each) or "src_ip"])[0] for each in incidents], "S16"
        )

    def implicated(self, batch: Batch) -> np.ndarray:
        flagged, found = batch.verdicts != NORMAL, np.zeros(len(batch.records), bool)
        if not len(self._subjects):
            return found
        starts = batch.records["start"].copy()
        in_order = np.sort(starts)
        current = in_order.searchsorted(self._ends, "right") > in_order.searchsorted(self._starts)
        for column, keys in zip(_COLUMNS, as_acted(batch.records), strict=True):
            about_column = self._columns == column
            found[flagged] |= np.isin(keys[flagged], self._subjects[about_column])
            if len(incidents := np.flatnonzero(current & about_column)):
                order = keys.argsort()
                by_address, subjects = keys[order], self._subjects[incidents]
                firsts, stops = by_address.searchsorted(subjects), by_address.searchsorted(subjects, "right")
                for incident, first, stop in zip(incidents, firsts, stops, strict=True):
                    rows = order[first:stop]
                    found[rows] |= self._began_during(incident, starts[rows])
        for incident in np.flatnonzero(current & (self._columns == "")):
            found |= flagged & self._began_during(incident, starts)
        return found & batch.presumed

    def _began_during(self, incident: np.intp, starts: np.ndarray) -> np.ndarray:
        return (self._starts[incident] <= starts) & (starts <= self._ends[incident])
