"""The report of a run over captures."""

from collections.abc import Iterable, Sequence

from agent.cli.messages import on_terminal, show
from agent.cli.settings import Settings
from agent.pipeline import Pipeline
from agent.report.coverage import FrameCounts, capture_checks
from agent.report.digest import Digest
from agent.report.table import table_lines
from featurize.flow_meter import Traffic


class RunReport:
    """Gathers only what the page or the terminal will show."""

    def __init__(self, settings: Settings, pipeline: Pipeline) -> None:
        self._settings, self._pipeline = settings, pipeline
        self._digest, self._frames = Digest(), FrameCounts()
        if settings.report or on_terminal():
            pipeline.alerter.listeners.append(self._digest.add_event)

    def watch(self, traffic: Iterable[Traffic]) -> Iterable[Traffic]:
        return self._frames.watch(traffic) if self._settings.report else traffic

    def finish(self, problems: Sequence[str]) -> None:
        digest, frames = self._digest, self._frames
        digest.finish()
        if digest.incidents and on_terminal():
            show("\n".join(["", *table_lines(digest)]))
        if self._settings.report:
            from agent.report.page import Provenance, write_page

            checks = capture_checks(self._pipeline.totals(), frames)
            origin = Provenance(self._settings.pcap, checks, problems, start=frames.start, end=frames.end)
            write_page(self._settings.report, digest, origin)
