"""The entry to alerting: picks out the snapshots that matter, and says what each shows."""

from typing import Any

import numpy as np

from agent.alerting.incidents.thresholds import CREDIBLE, FALSE_INCIDENT_PRICE, PLAUSIBLE_SHARE, SUSPICIOUS
from agent.alerting.networks import site_of
from agent.policy import Policy
from featurize.flows.services import IS_SERVER_PORT
from featurize.jit import compiled, helper
from featurize.jit.intrinsics import prefetch_whole
from featurize.packets import ICMP, ICMPV6, SCTP, TCP, UDP
from featurize.schema import ADDRESS, FLAGS, OUTCOMES, SECOND
from models.assets import stacked_costs
from models.classes import CLASSES, DOS, NORMAL, PROBE, R2L
from models.verdicts import SnapshotScores

PATTERNS = ("reflected", "land", "fragments", "slow", "requests", "syn", "tcp", "dns", "udp", "icmp", "ip")
REFLECTED, LAND, FRAGMENTS, _SLOW, _REQUESTS, _SYN, _TCP, _DNS, _UDP, _ICMP, _IP = range(len(PATTERNS))
"""What a connection's packets look like. The commonest in an incident describes it."""

_CLASS_COUNT = len(CLASSES)
OBSERVATION = np.dtype(
    [
        ("clock", "i8"),
        ("src_ip", ADDRESS),
        ("dest_ip", ADDRESS),
        ("snapshot", "u4"),  # its position
        ("slot", "u4"),
        ("probability", "f8"),  # of being hostile
        ("stake", "f8"),  # the cost of missing it, as a share of the price of a false incident
        ("probabilities", "f4", _CLASS_COUNT),
        ("dest_port", "u2"),
        ("attack", "u1"),  # the class that carries the risk
        ("pattern", "u1"),
        ("flagged", "?"),
        ("changed", "?"),
        ("credible", "?"),
        ("accepted", "?"),  # the port is open
        ("verified", "?"),  # the source completed a handshake
        ("suppressed", "?"),
        ("inside", "?"),  # the source is at home, private, or in its target's own network
        ("outside", "?"),  # a scan from outside the home networks
    ],
    align=True,
)

_SERVED, _EMPTY, _UNANSWERED, _REFUSED, _ABANDONED = (
    OUTCOMES.index(name) for name in ("served", "empty", "unanswered", "refused", "abandoned")
)
_IS_UNUSED = np.isin(OUTCOMES, ("empty", "abandoned"))
_SAW_HANDSHAKE = np.isin(FLAGS, ("S1", "S2", "S3", "SF", "RSTO", "RSTR"))
_OPENING_PACKETS, _SLOW_PACKETS_A_SECOND = 10, 2
_PREFETCH_LEAD = 6
_FREE = 1e-30  # stands in for a false alarm that costs nothing


def observe(snapshots: np.ndarray, scores: SnapshotScores, policy: Policy) -> tuple[np.ndarray, np.ndarray]:
    """Snapshots, and OBSERVATIONs of the suspicious, unused and logged-in, with the actor as source."""
    snapshots, chosen = np.require(snapshots, requirements=("C", "W")), np.empty(len(snapshots), np.int64)
    count, must_turn = _choose(snapshots, scores.latest[:, NORMAL] <= 1 - SUSPICIOUS, chosen)
    chosen, observations = chosen[:count], np.zeros(count, OBSERVATION)
    if not count:
        return snapshots, observations
    probabilities = scores.latest.take(chosen, axis=0).astype(np.float32, copy=False)
    flagged = scores.verdicts[chosen] != NORMAL
    if must_turn:  # only then, since a flood's snapshots are slow to copy
        snapshots, chosen = snapshots.take(chosen), np.arange(count)
    costs, cost_numbers = stacked_costs(policy.costs, policy.assets), policy.assets.cost_numbers(snapshots)
    _describe(snapshots, chosen, probabilities, flagged, costs, cost_numbers, observations)
    observations["suppressed"] = policy.suppressions.match(observations, observations["attack"])
    at_home = policy.home.longest(observations["src_ip"]) > 0
    observations["inside"] |= at_home
    if policy.home_networks:
        observations["outside"] = (observations["attack"] == PROBE) & ~at_home
    return snapshots, observations


@helper
def turn_if_unsolicited(snapshot: Any) -> None:
    """Make the sender of unasked answers the source. Doing it again restores the record."""
    if not snapshot["unsolicited"]:
        return
    source, dest = snapshot["src_ip"], snapshot["dest_ip"]
    source["high"], dest["high"] = dest["high"], source["high"]
    source["low"], dest["low"] = dest["low"], source["low"]
    snapshot["src_packets"], snapshot["dst_packets"] = snapshot["dst_packets"], snapshot["src_packets"]
    sent, returned = snapshot["dst_wire_bytes"], snapshot["src_wire_bytes"]
    snapshot["src_wire_bytes"], snapshot["dst_wire_bytes"] = sent, returned
    if has_ports(snapshot["ip_protocol"]):
        snapshot["src_port"], snapshot["dest_port"] = snapshot["dest_port"], snapshot["src_port"]


@helper
def has_ports(protocol: int) -> bool:
    return (protocol == TCP) | (protocol == UDP) | (protocol == SCTP)


@helper
def is_knock(snapshot: Any) -> bool:
    """A first visit to an open port that is left unused. It passes as normal, yet may be a scan's find."""
    return _IS_UNUSED[snapshot.outcome] and snapshot.src_target_age == 0 and not snapshot.still_open


@compiled
def _choose(snapshots: np.ndarray, is_suspicious: np.ndarray, chosen: np.ndarray) -> tuple[int, bool]:
    """Returns how many were chosen, and whether any of those is unsolicited."""
    count, unsolicited = 0, False
    for index in range(len(snapshots)):
        snapshot = snapshots[index]
        matters = is_suspicious[index] | (snapshot.authenticated > 0) | _IS_UNUSED[snapshot.outcome]
        chosen[count] = index
        count += matters
        unsolicited |= matters & (snapshot.unsolicited > 0)
    return count, unsolicited


@compiled
def _describe(
    snapshots: np.ndarray,
    chosen: np.ndarray,
    probabilities: np.ndarray,
    flagged: np.ndarray,
    costs: np.ndarray,
    cost_numbers: np.ndarray,
    observations: np.ndarray,
) -> None:
    for index in range(len(chosen)):
        prefetch_whole(snapshots, chosen[min(index + _PREFETCH_LEAD, len(chosen) - 1)])
        snapshot, observation = snapshots[chosen[index]], observations[index]
        turn_if_unsolicited(snapshot)
        _identify(observation, snapshot)
        observation.snapshot, observation.flagged = chosen[index], flagged[index]
        for each in range(_CLASS_COUNT):
            observation.probabilities[each] = probabilities[index, each]
        _weigh(observation, costs[cost_numbers[chosen[index]]])
        answered = snapshot.dst_packets > 0 and not snapshot.unsolicited
        established = answered and (snapshot.outcome == _SERVED) | (snapshot.outcome == _EMPTY)
        half_open = answered and snapshot.outcome == _ABANDONED
        observation.accepted = has_ports(snapshot.ip_protocol) and (established or half_open)
        observation.verified = established and snapshot.ip_protocol == TCP and _SAW_HANDSHAKE[snapshot.flag]
        observation.pattern = _pattern(snapshot, established)
        observation.inside = site_of(snapshot.src_ip) == site_of(snapshot.dest_ip)


@helper
def _identify(observation: Any, snapshot: Any) -> None:
    observation.src_ip.high, observation.src_ip.low = snapshot.src_ip.high, snapshot.src_ip.low
    observation.dest_ip.high, observation.dest_ip.low = snapshot.dest_ip.high, snapshot.dest_ip.low
    observation.dest_port, observation.slot = snapshot.dest_port, snapshot.slot
    observation.clock, observation.changed = snapshot.snapshot_clock, snapshot.changed


@helper
def _weigh(observation: Any, costs: np.ndarray) -> None:
    probabilities = observation.probabilities
    likeliest = hostile = 0.0
    for attack in range(DOS, _CLASS_COUNT):
        likeliest, hostile = max(likeliest, probabilities[attack]), hostile + probabilities[attack]
    observation.attack, highest_risk = R2L, 0.0  # a login that the model passes may still have been guessed
    for attack in range(DOS, _CLASS_COUNT):
        miss = costs[attack, NORMAL] - costs[attack, attack]
        risk = probabilities[attack] * miss
        if (
            hostile >= SUSPICIOUS
            and probabilities[attack] >= PLAUSIBLE_SHARE * likeliest
            and risk > highest_risk
        ):
            false_alarm = max(costs[NORMAL, attack] - costs[NORMAL, NORMAL], _FREE)
            observation.attack, highest_risk = attack, risk
            observation.stake = miss / (false_alarm * FALSE_INCIDENT_PRICE)
            observation.probability = min(hostile, 1.0)
    observation.credible = observation.flagged and observation.probability >= CREDIBLE


@helper
def _pattern(snapshot: Any, established: bool) -> int:
    protocol, outcome = snapshot.ip_protocol, snapshot.outcome
    # A victim that refuses the answers turns the record round already.
    from_service = protocol == UDP and IS_SERVER_PORT[snapshot.src_port] > IS_SERVER_PORT[snapshot.dest_port]
    if snapshot.unsolicited or (from_service and not established):
        return REFLECTED
    if snapshot.land or snapshot.wrong_fragment:
        return LAND if snapshot.land else FRAGMENTS
    if protocol == UDP:
        return _DNS if snapshot.dns_query else _UDP
    if protocol != TCP:
        return _ICMP if (protocol == ICMP) | (protocol == ICMPV6) else _IP
    if not established:
        return _SYN if (outcome == _UNANSWERED) | (outcome == _REFUSED) | (outcome == _ABANDONED) else _TCP
    age = (snapshot.snapshot_time - snapshot.start) / SECOND
    if snapshot.still_open and snapshot.src_packets <= _OPENING_PACKETS + _SLOW_PACKETS_A_SECOND * age:
        return _SLOW
    return _REQUESTS if outcome == _SERVED else _TCP
