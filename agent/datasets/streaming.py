"""Sources as batches of labelled snapshots, for captures too large to hold in memory."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from agent.cli.messages import on_terminal
from agent.cli.reading import progress_bar
from agent.datasets.dataset import Dataset
from agent.datasets.loading import (
    LabelsInUse,
    conclude_capture,
    load_records,
    open_capture,
    open_labels,
    raise_capture_errors,
)
from agent.datasets.source import Source
from featurize.flow_meter import FlowMeter, join_snapshots
from featurize.packets import ICMP, TCP, UDP
from featurize.schema import PROTOCOLS, SNAPSHOT
from models.classes import NORMAL

BATCH_SNAPSHOTS = 1 << 16
_IP_PROTOCOLS = np.array([{"tcp": TCP, "udp": UDP, "icmp": ICMP}.get(name, 0) for name in PROTOCOLS])


class LabelledSnapshots(NamedTuple):
    snapshots: np.ndarray
    classes: np.ndarray
    """A label with a time span is matched against the connection as it stood at each snapshot."""
    specific: np.ndarray
    """Whether the label names this connection or one of its hosts."""


class SourceStreams:
    """Building it reads the labels and files of records, and finds the captures, so mistakes show early."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self._labels = open_labels(sources)
        self._readers = [open_capture(source) if source.is_capture else None for source in sources]
        self.records = {each: load_records(each, self._labels) for each in sources if not each.is_capture}

    def __iter__(self) -> Iterator[tuple[Source, Iterator[LabelledSnapshots]]]:
        for position, source in enumerate(self.sources):
            yield source, self._capture(position) if source.is_capture else self._records(source)

    def warn_of_idle_labels(self) -> None:
        for each in self._labels.values():
            each.warn_of_idle_rows()

    def _capture(self, position: int) -> Iterator[LabelledSnapshots]:
        source, reader = self.sources[position], self._readers[position]
        assert reader is not None
        labels, is_empty = self._labels_of(source), True
        with progress_bar(iter(reader), reader) if on_terminal() else nullcontext(reader) as traffic:
            for snapshots in join_snapshots(FlowMeter().snapshots(traffic), BATCH_SNAPSHOTS):
                raise_capture_errors(reader)
                is_empty = False
                classes = labels.classes(snapshots) if labels else np.full(len(snapshots), NORMAL, np.int8)
                yield _labelled(snapshots, classes, labels)
        conclude_capture(source, reader, is_empty)

    def _records(self, source: Source) -> Iterator[LabelledSnapshots]:
        dataset = self.records[source]
        has_times = "start" in dataset.columns
        order = np.argsort(dataset.rows["start"], kind="stable") if has_times else dataset.record_rows
        for first in range(0, len(order), BATCH_SNAPSHOTS):
            chosen = order[first : first + BATCH_SNAPSHOTS]
            snapshots = _as_snapshots(dataset, chosen, first)
            yield _labelled(snapshots, dataset.classes[chosen], self._labels_of(source))

    def _labels_of(self, source: Source) -> LabelsInUse | None:
        path = source.labels or source.spare_labels
        return self._labels[path] if path else None


def _labelled(snapshots: np.ndarray, classes: np.ndarray, labels: LabelsInUse | None) -> LabelledSnapshots:
    return LabelledSnapshots(
        snapshots, classes, labels.are_specific(snapshots) if labels else np.zeros(len(snapshots), bool)
    )


def _as_snapshots(dataset: Dataset, chosen: np.ndarray, rows_before: int) -> np.ndarray:
    """Each record as the one snapshot of its connection."""
    snapshots = np.zeros(len(chosen), SNAPSHOT)
    snapshots["src_packets"] = 1  # unless the file says otherwise, the source was heard from
    for name in dataset.columns:
        snapshots[name] = dataset.rows[name][chosen]
    snapshots["first"] = snapshots["final"] = snapshots["changed"] = True
    snapshots["snapshot_time"], snapshots["snapshot_clock"] = snapshots["end"], snapshots["start"]
    snapshots["start_clock"] = rows_before + np.arange(
        len(snapshots)
    )  # orders even records that have no times
    if "ip_protocol" not in dataset.columns:
        snapshots["ip_protocol"] = _IP_PROTOCOLS[snapshots["protocol_type"]]
    return snapshots
