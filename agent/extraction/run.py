"""Finding an incident, and then reading the capture for its packets."""

import os
from dataclasses import replace
from pathlib import Path

from agent.alert_log import wording
from agent.alert_log.incident import Incident, parse_incident
from agent.alert_log.search import Search, find_in_log
from agent.cli.messages import counted
from agent.cli.reading import Reading
from agent.cli.settings import STANDARD_STREAM, Settings
from agent.errors import InputError, SettingsError
from agent.extraction.selection import Selection
from agent.outputs import open_outputs
from agent.outputs.files import refuse_overwriting, replace_atomically
from agent.outputs.line_file import LOG_MODE
from agent.pipeline import Pipeline
from agent.policy import load_policy
from featurize.capture.writer import PcapngWriter
from featurize.packets import FrameBatch
from featurize.threads import ahead

_NO_RATE_LIMIT = 10**9


def extract(settings: Settings, name: str, out: Path) -> int:
    """Returns the exit status. `out` is replaced only if packets were found."""
    refuse_overwriting(out, [*settings.pcap, *settings.policy_files, settings.alerts])
    with replace_atomically(out, LOG_MODE) as draft, draft.open("wb") as file:
        incident = find_in_log(settings.alerts, name) if settings.alerts else _score_again(settings, name)
        selection, reading = Selection(incident), Reading(settings.pcap, settings.filter)
        what = f"{wording.title(incident)} from {wording.source(incident)} to {wording.target(incident)}"
        writer = PcapngWriter(file, f"ids-agent incident {incident.uid}: {what}")
        with reading.frames() as traffic:
            for batch in ahead(selection.pick(item) for item in traffic if isinstance(item, FrameBatch)):
                writer.write(batch)
        if not writer.frames:
            reading.conclude([])
            where = f" in {incident.capture_file}" if incident.capture_file else ""
            raise InputError(
                f"the capture has no packet of incident {incident.uid}, which began at"
                f" {wording.when(incident.start)} UTC{where}"
            )
    return reading.conclude([f"{out}: {counted(writer.frames, 'packet')} of incident {incident.uid}: {what}"])


def _score_again(settings: Settings, name: str) -> Incident:
    if any(path == STANDARD_STREAM or path.is_fifo() for path in settings.pcap):
        raise SettingsError("a pipe can be read only once, so give --alerts to find the incident in")
    search = Search(name)
    settings = replace(settings, labels=None, notify=(), max_alerts_per_minute=_NO_RATE_LIMIT)
    policy, reading = load_policy(settings), Reading(settings.pcap, settings.filter)
    with open_outputs(Settings(alerts=Path(os.devnull))) as outputs, reading.frames() as traffic:
        pipeline = Pipeline(policy, outputs, max_connections=settings.max_connections)
        pipeline.alerter.listeners.append(lambda event: search.add(parse_incident(event)))
        pipeline.run(traffic)
    if reading.was_interrupted:
        raise KeyboardInterrupt
    return search.result("scoring the capture again")
