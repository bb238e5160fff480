"""Writing outputs without ever losing what was there."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from agent.errors import InputError, SettingsError

STANDARD_OUTPUT, STANDARD_ERROR = 1, 2
_STREAM_NAMES = {
    "-": STANDARD_OUTPUT,
    "/dev/stdout": STANDARD_OUTPUT,
    "/dev/fd/1": STANDARD_OUTPUT,
    "/dev/stderr": STANDARD_ERROR,
    "/dev/fd/2": STANDARD_ERROR,
}


def stream_named(path: str | Path) -> int | None:
    """The descriptor, if `path` names a standard stream.

    Such a name must not be opened: that fails for a socket, and overwrites a file that the shell redirected.
    """
    return _STREAM_NAMES.get(str(path))


@contextmanager
def replace_atomically(path: str | Path, mode: int = 0o666, *, keeps_mode: bool = True) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block ends without an error.

    A new file gets `mode` less the umask, and a replaced one keeps its own if `keeps_mode`. An OSError
    becomes an InputError that names `path`.
    """
    path = Path(path)
    try:
        if descriptor := stream_named(path):
            yield from _draft_then_copy(descriptor)
        elif path.is_dir():
            raise InputError(f"{path}: cannot write: it is a folder")
        elif path.exists() and not path.is_file():
            yield path  # a device or pipe has no contents to keep, and must stay what it is
        else:
            yield from _draft_then_rename(Path(os.path.realpath(path)), mode, keeps_mode)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error


def _draft_then_copy(descriptor: int) -> Iterator[Path]:
    with NamedTemporaryFile() as draft, open(descriptor, "wb", closefd=False) as stream:
        yield Path(draft.name)
        stream.write(draft.read())


def _draft_then_rename(target: Path, mode: int, keeps_mode: bool) -> Iterator[Path]:
    # Without the target's suffix, or a reader of `*.prom` would pick up the half-written file.
    draft = target.with_name(f".draft-{secrets.token_hex(8)}")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        if keeps_mode and target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwriting(output: str | Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Raise SettingsError if `output` is one of `inputs`, or a file in a folder among them, by any name."""
    if output is None or not Path(output).is_file():
        return
    for source in (Path(source) for source in inputs if source is not None):
        files = source.rglob("*") if source.is_dir() else [source]
        if any(file.is_file() and file.samefile(output) for file in files):
            raise SettingsError(f"{output}: this is also an input; write to another file")
