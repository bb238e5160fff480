"""Finds an alert's incident in the alert log, and describes it as a row of labels."""

import glob
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from xopen import xopen

from agent.alerting.incidents.thresholds import END_AFTER, LONGEST_ROLL_UP, ROLL_UP_GROWTH
from agent.cli.settings import STANDARD_STREAM
from agent.errors import InputError, SettingsError
from models.tables.times import parse_time

_ADDRESS_COLUMNS = {"source": "src_ip", "victim": "dest_ip"}


class Alert(NamedTuple):
    flow_id: int
    attack: str
    incident: int
    state: str
    address_column: str | None  # None for a summary of several incidents
    address: str | None
    start: int
    end: int

    def continues(self, earlier: "Alert") -> bool:
        return (self.incident, self.attack, self.address) == (
            earlier.incident,
            earlier.attack,
            earlier.address,
        )

    @property
    def latest_end(self) -> int:
        """How far the incident can have run unreported. Roll-ups get rarer as it gets older."""
        if self.state == "ended":
            return self.end
        return self.end + END_AFTER + min(ROLL_UP_GROWTH * (self.end - self.start), LONGEST_ROLL_UP)


def latest_report(log: Path, flow_id: int) -> Alert:
    """The last alert about the incident that the alert with this `flow_id` belongs to."""
    latest = None
    for line in _lines(log):
        alert = _parse(line) if str(latest.address if latest else flow_id).encode() in line else None
        if alert is None:
            continue
        if latest is None:
            latest = alert if alert.flow_id == flow_id else None
        elif alert.continues(latest):
            if alert.state == "new":
                break  # a later run, which numbers its incidents afresh
            latest = alert
    if latest is None:
        raise SettingsError(f"{log}: no alert has flow_id {flow_id}")
    if latest.address is None:
        raise SettingsError(
            f"alert {flow_id} is a summary of many sources; label each with --class and --src-ip"
        )
    return latest


def _lines(log: Path) -> Iterator[bytes]:
    """The log, after the files that logrotate has made of it."""
    if log == STANDARD_STREAM:
        yield from sys.stdin.buffer
        return
    rotated = sorted(
        log.parent.glob(f"{glob.escape(log.name)}[.-][0-9]*"), key=lambda path: path.stat().st_mtime
    )
    for path in [*rotated, log]:
        try:
            with xopen(path, "rb", threads=0) as file:
                yield from file
        except Exception as error:  # each decompressor has exceptions of its own
            raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _parse(line: bytes) -> Alert | None:
    """None for any line that is not one of our alerts."""
    try:
        event = json.loads(line)
        incident = event["ids"]["incident"]
        column = _ADDRESS_COLUMNS.get(incident["scope"])
        span = parse_time(incident["start"]), parse_time(incident["end"])
        identity = event["flow_id"], event["ids"]["class"], incident["id"], incident["state"]
        return Alert(*identity, column, event[column] if column else None, *span)
    except (ValueError, KeyError, TypeError):
        return None
