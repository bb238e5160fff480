"""ids-agent against Argus and nfstream, which build flows but score nothing.

python -m tools.benchmarks.peers CAPTURE... [--turns 5] [--without-nfstream]
"""

import argparse
import shlex
import sys
from pathlib import Path

from tools.benchmarks.timing import AGENT, Timing, quoted, time_in_turns, time_once

_TINY_CAPTURE = Path(__file__).parents[2] / "pcaps" / "ordinary.pcap"
_NFSTREAM = """
import sys, nfstream
for flow in nfstream.NFStreamer(sys.argv[1], n_dissections=0, n_meters=1): pass
"""


def commands(capture: Path) -> dict[str, str]:
    return {
        "ids-agent": f"{AGENT} --pcap {quoted(capture)} --alerts alerts.jsonl",
        "argus": f"argus -X -r {quoted(capture)} -w flows.argus",
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("captures", nargs="+", type=Path)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument(
        "--without-nfstream", action="store_true", help="it takes minutes, so it runs only once"
    )
    args = parser.parse_args()
    start_up = time_in_turns(commands(_TINY_CAPTURE), args.turns)
    print(", ".join(f"{name} starts in {timing.seconds:.2f} s" for name, timing in start_up.items()))
    print("\n| Capture | Program | Seconds | CPU seconds | Peak MB ", end="")
    print("| Times ours | In CPU time | Without start-up |")
    print("|---" * 8 + "|")
    for capture in args.captures:
        time_once(commands(capture)["ids-agent"])  # fills the page cache and the compile cache
        timings = time_in_turns(commands(capture), args.turns)
        if not args.without_nfstream:
            nfstream = shlex.join([sys.executable, "-c", _NFSTREAM, str(capture.resolve())])
            timings["nfstream"] = time_once(nfstream)
        for name in timings:
            print(f"| {capture.name} | {name} | {' | '.join(_cells(name, timings, start_up))} |", flush=True)


def _cells(name: str, timings: dict[str, Timing], start_up: dict[str, Timing]) -> list[str]:
    seconds, cpu_seconds, megabytes, cut_short = timings[name]
    ratio = seconds / timings["ids-agent"].seconds
    if cut_short:
        return [f"over {seconds:.0f}", "", "", f"over {ratio:.0f}", "", ""]
    working = {each: timings[each].seconds - start.seconds for each, start in start_up.items()}
    working_ratio = f"{working[name] / working['ids-agent']:.1f}" if name in working else ""
    cpu_ratio = cpu_seconds / timings["ids-agent"].cpu_seconds
    return [
        f"{seconds:.2f}",
        f"{cpu_seconds:.2f}",
        f"{megabytes:,.0f}",
        f"{ratio:.1f}",
        f"{cpu_ratio:.1f}",
        working_ratio,
    ]


if __name__ == "__main__":
    main()
