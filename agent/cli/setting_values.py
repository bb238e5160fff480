"""The kinds of value that settings take, each parsed from text. A parser raises ValueError with the cause."""

import argparse
import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from models.classes import ATTACKS

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

MAX_PORT = 65_535


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Suppression:
    """Connections that raise no alert. Every part that is given must match."""

    src_ip: Network | None = None
    dest_ip: Network | None = None
    dest_port: int | None = None
    attack: str | None = None


def parse_path(text: str) -> Path:
    if not text or "\0" in text:
        raise ValueError(f"{text!r} is not a file name")
    return Path(text)


def file_name(text: str) -> str:
    """An argparse type. An unset shell variable must not pass for no file, or for the working folder."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return text


def parse_number(text: str, low: int, high: int) -> int:
    if not text.strip().isdecimal() or not low <= int(text) <= high:
        raise ValueError(f"{text!r} is not a whole number from {low} to {high}")
    return int(text)


def parse_network(text: str) -> Network:
    try:
        return ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        raise ValueError(f"{text!r} is not an address or a network such as 10.0.0.0/8") from None


def parse_endpoint(text: str) -> Endpoint:
    host, _, port = text.rpartition(":")
    if not host:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:19464")
    return Endpoint(host.strip("[]"), parse_number(port, 0, MAX_PORT))


def _parse_attack(text: str) -> str:
    if text.lower() not in ATTACKS:
        raise ValueError(f"{text!r} is not one of {', '.join(ATTACKS)}")
    return text.lower()


_SUPPRESSION_PARTS: dict[str, tuple[str, Any]] = {
    "src_ip": ("src_ip", parse_network),
    "dest_ip": ("dest_ip", parse_network),
    "dest_port": ("dest_port", lambda text: parse_number(text, 0, MAX_PORT)),
    "class": ("attack", _parse_attack),
}


def parse_suppression(text: str) -> Suppression:
    """Read `src_ip=10.0.0.5,class=probe`. A bare address is the source; a port or class needs no name."""
    parts = {}
    for part in re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", text.strip())):
        key, _, value = part.rpartition("=")
        key = key.lower() or ("dest_port" if value.isdecimal() else "class" if value.isalnum() else "src_ip")
        if key not in _SUPPRESSION_PARTS:
            raise ValueError(f"{key!r} is not one of {', '.join(_SUPPRESSION_PARTS)}")
        name, parse = _SUPPRESSION_PARTS[key]
        if name in parts:
            raise ValueError(f"{text!r} gives {key} twice; write one rule for each")
        parts[name] = parse(value)
    return Suppression(**parts)
