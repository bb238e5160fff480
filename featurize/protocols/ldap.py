"""LDAP binds."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, EXACT, digest
from featurize.protocols.fields import (
    BER_INTEGER,
    BER_OCTETS,
    BER_SEQUENCE,
    MISSING,
    ber_child,
    ber_content,
    ber_end,
    number_at,
    tag,
)
from featurize.protocols.logins import begin_attempt, name_user, note_use, settle_login
from featurize.protocols.session import Session

_BIND_REQUEST, _BIND_RESPONSE, _SEARCH_REQUEST, _SIMPLE_PASSWORD = 0x60, 0x61, 0x63, 0x80
_SUCCESS, _INVALID_CREDENTIALS = tag(b"\x0a\x01\x00"), tag(b"\x0a\x01\x31")

_NAMED_BIND, _ANONYMOUS_BIND = range(2)


@helper
def is_ldap(payload: np.ndarray) -> bool:
    return number_at(payload, _operation_at(payload), 1) in (_BIND_REQUEST, _BIND_RESPONSE, _SEARCH_REQUEST)


@helper
def _operation_at(payload: np.ndarray) -> int:
    """A message is a sequence of an integer that numbers it and the operation."""
    number = ber_content(payload, 0)
    if number_at(payload, 0, 1) != BER_SEQUENCE or number_at(payload, number, 1) != BER_INTEGER:
        return MISSING
    return ber_end(payload, number)


@helper
def read_ldap(session: Session, from_client: bool, payload: np.ndarray) -> None:
    operation_at = _operation_at(payload)
    operation = number_at(payload, operation_at, 1)
    if from_client and operation == _BIND_REQUEST:
        name = ber_child(payload, operation_at, BER_OCTETS)
        password = ber_child(payload, operation_at, _SIMPLE_PASSWORD)
        start, end = ber_content(payload, password), ber_end(payload, password)
        session.phase = _ANONYMOUS_BIND if start == end != MISSING else _NAMED_BIND
        if start < end:
            name_user(session, digest(session.seed, payload, name, ber_end(payload, name), ANY_CASE))
            begin_attempt(session, digest(session.seed, payload, start, end, EXACT))
    elif from_client and operation == _SEARCH_REQUEST:
        note_use(session)
    elif not from_client and operation == _BIND_RESPONSE:
        result = number_at(payload, ber_content(payload, operation_at), 3)
        if result == _INVALID_CREDENTIALS or (result == _SUCCESS and session.phase == _NAMED_BIND):
            settle_login(session, result == _SUCCESS)
