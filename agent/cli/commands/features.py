"""Print unscored connection records."""

import argparse

from agent.cli.messages import counted
from agent.cli.settings import STANDARD_STREAM, add_options, load_settings
from agent.errors import SettingsError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, ["pcap", "max_connections"])
    parser.add_argument(
        "--format",
        choices=["csv", "kdd"],
        default="csv",
        help="csv: every column, with a header (the default); kdd: the 41 columns of KDD-99, with none",
    )


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args)
    if not settings.pcap:
        raise SettingsError("nothing to read: give --pcap (see ids-agent features --help)")
    from agent.cli.reading import Reading
    from agent.cli.startup import announce_compiling
    from agent.outputs.line_file import LineFile
    from agent.outputs.logs import OutputLog
    from agent.outputs.records import RecordFormat
    from agent.outputs.summary import meter_totals, packet_lines
    from featurize.flow_meter import FlowMeter

    with announce_compiling(scores=False, records=True):
        reading, meter = Reading(settings.pcap), FlowMeter(settings.max_connections)
        record_format = RecordFormat(kdd=args.format == "kdd")
        log = OutputLog(LineFile(STANDARD_STREAM), "standard output")
        log.write(record_format.header, 0)
        with reading.frames(show_progress=not log.file.is_terminal) as frames:
            for snapshots in meter.snapshots(frames, prompt=reading.is_pipe):
                for text, lines in record_format.lines(snapshots):
                    log.write(text, lines)
    return reading.conclude([*packet_lines(meter_totals(meter)), counted(log.written.total(), "connection")])
