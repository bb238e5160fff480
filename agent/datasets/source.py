"""Where one independent body of data is."""

from dataclasses import dataclass
from pathlib import Path

from models.tables.reader import first_few

KDD99_DOWNLOAD = "kdd99"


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
