"""Sources as batches of labelled records, for captures too large to hold in memory.

A capture and its records file give the same batches.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from agent.cli.messages import on_terminal
from agent.cli.reading import progress_bar
from agent.datasets.loading import (
    LabelsInUse,
    conclude_capture,
    load_records,
    meter_for,
    open_capture,
    open_labels,
    raise_capture_errors,
)
from agent.datasets.records import as_snapshots
from agent.datasets.source import Source
from featurize.schema import EVIDENCE_NAMES, SNAPSHOT
from models.classes import NORMAL

BATCH_RECORDS = 1 << 15


class LabelledRecords(NamedTuple):
    records: np.ndarray
    """Final snapshots, in the order in which the sensor writes them."""
    classes: np.ndarray
    specific: np.ndarray
    """Whether the label names this connection or one of its hosts."""


class SourceStreams:
    """Building it reads the labels and files of records, and finds the captures, so mistakes show early."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self._labels = open_labels(sources)
        self._readers = [open_capture(source) if source.is_capture else None for source in sources]
        self.records = {
            each: load_records(each, self._labels, EVIDENCE_NAMES) for each in sources if not each.is_capture
        }

    def __iter__(self) -> Iterator[tuple[Source, Iterator[LabelledRecords]]]:
        for position, source in enumerate(self.sources):
            yield source, self._capture(position) if source.is_capture else self._records(source)

    def warn_of_idle_labels(self) -> None:
        for each in self._labels.values():
            each.warn_of_idle_rows()

    def _capture(self, position: int) -> Iterator[LabelledRecords]:
        source, reader = self.sources[position], self._readers[position]
        assert reader is not None
        labels, is_empty = self._labels_of(source), True
        with progress_bar(iter(reader), reader) if on_terminal() else nullcontext(reader) as traffic:
            for records in _in_batches(meter_for(EVIDENCE_NAMES).snapshots(traffic)):
                raise_capture_errors(reader)
                is_empty = False
                classes = labels.classes(records) if labels else np.full(len(records), NORMAL, np.int8)
                yield _labelled(records, classes, labels)
        conclude_capture(source, reader, is_empty)

    def _records(self, source: Source) -> Iterator[LabelledRecords]:
        dataset = self.records[source]
        for first in range(0, len(dataset.rows), BATCH_RECORDS):
            part = slice(first, first + BATCH_RECORDS)
            yield _labelled(as_snapshots(dataset.rows[part]), dataset.classes[part], self._labels_of(source))

    def _labels_of(self, source: Source) -> LabelsInUse | None:
        path = source.labels or source.spare_labels
        return self._labels[path] if path else None


def _labelled(records: np.ndarray, classes: np.ndarray, labels: LabelsInUse | None) -> LabelledRecords:
    return LabelledRecords(
        records, classes, labels.are_specific(records) if labels else np.zeros(len(records), bool)
    )


def _in_batches(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The final snapshots. They are joined as plain bytes, since NumPy would go one field at a time."""
    waiting: list[np.ndarray] = []
    size = BATCH_RECORDS * SNAPSHOT.itemsize
    for snapshots in batches:
        waiting.append(snapshots.compress(snapshots["final"]).view(np.uint8))
        while sum(map(len, waiting)) >= size:
            joined = np.concatenate(waiting)
            yield joined[:size].view(SNAPSHOT)
            waiting = [joined[size:]]
    if sum(map(len, waiting)):
        yield np.concatenate(waiting).view(SNAPSHOT)
