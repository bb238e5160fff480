"""The compiled loop that files each flagged connection under its source and its victim."""

from typing import Any

import numpy as np

from agent.alerting.incidents.cases import (
    HOSTS,
    NO_ROW,
    OUTSIDE,
    OVERFLOW,
    PORTS,
    SOURCE,
    SOURCES,
    VICTIM,
    Cases,
    count_distinct,
    find_case,
    look_up,
    rank_case,
    try_opening,
)
from agent.alerting.incidents.thresholds import (
    CROWD_BARS,
    CROWD_SOURCES,
    FORGET_AFTER,
    HALF_LIFE,
    STAND_OUT_FACTOR,
    STAND_OUT_SHARE,
    STAND_OUT_TARGETS,
)
from featurize.jit import compiled, helper
from featurize.packets import TCP, UDP

_NOBODY = np.uint64(0)
_NEARLY_AS_CLEAR = 0.9


@compiled
def gather(
    cases: Cases,
    snapshots: np.ndarray,
    probabilities: np.ndarray,
    observations: np.ndarray,
    start: int,
    until: int,
) -> tuple[int, int, int]:
    """File observations from `start` on, stopping before the clock reaches `until` or after a case opens.

    Returns where to resume, and two rows that each hold a newly opened case or are NO_ROW.
    """
    for position in range(start, len(observations)):
        observation = observations[position]
        if observation["clock"] >= until:
            return position, NO_ROW, NO_ROW
        opened, opened_crowd = _file(cases, snapshots, probabilities, observation)
        if opened != NO_ROW or opened_crowd != NO_ROW:
            return position + 1, opened, opened_crowd
    return len(observations), NO_ROW, NO_ROW


@helper
def _file(
    cases: Cases, snapshots: np.ndarray, probabilities: np.ndarray, observation: Any
) -> tuple[int, int]:
    """Returns the rows that this connection opened: for its source, and for its victim."""
    snapshot = snapshots[observation["snapshot"]]
    crowd = look_up(cases, VICTIM, snapshot["dest_ip"]["high"], snapshot["dest_ip"]["low"], observation)
    in_crowd = crowd != NO_ROW and cases.rows[crowd]["open"] and not observation["outside"]
    if in_crowd:
        new_source, _ = _note(cases, crowd, snapshot, observation)
        _offer_example(cases, crowd, snapshots, probabilities, observation)
        if new_source:  # most forged sources never return, and would only push real ones out of the table
            return NO_ROW, NO_ROW
    row = _find_source(cases, snapshot, observation)
    case = cases.rows[row]
    _, new_port = _note(cases, row, snapshot, observation)
    case["evidence"] += observation["weight"]
    opened_crowd = case["crowd"] = NO_ROW
    if case["scope"] == SOURCE and case["distinct"][HOSTS] < STAND_OUT_TARGETS:
        if not in_crowd:
            crowd, is_crowd = _file_under_victim(cases, snapshot, observation, row)
            opened_crowd = crowd if is_crowd and try_opening(cases, crowd) else NO_ROW
            _offer_example(cases, crowd, snapshots, probabilities, observation)
        case["crowd"] = crowd
        cases.rows[crowd]["source_ports"] += new_port
    opened = NO_ROW
    if blends_in(cases.rows, row):
        rank_case(cases, row, 0)
    elif case["evidence"] >= 1 and not case["open"]:
        row, is_new = _open_or_overflow(cases, snapshot, observation, row)
        opened = row if is_new else NO_ROW
    _offer_example(cases, row, snapshots, probabilities, observation)
    return opened, opened_crowd


@helper(forceinline=True)
def _find_source(cases: Cases, snapshot: Any, observation: Any) -> int:
    if observation["outside"]:
        return find_case(cases, OUTSIDE, _NOBODY, _NOBODY, observation, NO_ROW)
    return find_case(
        cases, SOURCE, snapshot["src_ip"]["high"], snapshot["src_ip"]["low"], observation, NO_ROW
    )


@helper
def _file_under_victim(cases: Cases, snapshot: Any, observation: Any, source_row: int) -> tuple[int, bool]:
    """Returns the victim's row, and whether its sources have become a crowd."""
    row = find_case(
        cases, VICTIM, snapshot["dest_ip"]["high"], snapshot["dest_ip"]["low"], observation, source_row
    )
    victim = cases.rows[row]
    new_source, _ = _note(cases, row, snapshot, observation)
    victim["evidence"] += observation["weight"] * new_source
    return row, victim["distinct"][SOURCES] >= CROWD_SOURCES and victim["evidence"] >= CROWD_BARS


@helper
def _open_or_overflow(cases: Cases, snapshot: Any, observation: Any, row: int) -> tuple[int, bool]:
    """Returns the row of the case that reports this connection, and whether it has just opened."""
    if try_opening(cases, row):
        return row, True
    shared = find_case(cases, OVERFLOW, _NOBODY, _NOBODY, observation, row)
    _note(cases, shared, snapshot, observation)
    return shared, not cases.rows[shared]["open"] and try_opening(cases, shared)


@helper
def blends_in(rows: np.ndarray, row: int) -> bool:
    """Whether a source is one of a crowd and does no more than the others. Python calls this too."""
    source = rows[row]
    if source["crowd"] == NO_ROW:
        return False
    crowd = rows[source["crowd"]]
    if not crowd["open"] or crowd["scope"] != VICTIM:
        return False
    others = crowd["distinct"][SOURCES] - 1
    ports, connections = source["distinct"][PORTS], source["connections"]
    scans = ports >= STAND_OUT_TARGETS and _far_above_mean(ports, crowd["source_ports"], others)
    floods = connections >= max(STAND_OUT_TARGETS, STAND_OUT_SHARE * crowd["connections"])
    return not (scans or (floods and _far_above_mean(connections, crowd["connections"], others)))


@helper
def _far_above_mean(own: int, total: int, others: int) -> bool:
    return own * others >= STAND_OUT_FACTOR * (total - own)


@helper
def _note(cases: Cases, row: int, snapshot: Any, observation: Any) -> tuple[bool, bool]:
    """Count a connection in a case. Returns whether its source, and its port, are new there."""
    case = cases.rows[row]
    is_first = case["connections"] == 0
    case["start"] = snapshot["start"] if is_first else min(case["start"], snapshot["start"])
    case["end"] = snapshot["end"] if is_first else max(case["end"], snapshot["end"])
    case["connections"] += observation["new"] or is_first
    case["strong"] |= observation["strong"]
    case["evidence"] *= np.exp2((case["clock"] - observation["clock"]) / HALF_LIFE)
    case["clock"] = observation["clock"]
    rank_case(cases, row, FORGET_AFTER)
    new_source = count_distinct(cases, case, SOURCES, snapshot["src_ip"]["high"], snapshot["src_ip"]["low"])
    count_distinct(cases, case, HOSTS, snapshot["dest_ip"]["high"], snapshot["dest_ip"]["low"])
    has_port = snapshot["ip_protocol"] == TCP or snapshot["ip_protocol"] == UDP
    return new_source, has_port and count_distinct(
        cases, case, PORTS, _NOBODY, np.uint64(snapshot["dest_port"])
    )


@helper(forceinline=True)
def _offer_example(
    cases: Cases, row: int, snapshots: np.ndarray, probabilities: np.ndarray, observation: Any
) -> None:
    """Prefer the latest snapshot, whose windows have seen the most, unless it is much less clear."""
    case = cases.rows[row]
    if case["open"] and observation["weight"] >= _NEARLY_AS_CLEAR * case["example_weight"]:
        case["example_weight"] = max(case["example_weight"], observation["weight"])
        cases.examples[row] = snapshots[observation["snapshot"]]
        for column in range(probabilities.shape[1]):
            cases.example_probabilities[row, column] = probabilities[observation["snapshot"], column]
