"""What is known about an incident when a line is written about it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from agent.alerting.incidents.cases import HOSTS, PORTS, SAMPLES, SCOPES, SOURCES, Cases
from agent.alerting.networks import address_text
from models.classes import DOS, PROBE, R2L, U2R

SEVERITY = {DOS: 2, PROBE: 2, R2L: 1, U2R: 1}
"""As in Suricata's stock classification: 1 is worst."""


class Distinct(NamedTuple):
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
    start: int
    end: int
    connections: int
    sources: Distinct
    hosts: Distinct
    ports: Distinct
    example: np.ndarray
    """One SNAPSHOT, in an array of its own."""
    probabilities: np.ndarray
    suppressed: bool
    other_classes: dict[int, int] = field(default_factory=dict)
    """Connections of the same attack that got another class."""
    summarised_alerts: int = 0

    @property
    def is_summary(self) -> bool:
        return self.scope not in ("source", "victim")


def describe(cases: Cases, row: int, state: str) -> Report:
    case = cases.rows[row]
    counts = case["distinct"].tolist()
    sources, hosts, ports = (
        case["samples"][: min(counts[kind], SAMPLES), kind].tolist() for kind in (SOURCES, HOSTS, PORTS)
    )
    return Report(
        scope=SCOPES[case["scope"]],
        attack=int(case["attack"]),
        state=state,
        incident=int(case["number"]),
        start=int(case["start"]),
        end=int(case["end"]),
        connections=int(case["connections"]),
        sources=Distinct(counts[SOURCES], [address_text(*halves) for halves in sources]),
        hosts=Distinct(counts[HOSTS], [address_text(*halves) for halves in hosts]),
        ports=Distinct(counts[PORTS], sorted(port for _, port in ports)),
        example=cases.examples[row : row + 1].copy(),
        probabilities=cases.example_probabilities[row].copy(),
        suppressed=bool(case["suppressed"]),
    )
