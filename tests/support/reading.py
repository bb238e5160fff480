"""Captures read straight through to connections, for jobs that need no scoring."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from agent.datasets.loading import raise_capture_errors
from featurize.capture import CaptureReader
from featurize.flow_meter import FlowMeter


def read_snapshots(paths: Sequence[str | Path]) -> Iterator[np.ndarray]:
    """Batches of snapshots of the connections in one capture. Those marked `final` are its records."""
    reader = CaptureReader(paths)
    yield from FlowMeter().snapshots(reader)
    raise_capture_errors(reader)
