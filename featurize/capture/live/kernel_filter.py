"""Turns a tcpdump expression into a BPF program, and has the kernel run it on a socket."""

import ctypes
import socket
import struct

import numpy as np

from featurize.capture.filtering import machine
from featurize.capture.filtering.libpcap import WHOLE_PACKET, compile_and_close, library
from featurize.capture.live.interfaces import (
    COOKED_DIRECTION_AT,
    COOKED_HEADER_BYTES,
    COOKED_PROTOCOL_AT,
    Framing,
    Interface,
)
from featurize.errors import FilterError

_SO_ATTACH_FILTER = 26
_PROGRAM = struct.Struct("HP")  # struct sock_fprog
_LOADS = (machine.LOAD, machine.LOAD_INDEX)
_PACKET_MODES = (machine.ABSOLUTE, machine.INDIRECT, machine.HEADER_LENGTH)
_SKF_AD_PROTOCOL, _SKF_AD_PKTTYPE = 0xFFFFF000, 0xFFFFF004
_COOKED_FIELDS = {COOKED_DIRECTION_AT: _SKF_AD_PKTTYPE, COOKED_PROTOCOL_AT: _SKF_AD_PROTOCOL}


def attach_filter(capture: socket.socket, expression: str, interface: Interface) -> None:
    try:
        instructions = _compile(expression, interface)
        if interface.framing == Framing.COOKED:
            for instruction in filter(_reads_packet, instructions):
                instruction["k"] = _without_cooked_header(int(instruction["k"]))
        program = _PROGRAM.pack(len(instructions), instructions.ctypes.data)
        capture.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
    except (OSError, ValueError, struct.error) as error:
        raise FilterError(f"filter {expression!r} cannot be used on {interface.name}: {error}") from error


def _compile(expression: str, interface: Interface) -> np.ndarray:
    libpcap, handle = library(), None
    if interface.framing == Framing.ETHERNET:
        # Only for an open device does libpcap look for `vlan` where the kernel has moved the tag.
        reason = ctypes.create_string_buffer(libpcap.PCAP_ERRBUF_SIZE)
        handle = libpcap.pcap_open_live(interface.name.encode(), WHOLE_PACKET, 0, 0, reason)
    return compile_and_close(expression, handle or libpcap.pcap_open_dead(interface.framing, WHOLE_PACKET))


def _reads_packet(instruction: np.void) -> bool:
    code = instruction["code"]
    return code & machine.CLASS_BITS in _LOADS and code & machine.MODE_BITS in _PACKET_MODES


def _without_cooked_header(offset: int) -> int:
    """The kernel filters a packet before it has a cooked header, and offers two of its fields elsewhere."""
    if offset >= COOKED_HEADER_BYTES:
        return offset - COOKED_HEADER_BYTES
    if offset not in _COOKED_FIELDS:
        raise ValueError("it tests a link-layer field that this interface does not have")
    return _COOKED_FIELDS[offset]
