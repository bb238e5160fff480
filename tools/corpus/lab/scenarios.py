"""The list of recordings, read from the TOML files beside this one."""

import random
import tomllib
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any

COMMAND_SECONDS = 100
"""A scenario's command is stopped after this long."""

_FILES = ("attacks.toml", "ordinary.toml", "varied.toml", "unseen.toml")


@dataclass(frozen=True)
class Scenario:
    """One capture. Its addresses follow from its name."""

    name: str
    group: str
    command: str
    services: tuple[str, ...]
    ipv6: bool
    snap_length: int
    statuses: tuple[int, ...]
    """Exit statuses that mean the command did its job."""

    @property
    def traffic_class(self) -> str:
        return self.group.partition("-")[0]

    @property
    def client_network(self) -> IPv4Network | IPv6Network:
        return self._network(18)

    @property
    def server_network(self) -> IPv4Network | IPv6Network:
        return self._network(19)

    @property
    def client(self) -> str:
        return str(self.client_network[self._random("client").randrange(20, 250)])

    def _network(self, site: int) -> IPv4Network | IPv6Network:
        subnet = self._random(f"subnet {site}").randrange(1, 255)
        return ip_network(f"fd19:8:{site}:{subnet}::/64" if self.ipv6 else f"198.{site}.{subnet}.0/24")

    def _random(self, purpose: str) -> random.Random:
        return random.Random(f"{self.name} {purpose}")


def load_scenarios() -> dict[str, Scenario]:
    groups: dict[str, Any] = {}
    for file in _FILES:
        groups |= tomllib.loads(Path(__file__).with_name(file).read_text())
    scenarios = [
        Scenario(
            name=f"{group}-{number}",
            group=group,
            command=command,
            services=tuple(settings.get("services", ())),
            ipv6=settings.get("ipv6", True) and number % 2 == 0,
            snap_length=settings.get("snap_length", 256),
            statuses=tuple(settings.get("statuses", (0,))),
        )
        for group, settings in groups.items()
        for number, command in enumerate(settings["runs"], 1)
    ]
    return {scenario.name: scenario for scenario in scenarios}
