"""The alert log and the records CSV of a run."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from agent.cli.messages import say
from agent.cli.settings import STANDARD_STREAM, Settings, flag
from agent.errors import InputError, SettingsError
from agent.outputs.files import refuse_overwriting, replace_atomically, stream_named
from agent.outputs.line_file import LOG_MODE, LineFile
from agent.outputs.logs import BackgroundLog, OutputLog
from agent.outputs.records import RecordFormat
from agent.outputs.state_file import STATE_MAGIC

_EVE_OPENING = b'{"timestamp":"'
_RECORDS_OPENING = b"start,end,flow_id,"
_OWN_OPENINGS = (_EVE_OPENING, _RECORDS_OPENING, b"# HELP ids_", b"<!DOCTYPE html>", STATE_MAGIC)


@dataclass(frozen=True)
class Outputs:
    alerts: OutputLog
    records: OutputLog | None = None

    @property
    def logs(self) -> dict[str, OutputLog]:
        return {"alerts": self.alerts} | ({"records": self.records} if self.records else {})

    @property
    def background_logs(self) -> dict[str, BackgroundLog]:
        return {name: log for name, log in self.logs.items() if isinstance(log, BackgroundLog)}

    @property
    def problems(self) -> dict[str, str]:
        """By log, why a service cannot write it just now."""
        return {name: problem for name, log in self.background_logs.items() if (problem := log.problem)}

    def reopen(self) -> None:
        for log in self.logs.values():
            log.reopen()

    def lift_limits(self) -> None:
        """For the end of a service, when every open connection is written at once."""
        for log in self.background_logs.values():
            log.most_bytes = math.inf


@contextmanager
def open_outputs(settings: Settings) -> Iterator[Outputs]:
    """A service appends to both logs. Any other run appends alerts, and replaces records if it succeeds."""
    check_outputs(settings)
    with ExitStack() as stack:
        records = None
        if settings.records:
            path, header = settings.records, RecordFormat(scored=True).header
            if not (stream_named(path) or settings.is_service):
                path = stack.enter_context(replace_atomically(path, LOG_MODE))
            elif not stream_named(path):
                _move_other_columns_aside(path, header)
            records = _open_log(path, settings.records, header, settings)
            stack.callback(records.close)
            records.write(b"", 0)  # the header, even if no record follows
        path = settings.alerts or STANDARD_STREAM
        alerts = _open_log(path, path, _EVE_OPENING, settings)
        stack.callback(alerts.close)
        yield Outputs(alerts, records)


def _move_other_columns_aside(path: Path, header: bytes) -> None:
    """Rows with other columns than those above them would leave a file that nothing can read."""
    beginning = _beginning(path, len(header))
    if beginning and beginning.startswith(_RECORDS_OPENING) and not header.startswith(beginning):
        names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        say(f"{path} has other columns than this version writes, so it is now {aside}")


def check_outputs(settings: Settings) -> None:
    """Refuse an output that is also an input or another output, or that has no folder to go in."""
    captures = [Path("/dev/stdin") if path == STANDARD_STREAM else path for path in settings.pcap]
    inputs = [*captures, settings.follow, *settings.policy_files]
    input_files = [path for path in inputs if path and not path.is_dir()]
    outputs = {
        "alerts": settings.alerts or STANDARD_STREAM,
        "records": settings.records,
        "metrics_file": settings.metrics_file,
        "state": settings.state,
        "report": settings.report,
    }
    taken: dict[str, str] = {}
    for name, path in outputs.items():
        if path is None or path == Path(os.devnull):
            continue
        if not path.parent.is_dir():
            raise InputError(f"{path}: cannot write: there is no folder {path.parent}")
        # A folder of captures may also hold what an earlier run wrote.
        refuse_overwriting(path, input_files if _is_earlier_output(path) else inputs)
        place = "standard output" if path == STANDARD_STREAM else os.path.realpath(path)
        if place in taken:
            raise SettingsError(f"{flag(taken[place])} and {flag(name)} would both write to {place}")
        taken[place] = name


def _is_earlier_output(path: Path) -> bool:
    beginning = _beginning(path, max(map(len, _OWN_OPENINGS)))
    return beginning is not None and (not beginning or beginning.startswith(_OWN_OPENINGS))


def _beginning(path: Path, size: int) -> bytes | None:
    """None unless it is a file that can be read."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        return file.read(size)


def _open_log(path: Path, shown: Path, opening: bytes, settings: Settings) -> OutputLog:
    name = "standard output" if path == STANDARD_STREAM else str(shown)
    try:
        file = LineFile(path, opening, wait_for_reader=not settings.is_service)
    except OSError as error:
        raise InputError(f"{name}: cannot write: {error.strerror}") from None
    if settings.is_service:
        return BackgroundLog(file, name, input_waits=bool(settings.follow))
    outputs = (settings.alerts, settings.records, settings.metrics_file, settings.report)
    has_more_to_do = bool(settings.notify) or any(each and not stream_named(each) for each in outputs)
    return OutputLog(file, name, outlives_reader=has_more_to_do)
