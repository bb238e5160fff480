"""Adds a row to a labels file, leaving the rest as its owner wrote it."""

import codecs
import csv
import fcntl
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from agent.cli.messages import printable
from agent.errors import SettingsError
from agent.labels import read_labels
from agent.outputs.files import replace_atomically

NEW_COLUMNS = (
    "class",
    "flow_id",
    "src_ip",
    "dest_ip",
    "dest_port",
    "start",
    "end",
    "incident",
    "alert_class",
    "note",
)
_NOT_PLAIN_TEXT = ("=", "+", "-", "@", "#")  # a spreadsheet formula, or a comment line


def append_label(path: Path, row: Mapping[str, str]) -> None:
    """Add the row, and any column that it needs. A reader sees either the old file or the new one."""
    if path.exists() and not path.is_file():
        raise SettingsError(f"{path}: labels must be in a regular file")
    with _locked(path.resolve().parent), replace_atomically(path) as draft:
        if holds_labels(path):
            draft.write_bytes(_extended(path, row))
        else:
            draft.write_bytes(_line(NEW_COLUMNS) + _line(row.get(name, "") for name in NEW_COLUMNS))
        _copy_owner(path, draft)
        try:
            read_labels(draft)
        except SettingsError as error:
            raise SettingsError(f"row not added: {str(error).replace(str(draft), str(path))}") from None


def holds_labels(path: Path) -> bool:
    """False for a file that nobody has written to yet."""
    return path.exists() and path.stat().st_size > 0


def as_cell(text: str) -> str:
    cell = printable(text).strip()
    return f"'{cell}" if cell.startswith(_NOT_PLAIN_TEXT) else cell


def _extended(path: Path, row: Mapping[str, str]) -> bytes:
    table = read_labels(path).table
    lines = path.read_bytes().splitlines(keepends=True)
    header_at = table.header.line - 1
    ending = "\r\n" if lines[header_at].endswith(b"\r\n") else "\n"
    added = [name for name in row if name not in table.names]
    if added:
        mark = codecs.BOM_UTF8 if lines[header_at].startswith(codecs.BOM_UTF8) else b""
        lines[header_at] = mark + _line([*table.header.cells, *added], table.separator, ending)
    if not lines[-1].endswith((b"\n", b"\r")):
        lines.append(ending.encode())
    lines.append(_line((row.get(name, "") for name in [*table.names, *added]), table.separator, ending))
    return b"".join(lines)


def _line(cells: Iterable[str], separator: str = ",", ending: str = "\n") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerow(cells)
    return text.getvalue().encode()


def _copy_owner(original: Path, draft: Path) -> None:
    """So that the sensor can still read the file after root has added to it."""
    with suppress(FileNotFoundError, PermissionError):
        status = original.stat()
        os.chown(draft, -1, status.st_gid)
        os.chown(draft, status.st_uid, -1)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder, since the file itself gets replaced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
