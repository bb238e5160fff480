"""The report as one HTML page, which runs no script and fetches nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from agent.alert_log import wording
from agent.alert_log.incident import Incident
from agent.cli.messages import counted, printable
from agent.outputs.files import replace_atomically
from agent.outputs.line_file import LOG_MODE
from agent.report.digest import Digest
from agent.report.timeline import Axis, columns
from models.tables.reader import first_few

if TYPE_CHECKING:
    from agent.report.coverage import Check

_MOST_LISTED, _MOST_DETAILED, _MOST_LANES = 5000, 25, 10
_MOST_STORIES, _MOST_STEPS, _MOST_HOSTS, _MOST_PROBLEMS = 100, 6, 10, 20


@dataclass(frozen=True)
class Provenance:
    """What the incidents were found in."""

    paths: Sequence[Path]
    checks: Sequence["Check"] = ()
    """Empty for alert logs, which say nothing of the packets."""
    problems: Sequence[str] = ()
    since: int = 0
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True)
class Story:
    source: str
    steps: list[Incident]
    """Its worst incidents, in order of time."""
    left_out: int


def write_page(path: Path, digest: Digest, origin: Provenance) -> None:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "printable": printable, "number": "{:,}".format}
    axis = Axis(min(digest.start, origin.start or digest.start), max(digest.end, origin.end or 0))
    total = digest.by_attack.total()
    page = environment.get_template("page.html").generate(
        say=wording,
        names=first_few([printable(each.name or str(each)) for each in origin.paths]),
        origin=origin,
        problems=origin.problems[:_MOST_PROBLEMS],
        digest=digest,
        total=total,
        axis=axis,
        columns=columns(digest, axis) if total > _MOST_LANES else [],
        lanes=sorted(digest.incidents[:_MOST_LANES], key=lambda incident: incident.start),
        stories=_stories(digest),
        detailed=digest.incidents[:_MOST_DETAILED],
        listed=digest.incidents[_MOST_DETAILED:_MOST_LISTED],
        most_hosts=_MOST_HOSTS,
    )
    with replace_atomically(path, LOG_MODE) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(page)


def _stories(digest: Digest) -> list[Story]:
    """Of the sources that did more than one thing, or got in: those with the worst incidents."""
    by_source = defaultdict(list)
    for incident in digest.incidents:
        if incident.attacker:
            by_source[incident.attacker].append(incident)
    notable = (each for each in by_source.values() if len(each) > 1 or each[0].logins_succeeded)
    return [_story(incidents) for incidents in islice(notable, _MOST_STORIES)]


def _story(incidents: list[Incident]) -> Story:
    """The worst of each kind comes first, so that many runs of guessing cannot crowd out the one scan."""
    worst = {each.kind or each.attack: each for each in reversed(incidents)}
    steps = sorted(incidents, key=lambda each: each is not worst[each.kind or each.attack])[:_MOST_STEPS]
    return Story(incidents[0].src_ip, sorted(steps, key=lambda each: each.start), len(incidents) - len(steps))
