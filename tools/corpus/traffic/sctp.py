"""SCTP packets (RFC 9260). Their checksum is left at 0, as with offloading."""

import struct

from tools.corpus.traffic.wire import Packet

PROTOCOL = 132
DATA, INIT, INIT_ACK, SACK, HEARTBEAT, HEARTBEAT_ACK, ABORT = range(7)
COOKIE_ECHO, COOKIE_ACK = 10, 11
PORTS = (2905, 3868, 36412, 38412, 2904, 2944, 5060, 9900, 14001, 29118, 36422, 80, 22, 179)


def packet(
    time: float, src: tuple[bytes, int], dest: tuple[bytes, int], tag: int, chunk: int, value: bytes = b""
) -> Packet:
    header = struct.pack("!HHIIBBH", src[1], dest[1], tag, 0, chunk, 3 * (chunk == DATA), 4 + len(value))
    return Packet(time, src[0], dest[0], PROTOCOL, header + value + bytes(-len(value) % 4))


def initiation(tag: int) -> bytes:
    """The value of an INIT or INIT ACK: tag, window, streams each way and first sequence number."""
    return struct.pack("!IIHHI", tag, 32768, 10, 2048, tag)
