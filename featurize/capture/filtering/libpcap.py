"""Has libpcap turn an expression into a BPF program."""

import ctypes
import os
import struct
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

INSTRUCTION = np.dtype([("code", "u2"), ("if_true", "u1"), ("if_false", "u1"), ("k", "u4")])
WHOLE_PACKET = 262_144

_OPTIMISE, _NETMASK_UNKNOWN = 1, 0xFFFFFFFF
_PCAP_HEADER = struct.Struct("<IHH8xII")  # magic, version, snap length, link type


def library() -> Any:
    """Raises OSError where libpcap is not installed."""
    from scapy.libs import winpcapy

    return winpcapy


def compile_for_file(expression: str, link_type: int) -> np.ndarray:
    """As `tcpdump -r` would. Raises ValueError or OSError.

    Only for an open file does libpcap translate the link type, and allow for the systems that could write it.
    """
    with TemporaryDirectory() as folder:
        path = Path(folder, "empty.pcap")
        path.write_bytes(_PCAP_HEADER.pack(0xA1B2C3D4, 2, 4, WHOLE_PACKET, link_type))
        reason = ctypes.create_string_buffer(library().PCAP_ERRBUF_SIZE)
        if not (handle := library().pcap_open_offline(os.fsencode(path), reason)):
            raise ValueError(reason.value.decode(errors="replace"))
        return compile_and_close(expression, handle)


def compile_and_close(expression: str, handle: Any) -> np.ndarray:
    """The instructions for the packets of this libpcap handle. Raises ValueError."""
    libpcap = library()
    program = libpcap.bpf_program()
    try:
        if libpcap.pcap_compile(handle, program, expression.encode(), _OPTIMISE, _NETMASK_UNKNOWN):
            raise ValueError(libpcap.pcap_geterr(handle).decode(errors="replace"))
        code = ctypes.string_at(program.bf_insns, program.bf_len * INSTRUCTION.itemsize)
        return np.frombuffer(code, INSTRUCTION).copy()
    finally:
        libpcap.pcap_freecode(program)
        libpcap.pcap_close(handle)
