"""What the sensor makes of one labelled capture."""

import json
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from agent.cli.settings import Settings
from agent.datasets import Dataset
from agent.evaluation.scoring import score_dataset
from agent.outputs import open_outputs
from agent.pipeline import Pipeline
from agent.policy import Policy
from featurize.capture import CaptureReader
from models.classes import CLASSES, NORMAL
from models.costs import CUP_COSTS
from models.model import Model
from models.tables.addresses import address_number
from tools.corpus.model.captures import Capture

GRACE = 10
"""An attack's first connections, which nothing can be expected to flag."""


@dataclass(frozen=True)
class Trial:
    capture: Capture
    ordinary: int
    false_alarms: int
    misses: int
    expected_false_alarms: float
    expected_misses: float
    alerts: int
    attack: str | None = None
    named: bool = False
    """An alert gave the attack's class and one of its sources."""
    recognised: float = 0.0
    """The share of the attack's connections, after the first few, that got its class."""
    victim_blamed: bool = False


def run_trial(model: Model, capture: Capture, dataset: Dataset) -> Trial:
    probabilities, verdicts, classes = score_dataset(model, None, dataset)
    alerts, flagged = _alerts(model, capture), verdicts != NORMAL
    ordinary, hostile = classes == NORMAL, classes > NORMAL
    counts: dict[str, Any] = {
        "ordinary": int(ordinary.sum()),
        "false_alarms": int((ordinary & flagged).sum()),
        "misses": int((hostile & ~flagged).sum()),
        "expected_false_alarms": float(probabilities[flagged, NORMAL].sum()),
        "expected_misses": float((1 - probabilities[~flagged, NORMAL]).sum()),
        "alerts": len(alerts),
    }
    if not hostile.any():
        return Trial(capture, **counts)
    records = dataset.rows[dataset.record_rows][hostile]
    attack = CLASSES[classes[hostile][0]]
    sources, victims = _addresses(records["src_ip"]), _addresses(records["dest_ip"])
    right = (verdicts == classes)[hostile][np.argsort(records["start"], kind="stable")]
    blamed = [(address_number(ip_address(alert["src_ip"])), alert["ids"]["class"]) for alert in alerts]
    return Trial(
        capture,
        **counts,
        attack=attack,
        named=any(address in sources and name == attack for address, name in blamed),
        recognised=float(right[GRACE:].mean() if len(right) > GRACE else right.any()),
        victim_blamed=any(address in victims - sources for address, _ in blamed),
    )


def _alerts(model: Model, capture: Capture) -> list[dict[str, Any]]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "alerts.jsonl"
        with open_outputs(Settings(alerts=path)) as outputs:
            Pipeline(Policy(model, CUP_COSTS), outputs).run(CaptureReader(capture.source.paths))
        return [json.loads(line) for line in path.read_text().splitlines()]


def _addresses(column: np.ndarray) -> set[int]:
    return {high << 64 | low for high, low in column.tolist()}
