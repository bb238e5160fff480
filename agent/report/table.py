"""The worst incidents of a run, as a few lines for a terminal."""

from agent.alert_log import wording
from agent.report.digest import Digest
from models.tables.times import moment

_MOST_ROWS = 10
_HEADER = ("uid", "UTC", "what", "source", "target", "what came of it")


def table_lines(digest: Digest) -> list[str]:
    """In order of time, so that they tell the story."""
    worst = sorted(digest.incidents[:_MOST_ROWS], key=lambda incident: incident.start)
    spelling = "%H:%M:%S" if moment(digest.end).date() == moment(digest.start).date() else "%m-%d %H:%M"
    rows = [
        (
            wording.short_uid(incident),
            moment(incident.start).strftime(spelling),
            wording.title(incident),
            wording.source(incident),
            wording.target(incident),
            wording.outcome(incident),
        )
        for incident in worst
    ]
    widths = [max(map(len, column)) for column in zip(_HEADER, *rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (_HEADER, *rows)]
    if others := digest.by_attack.total() - len(rows):
        lines.append(f"and {others:,} of lower risk, which --report shows")
    return lines
