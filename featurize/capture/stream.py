"""An incremental parser of one capture: bytes in, frames out."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from featurize.capture import pcap, pcapng
from featurize.capture.records import Container, DamageError
from featurize.decode.cursor import LINK_TYPE
from featurize.decode.layers import DECODERS
from featurize.errors import CaptureError
from featurize.packets import FRAME, FrameBatch, read_only

BATCH_FRAMES = 1 << 14
"""With more, the allocator returns each batch's arrays to the system, and their pages fault in again."""

_MAGIC_BYTES = 4
_SHORTEST_RECORD = 16
_LZ4_MAGIC = b"\x04\x22\x4d\x18"
_IS_DECODED = np.zeros(1 << 16, bool)
_IS_DECODED[
    [layer - LINK_TYPE for each in DECODERS.values() for layer in each if layer // LINK_TYPE == 1]
] = True


class NotACaptureError(CaptureError):
    """The bytes are something else, as opposed to a capture with damage."""


class CaptureStream:
    """Parses uncompressed pcap or pcapng that arrives in pieces of any size.

    `position` is the end of the last record read, and so of the last batch yielded. To resume a file, give a
    saved position as `resume_at` and feed the file from its start: headers anywhere before that position
    describe the packets after it. Damage raises CaptureError, after the frames before it have been yielded.
    """

    def __init__(self, name: str, batch_frames: int = BATCH_FRAMES, resume_at: int = 0) -> None:
        self.name = name
        self.position = 0
        self.frames = 0
        self.unparsed = np.empty(0, np.uint8)
        self._undecodable: Counter[int] = Counter()
        self._batch_frames = batch_frames
        self._resume_at = resume_at
        self._container: Container | None = None

    @property
    def dropped(self) -> int:
        """Packets that the program which wrote the file says it lost. Only pcapng can say."""
        return self._container.dropped if isinstance(self._container, pcapng.Pcapng) else 0

    def feed(self, chunk: bytes) -> Iterator[FrameBatch]:
        """The frames that these next bytes complete."""
        return self.parse(np.concatenate([self.unparsed, np.frombuffer(chunk, np.uint8)]))

    def parse(self, data: np.ndarray) -> Iterator[FrameBatch]:
        """Like `feed` without the copy, for `data` that starts at `position`."""
        data = read_only(data)
        while True:
            frames = np.empty(min(self._batch_frames, len(data) // _SHORTEST_RECORD + 1), FRAME)
            used, count, damage = self._fill(data, frames)
            already_read = frames["offset"][:count].searchsorted(self._resume_at - self.position, "right")
            batch = FrameBatch(frames[already_read:count], data[:used])
            data = data[used:]
            self.position += used
            self.frames += count
            self._count_undecodable(frames[:count])
            if len(batch.frames):
                yield batch
            if damage:
                raise CaptureError(
                    f"{self.name}: damaged at byte {self.position:,}, after {self.frames:,} packets: {damage}"
                )
            if count < len(frames):
                self.unparsed = data.copy()
                return

    def finish(self) -> list[str]:
        """Call at the end of the input. Returns warnings, or raises CaptureError if it was of no use."""
        if self._container is None:
            cause = "not a pcap or pcapng capture" if len(self.unparsed) else "empty, so not a capture"
            raise NotACaptureError(f"{self.name}: {cause}")
        if self.position == 0:
            raise CaptureError(f"{self.name}: cut off before the end of its file header")
        warnings = []
        if skipped := self._undecodable.total():
            link_types = ", ".join(map(str, sorted(self._undecodable)))
            warnings.append(f"{self.name}: unknown link type {link_types} in {skipped:,} of its packets")
            if skipped == self.frames:
                raise CaptureError(
                    f"{self.name}: unknown link type {link_types}, so no packet can be decoded"
                )
        if len(self.unparsed):
            warnings.append(f"{self.name}: the last packet is cut off; read the {self.frames:,} before it")
        elif not self.frames:
            warnings.append(f"{self.name}: the capture holds no packets")
        return warnings

    def _count_undecodable(self, frames: np.ndarray) -> None:
        if self._container and not _IS_DECODED[list(self._container.link_types)].all():
            link_types = frames["link_type"]
            unknown, counts = np.unique(link_types[~_IS_DECODED[link_types]], return_counts=True)
            self._undecodable.update(dict(zip(unknown.tolist(), counts.tolist(), strict=True)))

    def _fill(self, data: np.ndarray, frames: np.ndarray) -> tuple[int, int, str | None]:
        """Returns the bytes used, the number of frames, and the damage that stopped it, if any."""
        if self._container is None:
            if len(data) < _MAGIC_BYTES:
                return 0, 0, None
            self._container = self._recognise(data[:_MAGIC_BYTES].tobytes())
        at = count = 0
        while count < len(frames):
            try:
                end, added = self._container.parse(data, at, frames[count:])
            except DamageError as damage:
                return at, count, str(damage)
            if end == at:
                break
            at, count = end, count + added
        return at, count, None

    def _recognise(self, magic: bytes) -> Container:
        if magic in pcap.DIALECTS:
            return pcap.Pcap(magic)
        if magic == pcapng.MAGIC:
            return pcapng.Pcapng()
        if magic == _LZ4_MAGIC:
            raise CaptureError(f"{self.name}: lz4 is not supported; pipe it through `lz4 -dc`")
        raise NotACaptureError(f"{self.name}: not a pcap or pcapng capture")
