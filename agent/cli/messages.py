"""Lines for people, on standard error."""

import sys
from contextlib import suppress

PROGRAM = "ids-agent"


def printable(text: str) -> str:
    """Spell out control characters and stray bytes, so that a name cannot steer a terminal or fake a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(message: str) -> None:
    """Write one line. If standard error is gone, there is nowhere left to report that."""
    if sys.stderr:
        with suppress(OSError):
            print(f"{PROGRAM}: {printable(message)}", file=sys.stderr, flush=True)


def on_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


def counted(number: int, noun: str) -> str:
    """Such as `1 port` or `1,024 ports`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
