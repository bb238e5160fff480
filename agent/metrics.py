"""Prometheus metrics. The pipeline keeps plain counts, and they are read only when scraped."""

import errno
import os
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from agent.cli.messages import PROGRAM, printable
from agent.errors import InputError
from agent.outputs.files import replace_atomically, stream_named
from agent.outputs.summary import FEWEST_WITHOUT_REPLY
from agent.pipeline import Pipeline
from agent.statistics import DELAY_BUCKETS
from featurize.schema import SECOND
from models.classes import ATTACKS, CLASSES, NORMAL

_READABLE_BY_ALL = 0o644
_OUTPUTS = ("alerts", "records")
_MATRIX_AXES = ("actual", "predicted")


def build_registry(pipeline: Pipeline, *extra: Collector) -> CollectorRegistry:
    registry = CollectorRegistry()
    for collector in (_PipelineCollector(pipeline), *extra):
        registry.register(collector)
    return registry


def write_metrics_file(registry: CollectorRegistry, path: Path) -> None:
    """A new file can be read by all, whatever the umask, since node_exporter runs as another user."""
    is_pipe = path.is_fifo() and not stream_named(path)
    with replace_atomically(path) as draft:
        if is_pipe:
            _write_unless_unread(draft, generate_latest(registry))
        else:
            draft.write_bytes(generate_latest(registry))
            if not path.exists():
                draft.chmod(_READABLE_BY_ALL)


def _write_unless_unread(pipe: Path, text: bytes) -> None:
    try:
        with os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as file:
            file.write(text)
    except OSError as error:
        if error.errno in (errno.ENXIO, errno.EAGAIN):
            raise InputError(f"{pipe}: cannot write: nothing is reading this pipe") from None
        raise


def counter(name: str, meaning: str, values: Any, *labels: str) -> Metric:
    """`values` is one number or, with labels, a mapping from their values to numbers."""
    return _filled(CounterMetricFamily(f"ids_{name}", meaning, labels=labels), values)


def gauge(name: str, meaning: str, values: Any, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"ids_{name}", meaning, labels=labels), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Any) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(
            [printable(part) for part in ([key] if isinstance(key, str) else key)], float(value)
        )
    return family


def _by_attack(counts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: counts.get(name, 0) for name in ATTACKS}


def _by_class(values: np.ndarray) -> dict[str, Any]:
    return dict(zip(CLASSES, values.tolist(), strict=True))


def _by_cell(matrix: np.ndarray) -> dict[tuple[str, str], Any]:
    return {(CLASSES[row], CLASSES[column]): value for (row, column), value in np.ndenumerate(matrix)}


class _PipelineCollector(Collector):
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._version = version(PROGRAM)

    def collect(self) -> Iterator[Metric]:
        for group in (_packets, _table, _verdicts, _labels, _alerts, _outputs, _policy):
            yield from group(self._pipeline)
        yield gauge("build_info", "The running version.", {self._version: 1}, "version")


def _packets(pipeline: Pipeline) -> Iterator[Metric]:
    decoder, latest = pipeline.decoder, pipeline.meter.last_packet_time / SECOND
    yield counter("packets", "Packets read.", decoder.packets + pipeline.filtered)
    skipped = decoder.skipped | {"filtered": pipeline.filtered}
    yield counter("packets_skipped", "Packets read but in no connection.", skipped, "reason")
    yield counter("packets_dropped", "Packets lost before they were read.", pipeline.dropped)
    yield gauge("last_packet_timestamp_seconds", "Time of the latest packet; 0 before the first.", latest)


def _table(pipeline: Pipeline) -> Iterator[Metric]:
    table = pipeline.extractor
    yield gauge("open_connections", "Connections in the table.", table.open_connections)
    yield gauge(
        "connection_table_capacity", "Connections that the table holds.", pipeline.meter.max_connections
    )
    yield counter("connections_evicted", "Connections ended early by a full table.", table.evictions)
    one_way = 1.0 if table.connections_without_reply >= FEWEST_WITHOUT_REPLY else table.one_way_share
    yield gauge(
        "one_way_ratio", "Share of recent TCP streams seen in one direction; 1 with no reply.", one_way
    )
    yield counter("window_entries_forgotten", "Connections dropped early by a full window.", table.forgotten)


def _verdicts(pipeline: Pipeline) -> Iterator[Metric]:
    sums = pipeline.statistics
    yield counter("connections", "Scored connections.", _by_class(sums.connections), "verdict")
    yield counter("expected_misses", "Passed connections that were probably hostile.", sums.expected_misses)
    yield counter(
        "expected_false_alarms", "Flagged connections that were probably normal.", sums.expected_false_alarms
    )
    bounds = [*map(str, DELAY_BUCKETS), "+Inf"]
    yield HistogramMetricFamily(
        "ids_verdict_delay_seconds",
        "From a connection's first packet to its first verdict.",
        buckets=list(zip(bounds, sums.delays.cumsum().tolist(), strict=True)),
        sum_value=sums.delay_sum,
    )


def _labels(pipeline: Pipeline) -> Iterator[Metric]:
    confusion = pipeline.confusion_counter.confusion.copy()
    misses, false_alarms = (
        _by_attack(_by_class(confusion[:, NORMAL])),
        _by_attack(_by_class(confusion[NORMAL])),
    )
    yield counter("misses", "Connections labelled this class, with the verdict normal.", misses, "class")
    yield counter("false_alarms", "Connections labelled normal, with this verdict.", false_alarms, "class")
    for name, meaning, counts in (
        ("false_incidents", "Incidents marked false.", pipeline.confusion_counter.false_incidents),
        ("missed_attacks", "Attacks marked missed.", pipeline.confusion_counter.missed_attacks),
    ):
        yield counter(name, meaning, _by_attack(counts), "class")
    yield counter("labelled_connections", "The confusion matrix.", _by_cell(confusion), *_MATRIX_AXES)
    yield counter(
        "misclassification_cost",
        "Cost of the labelled connections' verdicts.",
        pipeline.confusion_counter.cost,
    )


def _alerts(pipeline: Pipeline) -> Iterator[Metric]:
    alerter = pipeline.alerter
    for name, meaning, counts in (
        ("incidents", "Incidents opened.", alerter.opened),
        ("alerts", "Alert lines written.", pipeline.outputs.alerts.written),
        ("alerts_suppressed", "Alerts that a suppression held back.", alerter.suppressed),
        ("alerts_summarised", "Alerts over the rate limit, merged into a summary.", alerter.summarised),
    ):
        yield counter(name, meaning, _by_attack(counts), "class")
    yield counter("logins_succeeded", "Logins that a guessing source won.", alerter.logins_succeeded)
    yield gauge(
        "open_incidents", "Incidents that were reported and have not ended.", alerter.tracker.open_incidents
    )


def _outputs(pipeline: Pipeline) -> Iterator[Metric]:
    logs, zeros = pipeline.outputs.logs.items(), dict.fromkeys(_OUTPUTS, 0)
    errors = zeros | {name: log.errors for name, log in logs}
    lost = zeros | {name: log.lost for name, log in logs}
    yield counter("output_errors", "Failures to write or reopen a log.", errors, "output")
    yield counter("output_lines_lost", "Lines that could not be written.", lost, "output")


def _policy(pipeline: Pipeline) -> Iterator[Metric]:
    model, costs = pipeline.policy.model, pipeline.policy.costs
    yield gauge("model_info", "The model in force.", {(model.name, model.method): 1}, "name", "method")
    yield gauge("costs_info", "The cost matrix in force.", {costs.name: 1}, "name")
    yield gauge("cost", "Each entry of the cost matrix in force.", _by_cell(costs.values), *_MATRIX_AXES)
