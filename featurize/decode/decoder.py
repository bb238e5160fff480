"""Batches of frames to batches of packets, with every frame accounted for."""

from typing import Any

import numpy as np

from featurize.addresses import is_to_group
from featurize.decode.cursor import (
    BAD_IP_HEADER,
    CURSOR,
    DECODED,
    DUPLICATE,
    FRAGMENT,
    INCOMPLETE_FRAGMENT,
    IP_PROTOCOL,
    LINK_TYPE,
    NOT_IP,
    SKIP_REASONS,
    enter_vlan,
)
from featurize.decode.duplicates import Observations, is_second_copy, new_observations
from featurize.decode.forged_tunnels import TunnelHistory, new_tunnel_history, rewrap_if_forged
from featurize.decode.fragments import (
    LONGEST_ASSEMBLY,
    NONE,
    Fragments,
    add_fragment,
    assemble,
    lost_its_start,
    new_fragments,
    next_overdue,
)
from featurize.decode.layers import walk
from featurize.decode.transport import without_ports
from featurize.jit import compiled, helper
from featurize.jit.intrinsics import prefetch
from featurize.packets import (
    FRAME,
    NO_TIME,
    PACKET,
    TCP,
    FrameBatch,
    PacketBatch,
    read_only,
)

_NO_FRAMES = FrameBatch(np.empty(0, FRAME), read_only(np.empty(0, np.uint8)))
_END_OF_TIME = np.iinfo(np.int64).max
_ASSEMBLY_BYTES = 8 * LONGEST_ASSEMBLY
_FRAMES_AHEAD = 8
_DATAGRAM_HEAD_BYTES = 128

_PROGRESS = np.dtype(
    [
        ("now", "i8"),
        ("frames", "i8"),  # taken from this batch
        ("packets", "i8"),  # made from it
        ("assembled", "i8"),  # bytes to keep at the start of the assembly buffer
        ("assembly_offset", "i8"),  # where they will lie in the packet batch's data
    ]
)


class Decoder:
    """Decodes one stream of frames. The packets do not depend on how it is cut into batches.

    After `finish`, `packets` equals the `frames` of all packets returned plus all that was `skipped`.
    """

    def __init__(self) -> None:
        self.packets = 0
        self._skipped = np.zeros(len(SKIP_REASONS), np.int64)
        self._cursor = np.zeros(1, CURSOR)
        self._progress = np.zeros(1, _PROGRESS)
        self._observations = new_observations()
        self._tunnels = new_tunnel_history()
        self._fragments = new_fragments()
        self._assembly = np.empty(_ASSEMBLY_BYTES, np.uint8)

    @property
    def skipped(self) -> dict[str, int]:
        """Frames that are in no packet, by reason."""
        return dict(zip(SKIP_REASONS, self._skipped.tolist(), strict=True))

    def decode(self, batch: FrameBatch) -> PacketBatch:
        rings, progress = self._fragments.rings[0], self._progress[0]
        waiting = rings["datagrams"] - rings["oldest"]
        packets = np.empty(len(batch.frames) + waiting + 1, PACKET)
        progress["frames"] = progress["packets"] = 0
        progress["assembly_offset"] = len(batch.data)
        data = [batch.data]
        finished = False
        while not finished:
            finished = _decode_frames(
                *batch,
                packets,
                self._skipped,
                self._cursor,
                self._progress,
                self._observations,
                self._tunnels,
                self._fragments,
                self._assembly,
                read_only(self._assembly),
            )
            if progress["assembled"]:
                data.append(self._assembly[: progress["assembled"]].copy())
                progress["assembly_offset"] += progress["assembled"]
                progress["assembled"] = 0
        self.packets += len(batch.frames)
        return PacketBatch(
            packets[: progress["packets"]], batch.data if len(data) == 1 else read_only(np.concatenate(data))
        )

    def advance(self, epoch_ns: int) -> PacketBatch:
        """On a quiet live link: the fragments that have waited too long by this time."""
        self._progress["now"] = epoch_ns
        return self.decode(_NO_FRAMES)

    def finish(self) -> PacketBatch:
        """The fragments that are still waiting."""
        return self.advance(_END_OF_TIME)


@compiled
def _decode_frames(
    frames: np.ndarray,
    data: np.ndarray,
    packets: np.ndarray,
    skipped: np.ndarray,
    cursors: np.ndarray,
    progresses: np.ndarray,
    observations: Observations,
    tunnels: TunnelHistory,
    store: Fragments,
    assembly: np.ndarray,
    readable_assembly: np.ndarray,
) -> bool:
    """Returns False if it stopped early, to have the assembly buffer emptied."""
    cursor, progress, rings = cursors[0], progresses[0], store.rings[0]
    while progress.assembled + LONGEST_ASSEMBLY <= len(assembly):
        packet = packets[progress.packets]
        if progress.frames < len(frames) and frames[progress.frames].time != NO_TIME:
            progress.now = frames[progress.frames].time
        slot = next_overdue(store, progress.now) if rings.oldest < rings.datagrams else NONE
        cursor.layers = cursor.carrier.protocol = 0
        outcome, overdue = FRAGMENT, slot != NONE
        if not overdue:
            if progress.frames == len(frames):
                return True
            prefetch(data, frames[min(progress.frames + _FRAMES_AHEAD, len(frames) - 1)].offset)
            frame = frames[progress.frames]
            progress.frames += 1
            captured = data[frame.offset : frame.offset + frame.captured]
            start_frame(frame, cursor, packet)
            outcome = walk(captured, LINK_TYPE + frame.link_type, cursor, packet)
            packet.payload_offset += frame.offset
            if outcome == FRAGMENT:
                slot = add_fragment(store, captured[cursor.at : cursor.end], cursor, packet, progress.now)
            elif outcome == DECODED and is_second_copy(observations, data, cursor, packet):
                outcome = DUPLICATE
        while slot != NONE:  # a reassembled tunnel packet may hold another fragment
            size = assemble(store, slot, assembly[progress.assembled :])
            captured = readable_assembly[progress.assembled : progress.assembled + size]
            datagram = store.datagrams[slot]
            packets[progress.packets] = store.headers[slot]
            _start_datagram(datagram, cursor, packet)
            outcome = INCOMPLETE_FRAGMENT
            if datagram.has_start:
                outcome = walk(captured, IP_PROTOCOL + packet.protocol, cursor, packet)
            outcome = _settle(outcome, store, datagram, packet)
            slot = NONE
            if outcome == FRAGMENT:
                slot = add_fragment(store, captured[cursor.at : cursor.end], cursor, packet, progress.now)
            elif outcome == DECODED:
                _keep_payload(packet, progress)
        if cursor.carrier.protocol:
            holds_ip = outcome == DECODED and packet.segment != cursor.carrier.segment
            if (holds_ip or outcome == NOT_IP) and rewrap_if_forged(
                tunnels, cursor.carrier, packet, holds_ip
            ):
                outcome = DECODED
        if outcome == DECODED:
            packet.frames, packet.overdue = cursor.frames, overdue
            progress.packets += 1
        elif outcome != FRAGMENT:
            skipped[outcome] += cursor.frames
    return False


@helper
def start_frame(frame: Any, cursor: Any, packet: Any) -> None:
    cursor.at = cursor.segment = cursor.outer_vlan = cursor.inner_vlan = 0
    cursor.end = max(frame.wire_bytes, frame.captured)
    cursor.end_unknown = False
    cursor.frames = 1
    enter_vlan(cursor, np.int64(frame.vlan))
    packet.time = frame.time
    packet.wire_bytes = frame.wire_bytes
    packet.interface = frame.interface
    packet.wrong_fragments, packet.link_broadcast = 0, False


@helper
def _start_datagram(datagram: Any, cursor: Any, packet: Any) -> None:
    datagram.waiting = False
    cursor.at = 0
    cursor.end = datagram.reach
    cursor.end_unknown = datagram.received != datagram.length or datagram.wrong > 0
    cursor.frames = datagram.frames
    cursor.segment = packet.segment
    cursor.outer_vlan = packet.outer_vlan
    cursor.inner_vlan = packet.inner_vlan
    packet.wire_bytes = min(datagram.wire_bytes, 0xFFFFFFFF)
    packet.wrong_fragments = min(datagram.wrong, 0xFF)


@helper
def _settle(outcome: int, store: Fragments, datagram: Any, packet: Any) -> int:
    """The outcome for a datagram, given that of decoding as much of it as there is."""
    if not datagram.wrong:
        if datagram.received == datagram.length:
            return outcome
        if datagram.echo:
            return DUPLICATE
        if datagram.id < 0:
            return BAD_IP_HEADER
    if outcome == DECODED:
        return DECODED
    if not datagram.wrong and (datagram.has_start or is_to_group(packet) or lost_its_start(store, packet)):
        return INCOMPLETE_FRAGMENT
    # Wrong fragments, and those whose first is never sent, are evidence even without their ports.
    without_ports(packet, np.int64(packet.protocol), datagram.received)
    return DECODED


@helper
def _keep_payload(packet: Any, progress: Any) -> None:
    """Reassembled bytes are copied to be handed on, and only TCP's are read past their start."""
    if packet.protocol != TCP:
        packet.payload_captured = min(packet.payload_captured, _DATAGRAM_HEAD_BYTES)
    if packet.payload_captured:
        size = packet.payload_offset + packet.payload_captured
        packet.payload_offset += progress.assembly_offset + progress.assembled
        progress.assembled += size
    else:
        packet.payload_offset = 0
