"""Lines for people, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

PROGRAM = "ids-agent"

Item = TypeVar("Item")


def printable(text: str) -> str:
    """Spell out control characters and stray bytes, so that a name cannot steer a terminal or fake a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(message: str) -> None:
    show(f"{PROGRAM}: {printable(message)}")


def show(text: str) -> None:
    """If standard error is gone, there is nowhere left to report that."""
    if sys.stderr:
        with suppress(OSError):
            print(text, file=sys.stderr, flush=True)


def on_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """The same items, counted by a bar if standard error is a terminal."""
    if not on_terminal():
        yield from items
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = description, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield from progress.track(items, total)


def counted(number: int, noun: str) -> str:
    """Such as `1 port` or `1,024 ports`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
