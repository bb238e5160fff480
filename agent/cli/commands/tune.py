"""`ids-agent tune`: find the costs that keep false alarms under a limit."""

import argparse
import sys
import textwrap
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from agent.cli.messages import printable
from agent.cli.setting_values import file_name
from agent.evaluation.setup import EvaluationSetup, add_evaluation_arguments
from agent.outputs.files import STANDARD_OUTPUT, replace_atomically, stream_named
from models.costs import write_costs

if TYPE_CHECKING:
    from models.evaluation.tuning import OperatingPoint

_SMALLEST_LIMIT = 1e-12
_LINE_WIDTH = 100
_ASSUMPTIONS = (
    "The bound assumes that these normal connections are independent, were not used in training, and are "
    "drawn like future traffic. Bursts from one host make it optimistic. It holds for this model only."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_arguments(parser)
    parser.add_argument(
        "--max-false-alarm-rate",
        metavar="R",
        type=_rate,
        required=True,
        help="the share of normal connections that may be flagged, such as 0.005 or 0.5%%",
    )
    parser.add_argument(
        "--out", metavar="COSTS.csv", type=file_name, required=True, help="where to write the cost matrix"
    )


def _rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = 0
    if not _SMALLEST_LIMIT <= rate < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share between 0 and 1, such as 0.005 or 0.5%")
    return rate


def run(args: argparse.Namespace) -> int:
    from agent.cli.startup import announce_compiling
    from agent.evaluation.scoring import score_snapshots
    from models.evaluation.tuning import operating_point, tune

    with announce_compiling(), replace_atomically(args.out) as draft:
        setup = EvaluationSetup.load(args, output=args.out)
        setup.warn_of_training_data("the limit may not hold on other traffic")
        model, costs, limit = setup.policy.model, setup.policy.costs, args.max_false_alarm_rate
        snapshots = score_snapshots(setup.policy, setup.datasets)
        tuned = tune(model, snapshots, costs, limit)
        write_costs(tuned.costs, draft)
    with redirect_stdout(sys.stderr if stream_named(args.out) == STANDARD_OUTPUT else sys.stdout):
        print(printable(f"Wrote {args.out}: {_change(tuned.scale)} as in {costs.name}."))
        for remark in _remarks(tuned.scale, has_assets=bool(setup.policy.assets)):
            print(textwrap.fill(remark, _LINE_WIDTH))
        _print_effect(operating_point(model, snapshots, costs, 1), tuned, limit)
    return 0


def _change(scale: float) -> str:
    dearer, factor = ("a miss", scale) if scale >= 1 else ("a false alarm", 1 / scale)
    return f"{dearer} costs {factor:.4g} times as much"


def _remarks(scale: float, has_assets: bool) -> Iterator[str]:
    from models.evaluation.tuning import LOOSEST_SCALE

    if scale > 1:
        yield (
            "This loosens the costs: the old ones already meet the limit, and the new ones flag more. "
            "Keep the old ones unless you want to spend the allowance on fewer misses."
        )
    if scale >= LOOSEST_SCALE:
        yield f"The limit allows still more, but tuning stops at {LOOSEST_SCALE} times."
    if scale < 1 / LOOSEST_SCALE:
        yield (
            "Costs this strict pass most attacks. Check with `ids-agent --pcap` that the data holds none, "
            "and teach the model harmless jobs with `ids-agent train --trust`."
        )
    if has_assets:
        yield "The assets keep their own costs, and their false alarms count towards the limit."


def _print_effect(before: "OperatingPoint", after: "OperatingPoint", limit: float) -> None:
    from models.evaluation.report.sections import Section, percent, text_lines
    from models.evaluation.tuning import CONFIDENCE

    totals = after.confusion.attack
    rows = [
        [
            name,
            f"{each.false_alarms:,}",
            percent(each.false_alarm_rate),
            f"{each.misses:,}",
            percent(each.miss_rate),
        ]
        for name, each in (("before", before.confusion), ("tuned", after.confusion))
    ]
    title = f"On {totals.negatives:,} normal connections and {totals.positives:,} attacks"
    note = "" if totals.positives else "With no attacks in the data, the misses that this costs are unknown."
    header = ["", "false alarms", "false-alarm rate", "misses", "miss rate"]
    print(*text_lines(Section(title, header, rows, note)), sep="\n")
    promise = f"With {CONFIDENCE:.0%} confidence, the false-alarm rate is at most {limit * 100:g}%."
    print("", textwrap.fill(f"{promise} {_ASSUMPTIONS}", _LINE_WIDTH), sep="\n")
