"""`ids-agent train`: labelled sources in, a model file out."""

import argparse
import sys
from typing import TYPE_CHECKING

from agent.cli.messages import say
from agent.cli.setting_values import Suppression, file_name, parse_suppression
from agent.datasets import add_source_arguments, list_sources, source_files
from agent.errors import SettingsError
from agent.outputs.files import STANDARD_OUTPUT, refuse_overwriting, replace_atomically, stream_named

if TYPE_CHECKING:
    from agent.datasets.streaming import SourceStreams


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument(
        "--method",
        type=str.lower,
        choices=("b-svm", "ow-svm", "mc-svm"),
        default="b-svm",
        help="how costs become verdicts (default: b-svm, the least expected cost)",
    )
    parser.add_argument(
        "--costs",
        metavar="FILE",
        type=file_name,
        help="built into an mc-svm; for the others, only sets the reported rates (default: the KDD Cup's)",
    )
    parser.add_argument(
        "--trust",
        metavar="RULE",
        type=_rule,
        nargs="+",
        action="extend",
        default=[],
        help="learn this traffic as normal even if it looks like an attack: a source address or network, "
        "or a rule as for --suppress",
    )
    parser.add_argument(
        "--from-scratch",
        action="store_true",
        help="leave out the examples that the default model learned from",
    )
    parser.add_argument(
        "--out", metavar="FILE", type=file_name, required=True, help="the model file to write"
    )


def _rule(text: str) -> Suppression:
    try:
        return parse_suppression(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def run(args: argparse.Namespace) -> int:
    from agent.cli.startup import announce_compiling
    from agent.datasets.streaming import SourceStreams
    from agent.training import adaptation, wording
    from models.costs import CUP_COSTS, read_costs
    from models.model_file import save_model

    costs = read_costs(args.costs) if args.costs else CUP_COSTS
    refuse_overwriting(args.out, [*source_files(args), args.costs])
    # Entered first, so that an output that cannot be written is found before the training and not after.
    with announce_compiling(), replace_atomically(args.out) as draft:
        streams = SourceStreams(list_sources(args))
        if _has_only_kdd_columns(streams):
            from agent.training import kdd  # scikit-learn takes longer to import than most sites to train

            if args.trust:
                raise SettingsError(
                    "--trust is for captures and their records; KDD files are learned as labelled"
                )
            streams.warn_of_idle_labels()
            datasets = [streams.records[source] for source in streams.sources]
            model = kdd.train_on_datasets(datasets, args.method, costs)
            report, notes = [], list(kdd.describe_training(model))
        else:
            adapted = adaptation.adapt(
                streams, adaptation.Plan(args.method, costs, args.trust, args.from_scratch)
            )
            model, report = adapted.model_with_card(), list(wording.report_lines(adapted))
            notes = [f"warning: {line}" for line in wording.warnings(adapted)]
        save_model(model, draft)
    for line in report:
        print(line, file=sys.stderr if stream_named(args.out) == STANDARD_OUTPUT else sys.stdout, flush=True)
    for line in notes:
        say(line)
    if args.costs and model.fixed_costs is None:
        say(f"a {model.method} keeps no costs: give --costs {args.costs} when you run it")
    say(f"wrote {args.out}")
    return 0


def _has_only_kdd_columns(streams: "SourceStreams") -> bool:
    """Whether the sources lack the default model's columns. They must agree."""
    from featurize.schema import EVIDENCE_NAMES
    from models.tables.reader import first_few

    lacking = {
        source: absent
        for source, records in streams.records.items()
        if (absent := [name for name in EVIDENCE_NAMES if name not in records.columns])
    }
    if lacking and (others := [source for source in streams.sources if source not in lacking]):
        source, absent = next(iter(lacking.items()))
        raise SettingsError(
            f"{source.name}: cannot train together with {others[0].name}, since it lacks columns that the "
            f"default model reads ({first_few(absent)}); train one model on KDD files and another on captures"
        )
    return bool(lacking)
