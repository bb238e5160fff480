"""Compiled writers of numbers and addresses. Each writes at `at` in `out` and returns the position after."""

from typing import Any

import numpy as np

from featurize.addresses import is_ipv4
from featurize.jit import helper
from featurize.schema import SECOND

_ZERO, _POINT, _MINUS, _COLON, _EXPONENT, _HEX_A = b"0.-:ea"
_TEN = np.uint64(10)
_DECIMALS = 9
_SIGNIFICANT_DIGITS = 9  # enough to tell any two float32 values apart
_IPV6_GROUPS = 8


@helper(forceinline=True)
def put_digits(out: np.ndarray, at: int, value: Any, width: int) -> int:
    rest = np.uint64(value)
    for place in range(width):
        out[np.uint64(at + width - 1 - place)] = _ZERO + np.int64(rest % _TEN)
        rest //= _TEN
    return at + width


@helper(forceinline=True)
def put_letter(out: np.ndarray, at: int, letter: int) -> int:
    out[np.uint64(at)] = letter  # an unsigned index spares the check for a negative one
    return at + 1


@helper(forceinline=True)
def put_integer(out: np.ndarray, at: int, value: Any) -> int:
    if value < _TEN:
        return put_letter(out, at, _ZERO + np.int64(value))
    width, rest = 1, value
    while rest >= _TEN:
        width, rest = width + 1, rest // _TEN
    return put_digits(out, at, value, width)


@helper(forceinline=True)
def put_rate(out: np.ndarray, at: int, rate: Any) -> int:
    hundredths = np.uint64(np.int64(rate * 100 + 0.5))
    at = put_letter(out, put_integer(out, at, hundredths // np.uint64(100)), _POINT)
    return put_digits(out, at, hundredths, 2)


@helper
def put_seconds(out: np.ndarray, at: int, nanoseconds: int) -> int:
    """Exactly, with no zeros after the first decimal that could be left out."""
    if nanoseconds < 0:
        at = put_letter(out, at, _MINUS)
    whole, fraction = divmod(np.uint64(abs(nanoseconds)), np.uint64(SECOND))
    at = put_digits(out, put_letter(out, put_integer(out, at, whole), _POINT), fraction, _DECIMALS)
    while out[at - 1] == _ZERO and out[at - 2] != _POINT:
        at -= 1
    return at


@helper
def put_probability(out: np.ndarray, at: int, probability: Any) -> int:
    """In scientific notation, since under lopsided costs the smallest probability can decide a verdict."""
    lowest = 10.0 ** (_SIGNIFICANT_DIGITS - 1)
    scaled, exponent = probability * lowest, 0
    while 0 < scaled < lowest:
        scaled, exponent = scaled * 10, exponent + 1
    whole, fraction = divmod(np.uint64(np.int64(scaled + 0.5)), np.uint64(lowest))
    at = put_letter(out, put_integer(out, at, whole), _POINT)
    at = put_digits(out, at, fraction, _SIGNIFICANT_DIGITS - 1)
    if exponent == 0:
        return at
    return put_digits(out, put_letter(out, put_letter(out, at, _EXPONENT), _MINUS), np.uint64(exponent), 2)


@helper
def put_address(out: np.ndarray, at: int, high: Any, low: Any) -> int:
    if not is_ipv4(high, low):
        return _put_ipv6(out, at, high, low)
    for shift in range(24, -1, -8):
        at = put_letter(out, put_integer(out, at, low >> np.uint64(shift) & np.uint64(0xFF)), _POINT)
    return at - 1


@helper
def _put_ipv6(out: np.ndarray, at: int, high: Any, low: Any) -> int:
    """As RFC 5952 asks: the first of the longest runs of two or more zero groups becomes `::`."""
    gap_end, gap_length, run = -1, 1, 0
    for index in range(_IPV6_GROUPS):
        run = run + 1 if _group(high, low, index) == 0 else 0
        if run > gap_length:
            gap_end, gap_length = index, run
    for index in range(_IPV6_GROUPS):
        if index == gap_end:
            at = put_letter(out, put_letter(out, at, _COLON), _COLON)
        elif not gap_end - gap_length < index < gap_end:
            if index > 0 and index != gap_end + 1:
                at = put_letter(out, at, _COLON)
            at = _put_hex(out, at, _group(high, low, index))
    return at


@helper
def _group(high: Any, low: Any, index: int) -> Any:
    return np.int64((high if index < 4 else low) >> np.uint64(48 - index % 4 * 16)) & 0xFFFF


@helper
def _put_hex(out: np.ndarray, at: int, group: int) -> int:
    for shift in range(12, -1, -4):
        if group >> shift or shift == 0:
            digit = group >> shift & 0xF
            at = put_letter(out, at, _ZERO + digit if digit < 10 else _HEX_A + digit - 10)
    return at
