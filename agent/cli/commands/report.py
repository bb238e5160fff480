"""One HTML page about the incidents in alert logs."""

import argparse
import re
import time
from pathlib import Path

from agent.cli.messages import counted, say
from agent.errors import InputError, SettingsError
from models.tables.times import parse_time

_AGE = re.compile(r"(\d{1,9}) ?([mhdw])")
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--alerts",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="alert logs, which may be compressed; - for a pipe",
    )
    parser.add_argument(
        "--since",
        metavar="TIME",
        help="leave out incidents that were over before this time (UTC), or this long ago, such as 12h or 7d",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.html", help="the page to write")


def run(args: argparse.Namespace) -> int:
    from agent.alert_log.reader import AlertLog
    from agent.outputs.files import refuse_overwriting
    from agent.report.digest import Digest
    from agent.report.page import Provenance, write_page

    since = 0 if args.since is None else _parse_since(args.since.strip())
    refuse_overwriting(args.out, args.alerts)
    log, digest, has_alerts = AlertLog(args.alerts), Digest(), False
    for incident in log.incidents():
        has_alerts = True
        if incident.end >= since:
            digest.add(incident)
    digest.finish()
    problems = []
    if log.other_lines:
        if not has_alerts:
            raise InputError(f"{', '.join(map(str, args.alerts))}: no line is an alert of ours, in EVE JSON")
        problems.append(f"passed over {counted(log.other_lines, 'line')} that held no alert of ours")
        say(f"warning: {problems[0]}")
    write_page(args.out, digest, Provenance(args.alerts, problems=problems, since=since))
    say(f"{args.out}: {counted(digest.by_attack.total(), 'incident')}")
    return 0


def _parse_since(text: str) -> int:
    if age := _AGE.fullmatch(text):
        return max(time.time_ns() - int(age[1]) * _UNIT_SECONDS[age[2]] * 10**9, 0)
    try:
        return parse_time(text)
    except ValueError as error:
        raise SettingsError(f"--since: {error}, or an age such as 12h") from None
