"""Finds the frames in TPACKET_V3 blocks. The layouts are those of <linux/if_packet.h>."""

import numpy as np

from featurize.capture.live.barrier import memory_barrier
from featurize.capture.live.interfaces import (
    ARPHRD_LOOPBACK,
    COOKED_HEADER_BYTES,
    COOKED_PROTOCOL_AT,
    Framing,
)
from featurize.jit import compiled, helper
from featurize.packets import FRAME, FrameBatch

BLOCK_HEADER = np.dtype(
    [
        ("version", "u4"),
        ("private_offset", "u4"),
        ("status", "u4"),
        ("packets", "u4"),
        ("first_packet_offset", "u4"),
        ("length", "u4"),
    ]
)

_PACKET_HEADER = np.dtype(
    [
        # struct tpacket3_hdr
        ("next_offset", "u4"),
        ("seconds", "u4"),
        ("nanoseconds", "u4"),
        ("captured", "u4"),
        ("wire_bytes", "u4"),
        ("status", "u4"),
        ("frame_offset", "u2"),
        ("network_offset", "u2"),
        ("flow_hash", "u4"),
        ("vlan_tag", "u4"),
        ("vlan_type", "u2"),
        ("padding", "u2"),
        ("more_padding", "u8"),
        # struct sockaddr_ll
        ("family", "u2"),
        ("protocol_high", "u1"),
        ("protocol_low", "u1"),
        ("interface_number", "i4"),
        ("hardware", "u2"),
        ("direction", "u1"),
        ("address_length", "u1"),
    ],
    align=True,
)

_ALIGNMENT = 8
_HAS_VLAN_TAG = 0x10
_VLAN_ID_BITS, _VLAN_TAG_BYTES = 0x0FFF, 4
_OUTGOING = 4
_COOKED = int(Framing.COOKED)


def frames_in(data: np.ndarray, headers: np.ndarray, framing: Framing, interface: int) -> FrameBatch:
    """Index a private copy of some blocks. `data` holds them end to end, and `headers` describes each."""
    # A header can start at any aligned offset, so these records overlap.
    places = (len(data) - _PACKET_HEADER.itemsize) // _ALIGNMENT + 1
    packets = np.ndarray(places, _PACKET_HEADER, data, strides=_ALIGNMENT)
    frames = np.empty(headers["packets"].sum(), FRAME)
    count = _walk(headers, packets, data, int(framing), interface, frames)
    data.flags.writeable = False
    return FrameBatch(frames[:count], data)


def compile_walk() -> None:
    """Compile now, while no packet is waiting."""
    memory_barrier()
    frames_in(np.zeros(2 * _PACKET_HEADER.itemsize, np.uint8), np.zeros(1, BLOCK_HEADER), Framing.COOKED, 0)


@compiled(boundscheck=True)
def _walk(
    blocks: np.ndarray,
    packets: np.ndarray,
    data: np.ndarray,
    link_type: int,
    interface: int,
    frames: np.ndarray,
) -> int:
    count = block_start = 0
    for block in blocks:
        position = block_start + block["first_packet_offset"]
        for _ in range(block["packets"]):
            packet = packets[position // _ALIGNMENT]
            # Loopback shows every packet twice, once leaving and once arriving.
            if not (packet["hardware"] == ARPHRD_LOOPBACK and packet["direction"] == _OUTGOING):
                frame = frames[count]
                _describe(frame, packet, position)
                frame["link_type"] = link_type
                frame["interface"] = interface
                if link_type == _COOKED:
                    _prepend_cooked_header(frame, packet, data)
                count += 1
            position += packet["next_offset"]
        block_start += block["length"]
    return count


@helper
def _describe(frame: np.void, packet: np.void, position: int) -> None:
    frame["time"] = np.int64(packet["seconds"]) * 1_000_000_000 + packet["nanoseconds"]
    frame["offset"] = position + packet["frame_offset"]
    frame["captured"] = packet["captured"]
    frame["wire_bytes"] = packet["wire_bytes"]
    frame["vlan"] = 0
    if packet["status"] & _HAS_VLAN_TAG:
        frame["vlan"] = packet["vlan_tag"] & _VLAN_ID_BITS
        frame["wire_bytes"] += _VLAN_TAG_BYTES


@helper(boundscheck=True)
def _prepend_cooked_header(frame: np.void, packet: np.void, data: np.ndarray) -> None:
    """The kernel leaves room for one. Only its protocol field matters to the decoder."""
    frame["offset"] -= COOKED_HEADER_BYTES
    frame["captured"] += COOKED_HEADER_BYTES
    frame["wire_bytes"] += COOKED_HEADER_BYTES
    start = frame["offset"]
    for position in range(start, start + COOKED_PROTOCOL_AT):
        data[position] = 0
    data[start + COOKED_PROTOCOL_AT] = packet["protocol_high"]
    data[start + COOKED_PROTOCOL_AT + 1] = packet["protocol_low"]
