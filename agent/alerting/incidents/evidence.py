"""What each snapshot of a flagged connection adds to the case against its source."""

from collections.abc import Sequence

import numpy as np

from agent.alerting.incidents import thresholds
from agent.alerting.networks import in_networks
from agent.cli.setting_values import Suppression
from agent.policy import Policy
from models.classes import CLASSES, DOS, NORMAL, PROBE
from models.costs import CostMatrix
from models.verdicts import SnapshotScores

OBSERVATION = np.dtype(
    [
        ("snapshot", "i8"),  # index in the batch
        ("clock", "i8"),
        ("weight", "f8"),  # as a share of the bar
        ("attack", "u1"),
        ("new", "?"),  # this snapshot is the one that flagged the connection
        ("strong", "?"),  # the connection has signs of its own
        ("suppressed", "?"),
        ("outside", "?"),  # a scan from outside the home networks
    ],
    align=True,
)


def weigh(snapshots: np.ndarray, scores: SnapshotScores, policy: Policy) -> np.ndarray:
    """An OBSERVATION for each snapshot that flagged a connection, or shows signs still going on."""
    flagged = np.flatnonzero(scores.verdicts != NORMAL)
    new, strong = scores.newly_flagged[flagged], _has_signs(snapshots, flagged, scores.verdicts[flagged])
    active = snapshots["snapshot_time"][flagged] - snapshots["end"][flagged] <= thresholds.ACTIVE_WITHIN
    telling = new | (strong & active)
    flagged, new, strong = flagged[telling], new[telling], strong[telling]
    attacks = scores.verdicts[flagged]
    weights = _weights(scores.probabilities[flagged], attacks, policy.costs)

    observations = np.zeros(len(flagged), OBSERVATION)
    observations["snapshot"], observations["clock"] = flagged, snapshots["snapshot_clock"][flagged]
    observations["attack"], observations["new"], observations["strong"] = attacks, new, strong
    observations["weight"] = weights * np.where(strong, thresholds.SIGN_FACTOR, 1)
    if policy.suppress:
        observations["suppressed"] = suppressed(snapshots[flagged], attacks, policy.suppress)
    if policy.home_networks:
        at_home = in_networks(snapshots["src_ip"][flagged], policy.home_networks)
        observations["outside"] = (attacks == PROBE) & ~at_home
    return observations


def suppressed(snapshots: np.ndarray, attacks: np.ndarray, rules: Sequence[Suppression]) -> np.ndarray:
    """Which of these connections any rule matches."""
    matched = np.zeros(len(snapshots), bool)
    for rule in rules:
        matches = np.ones(len(snapshots), bool)
        if rule.src_ip is not None:
            matches &= in_networks(snapshots["src_ip"], [rule.src_ip])
        if rule.dest_ip is not None:
            matches &= in_networks(snapshots["dest_ip"], [rule.dest_ip])
        if rule.dest_port is not None:
            matches &= snapshots["dest_port"] == rule.dest_port
        if rule.attack is not None:
            matches &= attacks == CLASSES.index(rule.attack)
        matched |= matches
    return matched


def _weights(probabilities: np.ndarray, attacks: np.ndarray, costs: CostMatrix) -> np.ndarray:
    risks = costs.risks(probabilities)
    saved = risks[:, NORMAL] - risks[np.arange(len(attacks)), attacks]
    return np.maximum(saved / _bars(costs)[attacks], thresholds.LEAST_WEIGHT)


def _bars(costs: CostMatrix) -> np.ndarray:
    """The risk that must be saved before an incident of each class opens."""
    false_alarm = costs.values[NORMAL] - costs.values[NORMAL, NORMAL]
    miss = costs.values[:, NORMAL] - costs.values.diagonal()
    bars = np.clip(
        thresholds.BAR_IN_FALSE_ALARMS * false_alarm,
        thresholds.FEWEST_CERTAIN_CONNECTIONS * miss,
        thresholds.MOST_CERTAIN_CONNECTIONS * miss,
    )
    return np.where(miss > 0, bars, np.inf)


def _has_signs(snapshots: np.ndarray, flagged: np.ndarray, attacks: np.ndarray) -> np.ndarray:
    return (
        (snapshots["land"][flagged] > 0)
        | (snapshots["wrong_fragment"][flagged] > 0)
        | (snapshots["root_shell"][flagged] > 0)
        | (snapshots["login_failures"][flagged] >= thresholds.SIGN_LOGIN_FAILURES)
        | ((snapshots["src_packets"][flagged] >= thresholds.SIGN_FLOOD_PACKETS) & (attacks == DOS))
    )
