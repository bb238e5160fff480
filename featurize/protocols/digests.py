"""Keyed hashes of names and secrets, so that they can be compared without being kept."""

import base64
from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.jit.intrinsics import fold_multiply
from featurize.protocols.fields import MISSING, as_integer, number_at, word_end

UNKNOWN = 0
"""The digest of what was encrypted, lost or cut off."""

EXACT, ANY_CASE = 0, 0x20
"""The bits of each byte that make no difference."""

_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_NOT_BASE64 = 64
_BASE64 = np.full(256, _NOT_BASE64, np.uint8)
_BASE64[[base64.b64encode(bytes([value << 2]))[0] for value in range(64)]] = range(64)
_COLON = ord(":")
_NTLM_FIRST_BYTE, _NTLM_USER_SIZE_AT, _NTLM_USER_OFFSET_AT = ord("N"), 36, 40


@helper(forceinline=True)
def stir(state: int, number: int) -> int:
    return as_integer(fold_multiply(np.uint64(state ^ number), _FACTOR))


@helper
def digest(seed: int, payload: np.ndarray, start: int, end: int, case: int) -> int:
    """UNKNOWN unless all the bytes from `start` to `end` were captured."""
    if not 0 <= start <= end <= len(payload):
        return UNKNOWN
    for position in range(start, end):
        seed = stir(seed, as_integer(payload[position]) | case)
    return seed


@helper
def digest_word(seed: int, payload: np.ndarray, start: int, delimiters: int, case: int) -> int:
    """UNKNOWN unless the delimiter that ends the word was captured."""
    end = word_end(payload, start, delimiters)
    return digest(seed, payload, start, end, case) if end < len(payload) else UNKNOWN


@helper
def read_encoded_login(session: Any, line: np.ndarray, start: int) -> None:
    """Read base64 credentials: `user:secret`, SASL's fields between NULs, or one of the two alone."""
    exact = any_case = session.seed
    bits = bit_count = size = 0
    user = UNKNOWN
    for position in range(start, len(line)):
        value = as_integer(_BASE64[line[position]])
        if value == _NOT_BASE64:
            if user or session.user:
                session.user, session.secret = user or session.user, exact
            else:
                session.user = any_case
            return
        bits, bit_count = (bits << 6 | value) & 0xFFFF, bit_count + 6
        if bit_count >= 8:
            bit_count -= 8
            byte = bits >> bit_count & 0xFF
            if byte == 0 or (byte == _COLON and not user):
                user = any_case if size else user
                exact = any_case = session.seed
                size = 0
            else:
                exact, any_case, size = stir(exact, byte), stir(any_case, byte | ANY_CASE), size + 1


@helper
def digest_ntlm_user(seed: int, message: np.ndarray, encoded: bool) -> int:
    """The user name in NTLM's third message, which may be in base64. It is `seed` if the name is empty."""
    size = _byte_at(message, _NTLM_USER_SIZE_AT, encoded)
    start = (
        _byte_at(message, _NTLM_USER_OFFSET_AT, encoded)
        | _byte_at(message, _NTLM_USER_OFFSET_AT + 1, encoded) << 8
    )
    if _byte_at(message, 0, encoded) != _NTLM_FIRST_BYTE or min(size, start) < 0:
        return UNKNOWN
    for position in range(start, start + size):
        byte = _byte_at(message, position, encoded)
        if byte == MISSING:
            return UNKNOWN
        seed = stir(seed, byte | ANY_CASE) if byte else seed  # UTF-16 has a zero after each Latin letter
    return seed


@helper(boundscheck=True)
def _byte_at(message: np.ndarray, position: int, encoded: bool) -> int:
    if not encoded:
        return number_at(message, position, 1)
    first, skipped_bits = divmod(position * 8, 6)
    if first + 1 >= len(message):
        return MISSING
    bits = as_integer(_BASE64[message[first]]) << 6 | as_integer(_BASE64[message[first + 1]])
    return bits >> (4 - skipped_bits) & 0xFF
