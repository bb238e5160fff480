"""ASN.1's basic encoding, in which SNMP, Kerberos, LDAP and SPNEGO are written."""

INTEGER, BITS, OCTETS, NULL, OID, ENUMERATED, TIME, TEXT, SEQUENCE = 2, 3, 4, 5, 6, 10, 0x18, 0x1B, 0x30
APPLICATION, CONTEXT = 0x60, 0xA0


def element(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    if len(body) < 0x80:
        return bytes([tag, len(body)]) + body
    length = len(body).to_bytes((len(body).bit_length() + 7) // 8)
    return bytes([tag, 0x80 | len(length)]) + length + body


def integer(number: int, tag: int = INTEGER) -> bytes:
    return element(tag, number.to_bytes(number.bit_length() // 8 + 1))


def fields(numbered: dict[int, bytes]) -> bytes:
    """A sequence whose members are tagged with their numbers. Empty ones are left out."""
    return element(SEQUENCE, *(element(CONTEXT | key, value) for key, value in numbered.items() if value))
