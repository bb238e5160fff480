"""Whole processes timed in turns, so that a busy spell on the machine hits each of them alike."""

import shlex
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

AGENT = shlex.quote(str(Path(sys.executable).with_name("ids-agent")))
LONGEST_RUN_SECONDS = 150
_TIMED_OUT = 124


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    cut_short: bool = False


def time_in_turns(commands: Mapping[str, str], turns: int) -> dict[str, Timing]:
    """Median wall and CPU time, and peak memory of shell commands. Each starts in an empty folder."""
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(turns):
        for name, command in commands.items():
            if not any(run.cut_short for run in runs[name]):
                runs[name].append(time_once(command))
    return {
        name: Timing(
            median(run.seconds for run in each),
            median(run.cpu_seconds for run in each),
            max(run.megabytes for run in each),
            each[-1].cut_short,
        )
        for name, each in runs.items()
    }


def time_once(command: str) -> Timing:
    # GNU time starts the command, because a child of this process would inherit its peak memory.
    limited = ["time", "--format=%U %S %M", "timeout", str(LONGEST_RUN_SECONDS), "sh", "-c", command]
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        run = subprocess.run(
            limited, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        seconds = time.perf_counter() - start
    if run.returncode not in (0, _TIMED_OUT):
        sys.exit(f"{command} failed: {run.stderr}")
    user, system, kibibytes = map(float, run.stderr.split()[-3:])
    return Timing(seconds, user + system, kibibytes * 1024 / 1e6, cut_short=run.returncode == _TIMED_OUT)


def quoted(path: Path) -> str:
    return shlex.quote(str(path.resolve()))
