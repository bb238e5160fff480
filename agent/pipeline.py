"""Frames in; alerts, records and counts out. Files, pipes and live capture all go this one way."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from agent.alerting.alerter import Alerter
from agent.labels.confusion import ConfusionCounter
from agent.outputs import Outputs
from agent.outputs.ledger import Ledger
from agent.outputs.records import RecordFormat
from agent.outputs.summary import Totals, meter_totals
from agent.policy import Policy
from agent.statistics import Statistics
from featurize.capture.filtering.packet_filter import PacketFilter
from featurize.flow_meter import Checkpoint, Extracted, FlowMeter, Traffic
from models.classes import CLASSES
from models.verdicts import Verdicts


class Pipeline:
    """Call `run` once, or else `feed` and then `finish`. `reconfigure` belongs to the same thread."""

    def __init__(
        self,
        policy: Policy,
        outputs: Outputs,
        *,
        max_connections: int | None = None,
        confusion_counter: ConfusionCounter | None = None,
        interfaces: Sequence[str] = (),
        capture_files: Mapping[int, str] | None = None,
        packet_filter: PacketFilter | None = None,
        ledger: Ledger | None = None,
        watch: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        """`interfaces` or `capture_files` name each frame's `interface`. `watch` gets the snapshots."""
        self.outputs = outputs
        self.packet_filter = packet_filter
        """The one that the source applies, whose rejections count as skipped packets."""
        self.meter = FlowMeter(max_connections)
        self.decoder, self.extractor = self.meter.decoder, self.meter.extractor
        self.confusion_counter = ConfusionCounter() if confusion_counter is None else confusion_counter
        self.alerter = Alerter(policy, outputs.alerts, interfaces, capture_files)
        tracker = self.alerter.tracker  # through `self`, a cycle would keep a finished run's tables alive
        self.statistics = Statistics(lambda: tracker.hindsight_misses)
        self.dropped = 0
        """Packets lost before they were read, which only the source can know."""
        self._verdicts = Verdicts(policy.model, policy.costs)
        self._record_format = RecordFormat(scored=True)
        self._is_live = bool(interfaces)
        self._keeps_history = confusion_counter is not None
        self._watch = watch
        self._ledger = self.alerter.ledger = ledger
        self.reconfigure(policy)

    @property
    def filtered(self) -> int:
        return self.packet_filter.rejected if self.packet_filter else 0

    def reconfigure(self, policy: Policy) -> None:
        """Apply to every snapshot from now on. Connections, incidents and counts carry over."""
        self.policy = self.alerter.policy = policy
        self._verdicts.model = policy.model
        self.extractor.fills_sliding_columns = (
            bool(self.outputs.records) or policy.model.reads_sliding_windows
        )
        self._verdicts.costs = self.confusion_counter.costs = policy.costs
        self._verdicts.assets = self.confusion_counter.assets = policy.assets
        self.confusion_counter.relabel(policy.labels)

    def feed(self, traffic: Traffic) -> None:
        self._take(self.meter.feed(traffic))

    def finish(self) -> None:
        """Score what is still open, and report what is still unreported."""
        self._take(self.meter.finish())
        self.alerter.finish()

    def run(self, source: Iterable[Traffic], live: bool = False) -> None:
        self._take(self.meter.run(source, live))
        self.alerter.finish()

    def totals(self) -> Totals:
        return meter_totals(self.meter) + Totals(
            packets=self.filtered,
            skipped=Counter(filtered=self.filtered),
            dropped=self.dropped,
            connections=Counter(dict(zip(CLASSES, self.statistics.connections.tolist(), strict=True))),
            alerts=self.outputs.alerts.written.copy(),
            suppressed=self.alerter.suppressed.total(),
            summarised=self.alerter.summarised.total(),
            lost_lines=sum(log.lost for log in self.outputs.logs.values()),
            expected_misses=self.statistics.expected_misses,
            expected_false_alarms=self.statistics.expected_false_alarms,
            label_files=int(self.policy.labels is not None),
            confusion=self.confusion_counter.confusion.copy(),
        )

    def _take(self, extracted: Iterable[Extracted]) -> None:
        for item in extracted:
            if isinstance(item, int):
                self.alerter.advance(item)
            elif isinstance(item, Checkpoint):
                item.when_scored()
            else:
                self._score(item)

    def _score(self, snapshots: np.ndarray) -> None:
        scores = self._verdicts.score(snapshots)
        self.alerter.observe(snapshots, scores)
        self.statistics.add_records(snapshots, scores)
        scored_at = time.time_ns() if self._is_live else snapshots["snapshot_time"]
        self.statistics.add_delays((scored_at - snapshots["start"])[snapshots["first"]])
        if self._keeps_history or self.policy.labels is not None:
            final = snapshots["final"].copy()
            self.confusion_counter.add(snapshots.compress(final), scores.verdicts[final])
        if records := self.outputs.records:
            rows = self._ledger.admit_records(snapshots) if self._ledger else None
            for text, lines in self._record_format.lines(
                snapshots, scores.verdicts, scores.probabilities, rows
            ):
                records.write(text, lines)
        if self._watch:
            self._watch(snapshots)
