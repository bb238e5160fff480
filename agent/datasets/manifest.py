"""The manifest: a list of independent captures, each with its labels and group."""

import os
from pathlib import Path
from string import Template

from agent.datasets.source import Source, holds_records
from agent.errors import SettingsError
from models.tables.reader import Table, quoted, read_table

MAX_CAPTURES = 100_000
_COLUMNS = ("capture", "labels", "group", "origin")


def read_manifest(path: str | Path) -> list[Source]:
    """The captures that a manifest lists, or SettingsError."""
    hint = "a manifest starts with the line capture,labels,group"
    table = read_table(path, SettingsError, lambda names: "capture" in names, hint, MAX_CAPTURES)
    positions = table.positions(_COLUMNS)
    if "labels" not in positions:
        raise table.error(table.header.line, "no labels column; leave its cell empty for normal traffic")
    if not table.rows:
        raise SettingsError(f"{path}: no captures are listed")
    return [
        _source(table, line, {name: cells[position] for name, position in positions.items()})
        for line, cells in table.rows
    ]


def _source(table: Table, line: int, cells: dict[str, str]) -> Source:
    if not cells["capture"]:
        raise table.error(line, "the capture is empty")
    path = str(_resolve(table, line, cells["capture"]))
    return Source(
        (path,),
        is_capture=not holds_records(path),
        all_normal=not cells["labels"],
        labels=_resolve(table, line, cells["labels"]) if cells["labels"] else None,
        group=cells.get("group", ""),
        origin=cells.get("origin", ""),
    )


def _resolve(table: Table, line: int, text: str) -> Path:
    template = Template(text)
    if unset := [name for name in template.get_identifiers() if name not in os.environ]:
        raise table.error(line, f"{quoted(text)} uses the environment variable {unset[0]}, which is not set")
    path = Path(os.path.expanduser(template.safe_substitute(os.environ)))  # noqa: PTH111 (never raises)
    # A variable holds a path as the shell would read it: from the working folder.
    return path if text.startswith("$") else table.path.parent / path
