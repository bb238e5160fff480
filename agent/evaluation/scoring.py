"""Running a model over labelled datasets, for `evaluate`, `tune` and `train`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from agent.cli.messages import counted
from agent.datasets import Dataset
from models.classes import CLASSES, UNLABELLED
from models.costs import CostMatrix
from models.errors import DataError
from models.evaluation.metrics import Confusion
from models.evaluation.results import Evaluation, LabelledScores
from models.evaluation.tuning import ScoredSnapshots
from models.model import Model
from models.tables.reader import first_few
from models.verdicts import Verdicts


def score_dataset(model: Model, costs: CostMatrix | None, dataset: Dataset) -> LabelledScores:
    """Each connection once, with the verdict and probabilities that the sensor would record."""
    if not dataset.is_capture:
        probabilities = model.probabilities(dataset.rows)
        return LabelledScores(probabilities, model.decide(probabilities, costs), dataset.classes)
    scores, records = Verdicts(model, costs).score(dataset.rows), dataset.record_rows
    return LabelledScores(scores.probabilities[records], scores.verdicts[records], dataset.classes[records])


def score_snapshots(model: Model, datasets: Sequence[Dataset]) -> ScoredSnapshots:
    parts, connections_before = [], 0
    for dataset in datasets:
        labelled = np.flatnonzero(dataset.classes != UNLABELLED)
        connections = dataset.connections[labelled] + connections_before
        classes = dataset.classes[dataset.record_rows]
        parts.append((model.probabilities(dataset.rows, labelled), connections, classes))
        connections_before += len(classes)
    return ScoredSnapshots(*map(np.concatenate, zip(*parts, strict=True)))


def evaluate(model: Model, costs: CostMatrix | None, datasets: Sequence[Dataset]) -> Evaluation:
    parts = [score_dataset(model, costs, dataset) for dataset in datasets]
    everything = LabelledScores(*map(np.concatenate, zip(*parts, strict=True)))
    labelled = everything.classes != UNLABELLED
    names = [dataset.name for dataset in datasets]
    if not labelled.any():
        cause = f"no label matches any of {counted(len(labelled), 'connection')}"
        raise DataError(f"{first_few(names)}: {cause if len(labelled) else 'there are no connections'}")
    pairs = list(zip(datasets, parts, strict=True))
    return Evaluation(
        model_name=model.name,
        method=model.method,
        costs=model.costs_in_force(costs),
        sources=names,
        scored=LabelledScores(*(array[labelled] for array in everything)),
        unlabelled=int((~labelled).sum()),
        by_group=_pooled((dataset.group, part.classes, part.verdicts) for dataset, part in pairs),
        by_attack=_pooled(attack for dataset, part in pairs for attack in _named_attacks(dataset, part)),
    )


def _named_attacks(dataset: Dataset, scored: LabelledScores) -> Iterable[tuple[str, np.ndarray, np.ndarray]]:
    if dataset.attack_names is not None:
        for name in sorted(set(dataset.attack_names) - {"", *CLASSES}):
            chosen = dataset.attack_names == name
            yield name, scored.classes[chosen], scored.verdicts[chosen]


def _pooled(parts: Iterable[tuple[str, np.ndarray, np.ndarray]]) -> dict[str, Confusion]:
    matrices = defaultdict(list)
    for name, classes, verdicts in parts:
        matrices[name].append(Confusion.count(classes, verdicts).matrix)
    return {name: Confusion(np.sum(each, axis=0)) for name, each in matrices.items()}
