"""What every trained model's card says of its sources."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from models.errors import DataError
from models.tables.reader import first_few


def describe_source(name: str, origin: str, fingerprint: str, connections: int) -> dict[str, str | int]:
    return {
        "name": Path(name).name,  # a model that is passed on should not tell of its maker's folders
        "origin": origin,
        "fingerprint": fingerprint,
        "connections": connections,
    }


@contextmanager
def blaming(names: Sequence[str]) -> Iterator[None]:
    """Put the sources' names before any complaint about their rows."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{first_few(names, shown=1)}: {error}") from None
