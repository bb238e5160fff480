"""A model, costs and labelled data, as the flags of `evaluate` and `tune` name them."""

import argparse
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from agent.cli.messages import say
from agent.cli.setting_values import file_name
from agent.datasets import Dataset, add_source_arguments, list_sources, load_datasets, source_files
from agent.outputs.files import refuse_overwriting
from models.bundled import BUNDLED
from models.costs import CostMatrix, read_costs
from models.errors import DataError, ModelError
from models.tables.reader import first_few

if TYPE_CHECKING:
    from models.model import Model


def add_evaluation_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument(
        "--model",
        type=file_name,
        help="default, kdd99 or a model file (default: the first of the two that fits the data)",
    )
    parser.add_argument(
        "--costs", metavar="FILE", type=file_name, help="a cost matrix (default: the KDD Cup's)"
    )


@dataclass(frozen=True)
class EvaluationSetup:
    model: "Model"
    costs: CostMatrix
    datasets: list[Dataset]

    @classmethod
    def load(cls, args: argparse.Namespace, output: str | None) -> Self:
        """Read the small files first, so that a mistake in one shows at once."""
        from models.model_file import load_model, model_path

        model_file = None if args.model is None else model_path(args.model)
        refuse_overwriting(output, [*source_files(args), model_file, args.costs])
        costs = None if args.costs is None else read_costs(args.costs)
        model = None if args.model is None else load_model(args.model)
        datasets = load_datasets(list_sources(args))
        if model is None:
            model = _fitting_bundled_model(datasets)
        elif lack := _lack(model, datasets):
            raise ModelError(lack)
        return cls(model, model.costs_in_force(costs), datasets)

    def warn_of_training_data(self, consequence: str) -> None:
        sources = self.model.card.get("sources")
        entries = [each for each in sources if isinstance(each, dict)] if isinstance(sources, list) else []
        known = [each.get("fingerprint") for each in entries]
        if seen := [each.name for each in self.datasets if len(each.rows) and each.fingerprint in known]:
            say(f"warning: the {self.model.name} model was trained on {first_few(seen)}, so {consequence}")


def _fitting_bundled_model(datasets: list[Dataset]) -> "Model":
    from models.model_file import load_model

    for name in BUNDLED:
        model = load_model(name)
        if not (lack := _lack(model, datasets)):
            if name != BUNDLED[0]:
                say(f"using the {name} model, since the data lacks columns that the {BUNDLED[0]} model reads")
            return model
    raise DataError(lack)


def _lack(model: "Model", datasets: list[Dataset]) -> str:
    for dataset in datasets:
        if absent := [name for name in model.columns if name not in dataset.columns]:
            return (
                f"{dataset.name}: the {model.name} model reads columns that this lacks: {first_few(absent)}"
            )
    return ""
