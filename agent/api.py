"""The Python interface: captures to records, and records to verdicts."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from agent.datasets.records import can_fill, fill_columns
from featurize.capture import CaptureReader
from featurize.errors import CaptureError
from featurize.flow_meter import FlowMeter, join_snapshots
from featurize.schema import SNAPSHOT
from models.classes import CLASSES
from models.costs import CostMatrix, read_costs
from models.model import Model
from models.model_file import load_model
from models.verdicts import Verdicts

if TYPE_CHECKING:
    import polars

__all__ = ["CLASSES", "CostMatrix", "Detector", "Scores", "read_frame", "read_records"]

Captures = str | Path | Sequence[str | Path]

_BATCH_SNAPSHOTS = 1 << 14
_NO_RECORDS = np.zeros(0, SNAPSHOT)
"""Leads every frame, so that an empty capture gives the usual columns too."""


class Scores(NamedTuple):
    probabilities: np.ndarray
    """float32 (records, 5), in the order of CLASSES."""
    verdicts: np.ndarray
    """Indices into CLASSES."""


def read_records(captures: Captures) -> Iterator[np.ndarray]:
    """Batches of connection records, as structured arrays. Several files are one capture."""
    for snapshots in _snapshots(FlowMeter(), captures):
        if len(records := snapshots.compress(snapshots["final"])):
            yield records


def read_frame(captures: Captures) -> "polars.DataFrame":
    """All the records, with addresses and categories as text and times in UTC."""
    from agent.outputs.dataframes import record_frame, stack

    return stack(map(record_frame, chain([_NO_RECORDS], read_records(captures))))


class Detector:
    """A model and the costs that its verdicts follow."""

    def __init__(
        self, model: str | Path | Model = "default", costs: str | Path | CostMatrix | None = None
    ) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        self.costs = self.model.costs_in_force(read_costs(costs) if isinstance(costs, str | Path) else costs)

    def score(self, records: np.ndarray) -> Scores:
        """Judge each record by its columns as they stand. Those that release 0.1.0 lacked are estimated."""
        if can_fill(records, self.model.columns):
            records = fill_columns(records)
        probabilities = self.model.probabilities(records)
        return Scores(probabilities, self.model.decide(probabilities, self.costs))

    def detect(self, captures: Captures) -> Iterator[tuple[np.ndarray, Scores]]:
        """Batches of records with the command's verdicts, which also use snapshots of open connections."""
        meter = FlowMeter()
        verdicts = Verdicts(self.model, self.costs)
        for snapshots in _snapshots(meter, captures):
            scored, final = verdicts.score(snapshots), snapshots["final"]
            if final.any():
                yield snapshots.compress(final), Scores(scored.probabilities[final], scored.verdicts[final])

    def detect_frame(self, captures: Captures) -> "polars.DataFrame":
        """As `read_frame`, with the verdict and the probabilities."""
        from agent.outputs.dataframes import record_frame, score_frame, stack

        return stack(
            record_frame(records).hstack(score_frame(*scores))
            for records, scores in chain([(_NO_RECORDS, self.score(_NO_RECORDS))], self.detect(captures))
        )


def _snapshots(meter: FlowMeter, captures: Captures) -> Iterator[np.ndarray]:
    reader = CaptureReader([captures] if isinstance(captures, str | Path) else captures)
    yield from join_snapshots(meter.snapshots(reader), _BATCH_SNAPSHOTS)
    for warning in reader.warnings:
        warnings.warn(warning, stacklevel=3)
    if reader.errors:
        raise CaptureError("; ".join(reader.errors))
