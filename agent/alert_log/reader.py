"""The lines of alert logs, as incidents."""

import glob
import json
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from xopen import xopen

from agent.alert_log.incident import Incident, parse_incident
from agent.cli.settings import STANDARD_STREAM
from agent.errors import InputError

MAX_LINE_BYTES = 1 << 20
MOST_OPEN_INCIDENTS = 20_000
"""How many incidents may come between two lines about one. A sensor holds far fewer open."""

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class AlertLog:
    """Files, which may be compressed, read from the oldest to the newest."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = sorted(dict.fromkeys(paths), key=_modified)
        self.other_lines = 0
        """Lines that are neither blank nor one of our alerts."""
        self._uids: OrderedDict[tuple, str] = OrderedDict()

    @classmethod
    def with_rotated(cls, path: Path) -> "AlertLog":
        """The log, after the files that logrotate has made of it."""
        rotated = [] if path == STANDARD_STREAM else path.parent.glob(f"{glob.escape(path.name)}[.-][0-9]*")
        return cls([*rotated, path])

    def incidents(self, is_wanted: Callable[[bytes], bool] = bool) -> Iterator[Incident]:
        """One for each alert. `is_wanted` can spare the parsing of a line."""
        for path in self.paths:
            for line in filter(is_wanted, _lines(path)):
                try:
                    incident = parse_incident(json.loads(line))
                except (ValueError, RecursionError):
                    self.other_lines += 1
                else:
                    incident.uid = incident.uid or self._stand_in_uid(incident)
                    yield incident

    def _stand_in_uid(self, incident: Incident) -> str:
        """Release 0.1.0 only numbered incidents, afresh in each run. The first alert's flow_id serves."""
        key = incident.sensor, incident.number, incident.attack, incident.attacker, incident.victim
        uid = self._uids.pop(key, None)
        if uid is None or incident.state == "new" or incident.scope == "rate_limit":
            uid = str(incident.flow_id)
        if incident.state != "ended":
            self._uids[key] = uid
        if len(self._uids) > MOST_OPEN_INCIDENTS:
            self._uids.popitem(last=False)
        return uid


def _modified(path: Path) -> int:
    return 0 if path == STANDARD_STREAM else path.stat().st_mtime_ns


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else xopen(path, "rb", threads=0) as file
        ):
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), start=1):
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(f"line {number} is longer than the limit of {MAX_LINE_BYTES:,} bytes")
                yield line.removeprefix(_BYTE_ORDER_MARK).strip()
    except Exception as error:  # each decompressor has exceptions of its own
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
