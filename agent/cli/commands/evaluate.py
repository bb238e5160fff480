"""`ids-agent evaluate`: measure a model and costs on labelled data."""

import argparse
import json
from contextlib import nullcontext
from typing import TYPE_CHECKING

from agent.cli.messages import printable
from agent.cli.setting_values import file_name
from agent.evaluation.setup import EvaluationSetup, add_evaluation_arguments
from agent.outputs.files import replace_atomically

if TYPE_CHECKING:
    from models.evaluation.results import Evaluation

_ROWS_SHOWN = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--report", metavar="FILE.html", type=file_name, help="also write a page with charts")


def run(args: argparse.Namespace) -> int:
    from agent.cli.startup import announce_compiling
    from agent.evaluation.scoring import evaluate

    # Opening the draft first shows an unwritable path before the work is done.
    with announce_compiling(), replace_atomically(args.report) if args.report else nullcontext() as draft:
        setup = EvaluationSetup.load(args, output=args.report)
        setup.warn_of_training_data("the figures flatter it")
        evaluation = evaluate(setup.policy, setup.datasets)
        if draft:
            draft.write_text(_page(setup, evaluation), encoding="utf-8", errors="backslashreplace")
    if args.json:
        print(json.dumps(evaluation.as_json(), allow_nan=False))
    else:
        _print_tables(evaluation)
    return 0


def _page(setup: EvaluationSetup, evaluation: "Evaluation") -> str:
    from agent.evaluation.scoring import score_snapshots
    from models.evaluation.report.page import render_page
    from models.evaluation.tuning import trade_off

    snapshots = score_snapshots(setup.policy, setup.datasets)
    return render_page(evaluation, trade_off(setup.policy.model, snapshots, setup.policy.costs))


def _print_tables(evaluation: "Evaluation") -> None:
    from models.evaluation.report import sections

    print(printable(sections.introduction(evaluation)))
    shown = [table(evaluation) for table in (sections.errors, sections.confusion_matrix, sections.detection)]
    shown += sections.incidents(evaluation, _ROWS_SHOWN)
    if len(evaluation.by_group) > 1:
        shown.append(sections.groups(evaluation, _ROWS_SHOWN))
    for section in shown:
        print(*sections.text_lines(section, printable), sep="\n")
