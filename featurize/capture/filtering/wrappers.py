"""Takes off the link headers that libpcap cannot filter through, or only for some of what they may hold."""

import numpy as np

from featurize.decode.cursor import CURSOR, LINK_TYPE
from featurize.decode.links import nflog, pflog, pktap
from featurize.decode.wifi import ppi
from featurize.jit import compiled
from featurize.packets import PACKET

_LOOPBACK, _RAW_IP, _OPENBSD_RAW_IP, _BIG_ENDIAN_LOOPBACK = 0, 101, 14, 108
_PFLOG, _PPI, _NFLOG, _PKTAP = 117, 192, 239, 258

WRAPPERS = {_LOOPBACK, _OPENBSD_RAW_IP, _PFLOG, _PPI, _NFLOG, _PKTAP}


def unwrapped(frames: np.ndarray, data: np.ndarray) -> np.ndarray:
    """The same frames, each with a link type that libpcap knows well, or else emptied."""
    inner = frames.copy()
    _unwrap(inner, data, np.zeros(1, CURSOR), np.zeros(1, PACKET))
    return inner


@compiled
def _unwrap(frames: np.ndarray, data: np.ndarray, cursors: np.ndarray, packets: np.ndarray) -> None:
    cursor, packet = cursors[0], packets[0]
    for frame in frames:
        content = data[frame.offset : frame.offset + frame.captured]
        cursor.at, layer = 0, int(LINK_TYPE + np.int64(frame.link_type))
        if frame.link_type == _NFLOG:
            layer = nflog(content, cursor, packet)
        elif frame.link_type == _PFLOG:
            layer = pflog(content, cursor, packet)
        elif frame.link_type == _PKTAP:
            layer = pktap(content, cursor, packet)
        elif frame.link_type == _PPI:
            layer = ppi(content, cursor, packet)
        elif frame.link_type == _OPENBSD_RAW_IP:
            layer = LINK_TYPE + _RAW_IP
        elif frame.link_type == _LOOPBACK and len(content) and content[0] == 0:
            layer = LINK_TYPE + _BIG_ENDIAN_LOOPBACK
        if layer // LINK_TYPE != 1 or cursor.at > len(content):
            cursor.at, layer = len(content), LINK_TYPE + _RAW_IP
        frame.link_type = layer - LINK_TYPE
        frame.offset += cursor.at
        frame.captured -= cursor.at
        frame.wire_bytes -= cursor.at
