"""Kerberos over UDP and TCP: requests for a first ticket, and the errors that refuse them (RFC 4120)."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, UNKNOWN, digest
from featurize.protocols.fields import (
    BER_SEQUENCE,
    MISSING,
    ber_child,
    ber_content,
    ber_end,
    find_tag,
    number_at,
    tag,
)
from featurize.protocols.logins import begin_attempt, name_user, settle_login
from featurize.protocols.session import Session

_AS_REQUEST, _AS_REPLY, _TGS_REQUEST, _TGS_REPLY, _ERROR = 0x6A, 0x6B, 0x6C, 0x6D, 0x7E
_LENGTH_PREFIX = 4
_VERSION_5 = tag(b"\x03\x02\x01\x05")
_PREAUTHENTICATION, _BODY, _CLIENT_NAME, _NAME_PARTS, _ERROR_CODE = 0xA3, 0xA4, 0xA1, 0xA1, 0xA6
_ENCRYPTED_TIMESTAMP = tag(b"\xa1\x03\x02\x01\x02\xa2")
_UNKNOWN_CLIENT, _CLIENT_REVOKED, _PREAUTHENTICATION_FAILED, _BAD_INTEGRITY = 6, 18, 24, 31

_NOTHING_ASKED, _ASKED_FOR_LOGIN, _ASKED_FOR_SERVICE = range(3)


@helper
def kerberos_message(payload: np.ndarray) -> int:
    """Where the message starts, or MISSING. Over TCP its length comes first, perhaps in another segment."""
    start = _LENGTH_PREFIX if number_at(payload, 0, 1) == 0 else 0
    kind = number_at(payload, start, 1)
    if not (_AS_REQUEST <= kind <= _TGS_REPLY or kind == _ERROR):
        return MISSING
    fields = ber_content(payload, start)
    version = number_at(payload, ber_content(payload, fields) + 1, 4)
    return start if number_at(payload, fields, 1) == BER_SEQUENCE and version == _VERSION_5 else MISSING


@helper
def read_kerberos(session: Session, from_client: bool, payload: np.ndarray) -> None:
    start = kerberos_message(payload)
    kind, fields = number_at(payload, start, 1), ber_content(payload, start)
    if from_client and kind in (_AS_REQUEST, _TGS_REQUEST):
        session.requests += 1
        session.phase = _ASKED_FOR_LOGIN if kind == _AS_REQUEST else _ASKED_FOR_SERVICE
        if kind == _AS_REQUEST:
            _read_login(session, payload, fields)
    elif not from_client and kind == _AS_REPLY:
        settle_login(session, True)
    elif not from_client and kind == _ERROR and session.phase != _ASKED_FOR_SERVICE:
        code_at = ber_content(payload, ber_content(payload, ber_child(payload, fields, _ERROR_CODE)))
        code = number_at(payload, code_at, 1)
        if code in (_UNKNOWN_CLIENT, _CLIENT_REVOKED) and not session.awaiting and session.user:
            begin_attempt(session, session.user)  # only the name was tried
        if code in (_UNKNOWN_CLIENT, _CLIENT_REVOKED, _PREAUTHENTICATION_FAILED) or (
            code == _BAD_INTEGRITY and session.awaiting
        ):
            settle_login(session, False)
        elif code != MISSING:
            session.awaiting = False


@helper
def _read_login(session: Session, payload: np.ndarray, fields: int) -> None:
    body = ber_content(payload, ber_child(payload, fields, _BODY))
    name = ber_child(payload, ber_content(payload, ber_child(payload, body, _CLIENT_NAME)), _NAME_PARTS)
    name_user(session, digest(session.seed, payload, name, ber_end(payload, name), ANY_CASE))
    proofs = ber_child(payload, fields, _PREAUTHENTICATION)
    if proofs != MISSING and 0 < find_tag(payload, proofs, _ENCRYPTED_TIMESTAMP, 6) < ber_end(
        payload, proofs
    ):
        begin_attempt(session, UNKNOWN)
        session.routine_login = True
