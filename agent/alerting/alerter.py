"""From scored snapshots to alert lines: incidents, suppression, the rate limit, and the reasons."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from agent.alerting.eve import Origin, eve_event
from agent.alerting.incidents.rate_limit import RateLimit
from agent.alerting.incidents.reports import Report
from agent.alerting.incidents.tracker import TimedReports, Tracker
from agent.alerting.wording import terminal_lines
from agent.outputs.ledger import Ledger
from agent.outputs.logs import OutputLog
from agent.policy import Policy
from featurize.schema import COLUMNS
from models.classes import CLASSES
from models.explain import Reason, explain, word_reason
from models.verdicts import SnapshotScores

Listener = Callable[[dict[str, Any]], None]


class Alerter:
    def __init__(
        self,
        policy: Policy,
        log: OutputLog,
        interfaces: Sequence[str] = (),
        capture_files: Mapping[int, str] | None = None,
    ) -> None:
        self.policy = policy
        self._origin = Origin(interfaces, {} if capture_files is None else capture_files)
        self.listeners: list[Listener] = []
        """Each is given the EVE event of every line, on the scoring thread. It must not wait or change it."""
        self.tracker = Tracker()
        self.opened: Counter[str] = Counter()
        """Incidents by class, apart from suppressed ones."""
        self.logins_succeeded = 0
        self.suppressed: Counter[str] = Counter()
        self.summarised: Counter[str] = Counter()
        self.ledger: Ledger | None = None
        self._log = log
        self._rate_limit = RateLimit()
        self._awaiting_end: set[int] = set()
        self._logins_counted: dict[int, int] = {}
        self._clock = 0

    def observe(self, snapshots: np.ndarray, scores: SnapshotScores) -> None:
        self._publish(self.tracker.observe(snapshots, scores, self.policy))
        self.advance(int(snapshots["snapshot_clock"][-1]))

    def advance(self, clock: int) -> None:
        self._clock = max(self._clock, clock)
        self._publish(self.tracker.advance(clock))
        self._write_summaries(clock)

    def finish(self) -> None:
        self._publish(self.tracker.finish(self._clock))
        self._write_summaries(None)

    def _publish(self, reports: TimedReports) -> None:
        for clock, report in reports:
            self._write_summaries(clock)
            self._count_logins(report)
            name = CLASSES[report.attack]
            if report.state == "ended" and report.incident in self._awaiting_end:
                self._awaiting_end.remove(report.incident)
                self._write(report)
            elif self._is_suppressed(report):
                self.suppressed[name] += 1
            else:
                self.opened[name] += report.state == "new"
                self._write_within_limit(report, clock)

    def _count_logins(self, report: Report) -> None:
        counted = self._logins_counted.pop(report.incident, 0)
        if report.logins_succeeded > counted and not self._is_suppressed(report):
            self.logins_succeeded += report.logins_succeeded - counted
            counted = report.logins_succeeded
        if counted and report.state != "ended":
            self._logins_counted[report.incident] = counted

    def _write_within_limit(self, report: Report, clock: int) -> None:
        exempt = report.is_summary or report.urgent
        if not (exempt or self._rate_limit.admit(report, clock, self.policy.max_alerts_per_minute)):
            self.summarised[CLASSES[report.attack]] += 1
        elif report.state == "ended" or report.incident in self._awaiting_end:
            self._write(report)
        else:
            self._awaiting_end.add(report.incident)
            self._write(
                replace(report, state="new")
            )  # to a reader it is, even if earlier ones were held back

    def _is_suppressed(self, report: Report) -> bool:
        # A reload may have added a rule since the incident opened.
        attacks = np.array([report.attack], np.uint8)
        return report.suppressed or self.policy.suppressions.match(report.example, attacks)[0]

    def _write_summaries(self, clock: int | None) -> None:
        for summary in self._rate_limit.summaries(clock):
            self._write(summary)

    def _write(self, report: Report) -> None:
        reasons = self._reasons(report)
        event = eve_event(report, reasons, self.policy, self._origin)
        if self.ledger and not self.ledger.admit_alert(event):
            return
        if self._log.file.is_terminal:
            text = terminal_lines(report, [reason.words for reason in reasons], event["ids"].get("asset", ""))
        else:
            text = json.dumps(event, separators=(",", ":")) + "\n"
        self._log.write(text.encode(), topic=CLASSES[report.attack])
        for listener in self.listeners:
            listener(event)

    def _reasons(self, report: Report) -> list[Reason]:
        reasons = explain(self.policy.model, report.record[0], report.attack)
        if report.logins_succeeded and report.example[0]["authenticated"]:
            login = word_reason(COLUMNS["authenticated"], 1)
            return [login, *(reason for reason in reasons if reason != login)][: max(len(reasons), 2)]
        return reasons
