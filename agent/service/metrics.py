"""The metrics that only a service has."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from agent.labels.feedback.confusion import FeedbackCounter
from agent.metrics import counter, gauge
from agent.outputs import Outputs
from agent.service.reload import Reloader
from agent.service.saving import Savers
from agent.service.sources import TrafficSource
from featurize.schema import SECOND


@dataclass(eq=False)
class ServiceCollector(Collector):
    source: TrafficSource
    reloader: Reloader
    confusion_counter: FeedbackCounter
    savers: Savers
    outputs: Outputs

    def collect(self) -> Iterator[Metric]:
        yield from self.source.metrics()
        yield from _reloads(self.reloader)
        yield from _feedback(self.confusion_counter)
        blocked = {name: name in self.outputs.problems for name in ("alerts", "records")}
        yield gauge("output_blocked", "1 while this log cannot be written.", blocked, "output")
        yield counter("state_file_errors", "Failures to save a file.", self.savers.errors, "file")


def _reloads(reloader: Reloader) -> Iterator[Metric]:
    yield counter("reloads", "Reloads that were asked for.", reloader.results, "result")
    yield gauge("last_reload_successful", "0 if the last reload was rejected.", reloader.succeeded)
    yield gauge(
        "last_reload_success_timestamp_seconds",
        "When the settings in force were read.",
        reloader.last_success,
    )
    yield gauge(
        "labels_last_load_successful", "0 if the labels file was rejected.", reloader.labels_succeeded
    )


def _feedback(confusion_counter: FeedbackCounter) -> Iterator[Metric]:
    history = confusion_counter.history
    yield gauge("label_rows", "Rows of labels in force.", len(confusion_counter.labels or ()))
    yield gauge(
        "label_rows_unmatched", "Rows that have labelled no connection.", confusion_counter.unmatched_rows
    )
    yield counter(
        "label_corrections", "Changes to the label of a counted connection.", confusion_counter.corrections
    )
    yield gauge("feedback_history_connections", "Past connections that a new label can reach.", len(history))
    yield gauge(
        "feedback_reach_timestamp_seconds",
        "When the oldest of those ended; 0 if none.",
        history.reach / SECOND,
    )
