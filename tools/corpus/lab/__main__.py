"""python -m tools.corpus.lab --out DIR"""

import argparse
import csv
import os
import secrets
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

from tools.corpus.lab.scenarios import COMMAND_SECONDS, Scenario, load_scenarios

_UNSHARE = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
_SETUP_SECONDS = 180
_INTERRUPTED = 130
_PROJECT = Path(__file__).parents[3]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.corpus.lab", description="Record labelled traffic between isolated test hosts."
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="captures already there are kept"
    )
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="such as 'probe-nmap-*'")
    parser.add_argument("--jobs", type=int, default=16, metavar="N", help="recordings at once (default: 16)")
    args = parser.parse_args(arguments)
    scenarios = load_scenarios().values()
    chosen = [each for each in scenarios if any(fnmatch(each.name, pattern) for pattern in args.only)]
    if not chosen:
        parser.error(f"no scenario matches {' '.join(args.only)}")
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    if os.geteuid() != 0:
        parser.error("creating network namespaces needs root")
    folder = args.out.resolve()
    try:
        (folder / "logs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"{args.out}: {error.strerror}")
    missing = [each for each in chosen if not (folder / _capture_name(each)).exists()]
    try:
        with ThreadPoolExecutor(args.jobs) as pool:
            succeeded = list(pool.map(lambda scenario: _record(scenario, folder), missing))
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        _write_manifest(scenarios, folder)
    return 0 if all(succeeded) else 1


def _record(scenario: Scenario, folder: Path) -> bool:
    partial, log = folder / f".{scenario.name}.partial", folder / "logs" / f"{scenario.name}.log"
    limit = ["timeout", "--foreground", "--signal=KILL", str(COMMAND_SECONDS + _SETUP_SECONDS)]
    # A clean environment keeps the user's proxies, agents and settings away from the tools.
    environment = {"PATH": "/usr/sbin:/usr/bin", "TERM": "xterm", "PASSWORD": secrets.token_hex(5)}
    with log.open("w") as output:
        status = subprocess.run(
            [*limit, *_UNSHARE, sys.executable, "-m", "tools.corpus.lab.recording", scenario.name, partial],
            cwd=_PROJECT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ).returncode
    if status:
        partial.unlink(missing_ok=True)
    else:
        _write_labels(scenario, folder)
        partial.replace(folder / _capture_name(scenario))
    sys.stderr.write(f"{scenario.name}: {f'failed, see {log}' if status else 'recorded'}\n")
    return status == 0


def _write_labels(scenario: Scenario, folder: Path) -> None:
    rows = [("src_ip", "class"), ("", "normal")]
    if scenario.traffic_class != "normal":
        rows.append((scenario.client, scenario.traffic_class))
    _write_csv(folder / _labels_name(scenario), rows)


def _write_manifest(scenarios: Iterable[Scenario], folder: Path) -> None:
    rows = [
        (_capture_name(each), _labels_name(each), each.group, "recorded by corpus.lab")
        for each in scenarios
        if (folder / _capture_name(each)).exists()
    ]
    _write_csv(folder / "manifest.csv", [("capture", "labels", "group", "origin"), *rows])


def _capture_name(scenario: Scenario) -> str:
    return f"{scenario.name}.pcap.gz"


def _labels_name(scenario: Scenario) -> str:
    return f"{scenario.name}.labels.csv"


def _write_csv(path: Path, rows: Iterable[tuple[str, ...]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    sys.exit(main())
