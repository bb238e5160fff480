"""`ids-agent paper`: the experiment of Cheng, Ji and Ling (2006), as a table and five figures."""

import argparse
from pathlib import Path

from agent.cli.messages import on_terminal, say
from agent.cli.setting_values import file_name
from agent.errors import InputError, SettingsError
from agent.outputs.files import refuse_overwriting, replace_atomically
from models.errors import DataError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        metavar="FILE",
        type=file_name,
        default="kdd99",
        help="KDD-99's 10%% file (default: download it)",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=file_name, required=True, help="for results.csv and figures"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="for rows and costs (default: 0)")
    parser.add_argument(
        "--log-scale", action="store_true", help="take logarithms of counts and sizes, unlike the paper"
    )


def run(args: argparse.Namespace) -> int:
    import numpy as np
    from rich.console import Console
    from rich.progress import track

    from agent.datasets import Source, load_datasets
    from models.paper.experiment import Design, run_sets
    from models.paper.outputs import output_files

    if args.seed < 0:
        raise SettingsError("--seed cannot be negative")
    design = Design(seed=args.seed, log_scale=args.log_scale)
    [dataset] = load_datasets([Source((args.data,), is_capture=False)])
    try:
        sets = run_sets(dataset.rows, dataset.classes, design)
    except DataError as error:
        raise DataError(f"{args.data}: {error}") from None
    out = Path(args.out)
    _make_folder(out)
    bar = track(sets, "Training", design.sets, console=Console(stderr=True), disable=not on_terminal())
    files = output_files(np.mean(list(bar), axis=0))
    for name, content in files.items():
        refuse_overwriting(out / name, [args.data])
        with replace_atomically(out / name) as draft:
            draft.write_bytes(content)
    say(f"wrote results.csv and {len(files) - 1} figures to {args.out}")
    return 0


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the folder: {error.strerror}") from None
