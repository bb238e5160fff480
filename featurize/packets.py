"""The batches that carry traffic from a source, through the decoder, to the connection table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

NO_TIME = 0
"""The time of a frame whose container gives none."""

IPV4_MAPPED = np.uint64(0xFFFF << 32)
"""An address is two 64-bit halves. IPv4 is held as ::ffff:a.b.c.d."""

ICMP, TCP, UDP, ESP, ICMPV6, SCTP = 1, 6, 17, 50, 58, 132
FIN, SYN, RST, ACK, URG = 0x01, 0x02, 0x04, 0x10, 0x20

FRAME = np.dtype(
    [
        ("time", "i8"),  # nanoseconds since the epoch
        ("offset", "i8"),  # where the frame starts in the batch's data
        ("captured", "u4"),
        ("wire_bytes", "u4"),
        ("link_type", "u2"),  # a LINKTYPE_ number
        ("interface", "u2"),  # the number of its live interface, or of its capture file
        ("vlan", "u2"),  # a VLAN id that the kernel took out of the frame, or 0
    ],
    align=True,
)

PACKET = np.dtype(
    [
        ("time", "i8"),
        ("src_high", "u8"),
        ("src_low", "u8"),
        ("dest_high", "u8"),
        ("dest_low", "u8"),
        ("payload_offset", "i8"),  # in the batch's data; past the last header that was understood
        ("payload_captured", "u4"),  # bytes readable there, at most payload_bytes
        ("payload_bytes", "u4"),  # as sent, whatever the snap length, padding or FCS
        ("wire_bytes", "u4"),  # all its frames, whole
        ("segment", "u4"),  # stands for its VLANs and tunnels, the same both ways; 0 for none
        ("sequence", "u4"),  # TCP; for ICMP, the header's second word (identifier and sequence)
        ("acknowledgement", "u4"),
        ("src_port", "u2"),  # for ICMP, the type
        ("dest_port", "u2"),  # for ICMP, the code
        ("frames", "u2"),  # how many frames it accounts for: several if it came in fragments
        ("interface", "u2"),
        ("outer_vlan", "u2"),
        ("inner_vlan", "u2"),
        ("protocol", "u1"),  # the IP protocol number; both ports are 0 for one that has none
        ("tcp_flags", "u1"),  # for SCTP, those that its first chunk amounts to
        ("link_broadcast", "?"),
        ("overdue", "?"),  # it is what came of a fragmented datagram, handed on after a wait
        ("window_closed", "?"),  # TCP only: the sender will take no more data
        ("wrong_fragments", "u1"),  # fragments that overlap, have an illegal size or end past 65,535
    ],
    align=True,
)


class FrameBatch(NamedTuple):
    """Frames as a source read them. Both arrays stay valid for as long as they are referred to.

    `data` is always read-only, since Numba would compile everything twice for two kinds of array.
    """

    frames: np.ndarray
    data: np.ndarray


class PacketBatch(NamedTuple):
    """Decoded packets in arrival order, and the read-only bytes that their payloads lie in."""

    packets: np.ndarray
    data: np.ndarray


def number_file(names: dict[int, str], number: int, path: str | Path, batch: FrameBatch) -> None:
    """Mark the frames as those of a file, so that an alert can name it. Numbers wrap round."""
    number %= np.iinfo(FRAME["interface"]).max + 1
    names[number] = str(Path(path).absolute())
    if number:
        batch.frames["interface"] = number


def read_only(data: np.ndarray) -> np.ndarray:
    """A view of `data` that is fit to be a batch's."""
    view = data.view()
    view.flags.writeable = False
    return view
