"""Outcomes summed up, as the tables of the model card."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from models.classes import CLASSES
from tools.corpus.model.outcomes import OURS, Attack, Outcome
from tools.corpus.model.peers import PEERS

Table = list[dict[str, Any]]
_SLOW_SECONDS = 10  # between an attack's connections


def card_tables(by_costs: Mapping[str, Sequence[Outcome]]) -> dict[str, Table]:
    """The first costs are the default ones."""
    outcomes = next(iter(by_costs.values()))
    public = [each for each in outcomes if _is_public(each)]
    attacks = _attacks(outcomes)
    return {
        "Ordinary traffic": _rows(public, lambda each: each.group, _ordinary)
        + _rows(outcomes, _kind, _ordinary),
        "Attacks": _rows(attacks, lambda each: CLASSES[each.label], _named)
        + _rows(attacks, lambda _: "all", _named),
        "Not named": [
            {"": each.group, "class": CLASSES[attack.label], "connections": len(attack.starts)}
            for each in outcomes
            for attack in each.attacks
            if OURS not in attack.named_at
        ],
        "Costs": [{"": name} | _dial(some) for name, some in by_costs.items()],
        "Expected errors": _rows(outcomes, _kind, _expected),
        "Peers": [_detector(name, outcomes) for name in (OURS, *PEERS)],
    }


def markdown(table: Table) -> str:
    rows = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row.values()] for row in table]
    return "\n".join(f"| {' | '.join(row)} |" for row in [list(table[0]), ["---"] * len(table[0]), *rows])


def _is_public(outcome: Outcome) -> bool:
    return outcome.group.startswith("public-")


def _kind(outcome: Outcome) -> str:
    return (
        "all public"
        if _is_public(outcome)
        else "recorded attacks"
        if outcome.attacks
        else "recorded look-alikes"
    )


def _attacks(outcomes: Iterable[Outcome]) -> list[Attack]:
    return [attack for each in outcomes for attack in each.attacks]


def _is_slow(attack: Attack) -> bool:
    return len(attack.starts) > 1 and np.ptp(attack.starts) / 1e9 / (len(attack.starts) - 1) >= _SLOW_SECONDS


def _rows(
    items: Iterable[Any], name_of: Callable[[Any], str], row_of: Callable[[list], dict[str, Any]]
) -> Table:
    groups = defaultdict(list)
    for item in items:
        groups[name_of(item)].append(item)
    return [{"": name} | row_of(group) for name, group in sorted(groups.items())]


def _total(outcomes: Iterable[Outcome], field: str) -> int:
    return round(sum(getattr(each, field) for each in outcomes))


def _flagged(outcomes: Sequence[Outcome]) -> str:
    flagged = _total(outcomes, "false_alarms")
    return f"{flagged:,} ({flagged / max(_total(outcomes, 'ordinary'), 1):.3%})"


def _false_incidents(outcomes: Iterable[Outcome], detector: str = OURS) -> int:
    return sum(each.false_incidents[detector] for each in outcomes)


def _ordinary(outcomes: list[Outcome]) -> dict[str, Any]:
    return {
        "connections": _total(outcomes, "ordinary"),
        "flagged": _flagged(outcomes),
        "false incidents": _false_incidents(outcomes),
    }


def _named(attacks: list[Attack]) -> dict[str, Any]:
    named = [attack for attack in attacks if OURS in attack.named_at]
    return {
        "attacks": len(attacks),
        "named": len(named),
        "within 5 s": sum(attack.seconds_until(OURS) <= 5 for attack in named),
        "most lines": max(attack.lines for attack in attacks),
    }


def _slow(attacks: Iterable[Attack], detector: str = OURS) -> dict[str, Any]:
    slow = [attack for attack in attacks if _is_slow(attack)]
    tries = [attack.tries_until(detector) for attack in slow if detector in attack.named_at]
    return {
        "slow attacks named": f"{len(tries)} of {len(slow)}",
        "their connections until then, median and most": f"{np.median(tries):g}, {max(tries)}"
        if tries
        else "",
    }


def _dial(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    attacks = _attacks(outcomes)
    return {
        "public connections flagged": _flagged([each for each in outcomes if _is_public(each)]),
        "attack connections passed": sum(attack.passed for attack in attacks),
        "attacks named": sum(OURS in attack.named_at for attack in attacks),
        **_slow(attacks),
        "bystanders named": _false_incidents(each for each in outcomes if each.attacks),
        "victims named": _total(outcomes, "victim_blamed"),
        "other false incidents": _false_incidents(each for each in outcomes if not each.attacks),
    }


def _expected(outcomes: list[Outcome]) -> dict[str, Any]:
    return {
        "misses": sum(attack.passed for attack in _attacks(outcomes)),
        "expected misses": _total(outcomes, "expected_misses"),
        "false alarms": _total(outcomes, "false_alarms"),
        "expected false alarms": _total(outcomes, "expected_false_alarms"),
    }


def _detector(name: str, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    attacks = _attacks(outcomes)
    return {
        "": name,
        "attacks named": sum(name in attack.named_at for attack in attacks),
        **_slow(attacks, name),
        "false incidents, public": _false_incidents(filter(_is_public, outcomes), name),
        "false incidents, recorded": _false_incidents(
            (each for each in outcomes if not _is_public(each)), name
        ),
    }
