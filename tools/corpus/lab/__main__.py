"""python -m tools.corpus.lab --out DIR"""

import argparse
import json
import os
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.corpus.lab.folder import Folder
from tools.corpus.lab.hosts import LabError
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
    try:
        folder = Folder(args.out.resolve(), list(scenarios))
    except OSError as error:
        parser.error(f"{args.out}: {error.strerror}")
    missing = [each for each in chosen if not folder.has(each)]
    folder.write_lists()
    try:
        with ThreadPoolExecutor(args.jobs) as pool:
            succeeded = list(pool.map(lambda scenario: _record(scenario, folder), missing))
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0 if all(succeeded) else 1


def _record(scenario: Scenario, folder: Folder) -> bool:
    log = folder.log(scenario)
    seconds = COMMAND_SECONDS * len(scenario.steps) + _SETUP_SECONDS
    limit = ["timeout", "--foreground", "--signal=KILL", str(seconds)]
    # A clean environment keeps the user's proxies, agents and settings away from the tools.
    environment = {"PATH": "/usr/sbin:/usr/bin", "TERM": "xterm", "PASSWORD": secrets.token_hex(5)}
    with log.open("w") as output, TemporaryDirectory() as scratch:
        capture, marks = Path(scratch, "capture"), Path(scratch, "marks")
        recorder = [sys.executable, "-m", "tools.corpus.lab.recording", scenario.name]
        failed = subprocess.run(
            [*limit, *_UNSHARE, *recorder, capture, marks],
            cwd=_PROJECT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        ).returncode
        if not failed:
            try:
                folder.add(scenario, capture.read_bytes(), json.loads(marks.read_text()))
            except LabError as error:
                failed = True
                output.write(f"{error}\n")
    sys.stderr.write(f"{scenario.name}: {f'failed, see {log}' if failed else 'recorded'}\n")
    return not failed


if __name__ == "__main__":
    sys.exit(main())
