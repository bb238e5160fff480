"""The output folder: each capture's results, and a receipt that says what they came from."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agent.outputs.files import replace_atomically
from agent.outputs.summary import Totals

ALERTS, RECORDS = ".alerts.jsonl", ".records.csv"
_BOOKKEEPING = ".batch"


@dataclass(frozen=True)
class Receipt:
    capture: str
    digest: str
    sizes: dict[str, int]
    """Of the results, by suffix."""
    totals: Totals
    warnings: list[str]


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    @property
    def bookkeeping(self) -> Path:
        return self.path / _BOOKKEEPING

    def result(self, name: str, suffix: str) -> Path:
        return self.path / f"{name}{suffix}"

    def is_taken(self, name: str, capture: Path) -> bool:
        """Whether the name holds the results of another capture, which has not merely been moved."""
        receipt = self._read_receipt(name)
        earlier = Path(receipt.capture) if receipt else capture
        return earlier.exists() and earlier.resolve() != capture.resolve()

    def finished(self, name: str, digest: str, suffixes: tuple[str, ...]) -> Receipt | None:
        """The receipt, if these results are there, whole, and made from the same input and settings."""
        receipt = self._read_receipt(name)
        if receipt is None or receipt.digest != digest:
            return None
        files = {suffix: self.result(name, suffix) for suffix in suffixes}
        whole = all(
            file.is_file() and file.stat().st_size == receipt.sizes.get(key) for key, file in files.items()
        )
        return receipt if whole else None

    def publish(self, name: str, drafts: dict[str, Path], receipt: Receipt | None) -> None:
        """Move results into place. The old receipt goes first, so that a crash cannot leave a wrong one."""
        self._receipt_path(name).unlink(missing_ok=True)
        for suffix, draft in drafts.items():
            draft.replace(self.result(name, suffix))
        if receipt:
            fields = vars(receipt) | {"totals": vars(receipt.totals)}
            with replace_atomically(self._receipt_path(name)) as draft:
                draft.write_text(json.dumps(fields, default=lambda array: array.tolist()))

    def _receipt_path(self, name: str) -> Path:
        return self.bookkeeping / f"{name}.json"

    def _read_receipt(self, name: str) -> Receipt | None:
        try:
            fields = json.loads(self._receipt_path(name).read_bytes())
            totals = Totals(**{key: _restore(value) for key, value in fields["totals"].items()})
            return Receipt(**fields | {"totals": totals})
        except (OSError, ValueError, TypeError, KeyError):
            return None  # a missing or damaged receipt only means doing the work again


def _restore(value: Any) -> Any:
    return (
        Counter(value) if isinstance(value, dict) else np.array(value) if isinstance(value, list) else value
    )
