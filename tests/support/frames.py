"""Runs the reader and the decoder on frames that a test made."""

from typing import NamedTuple

import numpy as np

from featurize.capture import CaptureReader
from featurize.decode import Decoder
from tools.fuzz.containers import frame_batch, frames_of


class Decoded(NamedTuple):
    packets: np.ndarray
    payloads: list[bytes]
    skipped: dict[str, int]  # the reasons that occurred

    def fields(self, *names):
        return self.packets[list(names)].tolist()

    def apart_from(self, *names):
        kept = [name for name in self.packets.dtype.names if name not in ("payload_offset", *names)]
        return self.fields(*kept), self.payloads, self.skipped


def decode(frames, batch_frames=1000, vlan=0):
    starts = range(0, len(frames), batch_frames)
    return decode_batches(frame_batch(frames[start : start + batch_frames], vlan) for start in starts)


def decode_batches(batches):
    """Also checks that every frame is accounted for."""
    decoder = Decoder()
    decoded = [*map(decoder.decode, batches), decoder.finish()]
    packets = np.concatenate([batch.packets for batch in decoded])
    payloads = [
        batch.data[offset : offset + size].tobytes()
        for batch in decoded
        for offset, size in batch.packets[["payload_offset", "payload_captured"]].tolist()
    ]
    assert [len(payload) for payload in payloads] == packets["payload_captured"].tolist()
    assert decoder.packets == packets["frames"].sum() + sum(decoder.skipped.values())
    return Decoded(packets, payloads, {reason: count for reason, count in decoder.skipped.items() if count})


def read(*paths, **options):
    """The frames, errors and warnings. Batches are all held first, to show that they stay valid."""
    reader = CaptureReader(paths, **options)
    return frames_of(list(reader)), reader.errors, reader.warnings
