"""Every way in and out, each timed against the plainest way to do the same job.

    python -m tools.benchmarks.interfaces CAPTURE --work DIR [--turns 5]

CAPTURE is a large pcap of IPv4 over Ethernet. Needs editcap, gzip and zstd.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from tools.benchmarks.rewrap import awkward, in_vxlan, over_ipv6, rewrapped, write
from tools.benchmarks.timing import AGENT, quoted, time_in_turns, time_once

_SAMPLES = Path(__file__).parents[2] / "pcaps"
_PYTHON = shlex.quote(sys.executable)
_AWKWARD = ("every port", "first fragments", "colliding addresses", "tiny segments")
_FLOOD_PACKETS, _LABEL_ROWS, _SMALL_CAPTURES = 1_000_000, 10_000, 500
_READ_ALL = (
    "import sys, xopen; file = xopen.xopen(sys.argv[1], 'rb', threads=0)\nwhile file.read(1 << 20): pass"
)

Comparison = tuple[str, dict[str, str]]
"""The name of the yardstick, and commands by name, the yardstick's among them."""


def prepare(capture: Path, work: Path) -> None:
    work.mkdir(parents=True)
    source = quoted(capture)
    conversions = f"editcap {source} in.pcapng && gzip -1 < {source} > in.gz && zstd -q {source} -o in.zst"
    subprocess.run(conversions, shell=True, check=True, cwd=work)
    write(work / "ipv6.pcap", rewrapped(capture, over_ipv6))
    write(work / "vxlan.pcap", rewrapped(capture, in_vxlan))
    for kind in ("flood", *_AWKWARD):
        write(work / f"{kind}.pcap", awkward(kind, _FLOOD_PACKETS))
    networks = np.random.default_rng(0).integers(256, size=(_LABEL_ROWS, 3))
    rows = "".join(f"{a}.{b}.{c}.0/24,probe\n" for a, b, c in networks)
    (work / "labels.csv").write_text(f"src_ip,class\n0.0.0.0/0,normal\n{rows}")
    (work / "storm.csv").write_text(
        "actual\\predicted,normal,dos,probe,u2r,r2l\nnormal,0,1,1,1,1\n"
        "dos,1e6,0,1,1,1\nprobe,1e6,1,0,1,1\nu2r,1e6,1,1,0,1\nr2l,1e6,1,1,1,0\n"
    )
    (work / "small").mkdir()
    samples = sorted(_SAMPLES.glob("*.pcap"))
    for number in range(_SMALL_CAPTURES):
        (work / "small" / f"{number}.pcap").write_bytes(samples[number % len(samples)].read_bytes())


def comparisons(capture: Path, work: Path) -> list[Comparison]:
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
    flood = {"a plain flood": run(work / "flood.pcap")} | {
        kind: run(work / f"{kind}.pcap") for kind in _AWKWARD
    }
    flood["flood with `--records`"] = run(work / "flood.pcap", "--records records.csv")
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
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    if not args.work.exists():
        prepare(args.capture, args.work)
    time_once(f"{AGENT} --pcap {quoted(args.capture)}")  # fills the page cache and the compile cache
    print("| Job | Seconds | Peak MB | Ratio | To |\n|---|---|---|---|---|")
    for yardstick, commands in comparisons(args.capture, args.work):
        plainest = commands.pop(yardstick)
        for name, command in commands.items():  # a pair at a time, so that both inputs stay in the page cache
            timings = time_in_turns({yardstick: plainest, name: command}, args.turns)
            seconds, megabytes, _ = timings[name]
            ratio = seconds / timings[yardstick].seconds
            print(f"| {name} | {seconds:.2f} | {megabytes:,.0f} | {ratio:.1f} | {yardstick} |", flush=True)


if __name__ == "__main__":
    main()
