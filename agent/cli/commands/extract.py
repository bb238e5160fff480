"""Write one incident's packets as a capture of their own."""

import argparse
from pathlib import Path

from agent.cli.settings import add_options, load_settings
from agent.errors import SettingsError

_SCORING = ("filter", "model", "costs", "home_networks", "suppress", "max_connections")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, ["pcap"])
    parser.add_argument(
        "--incident", required=True, metavar="UID", help="its uid, the start of that, or an alert's flow_id"
    )
    parser.add_argument(
        "--alerts", metavar="FILE", help="the alert log to find it in (default: score the capture again)"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the pcapng to write; - for a pipe"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="a sensor's settings, for its alert log")
    add_options(parser.add_argument_group("to score again as the first run did"), _SCORING)


def run(args: argparse.Namespace) -> int:
    settings = load_settings(args)
    if not settings.pcap:
        raise SettingsError("which capture? Give --pcap")
    from agent.cli.startup import announce_compiling

    with announce_compiling(alerts=True):
        from agent.extraction.run import extract

        return extract(settings, args.incident, args.out)
