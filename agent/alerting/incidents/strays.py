"""Telling a second attack from a few misclassified connections of the first."""

import numpy as np

from agent.alerting.incidents.candidates import ANNOUNCED, HOSTS, PORTS, SOURCE
from agent.alerting.incidents.thresholds import (
    MANY_TRIES,
    MINOR_SHARE,
    MISTYPES,
    SEVERAL_TRIES,
    STRAYS_WITHIN,
)
from models.classes import DOS, R2L, U2R

_TRIES_PER_TARGET = 4  # a scan makes fewer, and a flood or guessing run far more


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
    if own["tries"] < SEVERAL_TRIES:
        return True
    is_brief = own["tries"] < min(MANY_TRIES, main["totals"]["tries"] / 2)
    return (is_brief or _is_small(minor, main)) and _is_spread(minor) == _is_spread(main)


def _speaks_for_itself(candidate: np.void) -> bool:
    totals = candidate["totals"]
    guesses = totals["logins_succeeded"] > 0 or totals["login_failures"] > MISTYPES
    return bool(candidate["attack"] == U2R or (candidate["attack"] == R2L and guesses))


def _is_small(minor: np.void, main: np.void) -> bool:
    return bool(minor["evidence"] < MINOR_SHARE * main["evidence"])


def _is_spread(candidate: np.void) -> bool:
    totals = candidate["totals"]
    targets = max(totals["distinct"][HOSTS], 1) * max(totals["distinct"][PORTS], 1)
    return bool(totals["tries"] < _TRIES_PER_TARGET * targets)
