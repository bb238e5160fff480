"""Reads numbers, words and BER elements from a payload that may be cut short."""

from typing import Any

import numpy as np

from featurize.jit import helper

MISSING = -1

LINE_BREAK, BLANK, QUOTE, QUERY, FIELD_END, PUNCTUATION, NUL = (1 << bit for bit in range(7))
"""Kinds of delimiter."""
_DELIMITERS = np.zeros(256, np.uint8)
for _bit, _characters in enumerate((b"\r\n", b" ", b'"', b"?", b"&<", b":", b"\0")):
    _DELIMITERS[list(_characters)] = 1 << _bit

BER_INTEGER, BER_OCTETS, BER_SEQUENCE = 0x02, 0x04, 0x30
_BER_LONG_FORM, _BER_MOST_LENGTH_BYTES = 0x80, 4

as_integer: Any = np.int64
"""Widens a number, so that a helper is compiled for one type and unsigned arithmetic cannot wrap."""


@helper(boundscheck=True)
def number_at(payload: np.ndarray, position: int, size: int) -> int:
    """The big-endian number in `size` bytes (at most 7), or MISSING if they were not all captured."""
    if position < 0 or position + size > len(payload):
        return MISSING
    number = 0
    for index in range(position, position + size):
        number = number << 8 | payload[index]
    return number


def tag(text: bytes) -> int:
    """What `number_at` gives for these bytes."""
    return int.from_bytes(text)


def little_endian_tag(number: int, size: int) -> int:
    return tag(number.to_bytes(size, "little"))


@helper
def find_tag(payload: np.ndarray, start: int, wanted: int, size: int) -> int:
    """The position just past the first `size` bytes (at most 7) that have this tag, or MISSING."""
    window, mask = 0, (1 << 8 * size) - 1
    for position in range(max(start, 0), len(payload)):
        window = (window << 8 | payload[position]) & mask
        if window == wanted:
            return position + 1
    return MISSING


@helper
def word_end(payload: np.ndarray, start: int, delimiters: int) -> int:
    """The position of the first of these delimiters from `start` on, or else the payload's end."""
    for position in range(max(start, 0), len(payload)):
        if _DELIMITERS[payload[position]] & delimiters:
            return position
    return len(payload)


@helper
def word_start(payload: np.ndarray, start: int, delimiters: int) -> int:
    """The position of the first other byte from `start` on, or else the payload's end."""
    for position in range(max(start, 0), len(payload)):
        if not _DELIMITERS[payload[position]] & delimiters:
            return position
    return len(payload)


@helper
def ber_content(payload: np.ndarray, element: int) -> int:
    """Where the content of a BER element starts. Here and below, MISSING in gives MISSING out."""
    form = number_at(payload, element + 1, 1)
    return MISSING if element < 0 or form < 0 else element + 2 + max(form - _BER_LONG_FORM, 0)


@helper
def ber_end(payload: np.ndarray, element: int) -> int:
    content = ber_content(payload, element)
    length_bytes = content - element - 2
    if content < 0 or length_bytes > _BER_MOST_LENGTH_BYTES:
        return MISSING
    length = number_at(payload, content - max(length_bytes, 1), max(length_bytes, 1))
    return MISSING if length < 0 else content + length


@helper
def ber_child(payload: np.ndarray, parent: int, kind: int) -> int:
    """The first element inside `parent` whose identifier byte is `kind`."""
    child, end = ber_content(payload, parent), ber_end(payload, parent)
    while 0 <= child < end:
        if number_at(payload, child, 1) == kind:
            return child
        child = ber_end(payload, child)
    return MISSING
