"""Running `ids-agent` on the sample captures, and reading what it wrote."""

import csv
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from agent.cli import main as cli

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "pcaps"
SCAN = SAMPLES / "scan.pcap"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def alerts(self):
        return [json.loads(line) for line in self.out.splitlines()]


def run_command(capfd, *arguments):
    """In this process, which is quick."""
    capfd.readouterr()
    status = cli.run([str(argument) for argument in arguments])
    out, err = capfd.readouterr()
    return Result(status, out, "".join(line for line in err.splitlines(True) if ": compiling" not in line))


def start_command(*arguments, **options):
    """As a process of its own."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, "-m", "agent", *map(str, arguments)], cwd=ROOT, **pipes | options
    )


def read_csv(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def read_metrics(text):
    """Values by name, or by (name, label values...) with the labels in alphabetical order."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {
        (name, *(labels[key] for key in sorted(labels))) if labels else name: value
        for name, labels, value, *_ in samples
    }
