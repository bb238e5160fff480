"""The `ids-agent` command: choose a command, run it, and turn each failure into a line and an exit status."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from agent.cli.hangups import hold_hangups
from agent.cli.memory import memory_complaint
from agent.cli.messages import PROGRAM, say
from agent.errors import EXIT_INTERRUPTED, EXIT_UNREADABLE, EXIT_USAGE, InputError, SettingsError
from featurize.errors import CaptureError, FilterError
from models.errors import CostError, DataError, ModelError

COMMANDS = {
    "report": "write one page about the incidents in alert logs",
    "extract": "write one incident's packets as a capture",
    "features": "print unscored connection records",
    "train": "train a model, or adapt the default one to a site",
    "evaluate": "measure a model and costs on labelled data",
    "tune": "find the costs that keep false alarms under a limit",
    "paper": "repeat the experiment of Cheng, Ji and Ling (2006)",
    "feedback": "record that an alert was false, or that an attack was missed",
    "batch": "score many independent captures in parallel",
}
"""Each has a module in `agent.cli.commands`. With no command, `detect` runs."""

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000  # importing and compiling make many objects and little garbage
_LEAVE_NOTHING_BEHIND = ("detect", "extract", "features")
"""These close all that they open, and skip Python's slow teardown. A thread may still be reading a pipe."""


def tune_process() -> None:
    # The stages have threads of their own, which a pool of spinning BLAS threads would only compete with.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The tables are touched thinly, and a virtual machine can be slow to hand over a fresh huge page.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def main() -> NoReturn:
    arguments = sys.argv[1:]
    if _command_name(arguments) == "detect":
        hold_hangups()
    tune_process()
    status = run(arguments)
    if _command_name(arguments) in _LEAVE_NOTHING_BEHIND:
        os._exit(status)
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        status = _dispatch(arguments)
        if sys.stdout:
            sys.stdout.flush()
        return status
    except (InputError, CaptureError, DataError) as error:
        say(f"error: {error}")
        return EXIT_UNREADABLE
    except (SettingsError, FilterError, ModelError, CostError) as error:
        say(f"error: {error}")
        return EXIT_USAGE
    except KeyboardInterrupt:
        say("interrupted")
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python must not flush into the closed pipe at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if complaint := memory_complaint(error):
            say(f"error: {complaint}")
        elif isinstance(error, OSError):
            say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        else:
            raise
        return EXIT_UNREADABLE


def _command_name(arguments: Sequence[str]) -> str:
    return arguments[0] if arguments and arguments[0] in COMMANDS else "detect"


def _dispatch(arguments: Sequence[str]) -> int:
    name = _command_name(arguments)
    if name in COMMANDS:
        summary, arguments = COMMANDS[name], arguments[1:]
        parser = _Parser(prog=f"{PROGRAM} {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    elif arguments and not arguments[0].startswith("-"):
        raise SettingsError(
            f"{arguments[0]!r} is not a command ({', '.join(COMMANDS)}); to read a capture, use --pcap"
        )
    else:
        parser = _main_parser()
    command = import_module(f"agent.cli.commands.{name}")
    command.add_arguments(parser)
    return int(command.run(parser.parse_args(arguments)))


def _main_parser() -> "_Parser":
    commands = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        prog=PROGRAM,
        usage="%(prog)s (--pcap PATH... | --interface NAME | --follow DIR) [options]\n"
        "       %(prog)s COMMAND [options]",
        description="Detect scans, floods and password guessing in network traffic.",
        epilog=f"commands (each has its own --help):\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    return parser


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message} (see {self.prog} --help)")


class _ShowVersion(argparse.Action):
    """Unlike argparse's own action, this reads the package metadata only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        print(PROGRAM, version(PROGRAM))
        parser.exit()
