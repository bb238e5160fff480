"""Small rows and models to learn from, and a plain float64 reference for the scorer."""

from functools import cache

import numpy as np
from scipy.special import expit

from featurize.schema import FLAGS, KDD_COLUMNS, SNAPSHOT
from models.classes import CLASSES
from models.svm.inputs import Linear, Log, OneOf
from models.svm.parameters import KNOTS
from models.svm.scorer import LOG_ODDS_LIMIT
from models.training.trainer import Recipe, train_model

RECIPE = Recipe(
    inputs=(
        Log("count", 511, 2),
        Log("src_bytes", 1e6, 2),
        Linear("diff_srv_rate"),
        Linear("root_shell"),
        Linear("num_failed_logins", 3),
        OneOf("flag", ("S0", "REJ")),
    ),
    max_vectors=40,
    folds=3,
)


def labelled_snapshots(sizes=(300, 60, 60, 20, 40), seed=0):
    """Records in which each attack class stands out in its own columns, and sometimes fails to."""
    random = np.random.default_rng(seed)
    classes = np.repeat(np.arange(len(CLASSES)), sizes).astype(np.int8)
    count = len(classes)
    dos, probe, u2r, r2l = ((classes == label) & (random.random(count) < 0.95) for label in range(1, 5))
    snapshots = np.zeros(count, SNAPSHOT)
    snapshots["count"] = np.where(dos, random.integers(100, 511, count), random.integers(1, 20, count))
    snapshots["src_bytes"] = np.where(dos | probe, 0, random.lognormal(6, 1.5, count))
    snapshots["diff_srv_rate"] = (0.6 * probe + 0.4 * random.random(count)).round(2)
    snapshots["root_shell"] = u2r
    snapshots["num_failed_logins"] = r2l * random.integers(1, 6, count)
    snapshots["flag"] = np.select([dos, probe], [FLAGS.index("S0"), FLAGS.index("REJ")], FLAGS.index("SF"))
    snapshots["first"] = snapshots["final"] = snapshots["changed"] = True
    return snapshots, classes


def write_kdd_file(path, snapshots, classes):
    columns = [
        np.array(each.names)[snapshots[each.name]] if each.names else snapshots[each.name]
        for each in KDD_COLUMNS
    ]
    lines = zip(*columns, np.array(CLASSES)[classes], strict=True)
    path.write_text("".join(",".join(map(str, line)) + ".\n" for line in lines))
    return path


@cache
def small_model(method="b-svm"):
    return train_model(*labelled_snapshots(), RECIPE, method=method)


def reference_probabilities(machine, points):
    """(rows, the machine's classes), by Wu, Lin and Weng's second method as they state it."""
    distances = ((points.astype(np.float64)[:, None] - machine.vectors) ** 2).sum(axis=2)
    decisions = np.exp(-machine.gamma * distances) @ machine.coefficients + machine.intercepts
    bent = (np.maximum(decisions[..., None] - KNOTS, 0) * machine.bends_by_pair).sum(axis=2)
    log_odds = np.clip(decisions * machine.slopes + machine.offsets + bent, -LOG_ODDS_LIMIT, LOG_ODDS_LIMIT)
    count = len(machine.classes)
    first, second = np.triu_indices(count, 1)
    beats = np.zeros((len(points), count, count))
    beats[:, first, second], beats[:, second, first] = expit(log_odds), expit(-log_odds)
    system = np.ones((len(points), count + 1, count + 1))
    system[:, :count, :count] = np.eye(count) * (beats**2).sum(axis=1)[:, None] - beats * beats.swapaxes(1, 2)
    system[:, count, count] = 0
    return np.linalg.solve(system, np.eye(count + 1)[count])[:, :count]
