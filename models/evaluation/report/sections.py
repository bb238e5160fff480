"""The tables of an evaluation, worded once for both the terminal and the page."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.classes import CLASSES
from models.evaluation.metrics import Confusion
from models.evaluation.results import Evaluation
from models.tables.reader import first_few

UNDEFINED = "undefined"
_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Section:
    title: str
    header: list[str]
    rows: list[list[str]]
    """The first cell of a row names it."""
    note: str = ""


def percent(share: float | None) -> str:
    """Two decimals, or as many more as it takes not to show a rare error as none."""
    if share is None:
        return UNDEFINED
    gap = min(share, 1 - share)
    decimals = int(np.clip(-1 - np.floor(np.log10(gap)), 2, _MOST_DECIMALS)) if gap > 0 else 2
    return f"{share:.{decimals}%}"


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.4f}"


def introduction(evaluation: Evaluation) -> str:
    left_out = f"; {evaluation.unlabelled:,} unlabelled left out" if evaluation.unlabelled else ""
    assets = f" and those of {first_few(evaluation.assets)}" if evaluation.assets else ""
    return (
        f"Model {evaluation.model_name} ({evaluation.method}), costs {evaluation.costs.name}{assets}, "
        f"{evaluation.confusion.total:,} labelled connections{left_out}. "
        f"Average cost {decimal(evaluation.average_cost)}."
    )


def errors(evaluation: Evaluation) -> Section:
    confusion = evaluation.confusion
    rows = (
        (
            "false alarms",
            confusion.false_alarm_rate,
            confusion.false_alarms,
            evaluation.expected_false_alarms,
        ),
        ("misses", confusion.miss_rate, confusion.misses, evaluation.expected_misses),
    )
    return Section(
        "False alarms and misses",
        ["", "rate", "actual", "expected"],
        [[name, percent(rate), f"{actual:,}", f"{expected:,.1f}"] for name, rate, actual, expected in rows],
        "Expected is the model's own estimate, which leaves out kinds of attack that it does not know.",
    )


def incidents(evaluation: Evaluation, most: int) -> Iterator[Section]:
    """The totals, then the attacks with the unnamed ones first, then the false incidents."""
    if not (counts := evaluation.incidents):
        return
    totals = {
        "incidents opened": counts.opened,
        "false incidents": len(counts.false_incidents),
        "labelled attacks": len(counts.attacks),
        "named in an alert": len(counts.named),
        "named with their class": counts.named_with_class,
    }
    yield Section("Incidents", ["", "count"], [[name, f"{count:,}"] for name, count in totals.items()])

    def place(source: str) -> str:
        return f" in {Path(source).name}" if len(evaluation.sources) > 1 else ""

    if ranked := sorted(counts.attacks, key=lambda attack: (bool(attack.named_as), -(attack.seconds or 0))):
        rows = [
            [f"{each.attack_class} {each.subject}{place(each.source)}", f"{each.connections:,}"]
            + (
                [each.named_as, f"{each.tries:,}", f"{each.seconds:,.1f}"]
                if each.named_as
                else ["not named", "", ""]
            )
            for each in ranked[:most]
        ]
        note = "Tries are the connections begun by the first alert, and seconds count from the first packet."
        header = ["", "connections", "named as", "tries", "seconds"]
        yield Section("Time to the first alert", header, rows, note + _others(len(ranked), most))
    if false := counts.false_incidents:
        rows = [[each.headline + place(each.source), each.attack_class] for each in false[:most]]
        yield Section("False incidents", ["", "class"], rows, _others(len(false), most).strip())


def _others(count: int, shown: int) -> str:
    return f" --json lists all {count:,}." if count > shown else ""


def confusion_matrix(evaluation: Evaluation) -> Section:
    return _matrix("Confusion matrix", evaluation.confusion.matrix, ",")


def cost_matrix(evaluation: Evaluation) -> Section:
    return _matrix("Costs", evaluation.costs.values, "g")


def _matrix(title: str, values: np.ndarray, style: str) -> Section:
    rows = [
        [name, *(format(value, style) for value in row)] for name, row in zip(CLASSES, values, strict=True)
    ]
    return Section(title, ["actual\\predicted", *CLASSES], rows)


def detection(evaluation: Evaluation) -> Section:
    rows = [
        [name, f"{each.outcomes.positives:,}", *map(percent, each.rates.values()), decimal(each.auc)]
        for name, each in evaluation.detections.items()
    ]
    header = ["", "connections", "recall", "false-positive rate", "precision", "accuracy", "F-measure", "AUC"]
    note = "A figure is undefined when the class has no connections, all of them, or no verdicts."
    return Section("Each class against the rest", header, rows, note * any(UNDEFINED in row for row in rows))


def calibration(evaluation: Evaluation) -> Section:
    rows = [
        [percent(each.expected_share), percent(each.actual_share), f"{each.connections:,}"]
        for each in evaluation.calibration
    ]
    return Section("Calibration bands", ["mean probability of attack", "attacks", "connections"], rows)


def groups(evaluation: Evaluation, most: int | None = None) -> Section:
    """Those with most errors first."""
    ranked = sorted(evaluation.by_group.items(), key=lambda item: -item[1].false_alarms - item[1].misses)
    rows = [[name, *_normal_cells(each), *_attack_cells(each)] for name, each in ranked[:most]]
    hidden = len(ranked) - len(rows)
    note = f"The other {hidden:,} have no more errors than these; --json and --report list all." * (
        hidden > 0
    )
    header = ["", "normal", "false alarms", "false-alarm rate", "attacks", "misses", "miss rate"]
    return Section("By group", header, rows, note)


def attacks(evaluation: Evaluation) -> Section:
    ranked = sorted(evaluation.by_attack.items(), key=lambda item: -item[1].misses)
    rows = [[name, *_attack_cells(each), percent(each.error_rate)] for name, each in ranked]
    return Section("By attack", ["", "connections", "misses", "miss rate", "missed or wrong class"], rows)


def _normal_cells(confusion: Confusion) -> list[str]:
    return [
        f"{confusion.attack.negatives:,}",
        f"{confusion.false_alarms:,}",
        percent(confusion.false_alarm_rate),
    ]


def _attack_cells(confusion: Confusion) -> list[str]:
    return [f"{confusion.attack.positives:,}", f"{confusion.misses:,}", percent(confusion.miss_rate)]


def text_lines(section: Section, escape: Callable[[str], str] = str) -> Iterator[str]:
    """The section in aligned columns, after an empty line."""
    rows = [[escape(cell) for cell in row] for row in (section.header, *section.rows)]
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    yield from ("", section.title)
    for name, *cells in rows:
        yield "  ".join(["", name.ljust(name_width), *map(str.rjust, cells, widths)])
    if section.note:
        yield f"  {section.note}"
