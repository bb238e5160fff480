"""The corpus as the default model uses it: what is held out, and how much each capture counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from agent.datasets import Dataset, Source, load_datasets, read_manifest
from featurize.schema import EVIDENCE_NAMES
from models.classes import NORMAL
from models.training.examples import ATTACK_WEIGHT, Examples, select_examples

_HELD_OUT = [
    pattern
    for line in (Path(__file__).parent / "held_out.txt").read_text().splitlines()
    for pattern in line.partition("#")[0].split()
]
_LOADED_AT_ONCE = 50

PUBLIC_WEIGHT, PUBLIC_FREQUENCY = 6.0, 2000.0
"""Public traffic stands for the bulk of a network's. Attacks and look-alikes are the rare events in it."""
_BULK_CONNECTIONS = 2000  # a much smaller capture was cut out to show one oddity
_PUBLIC_ROWS, _STAGED_ROWS = 3000, 70
_STAGED_WEIGHT, _STAGED_FREQUENCY = 150.0, 300.0
_LOOK_ALIKES_PER_ATTACK = 8
_DAMPING = 0.7  # beyond those totals, a longer run of one look-alike adds little


@dataclass(frozen=True)
class Capture:
    source: Source
    is_recorded: bool

    @property
    def family(self) -> str:
        """The group, whatever a tap did to it."""
        return self.source.group.partition("+")[0]

    @property
    def is_public(self) -> bool:
        return self.family.startswith("public-") and self.family == self.source.group

    @property
    def is_held_out(self) -> bool:
        return any(fnmatch(self.family, pattern) for pattern in _HELD_OUT)

    @property
    def calibration_group(self) -> str:
        """Probabilities should allow for unseen networks and tools, but not for unheard-of kinds."""
        return self.family if self.is_recorded or self.family.startswith("public-") else self._name

    @property
    def _name(self) -> str:
        path = Path(self.source.paths[0])
        return f"{path.parent.name}/{path.stem}"


def list_captures(generated: Sequence[Path], recorded: Path) -> list[Capture]:
    """Every generated folder lists the same public captures, which count once."""
    captures = {}
    for folder in generated:
        for source in read_manifest(folder / "manifest.csv"):
            path = Path(source.paths[0]).resolve()
            captures[path] = Capture(source, is_recorded=not path.is_relative_to(folder.resolve()))
    return [
        *captures.values(),
        *(Capture(source, True) for source in read_manifest(recorded / "manifest.csv")),
    ]


def loaded(captures: Sequence[Capture], doing: str) -> Iterator[tuple[Capture, Dataset]]:
    starts = track(range(0, len(captures), _LOADED_AT_ONCE), doing, console=Console(stderr=True))
    batches = ([capture.source for capture in captures[start : start + _LOADED_AT_ONCE]] for start in starts)
    return zip(
        captures, chain.from_iterable(load_datasets(batch, EVIDENCE_NAMES) for batch in batches), strict=True
    )


def examples_of(capture: Capture, snapshots: np.ndarray, classes: np.ndarray) -> Examples:
    examples = select_examples(snapshots, classes, capture.calibration_group)
    if capture.is_public:
        bulk = min(1, np.count_nonzero(snapshots["final"]) / _BULK_CONNECTIONS) ** 0.5
        return examples.scaled(PUBLIC_WEIGHT, PUBLIC_FREQUENCY * bulk).thinned(_PUBLIC_ROWS)
    ordinary = examples.classes == NORMAL
    if ordinary.any():
        weight, frequency = (values[ordinary].sum() for values in (examples.weights, examples.frequencies))
        # A look-alike of few connections must still hold its own against one attack.
        least = 2 * ATTACK_WEIGHT / weight if ordinary.all() else 0
        examples = examples.scaled(
            np.where(ordinary, max(min(_STAGED_WEIGHT / weight, 1) ** _DAMPING, least), 1),
            np.where(
                ordinary, min(_STAGED_FREQUENCY / frequency, 1) ** _DAMPING * _LOOK_ALIKES_PER_ATTACK, 1
            ),
        )
    return examples.thinned(_STAGED_ROWS)
