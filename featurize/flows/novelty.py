"""Whether a datagram has anything new in it.

Real streams put a counter in a fixed header. A flood repeats one datagram, or is noise throughout.
"""

from typing import Any

import numpy as np

from featurize.decode.headers import BIG_ENDIAN, layout, read_at
from featurize.jit import helper
from featurize.packets import ESP, SYN

_WORD = layout(value=8)
DIGEST_BYTES = 96  # what changes may lie behind a tunnel's inner headers, or well into a line of a log
_DIGEST_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_EACH_BYTES_LOW_BIT, _EACH_BYTES_HIGH_BIT = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
_ESP_SEQUENCE_HIGH_BYTE = np.uint64(0xFF00_0000)
_QUIC_PORT, _QUIC_SHORT_HEADER, _QUIC_FORM_SHIFT = 443, 0b01, np.uint64(62)


@helper
def carries_news(sender: Any, packet: Any, data: np.ndarray, answered: bool) -> bool:
    """Compares a datagram with its sender's previous one, and then takes that one's place."""
    size = min(packet.payload_captured, DIGEST_BYTES)
    head = np.uint64(0)
    if size >= _WORD.size:
        head = np.uint64(read_at(data, packet.payload_offset, _WORD.value, BIG_ENDIAN))
    else:
        for at in range(size):
            head = head << np.uint64(8) | np.uint64(data[packet.payload_offset + at])
    digest = (head ^ np.uint64(packet.payload_bytes)) * _DIGEST_FACTOR
    for at in range(_WORD.size, size, _WORD.size):
        word = read_at(data, packet.payload_offset + min(at, size - _WORD.size), _WORD.value, BIG_ENDIAN)
        digest = ((digest >> np.uint64(32)) ^ digest ^ np.uint64(word)) * _DIGEST_FACTOR
    previous, differs = sender.last_head, np.uint32(digest >> np.uint64(32)) != sender.last_digest
    sender.last_head, sender.last_digest = head, digest >> np.uint64(32)
    if not differs or packet.tcp_flags & SYN:
        return False
    changes = head ^ previous
    if packet.protocol == ESP:
        return changes != 0 and changes & _ESP_SEQUENCE_HIGH_BYTE == 0
    shares_a_byte = (changes - _EACH_BYTES_LOW_BIT) & ~changes & _EACH_BYTES_HIGH_BIT != 0
    # Where a client gave no connection id, QUIC leaves only two bits unencrypted.
    is_quic = head >> _QUIC_FORM_SHIFT == previous >> _QUIC_FORM_SHIFT == _QUIC_SHORT_HEADER
    return answered or shares_a_byte or (is_quic and _QUIC_PORT in (packet.src_port, packet.dest_port))
