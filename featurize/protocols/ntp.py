"""NTP: which datagrams are requests."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.fields import number_at

_PORT, _HEADER_BYTES = 123, 48
_SYMMETRIC, _CLIENT, _SERVER, _CONTROL, _PRIVATE = 1, 3, 4, 6, 7
_MODE_BITS, _NEWEST_VERSION, _IS_RESPONSE = 3, 4, 0x80
_STRATUM_AT, _ROOT_DELAY_AT, _ROOT_DISPERSION_AT, _LARGEST_STRATUM = 1, 4, 8, 16


@helper
def is_ntp(payload: np.ndarray, length: int, server_port: int) -> bool:
    """The header has no magic number, so away from its port only a plain request or answer will do."""
    first = number_at(payload, 0, 1)
    mode, version = first & 7, first >> _MODE_BITS & 7
    if not 1 <= version <= _NEWEST_VERSION:
        return False
    if server_port == _PORT:
        return length >= _HEADER_BYTES or mode >= _CONTROL
    return (
        length == _HEADER_BYTES
        and mode in (_CLIENT, _SERVER)
        and number_at(payload, _STRATUM_AT, 1) <= _LARGEST_STRATUM
        and number_at(payload, _ROOT_DELAY_AT, 1) == number_at(payload, _ROOT_DISPERSION_AT, 1) == 0
    )


@helper
def is_ntp_request(payload: np.ndarray) -> bool:
    mode = number_at(payload, 0, 1) & 7
    if mode >= _CONTROL:
        return number_at(payload, 0 if mode == _PRIVATE else 1, 1) & _IS_RESPONSE == 0
    return mode in (_SYMMETRIC, _CLIENT)
