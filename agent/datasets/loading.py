"""Reading sources into datasets. Heavy imports wait until a source needs them."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from agent.cli.messages import counted, say
from agent.datasets.arguments import list_sources
from agent.datasets.dataset import Dataset, connection_numbers
from agent.datasets.source import KDD99_DOWNLOAD, Source
from agent.errors import SettingsError
from agent.labels import NO_ROW, read_labels
from featurize.errors import CaptureError
from featurize.schema import SNAPSHOT
from models.classes import NORMAL, UNLABELLED
from models.errors import DataError

if TYPE_CHECKING:
    from featurize.capture import CaptureReader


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


def load_sources(args: argparse.Namespace) -> list[Dataset]:
    """Read what the flags from `add_source_arguments` name."""
    return load_datasets(list_sources(args))


def load_datasets(sources: Sequence[Source]) -> list[Dataset]:
    """One dataset for each source, in order. The compiled loops release the GIL, so threads run at once."""
    from joblib import Parallel, delayed

    labels = open_labels(sources)
    jobs = (
        delayed(_load_capture if source.is_capture else load_records)(source, labels) for source in sources
    )
    datasets = list(Parallel(n_jobs=-1 if len(sources) > 1 else 1, backend="threading")(jobs))
    for each in labels.values():
        each.warn_of_idle_rows()
    return datasets


def _load_capture(source: Source, labels: dict[Path, LabelsInUse]) -> Dataset:
    snapshots = _read_snapshots(source)
    if source.labels is None:
        classes = np.full(len(snapshots), NORMAL, np.int8)
    else:
        classes = labels[source.labels].classes(snapshots[snapshots["final"]])[connection_numbers(snapshots)]
    return Dataset(source.name, source.group or source.name, snapshots, classes, source.origin)


def _read_snapshots(source: Source) -> np.ndarray:
    from featurize.flow_meter import FlowMeter

    reader = open_capture(source)
    # As plain bytes, since NumPy copies structured rows one field at a time.
    batches = [snapshots.view(np.uint8) for snapshots in FlowMeter().snapshots(reader)]
    conclude_capture(source, reader, is_empty=not batches)
    return np.concatenate([np.empty(0, np.uint8), *batches]).view(SNAPSHOT)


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


def load_records(source: Source, labels: dict[Path, LabelsInUse]) -> Dataset:
    from models.kdd import fetch_kdd99, read_records

    is_download = source.name == KDD99_DOWNLOAD and not Path(source.name).is_file()
    records = fetch_kdd99() if is_download else read_records(source.name)
    classes, attack_names = records.classes, records.attack_names
    has_classes = (classes != UNLABELLED).any()
    labels_path = source.labels or (None if has_classes else source.spare_labels)
    if labels_path is None and not has_classes:
        raise DataError(f"{source.name}: the rows have no class; add a class column, or give --labels")
    if labels_path is None:
        return Dataset(source.name, source.name, records.rows, classes, attack_names=attack_names)
    if absent := [
        name for name in labels[labels_path].columns if name not in (records.rows.dtype.names or ())
    ]:
        raise SettingsError(f"{labels_path}: the labels match on {absent[0]}, which {source.name} lacks")
    labelled = labels[labels_path].classes(records.rows)
    return Dataset(
        source.name, source.name, records.rows, np.where(labelled == UNLABELLED, classes, labelled)
    )
