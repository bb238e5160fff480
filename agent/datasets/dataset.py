"""The rows of one source, and their classes."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_FINGERPRINT_COLUMNS = ("src_bytes", "dst_bytes", "protocol_type", "service")


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    group: str
    """Datasets of one group are held out together."""
    rows: np.ndarray
    """Every SNAPSHOT of a capture's connections, in order; or the columns that a file of records has."""
    classes: np.ndarray
    """int8 for each row, and the same for all snapshots of a connection. UNLABELLED where it is not known."""
    origin: str = ""
    attack_names: np.ndarray | None = None
    """For a file of records: each row's label as the file words it, such as `smurf`."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.rows.dtype.names or ()

    @property
    def is_capture(self) -> bool:
        return "final" in self.columns

    @cached_property
    def record_rows(self) -> np.ndarray:
        """The position in `rows` of each connection's record, which is its last snapshot."""
        return np.flatnonzero(self.rows["final"]) if self.is_capture else np.arange(len(self.rows))

    @cached_property
    def connections(self) -> np.ndarray:
        """For each row, its connection, as an index into `record_rows`."""
        return connection_numbers(self.rows) if self.is_capture else self.record_rows

    @cached_property
    def fingerprint(self) -> str:
        """Tells this data again under another file name or compression, or as a records CSV."""
        if "flow_id" in self.columns:
            fingerprint = FlowFingerprint()
            fingerprint.add(self.rows["flow_id"][self.record_rows])
            return str(fingerprint)
        digest = hashlib.sha256()
        for name in _FINGERPRINT_COLUMNS:
            if name in self.columns:
                digest.update(np.sort(self.rows[name][self.record_rows]).tobytes())
        return digest.hexdigest()[:16]


class FlowFingerprint:
    """Flow ids are hashes already, so their sum tells a capture however it is ordered or cut into batches."""

    def __init__(self) -> None:
        self._sum = 0

    def add(self, flow_ids: np.ndarray) -> None:
        self._sum = (self._sum + int(flow_ids.sum())) % (1 << 64)

    def __str__(self) -> str:
        return f"{self._sum:016x}"


def connection_numbers(snapshots: np.ndarray) -> np.ndarray:
    """For each snapshot of a whole capture, the position of its connection among the final snapshots."""
    by_slot = np.argsort(snapshots["slot"], kind="stable")
    is_final = snapshots["final"][by_slot]
    number_of_final = (np.cumsum(snapshots["final"]) - 1)[by_slot[is_final]]
    numbers = np.empty(len(snapshots), np.int64)
    numbers[by_slot] = number_of_final[np.cumsum(is_final) - is_final]
    return numbers
