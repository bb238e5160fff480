"""Well-formed messages of the binary and datagram protocols that content inspection reads."""

import struct


def ber(kind: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    length = bytes([len(content)]) if len(content) < 0x80 else b"\x82" + len(content).to_bytes(2)
    return bytes([kind]) + length + content


def _integer(number: int) -> bytes:
    return ber(2, bytes([number]))


def dns(name: str, result: int | None = None) -> bytes:
    """A query, or with a result code its response."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    flags = 0x0100 if result is None else 0x8180 | result
    return struct.pack(">6H", 7, flags, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"


def snmp(community: str, operation: int = 0xA0) -> bytes:
    return ber(0x30, _integer(1), ber(4, community.encode()), ber(operation, _integer(0) * 3, ber(0x30)))


def snmp_3(user: str, flags: int, report: int | None = None) -> bytes:
    header = ber(0x30, _integer(1), _integer(100), ber(4, bytes([flags])), _integer(3))
    security = ber(0x30, ber(4, b"engine"), _integer(1) * 2, ber(4, user.encode()), ber(4) * 2)
    counter = ber(6, b"\x2b\6\1\6\3\x0f\1\1" + bytes([report, 0])) if report else b""
    unit = ber(0xA8 if report else 0xA0, _integer(0) * 3, ber(0x30, ber(0x30, counter)))
    return ber(0x30, _integer(3), header, ber(4, security), ber(0x30, ber(4) * 2, unit))


def kerberos_login(user: str, with_proof: bool) -> bytes:
    proof = ber(0x30, ber(0xA1, _integer(2)), ber(0xA2, ber(4, bytes(60))))
    name = ber(0x30, ber(0xA0, _integer(1)), ber(0xA1, ber(0x30, ber(0x1B, user.encode()))))
    body = ber(0xA4, ber(0x30, ber(0xA0, ber(3, bytes(5))), ber(0xA1, name)))
    proofs = ber(0xA3, ber(0x30, proof)) if with_proof else b""
    return ber(0x6A, ber(0x30, ber(0xA1, _integer(5)), ber(0xA2, _integer(10)), proofs, body))


def kerberos_reply(error: int | None = None) -> bytes:
    if error is None:
        return ber(0x6B, ber(0x30, ber(0xA0, _integer(5)), ber(0xA1, _integer(11)), ber(0xA5, bytes(300))))
    time = ber(0xA4, ber(0x18, b"20260101090000Z")) + ber(0xA5, _integer(1))
    return ber(
        0x7E, ber(0x30, ber(0xA0, _integer(5)), ber(0xA1, _integer(30)), time, ber(0xA6, _integer(error)))
    )


def sip(user: str, proof: str = "") -> bytes:
    credentials = f'Authorization: Digest username="{user}", nonce="1", response="{proof}"\r\n' * bool(proof)
    return f"REGISTER sip:pbx.test SIP/2.0\r\nCSeq: 1 REGISTER\r\n{credentials}\r\n".encode()


def sip_reply(status: int) -> bytes:
    return b"SIP/2.0 %d Reason\r\nCSeq: 1 REGISTER\r\n\r\n" % status


def ntlm_proof(user: str) -> bytes:
    name = user.encode("utf-16-le")
    return b"NTLMSSP\0\3\0\0\0" + bytes(24) + struct.pack("<HHI", len(name), len(name), 64) + bytes(20) + name


def tls(kind: int, size: int) -> bytes:
    """A record of `size` bytes in all."""
    return struct.pack(">BHH", kind, 0x0303, size - 5) + bytes(size - 5)


def rdp_opening(user: str) -> tuple[bytes, bytes]:
    """The connection request and its confirmation."""

    def unit(kind: int, options: bytes) -> bytes:
        return struct.pack(">HHBB5x", 0x0300, 11 + len(options), 6 + len(options), kind) + options

    cookie = f"Cookie: mstshash={user}\r\n".encode()
    return unit(0xE0, cookie + b"\1\0\x08\0\3\0\0\0"), unit(0xD0, b"\2\0\x08\0\2\0\0\0")


def prefixed(message: bytes, size: int) -> bytes:
    """As it is sent over TCP."""
    return len(message).to_bytes(size) + message


NTP_REQUEST = b"\x23" + bytes(47)
