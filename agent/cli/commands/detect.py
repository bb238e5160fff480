"""The main command: score traffic and raise alerts."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli.hangups import release_hangups
from agent.cli.messages import say
from agent.cli.settings import Settings, add_options, load_settings
from agent.errors import SettingsError

if TYPE_CHECKING:
    from agent.policy import Policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument("--config", type=Path, metavar="FILE", help="the same settings in TOML; flags win")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args)
    if not (settings.pcap or settings.is_service):
        raise SettingsError("nothing to read: give --pcap, --interface or --follow (see ids-agent --help)")
    if not settings.is_service:
        release_hangups()
    from agent.cli.startup import announce_compiling
    from agent.policy import load_policy

    if settings.is_service:
        from agent import service

        with announce_compiling(alerts=True, service=True):
            return service.run(settings, partial(load_settings, args))
    policy = load_policy(settings)
    sliding = policy.model.reads_sliding_windows
    with announce_compiling(alerts=True, records=bool(settings.records), sliding_windows=sliding):
        return _read_captures(settings, policy)


def _read_captures(settings: Settings, policy: "Policy") -> int:
    from agent.cli.reading import Reading
    from agent.notifications.dispatcher import notifying
    from agent.outputs import open_outputs
    from agent.outputs.state_file import restore_state, save_state
    from agent.outputs.summary import summary_lines
    from agent.pipeline import Pipeline
    from agent.report.run import RunReport

    with ExitStack() as stack:
        if settings.metrics:
            from agent.service.endpoint import MetricsServer

            server = stack.enter_context(MetricsServer(settings.metrics))
        reading = Reading(settings.pcap, settings.filter)
        outputs = stack.enter_context(open_outputs(settings))
        pipeline = Pipeline(
            policy,
            outputs,
            max_connections=settings.max_connections,
            capture_files=reading.file_names,
            packet_filter=reading.packet_filter,
        )
        if settings.state:
            restore_state(
                settings.state, pipeline.extractor.import_state, lambda text: say(f"warning: {text}")
            )
        report = RunReport(settings, pipeline)
        dispatcher = stack.enter_context(notifying(pipeline, lambda text: say(f"warning: {text}")))
        if settings.metrics or settings.metrics_file:
            from agent.metrics import build_registry, write_metrics_file
            from agent.notifications.metrics import NotificationCollector

            registry = build_registry(pipeline, NotificationCollector(dispatcher))
        if settings.metrics:
            server.start(registry)
        with reading.frames() as frames:
            pipeline.run(report.watch(frames), live=reading.is_pipe)
        pipeline.dropped = reading.dropped
    status = reading.conclude(summary_lines(pipeline.totals()))
    if settings.state:
        save_state(settings.state, pipeline.extractor.export_state())
    if settings.metrics_file:
        write_metrics_file(registry, settings.metrics_file)
    report.finish(reading.problems)
    return status
