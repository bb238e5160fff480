"""Starting a sensor, and stopping it without losing anything."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from prometheus_client import ProcessCollector

from agent.cli.hangups import release_hangups
from agent.cli.settings import Settings
from agent.cli.warm_up import warm_up
from agent.labels.feedback.confusion import FeedbackCounter
from agent.metrics import build_registry, write_metrics_file
from agent.notifications.dispatcher import notifying
from agent.notifications.metrics import NotificationCollector
from agent.outputs import open_outputs
from agent.outputs.summary import summary_lines
from agent.pipeline import Pipeline
from agent.policy import load_policy
from agent.service.endpoint import DEFAULT_ENDPOINT, MetricsServer
from agent.service.following import Following
from agent.service.journal import Journal
from agent.service.metrics import ServiceCollector
from agent.service.reload import Reloader
from agent.service.saving import Savers
from agent.service.sensor import Sensor
from agent.service.sources import Interfaces
from agent.service.state import StateKeeper
from agent.service.systemd import Notifier
from featurize.capture.live.blocks import compile_walk

log = logging.getLogger(__name__)

_SWITCH_SECONDS = 0.0005
"""After each compiled call a stage waits this long for the interpreter, if another thread has it."""


def run(settings: Settings, read_settings: Callable[[], Settings]) -> int:
    """Run until SIGTERM or SIGINT. `read_settings` is called again on each SIGHUP."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    journal = Journal()
    with journal.installed():
        _serve(settings, read_settings)
    if journal.is_stuck:
        os._exit(0)  # Python would wait for ever to flush standard error
    return 0


def _serve(settings: Settings, read_settings: Callable[[], Settings]) -> None:
    notifier = Notifier()
    reloader = Reloader(settings, read_settings, notifier)
    signal.signal(signal.SIGHUP, lambda *_: reloader.request())
    release_hangups()
    _on_stop(partial(os._exit, 0))  # nothing is captured yet, and compiling cannot be interrupted
    savers = Savers()
    with ExitStack() as stack:
        # Whatever can be wrong comes to light before the wait for the compiler.
        policy = load_policy(settings)
        source = Following(settings, settings.follow, savers) if settings.follow else Interfaces(settings)
        state = StateKeeper(settings, source, savers)
        server = stack.enter_context(MetricsServer(settings.metrics or DEFAULT_ENDPOINT))
        outputs = stack.enter_context(open_outputs(settings))
        warm_up(policy)
        compile_walk()
        confusion_counter = FeedbackCounter(settings.history, policy.labels)
        pipeline = Pipeline(
            policy,
            outputs,
            max_connections=settings.max_connections,
            confusion_counter=confusion_counter,
            interfaces=source.names,
            capture_files=source.file_names,
            packet_filter=source.packet_filter,
            ledger=source.ledger,
            watch=source.watch,
        )
        dispatcher = stack.enter_context(notifying(pipeline, log.warning))
        state.restore(pipeline.extractor)
        source.start(outputs)
        sensor = Sensor(source, pipeline, confusion_counter, reloader, notifier, state)
        _on_stop(sensor.stop)
        collectors = (
            ServiceCollector(source, reloader, confusion_counter, savers, outputs),
            NotificationCollector(dispatcher),
        )
        if settings.metrics_file:
            # Without the process's series, which would clash with node_exporter's own.
            save_metrics = partial(
                write_metrics_file, build_registry(pipeline, *collectors), settings.metrics_file
            )
            if not settings.metrics_file.is_fifo():  # whose reader may come and go
                save_metrics()
            savers.keep("metrics", save_metrics)
        server.start(build_registry(pipeline, *collectors, ProcessCollector(registry=None)), sensor.problems)
        savers.start()
        log.info("%s; metrics at http://%s/metrics", source.description, server.endpoint)
        notifier.ready(source.description)
        sensor.run()
    source.finish(savers)
    for line in summary_lines(pipeline.totals()):
        log.info("%s", line)


def _on_stop(action: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())
