"""Reading sources into datasets. Heavy imports wait until a source needs them."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from agent.cli.messages import counted, say
from agent.datasets.dataset import Dataset, connection_numbers
from agent.datasets.records import can_fill, fill_columns
from agent.datasets.source import KDD99_DOWNLOAD, Source
from agent.errors import SettingsError
from agent.labels import NO_ROW, read_labels
from featurize.errors import CaptureError
from featurize.schema import COLUMNS, SLIDING_NAMES, SNAPSHOT
from models.classes import NORMAL, UNLABELLED
from models.errors import DataError

if TYPE_CHECKING:
    from featurize.capture import CaptureReader
    from featurize.flow_meter import FlowMeter


class LabelsInUse:
    """Notices attack rows that label nothing, as after a mistyped address or a forgotten time zone."""

    def __init__(self, path: Path) -> None:
        self._labels = read_labels(path)
        self._idle = self._labels.row_classes != NORMAL
        self.columns = self._labels.columns

    def classes(self, records: np.ndarray) -> np.ndarray:
        rows = self._labels.rows(records)
        self._idle[rows[rows != NO_ROW]] = False
        return self._labels.classes_of_rows(rows)

    def are_specific(self, records: np.ndarray) -> np.ndarray:
        """Which records take their class from a row that names their connection or one of their hosts."""
        return np.append(self._labels.row_is_specific, False)[self._labels.rows(records)]

    def warn_of_idle_rows(self) -> None:
        if len(lines := self._labels.lines[self._idle]):
            rows = f"{counted(len(lines), 'attack row')}, starting at line {lines[0]}"
            say(f"warning: {self._labels.table.path}: no connection takes its class from {rows}")


def open_labels(sources: Sequence[Source]) -> dict[Path, LabelsInUse]:
    paths = dict.fromkeys(path for source in sources for path in (source.labels, source.spare_labels) if path)
    return {path: LabelsInUse(path) for path in paths}


def load_datasets(sources: Sequence[Source], wanted: Collection[str] = COLUMNS) -> list[Dataset]:
    """One dataset for each source, in order. Columns that are not `wanted` may be left at 0."""
    from joblib import Parallel, delayed

    labels = open_labels(sources)
    jobs = (
        delayed(_load_capture if source.is_capture else load_records)(source, labels, wanted)
        for source in sources
    )
    # The compiled loops release the GIL, so threads run at once.
    datasets = list(Parallel(n_jobs=-1 if len(sources) > 1 else 1, backend="threading")(jobs))
    for each in labels.values():
        each.warn_of_idle_rows()
    return datasets


def _load_capture(source: Source, labels: dict[Path, LabelsInUse], wanted: Collection[str]) -> Dataset:
    snapshots = _read_snapshots(source, wanted)
    if source.labels is None:
        classes = np.full(len(snapshots), NORMAL, np.int8)
    else:
        records = snapshots.compress(snapshots["final"])
        classes = labels[source.labels].classes(records)[connection_numbers(snapshots)]
    return Dataset(source.name, source.group or source.name, snapshots, classes, source.origin)


def _read_snapshots(source: Source, wanted: Collection[str]) -> np.ndarray:
    reader = open_capture(source)
    # As plain bytes, since NumPy copies structured rows one field at a time.
    batches = [snapshots.view(np.uint8) for snapshots in meter_for(wanted).snapshots(reader)]
    conclude_capture(source, reader, is_empty=not batches)
    return np.concatenate([np.empty(0, np.uint8), *batches]).view(SNAPSHOT)


def meter_for(wanted: Collection[str]) -> "FlowMeter":
    from featurize.flow_meter import FlowMeter

    meter = FlowMeter()
    meter.extractor.fills_sliding_columns = not SLIDING_NAMES.isdisjoint(wanted)
    return meter


def open_capture(source: Source) -> "CaptureReader":
    """Fails at once if a path is missing."""
    from featurize.capture import CaptureReader

    reader = CaptureReader(source.paths)
    raise_capture_errors(reader)
    return reader


def raise_capture_errors(reader: "CaptureReader") -> None:
    if reader.errors:
        raise CaptureError("; ".join(reader.errors))


def conclude_capture(source: Source, reader: "CaptureReader", is_empty: bool) -> None:
    raise_capture_errors(reader)
    for warning in reader.warnings:
        say(f"warning: {warning}")
    if is_empty:
        say(f"warning: {source.name}: no connections: it is empty, or every packet was skipped")


def load_records(source: Source, labels: dict[Path, LabelsInUse], wanted: Collection[str]) -> Dataset:
    from models.kdd import fetch_kdd99, read_records

    is_download = source.name == KDD99_DOWNLOAD and not Path(source.name).is_file()
    records = fetch_kdd99() if is_download else read_records(source.name)
    rows, classes, attack_names = records.rows, records.classes, records.attack_names
    if source.all_normal:
        classes = np.where(classes == UNLABELLED, np.int8(NORMAL), classes)
    has_classes = (classes != UNLABELLED).any()
    labels_path = source.labels or (None if has_classes else source.spare_labels)
    if labels_path is None and not has_classes:
        raise DataError(f"{source.name}: the rows have no class; add a class column, or give --labels")
    if labels_path:
        if absent := [name for name in labels[labels_path].columns if name not in (rows.dtype.names or ())]:
            raise SettingsError(f"{labels_path}: the labels match on {absent[0]}, which {source.name} lacks")
        labelled = labels[labels_path].classes(rows)
        classes = np.where(labelled == UNLABELLED, classes, labelled)
    if can_fill(rows, wanted):
        say(f"{source.name}: these records lack newer columns, which were estimated from the others")
        rows = fill_columns(rows)
    names = None if labels_path else attack_names
    return Dataset(source.name, source.group or source.name, rows, classes, source.origin, names)
