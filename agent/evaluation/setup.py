"""A model, costs and labelled data, as the flags of `evaluate` and `tune` name them."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agent.cli.messages import say
from agent.cli.setting_values import file_name
from agent.cli.settings import load_settings
from agent.datasets import Dataset, add_source_arguments, list_sources, load_datasets, source_files
from agent.outputs.files import refuse_overwriting
from featurize.schema import COLUMNS
from models.bundled import BUNDLED
from models.costs import read_costs
from models.errors import DataError, ModelError
from models.tables.reader import first_few

if TYPE_CHECKING:
    from agent.policy import Policy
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
    parser.add_argument(
        "--config",
        metavar="FILE",
        type=file_name,
        help="a sensor's settings file, for its model, costs, assets, home networks and suppressions",
    )


@dataclass(frozen=True)
class EvaluationSetup:
    policy: "Policy"
    datasets: list[Dataset]

    @classmethod
    def load(cls, args: argparse.Namespace, output: str | None) -> Self:
        """Read the small files first, so that a mistake in one shows at once."""
        from agent.policy import Policy, load_assets
        from models.model_file import load_model, model_path

        settings = load_settings(argparse.Namespace(config=args.config and Path(args.config)))
        name, costs_file = args.model or settings.model, args.costs or settings.costs
        inputs = [args.config, model_path(name), costs_file, *(path for *_, path in settings.assets)]
        refuse_overwriting(output, [*source_files(args), *inputs])
        costs, model = read_costs(costs_file) if costs_file else None, load_model(name)
        assets, sources = load_assets(settings, model), list_sources(args)
        is_open = args.model is None and name == BUNDLED[0] and not all(each.is_capture for each in sources)
        datasets = load_datasets(sources, COLUMNS if is_open else model.columns)
        if is_open:
            model = _fitting_bundled_model(datasets)
        elif lack := _lack(model, datasets):
            raise ModelError(lack)
        if assets and (nameless := [each.name for each in datasets if "dest_ip" not in each.columns]):
            raise DataError(
                f"{nameless[0]}: there is no dest_ip column to find the assets of {args.config} by"
            )
        costs = model.costs_in_force(costs)
        return cls(
            Policy(model, costs, None, settings.home_networks, settings.suppress, assets=assets), datasets
        )

    def warn_of_training_data(self, consequence: str) -> None:
        model = self.policy.model
        sources = model.card.get("sources")
        entries = [each for each in sources if isinstance(each, dict)] if isinstance(sources, list) else []
        known = [each.get("fingerprint") for each in entries]
        if seen := [each.name for each in self.datasets if len(each.rows) and each.fingerprint in known]:
            say(f"warning: the {model.name} model was trained on {first_few(seen)}, so {consequence}")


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
