"""The limit on alerts a minute. Reports beyond it are merged into one summary for each class."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from agent.alerting.incidents.reports import DistinctValues, Report
from agent.alerting.incidents.thresholds import RESERVED_SHARE, SUMMARY_AFTER
from featurize.schema import SECOND

_MINUTE = 60 * SECOND
_LISTED = 32  # keeps a line of IPv6 addresses within the 4,096 bytes that a pipe takes in one piece


@dataclass
class _Backlog:
    due: int
    alerts: int = 0
    latest: dict[int, Report] = field(default_factory=dict)
    """By incident, since a later report includes the counts of an earlier one."""


class RateLimit:
    """A token bucket that holds a minute's worth of alerts. Only prominent incidents may empty it."""

    def __init__(self) -> None:
        self._refilled_at = 0
        self._backlogs: dict[int, _Backlog] = {}

    def admit(self, report: Report, clock: int, per_minute: int) -> bool:
        """Whether this report may be written now. If not, it is kept for a summary."""
        refilled_at = max(self._refilled_at, clock) + _MINUTE // per_minute
        reserved = 0 if report.prominent else int(RESERVED_SHARE * per_minute) * (_MINUTE // per_minute)
        if refilled_at <= clock + _MINUTE - reserved:
            self._refilled_at = refilled_at
            return True
        backlog = self._backlogs.setdefault(report.attack, _Backlog(clock + SUMMARY_AFTER))
        backlog.alerts += 1
        backlog.latest[report.incident] = report
        return False

    def summaries(self, clock: int | None) -> Iterator[Report]:
        """Those due by `clock`, or all of them."""
        for attack, backlog in list(self._backlogs.items()):
            if clock is None or backlog.due <= clock:
                del self._backlogs[attack]
                yield _summarise(backlog)


def _summarise(backlog: _Backlog) -> Report:
    reports = sorted(backlog.latest.values(), key=lambda report: -report.connections)
    return replace(
        reports[0],
        scope="rate_limit",
        state="ended",
        incident=0,
        identity=f"rate limit {backlog.due} {reports[0].attack}",
        start=min(report.start for report in reports),
        end=max(report.end for report in reports),
        connections=sum(report.connections for report in reports),
        sources=_merge([report.sources for report in reports]),
        hosts=_merge([report.hosts for report in reports]),
        ports=_merge([report.ports for report in reports]),
        network=None,
        protocols=sorted({protocol for report in reports for protocol in report.protocols}),
        vlan_tags=max(report.vlan_tags for report in reports),
        open_ports=sorted({port for report in reports for port in report.open_ports})[:_LISTED],
        logins_succeeded=sum(report.logins_succeeded for report in reports),
        merged_into="",
        other_classes={},
        summarised_alerts=backlog.alerts,
    )


def _merge(parts: list[DistinctValues]) -> DistinctValues:
    """Only the first few values of each part are known, so the total is a lower bound."""
    values = list(dict.fromkeys(value for part in parts for value in part.first))
    return DistinctValues(max(len(values), *(part.total for part in parts)), values[:_LISTED])
