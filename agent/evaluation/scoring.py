"""Running a model over labelled datasets, for `evaluate`, `tune` and `train`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from agent.cli.messages import counted
from agent.datasets import Dataset
from agent.evaluation.incidents import count_incidents
from agent.policy import Policy
from models.assets import NO_ASSETS, Assets, stacked_costs
from models.classes import CLASSES, UNLABELLED
from models.costs import CostMatrix
from models.errors import DataError
from models.evaluation.incidents import pool_incidents
from models.evaluation.metrics import Confusion
from models.evaluation.results import Evaluation, LabelledScores
from models.evaluation.tuning import ScoredSnapshots
from models.model import Model
from models.tables.reader import first_few
from models.verdicts import Verdicts


def score_dataset(
    model: Model, costs: CostMatrix | None, dataset: Dataset, assets: Assets = NO_ASSETS
) -> LabelledScores:
    """Each connection once, with the verdict and probabilities that the sensor would record."""
    if not dataset.is_capture:
        probabilities = model.probabilities(dataset.rows)
        verdicts = _decide(model, costs, assets, probabilities, assets.cost_numbers(dataset.rows))
        return LabelledScores(probabilities, verdicts, dataset.classes)
    scores, records = Verdicts(model, costs, assets).score(dataset.rows), dataset.record_rows
    return LabelledScores(scores.probabilities[records], scores.verdicts[records], dataset.classes[records])


def _decide(
    model: Model, costs: CostMatrix | None, assets: Assets, probabilities: np.ndarray, numbers: np.ndarray
) -> np.ndarray:
    verdicts = np.empty(len(numbers), np.uint8)
    for number, in_force in enumerate((costs, *assets.costs)):
        verdicts[numbers == number] = model.decide(probabilities[numbers == number], in_force)
    return verdicts


def score_snapshots(policy: Policy, datasets: Sequence[Dataset]) -> ScoredSnapshots:
    """An asset's snapshots are made certain of their verdicts, which scaling the other costs leaves alone."""
    parts, connections_before = [], 0
    for dataset in datasets:
        labelled = np.flatnonzero(dataset.classes != UNLABELLED)
        probabilities = policy.model.probabilities(dataset.rows, labelled)
        numbers = policy.assets.cost_numbers(dataset.rows)[labelled]
        own = np.flatnonzero(numbers)
        verdicts = _decide(policy.model, policy.costs, policy.assets, probabilities[own], numbers[own])
        probabilities[own] = np.eye(len(CLASSES))[verdicts]
        classes = dataset.classes[dataset.record_rows]
        parts.append((probabilities, dataset.connections[labelled] + connections_before, classes))
        connections_before += len(classes)
    return ScoredSnapshots(*map(np.concatenate, zip(*parts, strict=True)))


def evaluate(policy: Policy, datasets: Sequence[Dataset]) -> Evaluation:
    model = policy.model
    parts = [score_dataset(model, policy.costs, dataset, policy.assets) for dataset in datasets]
    everything = LabelledScores(*map(np.concatenate, zip(*parts, strict=True)))
    labelled = everything.classes != UNLABELLED
    names = [dataset.name for dataset in datasets]
    if not labelled.any():
        cause = f"no label matches any of {counted(len(labelled), 'connection')}"
        raise DataError(f"{first_few(names)}: {cause if len(labelled) else 'there are no connections'}")
    pairs = list(zip(datasets, parts, strict=True))
    group_costs: dict[str, float] = defaultdict(float)
    for dataset, part in pairs:
        group_costs[dataset.group] += _total_cost(policy, dataset, part)
    incidents = [each for dataset in datasets if (each := count_incidents(policy, dataset))]
    return Evaluation(
        model_name=model.name,
        method=model.method,
        costs=policy.costs,
        sources=names,
        scored=LabelledScores(*(array[labelled] for array in everything)),
        unlabelled=int((~labelled).sum()),
        by_group=_pooled((dataset.group, part.classes, part.verdicts) for dataset, part in pairs),
        by_attack=_pooled(attack for dataset, part in pairs for attack in _named_attacks(dataset, part)),
        group_costs=dict(group_costs),
        assets=[asset.name for asset in policy.assets.assets],
        incidents=pool_incidents(incidents) if incidents else None,
    )


def _total_cost(policy: Policy, dataset: Dataset, scored: LabelledScores) -> float:
    numbers = policy.assets.cost_numbers(dataset.rows)[dataset.record_rows]
    costs = stacked_costs(policy.costs, policy.assets)[numbers, scored.classes, scored.verdicts]
    return float(costs[scored.classes != UNLABELLED].sum())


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
