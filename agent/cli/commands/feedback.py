"""Add a row to the labels file: a verdict on an alert, or an attack that raised none."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.cli.messages import say
from agent.cli.settings import Settings, flag, load_settings
from agent.errors import SettingsError
from models.classes import ATTACKS, CLASSES, NORMAL
from models.tables.times import moment, parse_time

if TYPE_CHECKING:
    from agent.alert_log.incident import Incident

_HOUR = 3600 * 10**9
_MISSED_HOURS = 24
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
    verdict.add_argument(
        "--false-alarm", metavar="UID", help="this incident was normal; an alert's flow_id will do"
    )
    verdict.add_argument("--confirm", metavar="UID", help="this incident was what its alerts say")
    verdict.add_argument(
        "--missed",
        type=str.lower,
        choices=ATTACKS,
        help=f"these connections were an attack (default: the last {_MISSED_HOURS} hours)",
    )
    verdict.add_argument(
        "--class", type=str.lower, choices=CLASSES, dest="actual", help="these connections were of this class"
    )
    selectors = parser.add_argument_group("which connections (with an alert, these override its incident's)")
    for name, (metavar, meaning) in _SELECTORS.items():
        selectors.add_argument(flag(name), metavar=metavar, help=meaning)
    parser.add_argument("--note", metavar="TEXT", help="a reminder of why, kept in the row")
    parser.add_argument("--labels", metavar="FILE", help="the labels file, which is created if need be")
    parser.add_argument("--alerts", metavar="FILE", help="the alert log to find UID in; - for a pipe")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="take both files from a sensor's settings"
    )


def run(args: argparse.Namespace) -> int:
    from agent.labels.feedback.label_file import append_label, as_cell
    from agent.labels.feedback.mistakes import NO_ALERT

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
    if args.missed:
        row |= ({} if "flow_id" in row else _closed_span(row)) | {"alert_class": NO_ALERT}
    if args.note:
        row["note"] = as_cell(args.note)
    append_label(settings.labels, row)
    say(f"{settings.labels}: added {' '.join(f'{name}={cell}' for name, cell in row.items())}")
    return 0


def _incident_row(args: argparse.Namespace, settings: Settings) -> dict[str, str]:
    from agent.alert_log.search import find_in_log
    from agent.labels.feedback.label_file import as_cell

    name = "confirm" if args.false_alarm is None else "false_alarm"
    if settings.alerts is None:
        raise SettingsError(
            f"{flag(name)} looks the alert up: give --alerts, or a --config that names the log"
        )
    incident = find_in_log(settings.alerts, getattr(args, name))
    if not (incident.attacker or incident.victim):
        raise SettingsError(
            f"incident {incident.uid} is a summary of many sources; label each with --class and --src-ip"
        )
    return {
        "class": CLASSES[NORMAL] if args.confirm is None else incident.attack,
        **({"src_ip": incident.src_ip} if incident.attacker else _victim_cells(incident)),
        "start": _iso(incident.start),
        "end": _iso(incident.latest_end),
        "incident": as_cell(incident.uid),
        "alert_class": incident.attack,
    }


def _victim_cells(incident: "Incident") -> dict[str, str]:
    """With its port if it had only one, to spare the victim's other traffic."""
    total, ports = incident.ports
    return {"dest_ip": str(incident.victim)} | (
        {"dest_port": str(ports[0])} if total == len(ports) == 1 else {}
    )


def _closed_span(row: dict[str, str]) -> dict[str, str]:
    """An attack is an event. Left open, its row would teach `train` that all the host ever does is one."""
    end = parse_time(row["end"]) if "end" in row else time.time_ns()
    return {"start": row.get("start") or _iso(max(end - _MISSED_HOURS * _HOUR, 0)), "end": _iso(end)}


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
