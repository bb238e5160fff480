"""Records one scenario, as the first process of fresh namespaces: when it ends, all that it started ends."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tools.corpus.lab.hosts import (
    CLIENT_LINK,
    WORK,
    LabError,
    connect_hosts,
    make_private_files,
    require_isolation,
    start_services,
)
from tools.corpus.lab.scenarios import COMMAND_SECONDS, Scenario, Step, load_scenarios

_MOST_PACKETS = 200_000
_TIMED_OUT = 124
_SETTLE_SECONDS = 1.5
# Neighbour discovery and multicast reports belong to the link, not to the scenario.
_FILTER = "ip or (ip6 and not ip6 multicast and not (icmp6 and ip6[40] >= 133))"


def record(scenario: Scenario, capture: Path, marks: Path) -> None:
    """Writes the packets to `capture`, and to `marks` the times at which each step's rounds began."""
    if os.getpid() != 1:
        raise LabError("refusing to run outside the recorder's namespaces; use python -m tools.corpus.lab")
    require_isolation()
    # Opened first, since the private mounts may hide their folder.
    with capture.open("wb") as capture_file, marks.open("w") as marks_file:
        make_private_files()
        os.environ.update(connect_hosts(scenario))
        start_services(scenario.services)
        raw = WORK / "capture.pcap"
        tcpdump = _start_capture(raw, scenario.snap_length)
        os.environ["BASH_ENV"] = "/etc/lab/functions.sh"
        if scenario.has_attack and "web" in scenario.services:
            subprocess.Popen(["timeout", str(COMMAND_SECONDS), "bash", "-c", "bystander"])
        json.dump([_play(step, scenario.statuses) for step in scenario.steps], marks_file)
        tcpdump.terminate()
        sys.stderr.write(tcpdump.communicate()[1])
        with raw.open("rb") as packets:
            shutil.copyfileobj(packets, capture_file)


def _start_capture(path: Path, snap_length: int) -> subprocess.Popen[str]:
    options = f"-i {CLIENT_LINK} -s {snap_length} -c {_MOST_PACKETS} -B 16384 -Z root -w {path}"
    tcpdump = subprocess.Popen(["tcpdump", *options.split(), _FILTER], stderr=subprocess.PIPE, text=True)
    assert tcpdump.stderr
    if "listening on" not in (message := tcpdump.stderr.readline()):
        raise LabError(message.strip())
    return tcpdump


def _play(step: Step, statuses: tuple[int, ...]) -> list[float]:
    marks = WORK / "marks"
    marks.write_text("")
    rounds = max(step.rounds, 1)
    script = f"for round in $(seq {rounds}); do echo $EPOCHREALTIME >> {marks}\n{step.command}\ndone"
    status = subprocess.run(["timeout", "-k", "5", str(COMMAND_SECONDS), "bash", "-c", script]).returncode
    if status == _TIMED_OUT:
        sys.stderr.write(f"the command was stopped after {COMMAND_SECONDS} s\n")
    elif status not in statuses:
        raise LabError(f"the command ended with status {status}")
    time.sleep(_SETTLE_SECONDS)
    return [float(mark) for mark in marks.read_text().split()]


if __name__ == "__main__":
    try:
        record(load_scenarios()[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3]))
    except LabError as error:
        sys.exit(str(error))
