"""Reports in words."""

from agent.alerting.incidents.reports import DistinctValues, Report
from agent.alerting.kinds import kind_of
from agent.cli.messages import counted, printable
from featurize.schema import SECOND
from models.classes import CLASSES, DOS, NORMAL
from models.tables.times import moment

_ERASE_LINE = "\r\x1b[K"  # a progress bar may be there; it redraws itself below
_NAMED_PORTS, _NAMED_OPEN_PORTS = 3, 12
_SUREST = 0.99  # rounding to 100% would claim a certainty that the model never has


def headline(report: Report) -> str:
    """Such as `412 connections from 10.0.0.9 to 10.0.0.5 on 412 ports in 2.1 s`."""
    words = f"{counted(report.connections, 'connection')} from {_one_or_count(report.sources, 'source')}"
    words += f" to {_one_or_count(report.hosts, 'host')}"
    if report.ports.total > _NAMED_PORTS:
        words += f" on {counted(report.ports.total, 'port')}"
    elif report.ports.total:
        words += f" on port{'s' * (report.ports.total > 1)} {', '.join(map(str, report.ports.first))}"
    words += f" in {_duration(report.end - report.start)}"
    if report.summarised_alerts:
        return f"{counted(report.summarised_alerts, 'alert')} over the rate limit: {words}"
    return f"from outside: {words}" if report.scope == "outside" else words


def outcome(report: Report) -> str:
    """What came of it, if that is known."""
    if report.logins_succeeded:
        return f"{counted(report.logins_succeeded, 'login')} succeeded"
    if ports := report.open_ports:
        more = " and more" * (len(ports) > _NAMED_OPEN_PORTS)
        return f"found open: {', '.join(map(str, ports[:_NAMED_OPEN_PORTS]))}{more}"
    if report.attack == DOS:
        return f"peak {report.peak_packets:,.0f} packets/s, {report.peak_bits / 1e6:,.2f} Mbit/s"
    return ""


def terminal_lines(report: Report, reasons: list[str], asset: str = "") -> str:
    state = "" if report.state == "new" else f" ({report.state})"
    title = f"{moment(report.end):%Y-%m-%d %H:%M:%S} UTC  {CLASSES[report.attack]}{state}: {headline(report)}"
    probability = 1 - report.probabilities[NORMAL]
    chance = f"over {_SUREST:.0%} likely" if probability > _SUREST else f"{probability:.0%} likely"
    kind = kind_of(report).title + (f" against {printable(asset)}" if asset else "")
    details = filter(None, [kind, outcome(report), chance, *reasons])
    return f"{_ERASE_LINE}{title}\n    {'; '.join(details)}\n"


def _duration(nanoseconds: int) -> str:
    seconds = nanoseconds / SECOND
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{max(1, round(seconds * 1000))} ms"


def _one_or_count(values: DistinctValues, noun: str) -> str:
    return str(values.first[0]) if values.total == 1 else counted(values.total, noun)
