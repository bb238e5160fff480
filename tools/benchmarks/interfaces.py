"""Every way in and out, each timed against the plainest way to do the same job.

    python -m tools.benchmarks.interfaces CAPTURE --work DIR [--quick]

CAPTURE is a large pcap of IPv4 over Ethernet. Needs editcap, gzip and zstd, and the `notify` extra.
"""

import argparse
import json
import shlex
import subprocess
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np

from tools.benchmarks.rewrap import awkward, in_vxlan, over_ipv6, rewrapped, write
from tools.benchmarks.timing import AGENT, quoted, time_in_turns, time_once

_SAMPLES = Path(__file__).parents[2] / "pcaps"
_PYTHON = shlex.quote(sys.executable)
_AWKWARD = ("every port", "first fragments", "colliding addresses", "tiny segments")
_FLOOD_PACKETS, _ENTRIES, _SMALL_CAPTURES = 1_000_000, 10_000, 500
_TURNS, _QUICK_TURNS, _QUICK_PACKETS = 5, 2, 2_000_000
_READ_ALL = (
    "import sys, xopen; file = xopen.xopen(sys.argv[1], 'rb', threads=0)\nwhile file.read(1 << 20): pass"
)

Comparison = tuple[str, dict[str, str]]
"""The name of the yardstick, and commands by name, the yardstick's among them."""


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(HTTPStatus.OK)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def start_receiver() -> str:
    """The URL of a webhook on loopback, which lasts as long as this process."""
    server = HTTPServer(("127.0.0.1", 0), _Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def prepare(capture: Path, work: Path) -> None:
    source = quoted(capture)
    conversions = f"editcap {source} in.pcapng && gzip -1 < {source} > in.gz && zstd -q {source} -o in.zst"
    subprocess.run(conversions, shell=True, check=True, cwd=work)
    write(work / "ipv6.pcap", rewrapped(capture, over_ipv6))
    write(work / "vxlan.pcap", rewrapped(capture, in_vxlan))
    for kind in ("flood", *_AWKWARD):
        write(work / f"{kind}.pcap", awkward(kind, _FLOOD_PACKETS))
    numbers = np.random.default_rng(0).choice(1 << 24, _ENTRIES, replace=False)
    networks = [f"{number >> 16}.{number >> 8 & 255}.{number & 255}.0/24" for number in numbers]
    _write_settings(networks, work)
    rows = "".join(f"{network},probe\n" for network in networks)
    (work / "labels.csv").write_text(f"src_ip,class\n0.0.0.0/0,normal\n{rows}")
    (work / "storm.csv").write_text(
        "actual\\predicted,normal,dos,probe,u2r,r2l\nnormal,0,1,1,1,1\n"
        "dos,1e6,0,1,1,1\nprobe,1e6,1,0,1,1\nu2r,1e6,1,1,0,1\nr2l,1e6,1,1,1,0\n"
    )
    (work / "small").mkdir()
    samples = sorted(_SAMPLES.glob("*.pcap"))
    for number in range(_SMALL_CAPTURES):
        (work / "small" / f"{number}.pcap").write_bytes(samples[number % len(samples)].read_bytes())


def _write_settings(networks: list[str], work: Path) -> None:
    (work / "suppress.toml").write_text(f"suppress = {json.dumps(networks)}\n")
    (work / "home.toml").write_text(f"home-networks = {json.dumps(networks)}\n")
    asset = '[[assets]]\nname = "{0}"\nnetworks = ["{0}"]\ncosts = "storm.csv"\n'
    (work / "assets.toml").write_text("".join(map(asset.format, networks)))


def comparisons(capture: Path, work: Path, receiver: str) -> list[Comparison]:
    def run(path: Path, options: str = "") -> str:
        return f"{AGENT} --pcap {quoted(path)} --alerts alerts.jsonl {options}"

    def python(code: str, path: Path) -> str:
        return f"{_PYTHON} -c {shlex.quote(code)} {quoted(path)}"

    source, labels, small = quoted(capture), quoted(work / "labels.csv"), _SAMPLES / "scan.pcap"
    large = {
        "a plain run": run(capture),
        "pcapng": run(work / "in.pcapng"),
        "a pipe": f"cat {source} | {AGENT} --pcap - --alerts alerts.jsonl",
        "IPv6": run(work / "ipv6.pcap"),
        "VXLAN": run(work / "vxlan.pcap"),
        "`--records`": run(capture, "--records records.csv"),
        "`--report`": run(capture, "--report report.html"),
        "`--notify`": run(capture, f"--notify {receiver}"),
        "`--state`": run(capture, "--state state"),
        "`features`": f"{AGENT} features --pcap {source} > records.csv",
        "10,000 label rows": run(capture, f"--labels {labels}"),
        "every connection flagged": run(capture, f"--costs {quoted(work / 'storm.csv')}"),
        "`evaluate`": f"{AGENT} evaluate --pcap {source} --labels {labels}",
        "`tune`": f"{AGENT} tune --benign {source} --max-false-alarm-rate 0.001 --out costs.csv",
        "`train --benign`": f"{AGENT} train --benign {source} --out site.model",
        "Python, `detect_frame`": python(
            "import sys, agent.api as a; a.Detector().detect_frame(sys.argv[1])", capture
        ),
    }
    log = work / "alerts.jsonl"
    if alerts := log.read_text().splitlines():
        incident = f"--incident {json.loads(alerts[0])['flow_id']} --alerts {quoted(log)}"
        large["`extract`"] = f"{AGENT} extract --pcap {source} {incident} --out incident.pcapng"
    flood = {"a plain flood": run(work / "flood.pcap")} | {
        kind: run(work / f"{kind}.pcap") for kind in _AWKWARD
    }
    flood["flood with `--records`"] = run(work / "flood.pcap", "--records records.csv")
    for name, file in (("`--suppress` rules", "suppress"), ("home networks", "home"), ("assets", "assets")):
        flood[f"10,000 {name}"] = run(work / "flood.pcap", f"--config {quoted(work / f'{file}.toml')}")
    little = {
        "a small capture": run(small),
        "`--help`": f"{AGENT} --help",
        "`batch` of 500": f"{AGENT} batch {quoted(work / 'small')}/* --out results",
    }
    compressed = [
        (f"{name} alone", {f"{name} alone": python(_READ_ALL, work / file), name: run(work / file)})
        for name, file in (("gzip", "in.gz"), ("zstd", "in.zst"))
    ]
    return [("a plain run", large), *compressed, ("a plain flood", flood), ("a small capture", little)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("capture", type=Path)
    parser.add_argument(
        "--work", type=Path, required=True, help="for the derived inputs; kept for the next run"
    )
    parser.add_argument("--turns", type=int, help=f"default: {_TURNS}")
    parser.add_argument(
        "--quick", action="store_true", help=f"the first {_QUICK_PACKETS:,} packets, in {_QUICK_TURNS} turns"
    )
    args = parser.parse_args()
    turns = args.turns or (_QUICK_TURNS if args.quick else _TURNS)
    work = args.work / ("quick" if args.quick else "whole")
    capture = work / "start.pcap" if args.quick else args.capture
    if not work.exists():
        work.mkdir(parents=True)
        if args.quick:
            subprocess.run(
                ["editcap", "-F", "pcap", "-r", args.capture, capture, f"1-{_QUICK_PACKETS}"], check=True
            )
        prepare(capture, work)
    # This also fills the page cache and the compile cache.
    time_once(
        f"{AGENT} --pcap {quoted(capture)} --alerts - --records /dev/null > {quoted(work / 'alerts.jsonl')}"
    )
    print("| Job | Seconds | CPU seconds | Peak MB | Ratio | In CPU time | To |\n" + "|---" * 7 + "|")
    for yardstick, commands in comparisons(capture, work, start_receiver()):
        plainest = commands.pop(yardstick)
        for name, command in commands.items():  # a pair at a time, so that both inputs stay in the page cache
            timings = time_in_turns({yardstick: plainest, name: command}, turns)
            job, plain = timings[name], timings[yardstick]
            costs = f"{job.seconds:.2f} | {job.cpu_seconds:.2f} | {job.megabytes:,.0f}"
            ratios = f"{job.seconds / plain.seconds:.1f} | {job.cpu_seconds / plain.cpu_seconds:.1f}"
            print(f"| {name} | {costs} | {ratios} | {yardstick} |", flush=True)


if __name__ == "__main__":
    main()
