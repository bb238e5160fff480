"""Add a row to the labels file: a verdict on an alert, or an attack that raised none."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from agent.cli.messages import say
from agent.cli.settings import Settings, flag, load_settings
from agent.errors import SettingsError
from models.classes import ATTACKS, CLASSES, NORMAL
from models.tables.times import moment, parse_time

_SELECTORS = {
    "src_ip": ("ADDRESS", "opened by this address or network"),
    "dest_ip": ("ADDRESS", "to this address or network"),
    "dest_port": ("PORT", "to this port"),
    "flow_id": ("ID", "this one connection"),
    "start": ("TIME", "from this time: ISO 8601 (UTC unless it says otherwise) or epoch seconds"),
    "end": ("TIME", "until this time"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verdict = parser.add_mutually_exclusive_group(required=True)
    verdict.add_argument("--false-alarm", metavar="FLOW_ID", help="this alert's whole incident was normal")
    verdict.add_argument("--confirm", metavar="FLOW_ID", help="this alert's whole incident was what it says")
    verdict.add_argument("--missed", type=str.lower, choices=ATTACKS, help="these connections were an attack")
    verdict.add_argument(
        "--class", type=str.lower, choices=CLASSES, dest="actual", help="these connections were of this class"
    )
    selectors = parser.add_argument_group("which connections (with an alert, these override its incident's)")
    for name, (metavar, meaning) in _SELECTORS.items():
        selectors.add_argument(flag(name), metavar=metavar, help=meaning)
    parser.add_argument("--note", metavar="TEXT", help="a reminder of why, kept in the row")
    parser.add_argument("--labels", metavar="FILE", help="the labels file, which is created if need be")
    parser.add_argument("--alerts", metavar="FILE", help="the alert log to find FLOW_ID in; - for a pipe")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="take both files from a sensor's settings"
    )


def run(args: argparse.Namespace) -> int:
    from agent.labels.feedback.label_file import append_label, as_note

    settings = load_settings(args)
    if settings.labels is None:
        raise SettingsError("which labels file? Give --labels, or a --config that names one")
    if (actual := args.missed or args.actual) is not None:
        row = {"class": actual}
    else:
        row = _incident_row(args, settings)
    row |= _selected(args)
    if not row.keys() & {"src_ip", "dest_ip", "flow_id"}:
        raise SettingsError("which connections? Give --src-ip, --dest-ip or --flow-id")
    if args.note:
        row["note"] = as_note(args.note)
    append_label(settings.labels, row)
    say(f"{settings.labels}: added {' '.join(f'{name}={cell}' for name, cell in row.items())}")
    return 0


def _incident_row(args: argparse.Namespace, settings: Settings) -> dict[str, str]:
    from agent.labels.cells import parse_flow_id
    from agent.labels.feedback.alert_log import latest_report

    name = "confirm" if args.false_alarm is None else "false_alarm"
    flow_id = _parsed(args, name, parse_flow_id).first
    if settings.alerts is None:
        raise SettingsError(
            f"{flag(name)} snapshots the alert up: give --alerts, or a --config that names the log"
        )
    alert = latest_report(settings.alerts, flow_id)
    return {
        "class": alert.attack if args.confirm else CLASSES[NORMAL],
        str(alert.address_column): str(alert.address),
        "start": _iso(alert.start),
        "end": _iso(alert.latest_end),
        "note": f"alert {flow_id}",
    }


def _selected(args: argparse.Namespace) -> dict[str, str]:
    from agent.labels.cells import parse_flow_id, parse_network, parse_port

    checks = {
        "src_ip": parse_network,
        "dest_ip": parse_network,
        "dest_port": parse_port,
        "flow_id": parse_flow_id,
    }
    times: dict[str, Any] = {"start": parse_time, "end": partial(parse_time, end_of_day=True)}
    cells = {}
    for name, parse in (checks | times).items():
        if (text := getattr(args, name)) is not None:
            value = _parsed(args, name, parse)
            cells[name] = _iso(value) if name in times else text.strip()
    return cells


def _parsed(args: argparse.Namespace, name: str, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(getattr(args, name).strip())
    except ValueError as error:
        raise SettingsError(f"{flag(name)}: {error}") from None


def _iso(nanoseconds: int) -> str:
    return moment(nanoseconds).isoformat()
