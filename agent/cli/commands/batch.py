"""`ids-agent batch`: score many independent captures in parallel."""

import argparse
import os
from pathlib import Path
from typing import Any

from agent.cli.setting_values import file_name, parse_number
from agent.cli.settings import Settings, add_options, load_settings
from agent.errors import SettingsError

_SETTINGS = (
    "model",
    "costs",
    "labels",
    "home_networks",
    "suppress",
    "max_alerts_per_minute",
    "max_connections",
)
_MOST_JOBS = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=file_name,
        metavar="PATH",
        help="a capture: a file, or a folder of rotated files",
    )
    parser.add_argument(
        "--out", required=True, type=file_name, metavar="DIR", help="where to write NAME.alerts.jsonl"
    )
    parser.add_argument(
        "--records", action="store_true", dest="with_records", help="also write NAME.records.csv"
    )
    parser.add_argument("--jobs", metavar="N", help="how many captures at once (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, as tcp://HOST:PORT")
    add_options(parser, _SETTINGS)
    parser.add_argument("--config", type=Path, metavar="FILE", help="a sensor's settings in TOML; flags win")


def run(args: argparse.Namespace) -> int:
    given = load_settings(args)
    assets = tuple(entry._replace(costs=_absolute(entry.costs)) for entry in given.assets)
    settings = Settings(**{name: _absolute(getattr(given, name)) for name in _SETTINGS}, assets=assets)
    if "-" in args.paths:
        raise SettingsError("batch takes files and folders, not standard input")
    jobs = _parse_jobs(args.jobs)
    from agent.batch.run import run_batch
    from agent.cli.startup import announce_compiling

    captures, out = [_absolute(Path(path)) for path in args.paths], _absolute(Path(args.out))
    with announce_compiling(alerts=True, records=True):
        return run_batch(
            captures, out, settings, records=args.with_records, jobs=jobs, scheduler=args.scheduler
        )


def _parse_jobs(text: str | None) -> int | None:
    if text is None or text == "-1":  # every core, as in joblib
        return None
    try:
        return parse_number(text, low=1, high=_MOST_JOBS)
    except ValueError as error:
        raise SettingsError(f"--jobs: {error}") from None


def _absolute(value: Any) -> Any:
    """A link keeps its own name, but `..` after one means the parent of its target."""
    if not isinstance(value, Path):
        return value
    if ".." not in value.parts:
        return value.absolute()
    return Path(
        os.path.realpath(value) if value.name == ".." else Path(os.path.realpath(value.parent), value.name)
    )
