"""What a connection adds to a candidate, and the rule by which that becomes an incident."""

from typing import Any

import numpy as np

from agent.alerting.incidents.candidates import HOSTS, OPEN_PORTS, PORTS, SOURCES, count_distinct
from agent.alerting.incidents.observations import has_ports
from agent.alerting.incidents.progress import Step
from agent.alerting.incidents.thresholds import HALF_LIFE
from featurize.jit import helper
from featurize.schema import SECOND, SNAPSHOT_INTERVAL

PACKETS, BYTES = range(2)
NOBODY = np.uint64(0)


@helper
def weight(observation: Any, step: Step) -> float:
    """Squared, so that doubtful connections add little. Tries inside one share a score, and so count less."""
    return observation.probability**2 * np.sqrt(max(step.tries, 1))


@helper
def warrants_incident(candidate: Any, observation: Any) -> bool:
    """Whether silence is expected to cost more than a false incident.

    The evidence amounts to n connections like this one. Look-alikes come in runs that are all wrong together,
    so they count as n to the power of their probability: in full if certain, and about once if doubtful.
    """
    hostile = observation.probability
    connections = max(candidate.evidence / (hostile * hostile), 1.0)
    expected_misses = hostile * connections**hostile
    return hostile * expected_misses * observation.stake > 1 - hostile


@helper
def fade(candidate: Any, clock: int) -> None:
    """Whole seconds only, so that a flood pays for this once a second."""
    seconds = clock // SECOND - candidate.clock // SECOND
    if seconds > 0:
        left = np.exp2(-seconds * SECOND / HALF_LIFE)
        candidate.evidence *= left
        candidate.passed *= left
    candidate.clock = clock


@helper
def add_connection(
    seen: np.ndarray, candidate: Any, snapshot: Any, observation: Any, step: Step
) -> tuple[bool, bool, bool]:
    """Count a credible connection. Returns whether its source, its host and its port are new there."""
    totals, source, dest = candidate.totals, snapshot.src_ip, snapshot.dest_ip
    is_first = totals.connections == 0
    if is_first:
        candidate.start, candidate.end = snapshot.start, snapshot.end
        candidate.first_flow_id = snapshot.flow_id
    candidate.start, candidate.end = min(candidate.start, snapshot.start), max(candidate.end, snapshot.end)
    if candidate.active_clock:
        candidate.longest_pause = max(candidate.longest_pause, observation.clock - candidate.active_clock)
    candidate.active_clock = observation.clock
    totals.connections += step.joins or is_first
    totals.tries += step.tries
    totals.login_failures += step.login_failures
    totals.new_users += step.new_users
    totals.patterns[observation.pattern] += 1
    totals.verified |= observation.verified
    totals.inside |= observation.inside
    totals.protocols[snapshot.ip_protocol >> 6] |= np.uint64(1) << np.uint64(snapshot.ip_protocol & 63)
    totals.vlan_tags = max(totals.vlan_tags, (snapshot.outer_vlan > 0) + (snapshot.inner_vlan > 0))
    _add_traffic(totals, step)
    new_source = count_distinct(seen, candidate, SOURCES, source.high, source.low)
    new_host = count_distinct(seen, candidate, HOSTS, dest.high, dest.low)
    totals.varying_bits[0] |= dest.high ^ candidate.samples[0, HOSTS, 0]
    totals.varying_bits[1] |= dest.low ^ candidate.samples[0, HOSTS, 1]
    new_port = has_ports(snapshot.ip_protocol) and count_distinct(
        seen, candidate, PORTS, NOBODY, np.uint64(snapshot.dest_port)
    )
    return new_source, new_host, new_port


@helper
def add_open_port(candidate: Any, port: int) -> None:
    count = candidate.totals.open_ports
    for known in range(count):
        if candidate.open_port_samples[known] == port:
            return
    if count < OPEN_PORTS:
        candidate.open_port_samples[count], candidate.totals.open_ports = port, count + 1


@helper
def _add_traffic(totals: Any, step: Step) -> None:
    if step.interval_end - totals.recent_since >= SNAPSHOT_INTERVAL:
        totals.recent_since, totals.recent[PACKETS], totals.recent[BYTES] = step.interval_end, 0.0, 0.0
    for unit in range(len(totals.sent)):
        amount = step.packets if unit == PACKETS else step.wire_bytes
        totals.sent[unit] += amount
        totals.recent[unit] += amount * step.recent_share
        totals.peak[unit] = max(totals.peak[unit], totals.recent[unit])
