"""Under whose name an attack is reported: its source, or the group of a host or network that it is part of.

The tracker calls these from Python too.
"""

from typing import Any

import numpy as np

from agent.alerting.incidents.candidates import (
    ANNOUNCED,
    ENDED,
    HOST,
    HOSTS,
    NETWORK,
    NO_ROW,
    PORTS,
    SOURCE,
    SOURCES,
)
from agent.alerting.incidents.observations import LAND, REFLECTED
from agent.alerting.incidents.thresholds import (
    MANY_TRIES,
    MINOR_SHARE,
    SEVERAL_TRIES,
    SHARED_BY,
    SHARED_BY_LIGHT,
    STAND_OUT_FACTOR,
)
from featurize.jit import helper
from models.classes import DOS, R2L, U2R


@helper
def group_row(rows: np.ndarray, row: int, scope: int) -> int:
    """The host or network that a candidate was last filed under, if it is still there."""
    group = rows[row]["group_rows"][scope]
    return group if group != NO_ROW and rows[group]["number"] == rows[row]["group_numbers"][scope] else NO_ROW


@helper
def is_distributed(group: Any) -> bool:
    """A network's fronts are the hosts that a new source attacked first, and the sources that sweep it."""
    totals = group["totals"]
    if group["state"] == ANNOUNCED or group["state"] == ENDED or group["attack"] == U2R:
        return group["state"] == ANNOUNCED
    many_sources = totals["distinct"][SOURCES] >= SHARED_BY
    if group["scope"] == NETWORK:
        return many_sources and totals["fronts"] >= SHARED_BY
    return many_sources or totals["light_sources"] >= SHARED_BY_LIGHT or totals["patterns"][LAND] > 0


@helper
def is_heavy(source: Any) -> bool:
    """A reflector never is, however much it sends, and nor is a victim whose own address was forged."""
    totals = source["totals"]
    borrowed = totals["patterns"][REFLECTED] + totals["patterns"][LAND]
    innocent = source["attack"] == DOS and 2 * borrowed > totals["connections"]
    return totals["suspicious_tries"] >= SEVERAL_TRIES and not innocent


@helper
def is_prominent(candidate: Any) -> bool:
    """Whether it matters more than the Internet's background noise."""
    totals = candidate["totals"]
    return totals["inside"] or totals["tries"] >= MANY_TRIES or candidate["scope"] >= NETWORK


@helper
def blends_into(rows: np.ndarray, row: int) -> int:
    """The narrowest distributed attack that a candidate is part of, unless it stands out there; or NO_ROW."""
    for scope in range(rows[row]["scope"] + 1, NETWORK + 1):
        group = group_row(rows, row, scope)
        if group != NO_ROW and is_distributed(rows[group]):
            return NO_ROW if _stands_out(rows[row], rows[group]) else group
    return NO_ROW


@helper
def reported_under(rows: np.ndarray, row: int) -> int:
    """The row of the incident that a candidate's connections belong to. One that was announced keeps them."""
    while rows[row]["state"] != ANNOUNCED:
        group = blends_into(rows, row)
        if group == NO_ROW:
            break
        row = group
    return row


@helper
def _stands_out(part: Any, group: Any) -> bool:
    own, whole = part["totals"], group["totals"]
    others = whole["distinct"][HOSTS if part["scope"] == HOST else SOURCES] - 1
    if part["scope"] == SOURCE:
        if not is_heavy(part):
            return False
        sweeps_inside = own["inside"] and own["distinct"][HOSTS] >= SEVERAL_TRIES
        scans = _far_above_mean(own["distinct"][PORTS], whole["source_ports"], others)
        keeps_guessing = part["attack"] == R2L and own["tries"] >= MANY_TRIES
        if others + 1 < SHARED_BY or keeps_guessing or (part["attack"] != DOS and (sweeps_inside or scans)):
            return True
    elif own["tries"] < MANY_TRIES:
        return False
    if part["attack"] != DOS:
        return _far_above_mean(own["suspicious_tries"], whole["tries"], others)
    # Among a flood's many parts, some are far above the mean by chance.
    return own["tries"] >= MINOR_SHARE * whole["tries"] and _far_above_mean(
        own["tries"], whole["tries"], others
    )


@helper
def _far_above_mean(own: int, total: int, others: int) -> bool:
    return own >= SEVERAL_TRIES and own * others >= STAND_OUT_FACTOR * (total - own)
