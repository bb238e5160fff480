"""python -m tools.corpus.model --data $DATA --work DIR"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent.datasets import Dataset
from agent.errors import InputError
from agent.outputs.files import replace_atomically
from featurize.errors import CaptureError
from models.errors import DataError
from models.model import Model
from models.model_file import save_model
from models.training.examples import (
    BUNDLED_EXAMPLES,
    Examples,
    join_examples,
    save_examples,
    train_on_examples,
)
from tools.corpus.__main__ import main as generate
from tools.corpus.lab.__main__ import main as record
from tools.corpus.model.captures import Capture, examples_of, is_held_out, list_captures, loaded
from tools.corpus.model.rates import Table, markdown, rate_tables
from tools.corpus.model.trial import Trial, run_trial

SEEDS = (0, 1)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.corpus.model",
        description="Makes the default model, and prints its held-out rates.",
    )
    parser.add_argument("--data", required=True, help="the folder with benign/, lab/ and SOURCES.tsv")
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
        rates = build(list_captures(generated, recorded), args.out)
    except (CaptureError, DataError, InputError) as error:
        print(f"corpus: {error}", file=sys.stderr)
        return 1
    for test, tables in rates.items():
        print(f"## {test}", *map(markdown, filter(None, tables.values())), sep="\n\n", end="\n\n")
    return 0


def build(captures: list[Capture], folder: Path) -> dict[str, dict[str, Table]]:
    """Measure models that each lack some groups, and then the one that is shipped."""
    unseen = [capture for capture in captures if capture.is_unseen]
    parts, sources = {}, []
    for capture, dataset in loaded([capture for capture in captures if not capture.is_unseen], "reading"):
        parts[capture] = examples_of(capture, dataset)
        if capture.is_recorded:
            sources.append(_describe(capture, dataset))
    public = sorted({capture.family for capture in parts if capture.is_public})
    examples = join_examples(parts.values())
    model = train_on_examples(examples)
    rates = {
        "unseen": rate_tables(_trials(model, unseen)),
        "held_out": rate_tables(_trials_without(is_held_out, parts)),
        "public": rate_tables([trial for name in public for trial in _trials_without(name.__eq__, parts)]),
    }
    card = {"sources": sources, "generated_seeds": list(SEEDS)} | rates | model.card
    with (
        replace_atomically(folder / "default.model") as model_path,
        replace_atomically(folder / BUNDLED_EXAMPLES.name) as examples_path,
    ):
        save_model(replace(model, card=card), model_path)
        save_examples(examples, examples_path)
    return rates


def _trials_without(is_left_out: Callable[[str], bool], parts: dict[Capture, Examples]) -> list[Trial]:
    """Try these groups on a model that saw neither them nor the attacks laid over them."""
    seen = (part for each, part in parts.items() if not any(map(is_left_out, (each.family, each.overlay))))
    model = train_on_examples(join_examples(seen))
    return _trials(model, [capture for capture in parts if is_left_out(capture.family)])


def _trials(model: Model, captures: list[Capture]) -> list[Trial]:
    return [run_trial(model, capture, dataset) for capture, dataset in loaded(captures, "measuring")]


def _describe(capture: Capture, dataset: Dataset) -> dict[str, Any]:
    return {
        "name": f"{capture.family}/{Path(dataset.name).name}",
        "origin": dataset.origin,
        "fingerprint": dataset.fingerprint,
        "connections": len(dataset.record_rows),
    }


if __name__ == "__main__":
    sys.exit(main())
