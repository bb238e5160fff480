"""Turns a tcpdump expression into a BPF program, and has the kernel run it on a socket."""

import ctypes
import socket

from scapy.libs.structures import bpf_insn, bpf_program, sock_fprog

from featurize.capture.live.errors import FilterError
from featurize.capture.live.interfaces import (
    COOKED_DIRECTION_AT,
    COOKED_HEADER_BYTES,
    COOKED_PROTOCOL_AT,
    Framing,
    Interface,
)

_SO_ATTACH_FILTER = 26
_WHOLE_PACKET = 262_144
_OPTIMISE, _NETMASK_UNKNOWN = 1, 0xFFFFFFFF

_CLASS_BITS, _MODE_BITS = 0x07, 0xE0
_LOAD_CLASSES = (0x00, 0x01)  # BPF_LD, BPF_LDX
_PACKET_MODES = (0x20, 0x40, 0xA0)  # BPF_ABS, BPF_IND, BPF_MSH
_SKF_AD_PROTOCOL, _SKF_AD_PKTTYPE = -0x1000, -0x1000 + 4
_COOKED_FIELDS = {COOKED_DIRECTION_AT: _SKF_AD_PKTTYPE, COOKED_PROTOCOL_AT: _SKF_AD_PROTOCOL}


def attach_filter(capture: socket.socket, expression: str, interface: Interface) -> None:
    try:
        instructions = _compile(expression, interface)
        if interface.framing == Framing.COOKED:
            for instruction in filter(_reads_packet, instructions):
                instruction.k = _without_cooked_header(instruction.k)
        program = sock_fprog(len(instructions), instructions)
        capture.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, bytes(program))
    except (OSError, ValueError) as error:
        raise FilterError(f"filter {expression!r} cannot be used on {interface.name}: {error}") from error


def _compile(expression: str, interface: Interface) -> ctypes.Array[bpf_insn]:
    from scapy.libs import winpcapy as libpcap  # raises OSError where libpcap is not installed

    handle = None
    if interface.framing == Framing.ETHERNET:
        # Only for an open device does libpcap snapshot for `vlan` where the kernel has moved the tag.
        reason = ctypes.create_string_buffer(libpcap.PCAP_ERRBUF_SIZE)
        handle = libpcap.pcap_open_live(interface.name.encode(), _WHOLE_PACKET, 0, 0, reason)
    handle = handle or libpcap.pcap_open_dead(interface.framing, _WHOLE_PACKET)
    program = bpf_program()
    try:
        if libpcap.pcap_compile(handle, program, expression.encode(), _OPTIMISE, _NETMASK_UNKNOWN):
            raise ValueError(libpcap.pcap_geterr(handle).decode(errors="replace"))
        return (bpf_insn * program.bf_len)(*program.bf_insns[: program.bf_len])
    finally:
        libpcap.pcap_freecode(program)
        libpcap.pcap_close(handle)


def _reads_packet(instruction: bpf_insn) -> bool:
    return instruction.code & _CLASS_BITS in _LOAD_CLASSES and instruction.code & _MODE_BITS in _PACKET_MODES


def _without_cooked_header(offset: int) -> int:
    """The kernel filters a packet before it has a cooked header, and offers two of its fields elsewhere."""
    if offset >= COOKED_HEADER_BYTES:
        return offset - COOKED_HEADER_BYTES
    if offset not in _COOKED_FIELDS:
        raise ValueError("it tests a link-layer field that this interface does not have")
    return _COOKED_FIELDS[offset]
