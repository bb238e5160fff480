"""The files that a list of paths stands for, and the frames of each."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from featurize.capture.chunks import Chunk, read_chunk
from featurize.capture.sources import CUT_SHORT, STANDARD_INPUT, CompressedFile, Pipe, PlainFile, open_source
from featurize.capture.stream import CaptureStream
from featurize.errors import CaptureError
from featurize.packets import FrameBatch
from featurize.threads import ahead

_CHUNKS_BEFORE_THREAD = 2  # a small file, or a glance at a large one, is not worth one


@dataclass
class Input:
    path: str
    size: int | None  # None for a pipe, which can be read only once
    in_folder: bool = False
    bytes_read: int = 0
    dropped: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """For messages: control characters are escaped, so that a file's name cannot act on a terminal."""
        return "standard input" if self.path == STANDARD_INPUT else printable(self.path)

    def batches(self, batch_frames: int, chunk_bytes: Callable[[], int]) -> Iterator[FrameBatch]:
        """Raises CaptureError after whatever could be read, or leaves `warnings`."""
        stream = CaptureStream(self.name, batch_frames)
        with failures_named(self.name):
            source = open_source(self.path)
        chunks = self._chunks(source, lambda: max(chunk_bytes(), len(stream.unparsed)))
        if isinstance(source, CompressedFile):
            chunks = chain(islice(chunks, _CHUNKS_BEFORE_THREAD), ahead(chunks))
        for chunk in chunks:
            yield from stream.parse(chunk.after(stream.unparsed))
            self.dropped = stream.dropped
        if source.is_unfinished:
            raise CaptureError(f"{self.name}: {CUT_SHORT}; read the {stream.frames:,} packets before the cut")
        self.warnings = stream.finish()

    def _chunks(self, source: PlainFile | Pipe, chunk_bytes: Callable[[], int]) -> Iterator[Chunk]:
        with closing(source), failures_named(self.name):
            while (chunk := read_chunk(source, chunk_bytes())).size:
                self.bytes_read = source.bytes_read
                yield chunk


@contextmanager
def failures_named(name: str | Path) -> Iterator[None]:
    """Whatever goes wrong in reading becomes a CaptureError. Each decompressor has exceptions of its own."""
    try:
        yield
    except OSError as failure:
        raise CaptureError(f"{name}: {failure.strerror or failure}") from None
    except Exception as failure:
        cause = str(failure) or type(failure).__name__
        raise CaptureError(f"{name}: the compressed data is damaged: {cause}") from None


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def find_inputs(path: str, report: Callable[[str], None]) -> list[Input]:
    """The file or pipe at `path`, or the files at any depth of that folder. Failures go to `report`."""

    def report_failure(failure: OSError) -> None:
        report(f"{printable(failure.filename)}: {failure.strerror}")

    if path == STANDARD_INPUT:
        return [Input(path, None)]
    in_folder = os.path.isdir(path)  # noqa: PTH112 (Path takes "" for ".", and may raise)
    paths = [path]
    if in_folder:
        walk = _walk(path, report_failure)
        paths = sorted((str(Path(folder, name)) for folder, names in walk for name in names), key=_by_number)
        if not paths:
            report(f"{printable(path)}: the folder holds no files")
    inputs = []
    for found in paths:
        try:
            status = Path(found).stat()
        except OSError as failure:
            report_failure(failure)
            continue
        if stat.S_ISREG(status.st_mode):
            inputs.append(Input(found, status.st_size, in_folder))
        elif in_folder:
            report(f"{printable(found)}: not a regular file")
        else:
            inputs.append(Input(found, None))
    return inputs


def _walk(top: str, report: Callable[[OSError], None]) -> Iterator[tuple[str, list[str]]]:
    """Each folder and its files. Links are followed, but not round a loop."""
    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=report, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
        else:
            visited.add(real)
            yield folder, names


def _by_number(path: str) -> list[str | int]:
    """Puts trace2 before trace10, which settles the order of files that start at the same instant."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path))]
