"""python -m tools.corpus --data $DATA --out DIR"""

import argparse
import sys
import tempfile
from pathlib import Path

from rich.console import Console

from featurize.errors import CaptureError
from tools.corpus.build import Builder


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.corpus", description="Writes the training corpus.")
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder with benign/, networks/, lab/ and SOURCES.tsv"
    )
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the corpus")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other captures (default: 0)")
    parser.add_argument("--instances", type=int, default=6, help="captures of each variant (default: 6)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one for each core)")
    args = parser.parse_args(arguments)
    if args.instances < 1:
        parser.error("--instances must be at least 1")
    if args.jobs == 0:
        parser.error("--jobs must not be 0")
    if args.out.exists():
        parser.error(f"{args.out} already exists")
    return args


def _build(args: argparse.Namespace) -> Builder:
    """The folder appears only when it is complete."""
    args.out.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=args.out.parent) as scratch,
        Console(stderr=True).status("") as status,
    ):
        draft = Path(scratch) / "corpus"
        draft.mkdir()
        builder = Builder(args.data.resolve(), draft, args.seed)
        for name in builder.steps(args.instances, args.jobs):
            status.update(name)
        draft.rename(args.out)
    return builder


def main(arguments: list[str] | None = None) -> int:
    args = _parse(arguments)
    try:
        builder = _build(args)
    except (OSError, CaptureError) as error:
        print(f"corpus: {error}", file=sys.stderr)
        return 1
    print(f"{args.out / 'manifest.csv'}: {len(builder.manifest):,} captures, {builder.packets:,} new packets")
    return 0


if __name__ == "__main__":
    sys.exit(main())
