"""python -m tools.corpus.model --data $DATA --work DIR"""

import argparse
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from agent.datasets import Dataset
from agent.errors import InputError
from agent.outputs.files import replace_atomically
from agent.policy import Policy
from featurize.errors import CaptureError
from models.costs import CUP_COSTS
from models.errors import DataError
from models.evaluation.tuning import scale_costs
from models.model import Model
from models.model_file import save_model
from models.svm.reduction import margins
from models.training.default_recipe import learn_recipe, train_on_examples
from models.training.examples import BUNDLED_EXAMPLES, Examples, join_examples, save_examples
from tools.corpus.__main__ import main as generate
from tools.corpus.lab.__main__ import main as record
from tools.corpus.model.captures import Capture, examples_of, list_captures, loaded
from tools.corpus.model.outcomes import outcome_of
from tools.corpus.model.tables import Table, card_tables, markdown
from tools.corpus.model.variants import with_variants

SEEDS = (0, 1, 2)
COSTS = {"default": 1, "misses x10": 10, "misses x100": 100, "false alarms x100": 0.01}
_BUNDLED_ROWS_PER_CLASS = 15_000
_NEAR_MARGIN, _NEAR_IMPORTANCE = 1.3, 10.0


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.corpus.model",
        description="Makes the default model, and prints the tables of its model card.",
    )
    parser.add_argument(
        "--data", required=True, help="the folder with benign/, networks/, lab/ and SOURCES.tsv"
    )
    parser.add_argument("--work", type=Path, required=True, help="where the corpus is kept, or is to be made")
    parser.add_argument("--out", type=Path, default=BUNDLED_EXAMPLES.parent, help="default: models/bundled")
    args = parser.parse_args(arguments)
    generated, recorded = [args.work / f"seed-{seed}" for seed in SEEDS], args.work / "lab"
    for seed, folder in zip(SEEDS, generated, strict=True):
        if not folder.exists() and generate(["--data", args.data, "--out", str(folder), "--seed", str(seed)]):
            return 1
    if record(["--out", str(recorded)]):
        return 1
    try:
        tables = build(list_captures(generated, recorded), args.out)
    except (CaptureError, DataError, InputError) as error:
        print(f"corpus: {error}", file=sys.stderr)
        return 1
    for title, table in tables.items():
        if table:
            print(f"## {title}", markdown(table), sep="\n\n", end="\n\n")
    return 0


def build(captures: list[Capture], folder: Path) -> dict[str, Table]:
    """Measure a model that saw nothing held out. The one shipped then adds the held-out public sources."""
    parts, sources = {}, []
    for capture, dataset in loaded(
        [each for each in captures if each.is_public or not each.is_held_out], "reading"
    ):
        parts[capture] = examples_of(capture, dataset.rows, dataset.classes)
        if capture.is_recorded:
            sources.append(_describe(capture, dataset))
    measured, _ = train({capture: part for capture, part in parts.items() if not capture.is_held_out})
    tables = measure(measured, [capture for capture in captures if capture.is_held_out])
    model, examples = train(parts)
    card = {"sources": sources, "generated_seeds": list(SEEDS), "held_out": tables} | model.card
    with (
        replace_atomically(folder / "default.model") as model_path,
        replace_atomically(folder / BUNDLED_EXAMPLES.name) as examples_path,
    ):
        save_model(replace(model, card=card), model_path)
        save_examples(_worth_bundling(model, examples), examples_path)
    return tables


def train(parts: Mapping[Capture, Examples]) -> tuple[Model, Examples]:
    replies_only = [capture.source.group.endswith("+replies-only") for capture in parts]
    sizes = [len(part.rows) for part in parts.values()]
    examples, recipe = learn_recipe(
        with_variants(join_examples(parts.values()), np.repeat(replies_only, sizes))
    )
    return train_on_examples(examples, recipe=recipe), examples


def measure(model: Model, captures: list[Capture]) -> dict[str, Table]:
    datasets = [dataset for _, dataset in loaded(captures, "measuring") if len(dataset.rows)]
    return card_tables(
        {
            name: [
                outcome_of(each, Policy(model, scale_costs(CUP_COSTS, scale)), scale == 1)
                for each in datasets
            ]
            for name, scale in COSTS.items()
        }
    )


def _worth_bundling(model: Model, examples: Examples) -> Examples:
    """Site training must keep its hold on these, and those near the margin slip first."""
    decisions = model.machine.decisions(model.encoder.matrix(examples.rows))
    is_near = margins(model.machine, examples.classes, decisions) < _NEAR_MARGIN
    return examples.thinned(_BUNDLED_ROWS_PER_CLASS, np.where(is_near, _NEAR_IMPORTANCE, 1.0))


def _describe(capture: Capture, dataset: Dataset) -> dict[str, Any]:
    return {
        "name": f"{capture.family}/{Path(dataset.name).name}",
        "origin": dataset.origin,
        "fingerprint": dataset.fingerprint,
        "connections": len(dataset.record_rows),
    }


if __name__ == "__main__":
    sys.exit(main())
