"""Records one scenario, as the first process of fresh namespaces: when it ends, all that it started ends."""

import gzip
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
from tools.corpus.lab.scenarios import COMMAND_SECONDS, Scenario, load_scenarios

_MOST_PACKETS = 200_000
_TIMED_OUT = 124
_SETTLE_SECONDS = 1.5
# Neighbour discovery and multicast reports belong to the link, not to the scenario.
_FILTER = "ip or (ip6 and not ip6 multicast and not (icmp6 and ip6[40] >= 133))"


def record(scenario: Scenario, capture: Path) -> None:
    if os.getpid() != 1:
        raise LabError("refusing to run outside the recorder's namespaces; use python -m tools.corpus.lab")
    require_isolation()
    # Opened first, since the private mounts may hide its folder.
    with gzip.open(capture, "wb", compresslevel=6) as compressed:
        make_private_files()
        os.environ.update(connect_hosts(scenario))
        start_services(scenario.services)
        raw = WORK / "capture.pcap"
        tcpdump = _start_capture(raw, scenario.snap_length)
        _play(scenario)
        time.sleep(_SETTLE_SECONDS)
        tcpdump.terminate()
        tcpdump.wait()
        with raw.open("rb") as packets:
            shutil.copyfileobj(packets, compressed)


def _start_capture(path: Path, snap_length: int) -> subprocess.Popen[str]:
    options = f"-i {CLIENT_LINK} -s {snap_length} -c {_MOST_PACKETS} -B 16384 -Z root -w {path}"
    tcpdump = subprocess.Popen(["tcpdump", *options.split(), _FILTER], stderr=subprocess.PIPE, text=True)
    assert tcpdump.stderr
    if "listening on" not in (message := tcpdump.stderr.readline()):
        raise LabError(message.strip())
    return tcpdump


def _play(scenario: Scenario) -> None:
    shell = ["bash", "-c"]
    os.environ["BASH_ENV"] = "/etc/lab/functions.sh"
    if scenario.traffic_class != "normal" and "web" in scenario.services:
        subprocess.Popen(["timeout", str(COMMAND_SECONDS), *shell, "bystander"])
    status = subprocess.run(["timeout", "-k", "5", str(COMMAND_SECONDS), *shell, scenario.command]).returncode
    if status not in (*scenario.statuses, _TIMED_OUT):
        raise LabError(f"the command ended with status {status}")


if __name__ == "__main__":
    try:
        record(load_scenarios()[sys.argv[1]], Path(sys.argv[2]))
    except LabError as error:
        sys.exit(str(error))
