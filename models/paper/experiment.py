"""Draw the paper's data sets and cost matrices, and measure four methods on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from featurize.schema import KDD_COLUMNS, Kind
from models.classes import CLASSES, U2R
from models.costs import CostMatrix
from models.decision import B_SVM, MC_SVM, OW_SVM, decide
from models.errors import DataError
from models.evaluation.metrics import Confusion
from models.svm.encoding import encode
from models.svm.fitting import SvmSettings, fit_machine, refit_to_least_risk
from models.svm.inputs import Input, Linear, Log, one_hot
from models.svm.machine import Machine
from models.svm.sample import Sample, merge_duplicates

PLAIN_SVM = "svm"
LINES = (PLAIN_SVM, OW_SVM, B_SVM, MC_SVM)
K_VALUES = range(1, 9)
_K_LIMIT = 11  # costs spread as (p(i) / p(j)) ** (1 / (11 - k))


@dataclass(frozen=True)
class Design:
    """The paper's sizes, in the order of CLASSES."""

    pool: tuple[int, ...] = (20_000, 1000, 1000, 50, 1000)
    each_set: tuple[int, ...] = (5000, 250, 150, 20, 80)
    sets: int = 10
    log_scale: bool = False  # not in the paper: counts and sizes as ln(1 + x)
    seed: int = 0


class Measures(NamedTuple):
    error_rate: float | None
    false_alarm_rate: float | None
    miss_rate: float | None
    u2r_error_rate: float | None
    average_cost: float | None


def run_sets(rows: np.ndarray, classes: np.ndarray, design: Design) -> Iterator[np.ndarray]:
    """For each pair of training and test sets in turn, an array shaped (LINES, K_VALUES, Measures)."""
    random = np.random.default_rng(design.seed)
    pool = draw_pool(rows, classes, design, random)
    return _run_all(pool, design, random.spawn(design.sets))


def _run_all(pool: Sample, design: Design, randoms: list[np.random.Generator]) -> Iterator[np.ndarray]:
    """A generator, so that no work starts until the first result is asked for."""
    tasks = (delayed(_run_set)(pool, design, random) for random in randoms)
    yield from Parallel(n_jobs=-1, prefer="threads", return_as="generator")(tasks)


def draw_pool(rows: np.ndarray, classes: np.ndarray, design: Design, random: np.random.Generator) -> Sample:
    """Rows of each class at random, with every column scaled to [0, 1] over the pool."""
    for label, size in enumerate(design.pool):
        if (found := int((classes == label).sum())) < size:
            raise DataError(f"the experiment draws {size:,} {CLASSES[label]} rows, and there are {found:,}")
    chosen = np.concatenate(_draw(classes, design.pool, random))
    pool = rows[chosen]
    points = encode(_normalising_inputs(pool, design.log_scale), pool)
    return Sample(points[:, np.ptp(points, axis=0) > 0], classes[chosen].astype(np.int64), np.ones(len(pool)))


def draw_sets(
    labels: np.ndarray, design: Design, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The pool's rows for one training set and one test set, with none in both."""
    both = _draw(labels, tuple(2 * size for size in design.each_set), random)
    return np.concatenate([rows[::2] for rows in both]), np.concatenate([rows[1::2] for rows in both])


def cost_matrix(uniform: np.ndarray, frequencies: tuple[int, ...], k: int) -> CostMatrix:
    """Scale draws from (0, 1), so that mistaking a rare class for a common one can cost most."""
    predicted_over_actual = np.array(frequencies) / np.array(frequencies)[:, None]
    return CostMatrix(uniform * predicted_over_actual ** (1 / (_K_LIMIT - k)) * (1 - np.eye(len(CLASSES))))


def votes(machine: Machine, points: np.ndarray) -> np.ndarray:
    """The plain SVM's verdicts: the class that wins most pairs."""
    winners = np.where(machine.decisions(points) > 0, *np.array(machine.pairs).T)
    return (winners[:, :, None] == np.arange(len(CLASSES))).sum(axis=1).argmax(axis=1)


def _draw(labels: np.ndarray, sizes: tuple[int, ...], random: np.random.Generator) -> list[np.ndarray]:
    return [random.permutation(np.flatnonzero(labels == label))[:size] for label, size in enumerate(sizes)]


def _normalising_inputs(pool: np.ndarray, log_scale: bool) -> tuple[Input, ...]:
    inputs: list[Input] = []
    for column in KDD_COLUMNS:
        low, high = float(pool[column.name].min()), float(pool[column.name].max())
        if column.kind is Kind.CATEGORY:
            inputs += one_hot(column.name)
        elif high > low:
            scale = Log if log_scale and column.kind is not Kind.RATE else Linear
            inputs.append(scale(column.name, low=low, high=high))
    return tuple(inputs)


def _run_set(pool: Sample, design: Design, random: np.random.Generator) -> np.ndarray:
    training_rows, test_rows = draw_sets(pool.labels, design, random)
    training, test = merge_duplicates(pool[training_rows]), pool[test_rows]
    settings = SvmSettings(C=1000, gamma=0.2, rows_per_class=len(training_rows), seed=design.seed)
    machine = fit_machine(training, settings, len(CLASSES)).machine
    probabilities, plain = machine.probabilities(test.points, len(CLASSES)), votes(machine, test.points)
    # One draw serves every k, so that the curves show the effect of k and not of new dice.
    uniform = random.random((len(CLASSES), len(CLASSES)))

    results = np.empty((len(LINES), len(K_VALUES), len(Measures._fields)))
    for step, k in enumerate(K_VALUES):
        costs = cost_matrix(uniform, design.each_set, k)
        relabelled = refit_to_least_risk(machine, training, settings, costs.values).machine
        verdicts = {
            PLAIN_SVM: plain,
            OW_SVM: decide(OW_SVM, probabilities, costs.values),
            B_SVM: decide(B_SVM, probabilities, costs.values),
            MC_SVM: decide(MC_SVM, relabelled.probabilities(test.points, len(CLASSES)), costs.values),
        }
        results[:, step] = [_measure(test.labels, verdicts[line], costs) for line in LINES]
    return results


def _measure(actual: np.ndarray, verdicts: np.ndarray, costs: CostMatrix) -> Measures:
    confusion = Confusion.count(actual, verdicts)
    return Measures(
        confusion.error_rate,
        confusion.false_alarm_rate,
        confusion.miss_rate,
        float((verdicts[actual == U2R] != U2R).mean()),
        confusion.average_cost(costs),
    )
