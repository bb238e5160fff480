"""Trials summed up, as the tables of the model card."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tools.corpus.model.trial import Trial

Table = list[dict[str, Any]]
_MOSTLY = 0.9


def rate_tables(trials: Sequence[Trial]) -> dict[str, Table]:
    attacks = [trial for trial in trials if trial.attack]
    quiet = [trial for trial in trials if not trial.attack and trial.ordinary]
    whole = [trial for trial in quiet if trial.capture.family == trial.capture.source.group]
    tapped = [trial for trial in quiet if trial.capture.family != trial.capture.source.group]
    return {
        "ordinary": _table(whole, _family, _ordinary_row)
        + _table(tapped, lambda trial: "+" + trial.capture.source.group.partition("+")[2], _ordinary_row)
        + _table(whole, lambda trial: f"all {_origin(trial)}", _ordinary_row),
        "attacks": _table(attacks, _family, _attack_row)
        + _table(attacks, lambda trial: f"all {_origin(trial)}", _attack_row)
        + _table(attacks, lambda _: "all", _attack_row),
        "expected": _table(whole + attacks, _origin, _expected_row)
        + _table(trials, lambda _: "all", _expected_row),
    }


def markdown(table: Table) -> str:
    rows = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row.values()] for row in table]
    return "\n".join(f"| {' | '.join(row)} |" for row in [list(table[0]), ["---"] * len(table[0]), *rows])


def _family(trial: Trial) -> str:
    return trial.capture.family


def _origin(trial: Trial) -> str:
    if trial.capture.is_public:
        return "public"
    return "recorded" if trial.capture.is_recorded else "generated"


def _table(
    trials: Iterable[Trial], name_of: Callable[[Trial], str], row_of: Callable[[list[Trial]], dict[str, Any]]
) -> Table:
    groups = defaultdict(list)
    for trial in trials:
        groups[name_of(trial)].append(trial)
    return [{"group": name} | row_of(group) for name, group in sorted(groups.items())]


def _total(trials: list[Trial], field: str) -> int:
    return round(sum(getattr(trial, field) for trial in trials))


def _ordinary_row(trials: list[Trial]) -> dict[str, Any]:
    connections, flagged = _total(trials, "ordinary"), _total(trials, "false_alarms")
    share = f"{flagged / connections:.3%}"
    return {
        "connections": connections,
        "flagged": flagged,
        "share": share,
        "alerts": _total(trials, "alerts"),
    }


def _attack_row(trials: list[Trial]) -> dict[str, Any]:
    return {
        "attacks": len(trials),
        "named": _total(trials, "named"),
        "90% classed": sum(trial.recognised >= _MOSTLY for trial in trials),
        "most alerts": max(trial.alerts for trial in trials),
        "bystanders": _total(trials, "ordinary"),
        "flagged": _total(trials, "false_alarms"),
        "victim blamed": _total(trials, "victim_blamed"),
    }


def _expected_row(trials: list[Trial]) -> dict[str, Any]:
    return {
        "ordinary connections": _total(trials, "ordinary"),
        "attacks": sum(trial.attack is not None for trial in trials),
        "misses": _total(trials, "misses"),
        "expected misses": _total(trials, "expected_misses"),
        "false alarms": _total(trials, "false_alarms"),
        "expected false alarms": _total(trials, "expected_false_alarms"),
    }
