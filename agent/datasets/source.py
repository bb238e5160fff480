"""Where one independent body of data is."""

from dataclasses import dataclass
from pathlib import Path

from models.tables.reader import first_few

KDD99_DOWNLOAD = "kdd99"
_OPENING_BYTES = 4096


@dataclass(frozen=True)
class Source:
    paths: tuple[str, ...]
    """The files of one capture, or a single file of records."""
    is_capture: bool = True
    all_normal: bool = False
    labels: Path | None = None
    spare_labels: Path | None = None
    """For a file of records that turns out to have no classes of its own."""
    group: str = ""
    origin: str = ""

    @property
    def name(self) -> str:
        return first_few(self.paths, shown=1)


def holds_records(path: str) -> bool:
    """Whether a file, which may be compressed, opens with the header of a records CSV."""
    from xopen import xopen

    try:
        if not Path(path).is_file():  # a pipe can be read only once
            return False
        with xopen(path, "rb", threads=0) as file:
            opening = file.read(_OPENING_BYTES)
    except Exception:  # each decompressor has an error of its own, which the capture reader will put in words
        return False
    return b"\0" not in opening and b"protocol_type" in opening.lower()
