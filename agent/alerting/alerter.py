"""From scored snapshots to alert lines: incidents, suppression, the rate limit, and the reasons."""

import json
from collections import Counter
from collections.abc import Sequence

import numpy as np

from agent.alerting.eve import eve_event
from agent.alerting.incidents.evidence import suppressed
from agent.alerting.incidents.rate_limit import RateLimit
from agent.alerting.incidents.reports import Report
from agent.alerting.incidents.tracker import TimedReports, Tracker
from agent.alerting.wording import terminal_lines
from agent.outputs.ledger import Ledger
from agent.outputs.logs import OutputLog
from agent.policy import Policy
from models.classes import CLASSES
from models.explain import explain
from models.verdicts import SnapshotScores


class Alerter:
    def __init__(self, policy: Policy, log: OutputLog, interfaces: Sequence[str] = ()) -> None:
        self.policy = policy
        self.tracker = Tracker()
        self.suppressed: Counter[str] = Counter()
        self.summarised: Counter[str] = Counter()
        self.ledger: Ledger | None = None
        self._log = log
        self._interfaces = interfaces
        self._rate_limit = RateLimit()
        self._clock = 0

    def observe(self, snapshots: np.ndarray, scores: SnapshotScores) -> None:
        if scores.verdicts.any():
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
            if self._is_suppressed(report):
                self.suppressed[CLASSES[report.attack]] += 1
            elif report.is_summary or self._rate_limit.admit(
                report, clock, self.policy.max_alerts_per_minute
            ):
                self._write(report)
            else:
                self.summarised[CLASSES[report.attack]] += 1

    def _is_suppressed(self, report: Report) -> bool:
        # A reload may have added a rule since the incident opened.
        return (
            report.suppressed
            or suppressed(report.example, np.array([report.attack]), self.policy.suppress)[0]
        )

    def _write_summaries(self, clock: int | None) -> None:
        for summary in self._rate_limit.summaries(clock):
            self._write(summary)

    def _write(self, report: Report) -> None:
        reasons = explain(self.policy.model, report.example[0], report.attack)
        if self._log.file.is_terminal:
            text = terminal_lines(report, [words for _, _, words in reasons])
        else:
            event = eve_event(report, reasons, self.policy, self._interfaces)
            if self.ledger and not self.ledger.admit_alert(event):
                return
            text = json.dumps(event, separators=(",", ":")) + "\n"
        self._log.write(text.encode(), topic=CLASSES[report.attack])
