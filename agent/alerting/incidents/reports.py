"""What is known about an incident when a line is written about it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from agent.alerting.incidents.candidates import HOSTS, PORTS, SAMPLES, SOURCE, SOURCES, Candidates
from agent.alerting.incidents.observations import PATTERNS, turn_if_unsolicited
from agent.alerting.incidents.scopes import is_prominent
from agent.alerting.incidents.thresholds import MINOR_SHARE
from agent.alerting.networks import address_text, enclosing_network
from featurize.schema import SECOND, SNAPSHOT_INTERVAL
from models.prefixes import Network

_SCOPES = ("source", "victim", "victim", "outside", "overflow")  # as published, for each candidate's scope


class DistinctValues(NamedTuple):
    """How many different values there were, and the first few."""

    total: int
    first: list


@dataclass
class Report:
    scope: str
    attack: int
    state: str
    """`new`, `ongoing` or `ended`."""
    incident: int
    identity: str
    """Tells the incident from any other that one sensor ever sees."""
    start: int
    end: int
    connections: int
    sources: DistinctValues
    hosts: DistinctValues
    ports: DistinctValues
    network: Network | None
    """The narrowest around its hosts."""
    protocols: list[int]
    vlan_tags: int
    pattern: str
    open_ports: list[int]
    login_failures: int
    new_users: int
    logins_succeeded: int
    source_verified: bool
    peak_packets: float
    peak_bits: float
    """Both a second, as its sources sent them."""
    example: np.ndarray
    """One SNAPSHOT, in an array of its own, with the actor as its source."""
    probabilities: np.ndarray
    suppressed: bool
    prominent: bool
    urgent: bool = False
    """It brings news of a won login."""
    other_classes: dict[int, int] = field(default_factory=dict)
    """Connections of the same attack that got another class."""
    merged_into: str = ""
    """The identity of the distributed attack that it proved to be part of."""
    summarised_alerts: int = 0

    @property
    def is_summary(self) -> bool:
        return self.scope not in ("source", "victim")

    @property
    def record(self) -> np.ndarray:
        """The example as the model saw it."""
        record = self.example.copy()
        turn_if_unsolicited(record[0])
        return record


def describe(table: Candidates, row: int, state: str) -> Report:
    candidate = table.rows[row]
    totals = candidate["totals"]
    counts = totals["distinct"].tolist()
    sources, hosts, ports = (
        candidate["samples"][: min(counts[kind], SAMPLES), kind].tolist() for kind in (SOURCES, HOSTS, PORTS)
    )
    varying_high, varying_low = totals["varying_bits"].tolist()
    seconds = max(int(candidate["end"] - candidate["start"]) / SECOND, 1)
    packets, size = np.maximum(totals["peak"] * SECOND / SNAPSHOT_INTERVAL, totals["sent"] / seconds).tolist()
    protocols = np.unpackbits(totals["protocols"].astype("<u8").view(np.uint8), bitorder="little")
    subject = (int(candidate[name]) for name in ("scope", "attack", "high", "low", "first_flow_id"))
    return Report(
        scope=_SCOPES[candidate["scope"]],
        attack=int(candidate["attack"]),
        state=state,
        incident=int(candidate["number"]),
        identity=" ".join(map(str, (*subject, candidate["end"]))),
        start=int(candidate["start"]),
        end=int(candidate["end"]),
        connections=int(totals["connections"]),
        sources=DistinctValues(counts[SOURCES], [address_text(*halves) for halves in sources]),
        hosts=DistinctValues(counts[HOSTS], [address_text(*halves) for halves in hosts]),
        ports=DistinctValues(counts[PORTS], sorted(port for _, port in ports)),
        network=enclosing_network(hosts[0][0], hosts[0][1], varying_high << 64 | varying_low),
        protocols=np.flatnonzero(protocols).tolist(),
        vlan_tags=int(totals["vlan_tags"]),
        pattern=_pattern(dict(zip(PATTERNS, totals["patterns"].tolist(), strict=True))),
        open_ports=sorted(candidate["open_port_samples"][: totals["open_ports"]].tolist()),
        login_failures=int(totals["login_failures"]),
        new_users=int(totals["new_users"]),
        logins_succeeded=int(totals["logins_succeeded"]),
        source_verified=bool(
            totals["verified"] if candidate["scope"] == SOURCE else candidate["example_verified"]
        ),
        peak_packets=packets,
        peak_bits=8 * size,
        example=table.examples[row : row + 1].copy(),
        probabilities=candidate["probabilities"].copy(),
        suppressed=bool(candidate["suppressed"]),
        prominent=bool(is_prominent(candidate)),
    )


def _pattern(counts: dict[str, int]) -> str:
    """The commonest, except that a server whose connections are all held leaves further SYNs unanswered."""
    commonest = max(counts, key=counts.__getitem__)
    return "slow" if commonest == "syn" and counts["slow"] >= MINOR_SHARE * counts["syn"] else commonest
