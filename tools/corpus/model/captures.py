"""The corpus as the default model uses it: what is held out, and how much each capture counts."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from agent.datasets import Dataset, Source, load_datasets, read_manifest
from models.classes import UNLABELLED
from models.training.examples import REAL_TRAFFIC_WEIGHT, Examples, select_examples

_HELD_OUT = [
    pattern
    for line in (Path(__file__).parent / "held_out.txt").read_text().splitlines()
    for pattern in line.partition("#")[0].split()
]
_VICTIM_IS_SOURCE = "dos-reflection-dns"
_MONITORS = ("normal-monitoring", "normal-health-check", "normal-service-checks")
_ONE_WAY_WEIGHT = 0.15  # with every reply cut away, much ordinary traffic cannot be told from an attack
_DNS = ("dns-server", "resolver")  # but DNS queries can be told by their form
_LOADED_AT_ONCE = 50


@dataclass(frozen=True)
class Capture:
    source: Source
    is_recorded: bool
    overlay: str = ""
    """The public group that a generated attack was laid over."""

    @property
    def family(self) -> str:
        """The group, whatever a tap did to it."""
        return self.source.group.partition("+")[0]

    @property
    def is_unseen(self) -> bool:
        """No model learns from it, so it can measure the one that is shipped."""
        return "-heldout-" in self.family

    @property
    def is_public(self) -> bool:
        return self.family.startswith("public-")


def is_held_out(group: str) -> bool:
    return any(fnmatch(group, pattern) for pattern in _HELD_OUT)


def list_captures(generated: Sequence[Path], recorded: Path) -> list[Capture]:
    """Every generated folder lists the same public captures, which count once."""
    captures = {}
    for folder in generated:
        with (folder / "attacks.csv").open(newline="") as file:
            overlays = {Path(row["capture"]).name: row["overlay"] for row in csv.DictReader(file)}
        for source in read_manifest(folder / "manifest.csv"):
            path = Path(source.paths[0])
            is_recorded = not path.resolve().is_relative_to(folder.resolve())
            if source.group != _VICTIM_IS_SOURCE:
                captures[path] = Capture(source, is_recorded, overlays.get(path.name, ""))
    return [
        *captures.values(),
        *(Capture(source, True) for source in read_manifest(recorded / "manifest.csv")),
    ]


def loaded(captures: Sequence[Capture], doing: str) -> Iterator[tuple[Capture, Dataset]]:
    starts = track(range(0, len(captures), _LOADED_AT_ONCE), doing, console=Console(stderr=True))
    batches = ([capture.source for capture in captures[start : start + _LOADED_AT_ONCE]] for start in starts)
    return zip(captures, chain.from_iterable(map(load_datasets, batches)), strict=True)


def examples_of(capture: Capture, dataset: Dataset) -> Examples:
    changed = dataset.rows["changed"]
    snapshots, classes = dataset.rows[changed], dataset.classes[changed]
    if capture.family.startswith(_MONITORS):
        classes[_is_like_a_sweep(snapshots)] = UNLABELLED
    weight = REAL_TRAFFIC_WEIGHT if capture.is_recorded else 1.0
    if capture.source.group.endswith("+requests-only") and not capture.family.endswith(_DNS):
        weight = _ONE_WAY_WEIGHT
    # Calibration should allow for unseen networks and attack variants, but not for unheard-of protocols.
    group = Path(dataset.name).name if capture.family.startswith("normal-") else capture.family
    return select_examples(snapshots, classes, group, weight)


def _is_like_a_sweep(snapshots: np.ndarray) -> np.ndarray:
    """A first round that fails or is never repeated is a sweep, and two more that fail are like retries."""
    like_retries = (snapshots["source_failed_rate_60s"] >= 0.5) & (snapshots["target_count_60s"] <= 3)
    sweeping = (snapshots["subnet_new_targets_60s"] >= 9) & (snapshots["fleeting"] == 1)
    return sweeping & (like_retries | (snapshots["new_target"] == 1))
