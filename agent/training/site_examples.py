"""A site's records, boiled down to a bounded number of weighted examples.

Mistakes are those that the model must change for. The others are anchors, which it must go on getting right.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent.datasets.records import as_snapshots, order_of_start
from agent.labels.matching import as_acted
from agent.training.first_pass import FirstPass
from agent.training.spool import Batch, Spool
from agent.training.variation import repeat, vary
from featurize.schema import COLUMNS
from models.classes import NORMAL, UNLABELLED
from models.training.examples import EXAMPLE_ROW, Examples, join_examples, select_examples

_ANCHORS_PER_CLASS, _MISTAKES_PER_CLASS, _VARIANTS = 10_000, 600, 1500
_ORDINARY_PER_BATCH = 2048  # unless there are attacks to tell them from
_REPEAT_WEIGHT = 0.5
_CELL = 0.5  # records whose logarithms agree this closely in every column are one example
_TELLING_POSITION = 10  # an attack's connections before this one look like any others


class Emphasis(NamedTuple):
    weight: float
    """Of each different example."""
    most_weight: float
    """Of all together. However long the capture, it must not drown the bundled examples."""
    reach: float
    """How far its variants stray."""


ATTACK, VOUCHED, PRESUMED = Emphasis(4, 2000, 1), Emphasis(10, 4000, 1), Emphasis(1, 300, 0.3)
TRUSTED = Emphasis(3, 600, 0.8)
"""For a job that passes today, and may not when it runs faster."""


class ExamplePool:
    """Examples that are thinned as they come. The rows that stay take on the weight of those that go."""

    def __init__(self, rows_per_class: int) -> None:
        self._rows_per_class = rows_per_class
        self._thinnings = 0
        self.examples = _merged(np.zeros(0, EXAMPLE_ROW), np.zeros(0, np.int8), np.zeros(0), "")

    def add(self, examples: Examples) -> None:
        self._thinnings += 1
        joined = join_examples([self.examples, examples])
        self.examples = joined.thinned(self._rows_per_class, seed=self._thinnings)


class SiteExamples:
    """Each kind of mistake has a pool of its own, so that no amount of other traffic crowds it out."""

    def __init__(self) -> None:
        self._anchors = ExamplePool(_ANCHORS_PER_CLASS)
        self._mistakes = {
            each: ExamplePool(_MISTAKES_PER_CLASS) for each in (ATTACK, VOUCHED, TRUSTED, PRESUMED)
        }

    def add(
        self,
        emphasis: Emphasis | None,
        records: np.ndarray,
        classes: np.ndarray,
        weights: np.ndarray,
        group: str,
    ) -> None:
        pool = self._mistakes[emphasis] if emphasis else self._anchors
        pool.add(_merged(records, classes, weights, group))
        if emphasis in (ATTACK, VOUCHED, TRUSTED) and records["start"].any():  # some files have no times
            again, originals = repeat(records)
            pool.add(_merged(again, classes[originals], weights[originals], group).scaled(_REPEAT_WEIGHT, 0))

    def add_as_bundled(self, records: np.ndarray, classes: np.ndarray, group: str) -> None:
        """For training from scratch, which owes nothing to the default model's verdicts."""
        order = order_of_start(records)
        self._anchors.add(select_examples(as_snapshots(records.take(order)), classes[order], group))

    @property
    def anchors(self) -> Examples:
        return self._anchors.examples

    def originals(self) -> Examples:
        examples = join_examples([self.anchors, *(pool.examples for pool in self._mistakes.values())])
        return examples.take(examples.frequencies > 0)

    def mistakes(self) -> Examples:
        """With variants, which weigh as much as the originals and add no connections."""
        parts, random = [self.anchors.take(np.arange(0))], np.random.default_rng(0)
        for emphasis, pool in self._mistakes.items():
            if total := pool.examples.weights.sum():
                examples = pool.examples.scaled(min(emphasis.weight, emphasis.most_weight / total))
                count = int(_VARIANTS * emphasis.reach)
                drawn = examples.take(
                    random.choice(len(examples.rows), count, p=pool.examples.weights / total)
                )
                weights = np.full(count, examples.weights.sum() / count)
                rows = vary(drawn.rows, emphasis.reach, random)
                parts += [examples, drawn._replace(rows=rows, weights=weights).scaled(frequency=0)]
        return join_examples(parts)


def gather_site_examples(
    first_passes: Sequence[FirstPass], spool: Spool, from_scratch: bool
) -> tuple[SiteExamples, SiteExamples, int]:
    """The examples without the held-out part, those with it, and how many connections were left out."""
    trial, final, left_out = SiteExamples(), SiteExamples(), 0
    has_attacks = any(first_pass.attacks for first_pass in first_passes)
    group_numbers: dict[str, int] = {}
    for first_pass in first_passes:
        name = first_pass.source.group or first_pass.source.name
        group = f"site {group_numbers.setdefault(name, len(group_numbers))}"
        for batch, suspect in first_pass.replay(spool):
            left_out += int(suspect.sum())
            kinds = {} if from_scratch else _weigh(batch, has_attacks)
            for site, chosen in ((trial, ~suspect & ~first_pass.held_out(batch)), (final, ~suspect)):
                if from_scratch and (chosen := chosen & (batch.classes != UNLABELLED)).any():
                    site.add_as_bundled(batch.records.compress(chosen), batch.classes[chosen], group)
                for emphasis, weights in kinds.items():
                    if len(rows := np.flatnonzero(chosen & (weights > 0))):
                        site.add(
                            emphasis, batch.records.take(rows), batch.classes[rows], weights[rows], group
                        )
    return trial, final, left_out


def _weigh(batch: Batch, has_attacks: bool) -> dict[Emphasis | None, np.ndarray]:
    """What each record weighs as each kind of mistake, and under None as an anchor."""
    is_normal, is_right = batch.classes == NORMAL, batch.verdicts == batch.classes
    anchors = is_right.astype(np.float64)
    if not has_attacks and (stride := len(anchors) // _ORDINARY_PER_BATCH):
        anchors *= stride * (np.arange(len(anchors)) % stride == 0)
    return {
        None: anchors,
        ATTACK: _attack_weights(batch),
        VOUCHED: 1.0 * (is_normal & ~is_right & ~batch.presumed),
        TRUSTED: 1.0 * (batch.trusted & is_right),
        PRESUMED: 1.0 * (batch.presumed & ~is_right),
    }


def _attack_weights(batch: Batch) -> np.ndarray:
    """Little for an attack's first connections, and for the rest the share of it that is missed."""
    weights = np.zeros(len(batch.classes))
    for attack in set(np.unique(batch.classes)) - {NORMAL, UNLABELLED}:
        rows = np.flatnonzero(batch.classes == attack)
        records = batch.records.take(rows)
        order = order_of_start(records)
        rows, actors = rows[order], np.unique(as_acted(records)[0][order], return_inverse=True)[1]
        sizes, by_actor = np.bincount(actors), np.argsort(actors, kind="stable")
        positions = np.empty(len(rows))
        positions[by_actor] = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        ramp = np.minimum(_ramp(positions, sizes[actors]), _ramp(np.arange(len(rows)), len(rows)))
        missed = np.bincount(actors, ramp * (batch.verdicts[rows] != attack)) / np.bincount(actors, ramp)
        weights[rows] = ramp * missed[actors]
    return weights


def _ramp(positions: np.ndarray, sizes: np.ndarray | int) -> np.ndarray:
    return np.minimum((positions + 1) / np.minimum(sizes, _TELLING_POSITION), 1) ** 3


def _merged(records: np.ndarray, classes: np.ndarray, weights: np.ndarray, group: str) -> Examples:
    """One example for records that are nearly alike. Repeats add to its weight, but ever less."""
    names = list(EXAMPLE_ROW.names or ())
    keys = classes.astype(np.int64)
    for name, factor in zip(names, np.random.default_rng(0).integers(1 << 62, size=len(names)), strict=True):
        cells = records[name] if COLUMNS[name].names else np.log1p(records[name], dtype=np.float32) / _CELL
        keys += cells.astype(np.int64) * factor
    _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
    counts, totals = np.bincount(cells), np.bincount(cells, weights)
    rows = records.take(first)[names].astype(EXAMPLE_ROW)
    return Examples(rows, classes[first], totals / np.sqrt(counts), 1.0 * counts, np.full(len(first), group))
