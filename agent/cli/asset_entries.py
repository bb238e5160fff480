"""The `[[assets]]` tables of a settings file. A wrong one raises ValueError with the cause."""

import ipaddress
from pathlib import Path
from typing import Any, NamedTuple

from agent.cli.setting_values import Network, parse_network, parse_path


class AssetEntry(NamedTuple):
    name: str
    networks: tuple[Network, ...]
    costs: Path


def parse_assets(tables: Any, folder: Path) -> tuple[AssetEntry, ...]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError("write each asset as a table under [[assets]], with name, networks and costs")
    entries: dict[str, AssetEntry] = {}
    for number, table in enumerate(tables, 1):
        table = {key.lower(): value for key, value in table.items()}
        try:
            entry = _parse_asset(table, folder)
        except ValueError as error:
            name = f" ({table['name']!r})" if "name" in table else ""
            raise ValueError(f"entry {number}{name}: {error}") from None
        if entries.setdefault(entry.name, entry) is not entry:
            raise ValueError(f"two entries are named {entry.name!r}")
    return tuple(entries.values())


def _parse_asset(table: dict[str, Any], folder: Path) -> AssetEntry:
    if unknown := [key for key in table if key not in AssetEntry._fields]:
        raise ValueError(
            f"unknown key {unknown[0]!r}; an asset has name, networks and costs, "
            "and other settings go above the first [[assets]]"
        )
    name, costs = _text(table.get("name"), "name"), _text(table.get("costs"), "costs")
    listed = table.get("networks")
    texts = [
        _text(each, "networks") for each in (listed if listed and isinstance(listed, list) else [listed])
    ]
    networks = tuple(_exact_network(part) for text in texts for part in text.replace(",", " ").split())
    if not networks:
        raise ValueError("networks is empty")
    return AssetEntry(name, networks, folder / parse_path(costs))


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str | None) and value != []:
        raise ValueError(f"{key}: expected text in quotes, not {value}")
    if not (value and value.strip()):
        raise ValueError(f"{key} is {'missing' if value is None else 'empty'}")
    return value.strip()


def _exact_network(text: str) -> Network:
    """A slip such as 10.0.5.16/8 for /28 would put a whole site under one server's costs."""
    network = parse_network(text)
    if ipaddress.ip_interface(text).ip != network.network_address:
        raise ValueError(f"{text!r} has bits set past its prefix; the network that holds it is {network}")
    return network
