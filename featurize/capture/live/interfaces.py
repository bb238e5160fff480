"""What Linux says about a network interface."""

import fcntl
import socket
import struct
from enum import IntEnum
from typing import NamedTuple

ANY = "any"
"""The name that stands for all interfaces together."""

ARPHRD_LOOPBACK = 772
_ARPHRD_ETHER, _ARPHRD_RADIOTAP = 1, 803
_SIOCGIFFLAGS, _SIOCGIFHWADDR = 0x8913, 0x8927
_IFF_RUNNING = 0x40
_IFREQ = struct.Struct("16sH22x")  # the name, then either the flags or the hardware type


class Framing(IntEnum):
    """The LINKTYPE_ numbers that live frames come in."""

    ETHERNET = 1
    COOKED = 113  # Linux's stand-in header, for `any` and for devices such as tun and PPP
    RADIOTAP = 127


COOKED_HEADER_BYTES = 16
COOKED_DIRECTION_AT, COOKED_PROTOCOL_AT = 0, 14

_FRAMINGS = {
    _ARPHRD_ETHER: Framing.ETHERNET,
    ARPHRD_LOOPBACK: Framing.ETHERNET,
    _ARPHRD_RADIOTAP: Framing.RADIOTAP,
}


class Interface(NamedTuple):
    name: str
    number: int
    framing: Framing
    running: bool  # up, and with a carrier
    is_loopback: bool = False


def find_interface(name: str) -> Interface | None:
    """The interface as it is now, or None if there is none of that name."""
    if name == ANY:
        return Interface(name, 0, Framing.COOKED, running=True)
    try:
        number = socket.if_nametoindex(name)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
            flags, hardware = (_ask(probe, request, name) for request in (_SIOCGIFFLAGS, _SIOCGIFHWADDR))
    except OSError:
        return None
    framing = _FRAMINGS.get(hardware, Framing.COOKED)
    return Interface(name, number, framing, bool(flags & _IFF_RUNNING), hardware == ARPHRD_LOOPBACK)


def interface_names() -> list[str]:
    return [name for _, name in socket.if_nameindex()] + [ANY]


def _ask(probe: socket.socket, request: int, name: str) -> int:
    return _IFREQ.unpack(fcntl.ioctl(probe, request, _IFREQ.pack(name.encode(), 0)))[1]
