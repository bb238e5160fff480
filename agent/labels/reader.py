"""The labels file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from agent.errors import SettingsError
from agent.labels.cells import parse_alert_class, parse_class, parse_flow_id, parse_network, parse_port
from agent.labels.feedback.mistakes import Feedback, find_mistakes
from agent.labels.matching import RowIndex, microseconds, turned_round, unsolicited_rows
from agent.labels.spans import EARLIEST, LATEST
from featurize.schema import KDD_COLUMNS
from models.classes import UNLABELLED
from models.tables.reader import Table, read_table
from models.tables.times import parse_time

MAX_ROWS = 250_000
_RANGE_PARSERS = {
    "flow_id": parse_flow_id,
    "src_ip": parse_network,
    "dest_ip": parse_network,
    "dest_port": parse_port,
}
_TIME_COLUMNS = ("start", "end")
_KNOWN_COLUMNS = ("class", *_RANGE_PARSERS, *_TIME_COLUMNS, "incident", "alert_class", "note")
_RECORDS_COLUMNS = {"flow_id", *(column.name for column in KDD_COLUMNS)}


class Labels:
    """The rows of a labels file, numbered from 0."""

    def __init__(self, table: Table, positions: dict[str, int]) -> None:
        self.table = table
        """The file as written: its `path`, `separator`, column `names` and `rows`."""
        self._positions = positions
        self.lines = np.array([row.line for row in table.rows], np.int64)
        """Each row's line in the file."""
        self.row_classes = self._read_classes()
        cells = {name: self._column(name, parse) for name, parse in _RANGE_PARSERS.items()}
        cells = {name: ranges for name, ranges in cells.items() if any(ranges)}
        self.row_is_specific = np.zeros(len(self), bool)
        """Whether each row names one connection or one host, unlike a rule for a network or for all."""
        for name in cells.keys() - {"dest_port"}:
            self.row_is_specific |= np.array(
                [bool(cell and cell.stop - cell.first == 1) for cell in cells[name]]
            )
        starts, ends = self._read_spans()
        timed = (starts > EARLIEST).any() or (ends < LATEST).any()
        self.columns = (*cells, *(_TIME_COLUMNS if timed else ()))
        """The record columns that matching reads."""
        self._index = RowIndex(cells, starts, ends)
        self.mistakes = find_mistakes(self._read_feedback(cells, starts, ends))
        """The false incidents and missed attacks that the rows record."""

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, snapshots: np.ndarray) -> np.ndarray:
        """The last row that matches each snapshot, or NO_ROW (-1). Unsolicited ones also match turned."""
        found = self._index.last_rows(snapshots)
        if len(rows := unsolicited_rows(snapshots)):
            found[rows] = np.maximum(found[rows], self._index.last_rows(turned_round(snapshots, rows)))
        return found

    def classes(self, snapshots: np.ndarray) -> np.ndarray:
        """The class of each snapshot, as int8: UNLABELLED where no row matches."""
        return self.classes_of_rows(self.rows(snapshots))

    def classes_of_rows(self, rows: np.ndarray) -> np.ndarray:
        return np.append(self.row_classes, np.int8(UNLABELLED))[rows]

    def _read_classes(self) -> np.ndarray:
        classes = self._column("class", parse_class)
        if None in classes:
            raise self.table.error(self.lines[classes.index(None)], "the class is empty")
        return np.array(classes, np.int8)

    def _read_feedback(
        self, cells: dict[str, list], starts: np.ndarray, ends: np.ndarray
    ) -> Iterator[Feedback]:
        uids = self._column("incident", str)
        for row, alerted in enumerate(self._column("alert_class", parse_alert_class)):
            if alerted is None:
                continue
            actual = int(self.row_classes[row])
            if uids[row]:
                yield Feedback(actual, alerted, (uids[row],), EARLIEST, LATEST)
            else:
                picked = tuple((name, ranges[row]) for name, ranges in cells.items() if ranges[row])
                yield Feedback(actual, alerted, picked, int(starts[row]), int(ends[row]))

    def _read_spans(self) -> tuple[np.ndarray, np.ndarray]:
        starts = _bounds(self._column("start", parse_time), EARLIEST)
        ends = _bounds(self._column("end", partial(parse_time, end_of_day=True)), LATEST)
        if (backwards := ends < starts).any():
            raise self.table.error(self.lines[backwards.argmax()], "end is before start")
        return starts, ends

    def _column(self, name: str, parse: Callable[[str], Any]) -> list[Any]:
        """Each row's value, or None where its cell is empty."""
        if name not in self._positions:
            return [None] * len(self)
        texts = self.table.column(self._positions[name])
        values: dict[str, Any] = dict.fromkeys(texts)
        for text in filter(None, values):
            try:
                values[text] = parse(text)
            except ValueError as error:
                raise self.table.error(self.lines[texts.index(text)], f"{name}: {error}") from None
        return [values[text] for text in texts]


def read_labels(path: str | Path) -> Labels:
    """Read a labels file, or a records CSV with a `class` column, or raise SettingsError."""
    hint = "labels start with a line that names the columns, one of them class, such as src_ip,class"
    table = read_table(path, SettingsError, lambda names: "class" in names, hint, MAX_ROWS)
    if _RECORDS_COLUMNS.issubset(table.names):
        return _labelled_records(table)
    return Labels(table, table.positions(_KNOWN_COLUMNS))


def _labelled_records(table: Table) -> Labels:
    """Each record that has a class labels its own connection and no other."""
    positions = {name: table.names.index(name) for name in ("flow_id", "class")}
    rows = [row for row in table.rows if row.cells[positions["class"]]]
    if nameless := next((row for row in rows if not row.cells[positions["flow_id"]]), None):
        raise table.error(nameless.line, "the record has no flow_id")
    return Labels(replace(table, rows=rows), positions)


def _bounds(times: list[int | None], when_empty: int) -> np.ndarray:
    bounds = microseconds(np.array([time or 0 for time in times], np.int64))
    return np.where([time is None for time in times], when_empty, bounds)
