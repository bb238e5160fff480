"""Verdicts counted against labels that may arrive before or after their connections."""

import logging
from collections.abc import Iterable

import numpy as np

from agent.cli.messages import counted
from agent.labels import NO_ROW, Labels
from agent.labels.confusion import ConfusionCounter
from agent.labels.feedback.history import LABELLED_BY, PAST_CONNECTION, History
from models.classes import UNLABELLED

log = logging.getLogger(__name__)

_REVISITED_AT_ONCE = 1 << 15
_LINES_NAMED = 10


class FeedbackCounter(ConfusionCounter):
    """A connection is counted once, under its first label. Each later change is a correction."""

    def __init__(self, history: int, labels: Labels | None = None) -> None:
        super().__init__()
        self.history = History(history)
        self.corrections = 0
        self._matched = np.zeros(0, bool)
        self._row_keys: list[int] = []
        self._new_rows: list[int] = []
        self._unvisited = range(0)
        self.relabel(labels)
        self._new_rows = []  # nothing has happened yet that they could match

    @property
    def unmatched_rows(self) -> int:
        """Rows that have decided no connection's label. Those still being applied are left out."""
        return int((~self._matched).sum()) if not self.is_revisiting else 0

    @property
    def is_revisiting(self) -> bool:
        return bool(self._unvisited or self._new_rows)

    def relabel(self, labels: Labels | None) -> None:
        """Applies at once to later connections, and to past ones as `revisit` is called."""
        if labels is self.labels:
            return
        was_matched = dict(zip(self._row_keys, self._matched.tolist(), strict=True))
        super().relabel(labels)
        self._row_keys = _row_keys(labels) if labels is not None else []
        self._new_rows = [row for row, key in enumerate(self._row_keys) if key not in was_matched]
        self._matched = np.array([was_matched.get(key, False) for key in self._row_keys], bool)
        self._unvisited = range(self.history.first_number, self.history.added)

    def add(self, records: np.ndarray, verdicts: np.ndarray) -> None:
        connections = np.zeros(len(records), PAST_CONNECTION)
        for name in LABELLED_BY:
            connections[name] = records[name]
        connections["verdict"], connections["unsolicited"] = verdicts, records["unsolicited"]
        self._label(connections)
        self.history.add(connections)

    def revisit(self) -> None:
        """Relabel some of the history: little enough that capture does not fall behind."""
        first, stop = max(self._unvisited.start, self.history.first_number), self._unvisited.stop
        if first < stop:
            connections = self.history.view(first, min(_REVISITED_AT_ONCE, stop - first))
            self._label(connections)
            first += len(connections)
        self._unvisited = range(first, stop)
        if self._new_rows and not self._unvisited:
            reach = counted(len(self.history), "finished connection")
            self._report_unmatched(self._new_rows, f"among the last {reach}; later ones may still match")
            self._new_rows = []

    def finish(self) -> None:
        while self.is_revisiting:
            self.revisit()
        self._report_unmatched(range(len(self._matched)), "in this run")

    def _label(self, connections: np.ndarray) -> None:
        classes = np.full(len(connections), UNLABELLED, np.int8)
        if self.labels is not None:
            rows = self.labels.rows(connections)
            has_row = rows != NO_ROW
            self._matched[rows[has_row]] = True
            classes[has_row] = self.labels.row_classes[rows[has_row]]
        was_counted = connections["counted"]
        self.corrections += int((was_counted & (classes != connections["label"])).sum())
        uncounted = np.where(was_counted, np.int8(UNLABELLED), classes)
        self.count(uncounted, connections["verdict"], self.assets.cost_numbers(connections))
        connections["counted"] |= classes != UNLABELLED
        connections["label"] = classes

    def _report_unmatched(self, candidates: Iterable[int], where: str) -> None:
        rows = [row for row in candidates if not self._matched[row]]
        if rows and self.labels is not None:
            lines = ", ".join(map(str, self.labels.lines[rows[:_LINES_NAMED]]))
            which = f"{counted(len(rows), 'row')} (line {lines}{', ...' * (len(rows) > _LINES_NAMED)})"
            log.warning("%s: no match for %s %s", self.labels.table.path, which, where)


def _row_keys(labels: Labels) -> list[int]:
    """What each row says, whichever line it is on and whichever columns the file has gained."""
    names = labels.table.names
    return [
        hash(tuple((name, cell) for name, cell in zip(names, row.cells, strict=True) if cell))
        for row in labels.table.rows
    ]
