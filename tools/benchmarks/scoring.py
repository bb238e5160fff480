"""Time the scorer against scikit-learn on the same SVM, in CPU time on one core.

    python -m tools.benchmarks.scoring [--model default|kdd99|FILE]

The SVM has the model's own vectors and classes. Only our time includes encoding.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.svm import SVC

from featurize.schema import COLUMNS, SNAPSHOT
from models.model import Model
from models.model_file import load_model
from models.svm.encoding import encode
from models.svm.fitting import machine_from_svc

BATCH_ROWS = 16_384
TURNS, TURN_SECONDS = 9, 0.2


def random_rows(model: Model, count: int) -> np.ndarray:
    random = np.random.default_rng(0)
    rows = np.zeros(count, SNAPSHOT)
    for name in model.columns:
        rows[name] = random.integers(len(COLUMNS[name].names) or 2, size=count)
    return rows


def svc_of_the_same_size(model: Model) -> SVC:
    """Labels that follow no pattern make nearly every training row a support vector."""
    vectors = model.machine.vectors
    svc = SVC(gamma=model.machine.gamma, decision_function_shape="ovo")
    if "probability" in svc.get_params():
        svc.set_params(probability=True)
    return svc.fit(vectors, np.resize(model.machine.classes, len(vectors)))


def nanoseconds_a_row(work: Callable[[], object]) -> float:
    start, batches = time.process_time(), 0
    while (seconds := time.process_time() - start) < TURN_SECONDS:
        work()
        batches += 1
    return seconds / (batches * BATCH_ROWS) * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="default")
    warnings.simplefilter("ignore", FutureWarning)  # the rival's `probability` option is deprecated
    model = load_model(parser.parse_args().model)
    rows = random_rows(model, BATCH_ROWS)
    points = encode(model.inputs, rows).astype(np.float64)
    svc = svc_of_the_same_size(model)
    model = replace(model, machine=machine_from_svc(svc))
    rival = getattr(svc, "predict_proba", svc.decision_function)

    turns = [
        (nanoseconds_a_row(lambda: model.probabilities(rows)), nanoseconds_a_row(lambda: rival(points)))
        for _ in range(TURNS)
    ]
    ours, theirs = np.median(turns, axis=0)
    print(f"{len(model.machine.vectors)} vectors, {len(model.inputs)} inputs, {len(svc.classes_)} classes")
    print(f"{'Model.probabilities':24}{ours:8,.0f} ns a row")
    print(f"{'SVC.' + rival.__name__:24}{theirs:8,.0f} ns a row")
    print(f"{'ratio':24}{theirs / ours:8.0f}")


if __name__ == "__main__":
    main()
