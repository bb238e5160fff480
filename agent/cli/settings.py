"""The detector's settings. Each is declared once, as a field that gives both its flag and its TOML key."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from agent.cli.asset_entries import AssetEntry, parse_assets
from agent.cli.setting_values import (
    Endpoint,
    Network,
    Suppression,
    parse_endpoint,
    parse_network,
    parse_number,
    parse_path,
    parse_suppression,
)
from agent.errors import SettingsError
from models.bundled import BUNDLED

STANDARD_STREAM = Path("-")
MAX_CONFIG_BYTES = 1 << 22
_SOURCES = ("pcap", "interface", "follow")


@dataclass(frozen=True)
class Option:
    metavar: str
    help: str
    parse: Callable[[str], Any] = parse_path
    many: bool = False
    """Takes several values, and may be repeated."""
    commas: bool = False
    """Commas also separate the values."""
    tables: bool = False
    """In the file, a value may be a table of its named parts."""


def _option(default: Any, *details: Any, **named: Any) -> Any:
    named["many"] = default == ()
    return field(default=default, metadata={"option": Option(*details, **named)})


def _parse_model(text: str) -> str | Path:
    return text if text in BUNDLED else parse_path(text)


@dataclass(frozen=True)
class Settings:
    pcap: tuple[Path, ...] = _option((), "PATH", "capture files or folders, merged by time; - for a pipe")
    interface: tuple[str, ...] = _option((), "NAME", "capture live, as a service", str, commas=True)
    follow: Path | None = _option(None, "DIR", "read the files that are rotated into DIR, as a service")
    filter: str | None = _option(
        None, "BPF", "read only the packets that this tcpdump expression matches", str
    )
    model: str | Path = _option("default", "MODEL", "default, kdd99 or a model file", _parse_model)
    costs: Path | None = _option(None, "FILE", "cost matrix, as CSV (default: the KDD Cup's)")
    labels: Path | None = _option(None, "FILE", "what connections really were, as CSV")
    alerts: Path | None = _option(None, "FILE", "append EVE JSON lines here (default: standard output)")
    records: Path | None = _option(None, "FILE", "write every connection here, as CSV")
    report: Path | None = _option(None, "FILE.html", "with --pcap, write the incidents here, as one page")
    notify: tuple[str, ...] = _option((), "URL", "send incidents here as they open, worsen and end", str)
    metrics: Endpoint | None = _option(
        None, "HOST:PORT", "serve Prometheus metrics (default for a service: 127.0.0.1:19464)", parse_endpoint
    )
    metrics_file: Path | None = _option(None, "FILE", "write the same metrics here, replaced atomically")
    home_networks: tuple[Network, ...] = _option(
        (), "CIDR", "your networks; scans from elsewhere share one summary", parse_network, commas=True
    )
    suppress: tuple[Suppression, ...] = _option(
        (),
        "RULE",
        "raise no alert for these, such as 10.0.0.5 or dest_ip=10.1.0.0/16,dest_port=22,class=r2l",
        parse_suppression,
        tables=True,
    )
    max_alerts_per_minute: int = _option(
        120, "N", "summarise alerts beyond this rate (default: 120)", partial(parse_number, low=1, high=10**6)
    )
    max_connections: int | None = _option(
        None,
        "N",
        "size of the connection table; when it is full, the oldest are scored early",
        partial(parse_number, low=16, high=1 << 26),
    )
    buffer_mib: int = _option(
        128,
        "N",
        "with --interface, the kernel's buffer for all of them, in MiB (default: 128)",
        partial(parse_number, low=1, high=2048),
    )
    position_file: Path | None = _option(
        None, "FILE", "with --follow, where to save how far it has read (default: in the user's state folder)"
    )
    state: Path | None = _option(
        None, "FILE", "what is remembered across runs (default for a service: in the user's state folder)"
    )
    history: int = _option(
        1_000_000,
        "N",
        "in a service, how many past connections new labels can reach (default: 1000000)",
        partial(parse_number, low=1, high=10**8),
    )
    assets: tuple[AssetEntry, ...] = ()
    """Only a settings file can give these."""
    config: Path | None = None
    """The file that these settings came from, if any."""

    @property
    def is_service(self) -> bool:
        return bool(self.interface or self.follow)

    @property
    def policy_files(self) -> list[Path]:
        """The inputs beside the packets."""
        return [path for path in (self.model, self.costs, self.labels, self.config) if isinstance(path, Path)]


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in fields(Settings) if each.metadata
}
_KEYS = (*OPTIONS, "assets")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_options(parser: "argparse._ActionsContainer", names: Iterable[str] = OPTIONS) -> None:
    """Add the flags of these settings."""
    for name in names:
        option = OPTIONS[name]
        repeats: dict[str, Any] = {"nargs": "+", "action": "extend"} if option.many else {}
        parser.add_argument(flag(name), metavar=option.metavar, help=option.help, **repeats)


def load_settings(args: argparse.Namespace) -> Settings:
    """The flags in `args` over its `config` file, which is read afresh on each call."""
    config = getattr(args, "config", None)
    given = {name: getattr(args, name) for name in OPTIONS if getattr(args, name, None) is not None}
    from_flags = {name: _parse(name, value, flag(name)) for name, value in given.items()}
    from_file = _read_config(config) if config else {}
    if from_flags.keys() & _SOURCES:
        replaced: tuple[str, ...] = _SOURCES if "interface" in from_flags else (*_SOURCES, "filter")
        if "pcap" in from_flags:
            replaced = (*replaced, "state")  # trying a capture must not change what the sensor remembers
        from_file = {name: value for name, value in from_file.items() if name not in replaced}
    if from_flags.keys() & {"interface", "follow"}:
        from_file.pop("report", None)
    settings = Settings(**from_file | from_flags, config=config)
    if len(sources := [flag(name) for name in _SOURCES if getattr(settings, name)]) > 1:
        raise SettingsError(f"{' and '.join(sources)} cannot be combined")
    if settings.report and settings.is_service:
        raise SettingsError("--report applies only to --pcap; for a service, run `ids-agent report`")
    return settings


def _parse(name: str, value: Any, origin: str, folder: Path = Path()) -> Any:
    try:
        if name == "assets":
            return parse_assets(value, folder)
        option = OPTIONS[name]
        texts = [
            _as_text(item, option.tables)
            for item in (value if option.many and isinstance(value, list) else [value])
        ]
        if option.commas:
            texts = [part for text in texts for part in text.replace(",", " ").split()]
        values = [_relative_to(folder, option.parse(text)) for text in texts]
    except ValueError as error:
        raise SettingsError(f"{origin}: {error}") from None
    return tuple(values) if option.many else values[0]


def _as_text(value: Any, tables: bool = False) -> str:
    """A TOML value as it would be typed after its flag."""
    if tables and isinstance(value, dict):
        return ",".join(f"{key}={_as_text(item)}" for key, item in value.items())
    if isinstance(value, bool) or not isinstance(value, str | int | Path):
        raise ValueError(f"expected text in quotes or a whole number, not {value}")
    return str(value)


def _relative_to(folder: Path, value: Any) -> Any:
    return folder / value if isinstance(value, Path) and value != STANDARD_STREAM else value


def _read_config(path: Path) -> dict[str, Any]:
    values = {}
    for key, value in _read_toml(path).items():
        name = key.lower().replace("-", "_")
        if name not in _KEYS:
            raise SettingsError(f"{path}: unknown key {key!r}{_suggestion(name)}")
        if name in values:
            raise SettingsError(f"{path}: {key!r} is set twice")
        values[name] = _parse(name, value, f"{path}: {key}", path.parent)
    return values


def _read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise SettingsError(f"{path}: a settings file may hold at most {MAX_CONFIG_BYTES:,} bytes")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid TOML: {error}") from None


def _suggestion(name: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, _KEYS, n=1)
    return f"; did you mean {close[0].replace('_', '-')!r}?" if close else ""
