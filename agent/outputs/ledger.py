"""What --follow has written lately, so that a run which rereads packets after a crash does not repeat it."""

import hashlib
import os
import time
from collections import deque
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from agent.alerting.incidents.thresholds import LONGEST_ROLL_UP, ROLL_UP_GROWTH
from agent.outputs.line_file import LOG_MODE
from featurize.packets import NO_TIME
from featurize.schema import SECOND

_RECORD = np.dtype([("serial", "<u8"), ("key", "<u8"), ("end", "<i8")])
_ALERT = np.dtype(
    [
        *_RECORD.descr,
        ("start", "<i8"),
        ("id", "<i8"),
        ("severity", "u1"),
        ("ended", "?"),
        ("uid", "S64"),
        ("start_text", "S32"),
    ]
)
_MOST_RECORDS, _MOST_ALERTS = 1 << 20, 1 << 15
_SUBJECTS = {"source": "src_ip", "victim": "dest_ip"}
_LONGEST_QUIET = 1200 * SECOND  # from an incident's last packet to its `ended` line, unless it is very slow
_SAME_INCIDENT_WITHIN = 60 * SECOND
_MIXER, _HALF_WORD = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class _RingFile:
    """An entry for each of a log's latest lines. Failures are ignored, since they only lead to repeats."""

    def __init__(self, path: Path, entry: np.dtype, capacity: int) -> None:
        self.path = path
        self._capacity = capacity
        self._expected: deque[np.ndarray] = deque()
        self._descriptor: int | None = None
        content = b""
        with suppress(OSError), path.open("rb") as file:
            # A power cut may have kept the entries and lost their lines.
            if os.fstat(file.fileno()).st_mtime > time.time() - time.monotonic():
                content = file.read(capacity * entry.itemsize)
        entries = np.frombuffer(content, entry, len(content) // entry.itemsize)
        self.former = entries[entries["serial"] > 0]
        self.former_until = int(self.former["end"].max(initial=NO_TIME))
        self._count = int(self.former["serial"].max(initial=0)) % (1 << 62)
        if not content:
            self.remove()

    def expect(self, entries: np.ndarray) -> None:
        """These stand for the next lines that the log is given."""
        if len(entries):
            self._expected.append(entries)

    def confirm(self, lines: int) -> None:
        """Call from the log's thread, as soon as so many more lines are written."""
        while lines and self._expected:
            place = self._count % self._capacity
            waiting = self._expected.popleft()
            entries = waiting[: min(lines, self._capacity - place)]
            if len(entries) < len(waiting):
                self._expected.appendleft(waiting[len(entries) :])
            entries["serial"] = np.arange(len(entries)) + self._count + 1
            self._count += len(entries)
            lines -= len(entries)
            with suppress(OSError):
                if self._descriptor is None:
                    self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, LOG_MODE)
                os.pwrite(self._descriptor, entries.tobytes(), place * entries.itemsize)

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()


class Ledger:
    """Two files beside the position file, which mean nothing without it."""

    def __init__(self, position: Path) -> None:
        paths = [Path(f"{position}.{log}") for log in ("alerts", "records")]
        for path in paths if not position.exists() else ():
            path.unlink(missing_ok=True)
        self.alerts = _RingFile(paths[0], _ALERT, _MOST_ALERTS)
        self.records = _RingFile(paths[1], _RECORD, _MOST_RECORDS)
        self._record_keys = np.sort(self.records.former["key"])
        self._open_incidents: dict[int, tuple[int, int]] = {}
        self._ended_ids: list[int] = self.alerts.former["id"][self.alerts.former["ended"]].tolist()

    def open_incidents(self, now: int) -> list[tuple[int, int]]:
        """The start of each incident that still owes a line, and the earliest that its last packet can be."""
        spans = self._open_incidents.items()
        self._open_incidents = {key: span for key, span in spans if now < _next_line_by(*span)}
        return [(start, max(end, now - _LONGEST_QUIET)) for start, end in self._open_incidents.values()]

    def admit_records(self, snapshots: np.ndarray) -> np.ndarray:
        """The rows that are records and have not been written. They must be written next."""
        rows = np.flatnonzero(snapshots["final"])
        entries = np.zeros(len(rows), _RECORD)
        entries["end"], entries["key"] = snapshots["end"][rows], _connection_keys(snapshots)[rows]
        if len(self._record_keys) and (entries["end"] <= self.records.former_until).any():
            places = self._record_keys.searchsorted(entries["key"])
            is_new = self._record_keys.take(places, mode="clip") != entries["key"]
            rows, entries = rows[is_new], entries[is_new]
        self.records.expect(entries)
        return rows

    def admit_alert(self, event: dict[str, Any]) -> bool:
        """Whether the event is news, and so must be written next. It may be made to continue an incident."""
        incident, entry = event["ids"]["incident"], _alert_entry(event)[0]
        former = self._last_line_about(entry)
        self._open_incidents.pop(incident["id"], None)
        if incident["state"] != "ended" and incident["scope"] != "rate_limit":
            start = entry["start"] if former is None else min(entry["start"], former["start"])
            self._open_incidents[incident["id"]] = int(start), int(entry["end"])
        if former is not None:
            is_news = entry["end"] > former["end"] or entry["severity"] < former["severity"]
            if not (is_news or entry["ended"] > former["ended"]):
                return False
            if not (former["ended"] and incident["state"] == "new"):
                _continue_incident(incident, former)
                if entry["ended"]:
                    self._ended_ids.append(int(former["id"]))
        self.alerts.expect(_alert_entry(event))
        return True

    def close(self, read_until: int) -> None:
        """For when no packet up to this time will be read again."""
        for ring in (self.alerts, self.records):
            if read_until >= ring.former_until:
                ring.remove()

    def _last_line_about(self, entry: np.void) -> np.void | None:
        """A rereading may begin within an incident, so it is known by its subject and its time."""
        lines = self.alerts.former[self.alerts.former["key"] == entry["key"]]
        reach = lines["end"] + np.where(lines["ended"], 0, _SAME_INCIDENT_WITHIN)
        latest = lines["serial"].argmax() if len(lines) else None
        if latest is not None and lines["id"][latest] not in self._ended_ids:
            reach[latest] = _next_line_by(int(lines["start"][latest]), int(lines["end"][latest]))
        overlapping = lines[(lines["start"] <= entry["end"]) & (entry["start"] <= reach)]
        return overlapping[overlapping["serial"].argmax()] if len(overlapping) else None


def _next_line_by(start: int, end: int) -> int:
    """An incident that lasts has ever fewer roll-ups, so it may go on for hours without a line."""
    return end + min(ROLL_UP_GROWTH * (end - start), LONGEST_ROLL_UP) + _LONGEST_QUIET


def _connection_keys(snapshots: np.ndarray) -> np.ndarray:
    """By endpoints in either order and last packet, so the same for one that is reread only in part."""

    def mixed(*parts: np.ndarray) -> np.ndarray:
        value = np.zeros(len(snapshots), np.uint64)
        for part in parts:
            value = (value ^ value >> _HALF_WORD ^ part.astype(np.uint64)) * _MIXER
        return value

    source, dest = (
        mixed(snapshots[f"{side}_ip"]["high"], snapshots[f"{side}_ip"]["low"], snapshots[f"{side}_port"])
        for side in ("src", "dest")
    )
    vlan, protocol = snapshots["outer_vlan"], snapshots["ip_protocol"]
    return mixed(np.minimum(source, dest), np.maximum(source, dest), snapshots["end"], protocol, vlan)


def _alert_entry(event: dict[str, Any]) -> np.ndarray:
    incident = event["ids"]["incident"]
    subject = f"{event['ids']['class']} {incident['scope']} {event.get(_SUBJECTS.get(incident['scope'], ''))}"
    entry = np.zeros(1, _ALERT)
    entry["key"] = int.from_bytes(hashlib.sha256(subject.encode()).digest()[:8])
    for name in ("start", "end"):
        entry[name] = round(datetime.fromisoformat(incident[name]).timestamp() * 1e6) * 1000
    entry["id"], entry["uid"], entry["start_text"] = (
        incident["id"],
        incident.get("uid", ""),
        incident["start"],
    )
    entry["severity"], entry["ended"] = event["alert"]["severity"], incident["state"] == "ended"
    return entry


def _continue_incident(incident: dict[str, Any], former: np.void) -> None:
    incident["id"], incident["start"] = int(former["id"]), former["start_text"].decode(errors="replace")
    if former["uid"]:
        incident["uid"] = former["uid"].decode(errors="replace")
    if incident["state"] == "new" and incident["scope"] != "rate_limit":
        incident["state"] = "ongoing"
