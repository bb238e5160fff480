"""The list of recordings, read from the TOML files in groups/."""

import random
import tomllib
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any

COMMAND_SECONDS = 100
"""A step's command is stopped after this long."""

_BYSTANDER = 5


@dataclass(frozen=True)
class Step:
    """One command, and how its traffic is edited afterwards. A turn is a round, or else a connection."""

    command: str
    kind: str
    """The class of its connections."""
    rounds: int = 0
    """Runs the command this often, with $round counting from 1."""
    every: float | None = None
    """Seconds from one turn to the next. Each connection keeps its own timing."""
    jitter: float = 0.02
    """The share by which those gaps vary either way."""
    after: float | None = None
    """Seconds from the start of the step before, which it may overlap."""
    sources: int = 0
    """Shares the turns among this many addresses."""
    one_subnet: bool = False
    """Those addresses are neighbours."""
    reflected: bool = False
    """Keeps only the answers, as they would reach the server from `sources` reflectors."""
    first_round: float = 0
    """Seconds left unlabelled, since a monitor's first round is no different from a sweep."""


@dataclass(frozen=True)
class Scenario:
    """One capture. Its addresses follow from its name."""

    name: str
    group: str
    steps: tuple[Step, ...]
    services: tuple[str, ...]
    ipv6: bool
    snap_length: int
    statuses: tuple[int, ...]
    """Exit statuses that mean the command did its job."""

    @property
    def has_attack(self) -> bool:
        return any(step.kind != "normal" for step in self.steps)

    @property
    def client_network(self) -> IPv4Network | IPv6Network:
        return self._network(18)

    @property
    def server_network(self) -> IPv4Network | IPv6Network:
        return self._network(19)

    @property
    def client(self) -> str:
        return str(self.client_network[self.dice("client").randrange(20, 250)])

    @property
    def bystander(self) -> str:
        return str(self.client_network[_BYSTANDER])

    def _network(self, site: int) -> IPv4Network | IPv6Network:
        subnet = self.dice(f"subnet {site}").randrange(1, 255)
        return ip_network(f"fd19:8:{site}:{subnet}::/64" if self.ipv6 else f"198.{site}.{subnet}.0/24")

    def dice(self, purpose: str) -> random.Random:
        return random.Random(f"{self.name} {purpose}")


def load_scenarios() -> dict[str, Scenario]:
    groups: dict[str, Any] = {}
    for file in sorted(Path(__file__).with_name("groups").glob("*.toml")):
        tables = tomllib.loads(file.read_text())
        if repeated := groups.keys() & tables.keys():
            raise ValueError(f"{file.name} repeats the group {min(repeated)}")
        groups |= tables
    scenarios = [
        Scenario(
            name=f"{group}-{number}",
            group=group,
            steps=_steps(run, kind=group.partition("-")[0]),
            services=tuple(settings.get("services", ())),
            ipv6=settings.get("ipv6", True) and number % 2 == 0,
            snap_length=settings.get("snap_length", 256),
            statuses=tuple(settings.get("statuses", (0,))),
        )
        for group, settings in groups.items()
        for number, run in enumerate(settings["runs"], 1)
    ]
    return {scenario.name: scenario for scenario in scenarios}


def _steps(run: Any, kind: str) -> tuple[Step, ...]:
    """A run is a step or a list of them, and a step is a command or a table."""
    steps = run if isinstance(run, list) else [run]
    tables: list[Any] = [{"command": step} if isinstance(step, str) else step for step in steps]
    return tuple(Step(**{"kind": kind} | table) for table in tables)
