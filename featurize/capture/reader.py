"""Files, folders and pipes, read as one capture."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from featurize.capture.chunks import CHUNK_BYTES
from featurize.capture.inputs import Input, find_inputs
from featurize.capture.merge import Capture, merge, start_time
from featurize.capture.stream import BATCH_FRAMES, NotACaptureError
from featurize.errors import CaptureError
from featurize.packets import FrameBatch, number_file

_SMALLEST_CHUNK_BYTES = 1 << 16
_PROBE_BYTES = 1 << 12
_PROBE_FRAMES = 2
_NAMED_LIKE_A_CAPTURE = re.compile(r"\.(p?cap(ng)?|dump|dmp)\d*(\.\d+)?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)


class CaptureReader:
    """Iterate once for batches of frames, merged by time.

    An input that cannot be read in full gives what it can and a line in `errors`; the others are still read.
    `total_bytes`, None if there is a pipe, and `bytes_read` count files as stored, for a progress bar.
    """

    def __init__(self, paths: Sequence[str | Path], batch_frames: int = BATCH_FRAMES) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.file_names: dict[int, str] = {}
        """By the frames' `interface`."""
        self.bytes_read = self.dropped = 0
        self._batch_frames = batch_frames
        self._open_inputs = 0
        self._other_files: list[str] = []
        self._inputs = self._once_each(
            [found for path in paths for found in find_inputs(str(path), self.errors.append)]
        )
        sizes = [found.size for found in self._inputs if found.size is not None]
        self.total_bytes = sum(sizes) if len(sizes) == len(self._inputs) else None

    def __iter__(self) -> Iterator[FrameBatch]:
        if len(self._inputs) == 1:
            yield from self._read(0, self._inputs[0])
        else:
            yield from merge([self._probe(*each) for each in enumerate(self._inputs)], self._batch_frames)
        only_other_files = len(self._other_files) == len(self._inputs)
        (self.errors if only_other_files else self.warnings).extend(self._other_files)

    def _once_each(self, inputs: list[Input]) -> list[Input]:
        distinct: dict[str, Input] = {}
        for found in inputs:
            if distinct.setdefault(os.path.realpath(found.path), found) is not found:
                self.warnings.append(f"{found.name}: given more than once; read once")
        return list(distinct.values())

    def _probe(self, number: int, found: Input) -> Capture:
        batches = self._read(number, found)
        first: list[FrameBatch] = []
        if found.size is None:
            first += islice(batches, _PROBE_FRAMES)
            return Capture(start_time(first), chain(first, batches))
        with suppress(CaptureError):  # it comes again, and is reported, when the file is read
            for batch in islice(replace(found).batches(1, lambda: _PROBE_BYTES), _PROBE_FRAMES):
                first.append(batch)
        return Capture(start_time(first), batches)

    def _read(self, number: int, found: Input) -> Iterator[FrameBatch]:
        counted = 0
        self._open_inputs += 1
        try:
            for batch in found.batches(self._batch_frames, self._chunk_bytes):
                self.bytes_read += found.bytes_read - counted
                counted = found.bytes_read
                if found.size is not None:
                    number_file(self.file_names, number, found.path, batch)
                yield batch
        except NotACaptureError as error:
            # Folders hold labels and notes too, and a file that tcpdump has only just created.
            stray = found.in_folder and not (found.size and _NAMED_LIKE_A_CAPTURE.search(found.path))
            (self._other_files if stray else self.errors).append(str(error))
        except CaptureError as error:
            self.errors.append(str(error))
        self._open_inputs -= 1
        self.bytes_read += max(found.size or 0, found.bytes_read) - counted
        self.dropped += found.dropped
        self.warnings += found.warnings

    def _chunk_bytes(self) -> int:
        return max(CHUNK_BYTES // self._open_inputs, _SMALLEST_CHUNK_BYTES)
