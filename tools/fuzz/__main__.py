"""Runs one target until it has had enough inputs. A failure names its seed, which repeats it."""

import argparse
import faulthandler
import os
import resource
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

_MEMORY_BYTES = 4 << 30
_SECONDS_TO_COMPILE, _SECONDS_PER_CASE = 600, 60
_MOST_FAILURES = 10


def main() -> int:
    os.environ["NUMBA_BOUNDSCHECK"] = "1"  # read when Numba is imported
    from tools.fuzz.targets import TARGETS

    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("inputs", type=int, help="how many packets or files")
    parser.add_argument("--seed", type=int, default=0, help="of the first case; each case takes the next")
    args = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    faulthandler.enable()
    done, failures, seed = 0, 0, args.seed
    with tempfile.TemporaryDirectory(prefix="ids-fuzz-") as folder:
        while done < args.inputs and failures < _MOST_FAILURES:
            # A crash or a hang leaves the folder behind, with the seed and the files in it.
            Path(folder, "seed").write_text(str(seed))
            faulthandler.dump_traceback_later(_SECONDS_PER_CASE if done else _SECONDS_TO_COMPILE, exit=True)
            try:
                done += TARGETS[args.target](Random(seed), Path(folder))
            except Exception:
                failures += 1
                print(f"Failed: python -m tools.fuzz {args.target} 1 --seed {seed}\n{traceback.format_exc()}")
            seed += 1
    print(f"{args.target}: {done:,} inputs in {seed - args.seed:,} cases, {failures} failed")
    return 1 if failures else 0


sys.exit(main())
