"""Telling a second attack from the first one's bystanders, and from its misclassified connections."""

import numpy as np

from agent.alerting.incidents.candidates import ANNOUNCED, HOSTS, PORTS, SOURCE
from agent.alerting.incidents.evidence import PACKETS
from agent.alerting.incidents.observations import FRAGMENTS, LAND
from agent.alerting.incidents.thresholds import (
    MANY_TRIES,
    MINOR_SHARE,
    MISTYPES,
    SEVERAL_TRIES,
    STRAYS_WITHIN,
)
from models.classes import DOS, PROBE, R2L, U2R

_TRIES_PER_TARGET = 4  # a scan makes fewer, and a flood or guessing run far more
_SLIPS = 2  # the hosts and ports that anyone may try in vain


def are_strays(minor: np.void, main: np.void) -> bool:
    """Whether `minor` is part of `main`, which is about the same address or else about its victim."""
    own = minor["totals"]
    if minor["attack"] == main["attack"] or _speaks_for_itself(minor):
        return False
    if main["state"] != ANNOUNCED and main["totals"]["tries"] <= own["tries"]:
        return False
    if minor["end"] - main["end"] > max(STRAYS_WITHIN, 2 * main["longest_pause"]):
        return False
    if minor["scope"] != main["scope"]:  # a flood's forged source, unless it keeps coming back
        few = own["tries"] < SEVERAL_TRIES or minor["scope"] != SOURCE
        return bool(main["attack"] == DOS and few and _is_small(minor, main))
    if own["tries"] < SEVERAL_TRIES or _is_no_flood(minor):
        return True
    is_brief = own["tries"] < min(MANY_TRIES, main["totals"]["tries"] / 2)
    is_alike = _is_spread(minor) == _is_spread(main) or (main["attack"] == DOS and _lies_within(minor, main))
    return (is_brief or _is_small(minor, main)) and is_alike


def are_bystanders(minor: np.void, main: np.void) -> bool:
    """Whether `minor` has done too little to be blamed for a target that `main` attacks.

    What others do to a host counts against every connection to it, so a slip there looks hostile.
    """
    own, attack = minor["totals"], main["totals"]
    is_malformed = own["patterns"][LAND] or own["patterns"][FRAGMENTS]
    if minor["attack"] == U2R or own["logins_succeeded"] or is_malformed:
        return False
    if attack["tries"] < SEVERAL_TRIES and (main["scope"] == SOURCE or main["state"] != ANNOUNCED):
        return False
    if minor["attack"] == R2L and main["attack"] == PROBE:
        return False
    in_flood = minor["attack"] == main["attack"] == DOS
    if minor["scope"] != SOURCE:
        includes_main = main["scope"] == SOURCE and main["group_numbers"][minor["scope"]] == minor["number"]
        others = own["tries"] - includes_main * attack["tries"]
        return bool(others < max(SEVERAL_TRIES, in_flood * includes_main * MINOR_SHARE * attack["tries"]))
    if _speaks_for_itself(minor) or (minor["attack"] == PROBE and _targets(minor) > _SLIPS):
        return False
    if in_flood and _is_small(minor, main):
        return bool(own["tries"] < MANY_TRIES)
    return bool(max(own["tries"], minor["evidence"]) < SEVERAL_TRIES)


def _speaks_for_itself(candidate: np.void) -> bool:
    totals = candidate["totals"]
    guesses = totals["logins_succeeded"] > 0 or totals["login_failures"] > MISTYPES
    return bool(candidate["attack"] == U2R or (candidate["attack"] == R2L and guesses))


def _is_small(minor: np.void, main: np.void) -> bool:
    return bool(minor["evidence"] < MINOR_SHARE * main["evidence"])


def _is_no_flood(candidate: np.void) -> bool:
    """It is taken for one, but is a trickle to many targets."""
    is_trickle = candidate["totals"]["peak"][PACKETS] < MANY_TRIES
    return bool(candidate["attack"] == DOS and is_trickle and _is_spread(candidate))


def _lies_within(minor: np.void, main: np.void) -> bool:
    return all(
        minor["totals"]["distinct"][kind] <= main["totals"]["distinct"][kind] for kind in (HOSTS, PORTS)
    )


def _is_spread(candidate: np.void) -> bool:
    return bool(candidate["totals"]["tries"] < _TRIES_PER_TARGET * _targets(candidate))


def _targets(candidate: np.void) -> int:
    distinct = candidate["totals"]["distinct"]
    return int(max(distinct[HOSTS], 1) * max(distinct[PORTS], 1))
