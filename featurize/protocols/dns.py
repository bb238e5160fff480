"""DNS over UDP and TCP: queries, and the names that were refused."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, digest
from featurize.protocols.fields import MISSING, as_integer, number_at
from featurize.protocols.memory import Memory
from featurize.protocols.refusals import count_refusal
from featurize.protocols.session import Session

LENGTH_PREFIX = 2
"""Over TCP, each message follows its length."""

_FLAGS_AT, _QUESTIONS_AT, _ANSWERS_AT, _OTHER_COUNTS_AT, _NAME_AT = 2, 4, 6, 8, 12
_IS_RESPONSE, _OPERATION, _RESULT = 0x8000, 0x7800, 0x000F
_SERVER_FAILURE, _NO_SUCH_NAME, _REFUSED = 2, 3, 5
_HIGH_BYTES_OF_COUNTS = 0xFF00FF00
_LONGEST_LABEL = 63
_TYPE_BYTES, _CLASS_BYTES, _CLASS_BITS = 2, 2, 0x7FFF  # multicast DNS has its own use for the top bit
_CLASSES = (1, 3, 255)  # Internet, Chaos, any


@helper
def is_dns(message: np.ndarray, length: int) -> bool:
    """Whether this is a query or response with one well-formed question, as far as it was captured."""
    if not _has_header(message) or number_at(message, _QUESTIONS_AT, 2) != 1:
        return False
    end = _name_end(message)
    if end == MISSING:
        return False
    dns_class = number_at(message, end + _TYPE_BYTES, _CLASS_BYTES)
    return (
        end + _TYPE_BYTES + _CLASS_BYTES <= length if dns_class < 0 else dns_class & _CLASS_BITS in _CLASSES
    )


@helper
def _has_header(message: np.ndarray) -> bool:
    return (
        number_at(message, _FLAGS_AT, 2) & _OPERATION == 0
        and 0 <= number_at(message, _QUESTIONS_AT, 2) <= 1
        and number_at(message, _ANSWERS_AT, 1) == 0
        and number_at(message, _OTHER_COUNTS_AT, 4) & _HIGH_BYTES_OF_COUNTS == 0
    )


@helper
def _name_end(message: np.ndarray) -> int:
    """Where the question's name ends, which is past the captured bytes if it was cut."""
    position = _NAME_AT
    while position < len(message) and message[position]:
        if message[position] > _LONGEST_LABEL:
            return MISSING
        position += as_integer(message[position]) + 1
    return position + 1


@helper
def read_dns(session: Session, memory: Memory, from_client: bool, payload: np.ndarray, length: int) -> None:
    if session.datagrams:
        _read_message(session, memory, from_client, payload)
        return
    cursor = session.client if from_client else session.server
    # `counted` is where the next message's length stands in the stream.
    position = cursor.counted - (cursor.total - length)
    if position < 0 or (number_at(payload, 0, 2) == length - LENGTH_PREFIX and length > _NAME_AT):
        position = 0
    if length > LENGTH_PREFIX and position == length and cursor.state:  # its length came alone
        _read_message(session, memory, from_client, payload)
    while position + LENGTH_PREFIX <= len(payload):
        start = position + LENGTH_PREFIX
        position = start + number_at(payload, position, LENGTH_PREFIX)
        if start < length and not _read_message(session, memory, from_client, payload[start:position]):
            position = length
    cursor.state = length == LENGTH_PREFIX
    cursor.counted = cursor.total - length + position


@helper
def _read_message(session: Session, memory: Memory, from_client: bool, message: np.ndarray) -> bool:
    if not _has_header(message):
        return False
    flags = number_at(message, _FLAGS_AT, 2)
    if from_client == (flags & _IS_RESPONSE != 0):
        return True
    session.requests += from_client
    label = number_at(message, _NAME_AT, 1)
    if session.dns_label_length < label <= _LONGEST_LABEL:
        session.dns_label_length = label
    if not from_client and flags & _RESULT in (_SERVER_FAILURE, _NO_SUCH_NAME, _REFUSED):
        end = min(_name_end(message), len(message))
        count_refusal(session, memory, digest(session.seed, message, _NAME_AT, end, ANY_CASE))
    return True
