"""Accepted and rejected logins in MySQL, PostgreSQL, Redis, SMB, LDAP and VNC."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.fields import MISSING, number_at, tag
from featurize.protocols.session import (
    LDAP,
    MYSQL,
    OPAQUE,
    POSTGRESQL,
    REDIS,
    SMB,
    VNC,
    Session,
    settle_login,
)

_NO_VERDICT, _ACCEPTED, _REJECTED, _PAST_LOGIN = range(4)
_MOST_FRUITLESS_SEGMENTS = 16


def _little_endian(number: int, size: int) -> int:
    return tag(number.to_bytes(size, "little"))


_MYSQL_HEADER_BYTES, _MYSQL_SEQUENCE_AT = 4, 3
_MYSQL_GREETING = tag(b"\0\0\0\x0a")  # the length's high bytes, sequence number 0, protocol 10
_MYSQL_OK, _MYSQL_ERROR = 0x00, 0xFF
_MYSQL_ACCESS_DENIED = (_little_endian(1045, 2), _little_endian(1698, 2))

_POSTGRESQL_OPENINGS = (3 << 16, 3 << 16 | 2, 80877103, 80877104)  # versions 3.0 and 3.2, TLS, GSSAPI
_POSTGRESQL_AUTHENTICATION, _POSTGRESQL_ERROR = b"RE"
_POSTGRESQL_HEADER_BYTES, _POSTGRESQL_SASL_FINAL = 5, 12
_POSTGRESQL_BAD_LOGIN = tag(b"\0C28")  # the field with the SQLSTATE, in the class "invalid authorization"
_POSTGRESQL_SEVERITY_BYTES = 48

_REDIS_ARRAY, _REDIS_ERROR = b"*-"
_REDIS_AUTH = (tag(b"AUTH"), tag(b"auth"))
_REDIS_COMMAND_AT = len("*2\r\n$4\r\n")
_REDIS_REJECTIONS = (tag(b"-WRONGP"), tag(b"-ERR in"))  # WRONGPASS; before version 6, "invalid password"

# Positions count from the start of the four-byte session header.
_SMB_MAGIC_AT, _SMB1, _SMB2 = 4, tag(b"\xffSMB"), tag(b"\xfeSMB")
_SMB1_COMMAND_AT, _SMB1_STATUS_AT, _SMB1_SESSION_SETUP = 8, 9, 0x73
_SMB2_COMMAND_AT, _SMB2_STATUS_AT, _SMB2_SESSION_SETUP = 16, 12, 0x01
_NETBIOS_SESSION_REQUEST = tag(b"\x81\0\0\x44")
# No such user, wrong password, logon failure, account locked out.
_SMB_REJECTIONS = tuple(_little_endian(0xC0000000 | code, 4) for code in (0x64, 0x6A, 0x6D, 0x234))

_BER_SEQUENCE, _BER_INTEGER, _BER_LONG_FORM = 0x30, 0x02, 0x80
_LDAP_BIND_REQUEST, _LDAP_BIND_RESPONSE, _LDAP_SEARCH_REQUEST = 0x60, 0x61, 0x63
_LDAP_SUCCESS, _LDAP_INVALID_CREDENTIALS = tag(b"\x0a\x01\x00"), tag(b"\x0a\x01\x31")

_VNC_NEGOTIATING, _VNC_CHALLENGED = range(2)
_VNC_CHALLENGE_BYTES = 16


@helper
def binary_protocol(payload: np.ndarray, length: int) -> int:
    """The protocol that opens with this payload, or OPAQUE."""
    first_word, second_word = number_at(payload, 0, 4), number_at(payload, 4, 4)
    if second_word in (_SMB1, _SMB2) or first_word == _NETBIOS_SESSION_REQUEST:
        return SMB
    if first_word == length and second_word in _POSTGRESQL_OPENINGS:
        return POSTGRESQL
    if (
        number_at(payload, 1, 4) == _MYSQL_GREETING
        and number_at(payload, 0, 1) + _MYSQL_HEADER_BYTES == length
    ):
        return MYSQL
    operation = number_at(payload, _ldap_operation_at(payload), 1)
    return LDAP if operation in (_LDAP_BIND_REQUEST, _LDAP_BIND_RESPONSE, _LDAP_SEARCH_REQUEST) else OPAQUE


@helper
def read_binary_login(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    protocol, verdict = session.protocol, _NO_VERDICT
    if from_client:
        if protocol == REDIS:
            command_at = _REDIS_COMMAND_AT if payload[0] == _REDIS_ARRAY else 0
            session.unanswered = number_at(payload, command_at, 4) in _REDIS_AUTH
    elif protocol == MYSQL:
        verdict = _mysql_verdict(payload)
    elif protocol == POSTGRESQL:
        verdict = _postgresql_verdict(payload)
    elif protocol == REDIS:
        verdict = _redis_verdict(payload, session.unanswered > 0)
    elif protocol == SMB:
        verdict = _smb_verdict(payload)
    elif protocol == LDAP:
        verdict = _ldap_verdict(payload)
    elif protocol == VNC:
        if session.phase == _VNC_CHALLENGED:
            verdict = _ACCEPTED if number_at(payload, 0, 4) == 0 else _REJECTED
        # Version 3.3 may send the four-byte security type in the same segment.
        challenged = length in (_VNC_CHALLENGE_BYTES, _VNC_CHALLENGE_BYTES + 4)
        session.phase = _VNC_CHALLENGED if challenged and session.fruitless > 0 else _VNC_NEGOTIATING
    session.fruitless = 0 if verdict == _REJECTED else session.fruitless + 1
    if verdict in (_ACCEPTED, _REJECTED):
        settle_login(session, verdict == _ACCEPTED)
    # An LDAP client often binds as itself first, and then as the user whose password it checks.
    finished = verdict == _PAST_LOGIN or (verdict == _ACCEPTED and protocol != LDAP)
    session.ignored = finished or session.fruitless > _MOST_FRUITLESS_SEGMENTS


@helper
def _mysql_verdict(payload: np.ndarray) -> int:
    kind = number_at(payload, _MYSQL_HEADER_BYTES, 1)
    if kind == _MYSQL_ERROR and number_at(payload, _MYSQL_HEADER_BYTES + 1, 2) in _MYSQL_ACCESS_DENIED:
        return _REJECTED
    sequence = number_at(payload, _MYSQL_SEQUENCE_AT, 1)
    # Replies to commands start again at 1, so the login is over even if its OK shared a segment.
    return _ACCEPTED if sequence == 1 or (sequence > 1 and kind == _MYSQL_OK) else _NO_VERDICT


@helper
def _postgresql_verdict(payload: np.ndarray) -> int:
    kind = number_at(payload, 0, 1)
    if kind == _POSTGRESQL_AUTHENTICATION:
        step = number_at(payload, _POSTGRESQL_HEADER_BYTES, 4)
        return _ACCEPTED if step in (0, _POSTGRESQL_SASL_FINAL) else _NO_VERDICT
    if kind == _POSTGRESQL_ERROR:
        for position in range(_POSTGRESQL_HEADER_BYTES, _POSTGRESQL_SEVERITY_BYTES):
            if number_at(payload, position, 4) == _POSTGRESQL_BAD_LOGIN:
                return _REJECTED
    return _NO_VERDICT


@helper
def _redis_verdict(payload: np.ndarray, answers_login: bool) -> int:
    if number_at(payload, 0, 1) != _REDIS_ERROR:
        return _ACCEPTED if answers_login else _PAST_LOGIN
    return _REJECTED if number_at(payload, 0, 7) in _REDIS_REJECTIONS else _NO_VERDICT


@helper
def _smb_verdict(payload: np.ndarray) -> int:
    magic, status = number_at(payload, _SMB_MAGIC_AT, 4), MISSING
    if magic == _SMB2 and number_at(payload, _SMB2_COMMAND_AT, 1) == _SMB2_SESSION_SETUP:
        status = number_at(payload, _SMB2_STATUS_AT, 4)
    elif magic == _SMB1 and number_at(payload, _SMB1_COMMAND_AT, 1) == _SMB1_SESSION_SETUP:
        status = number_at(payload, _SMB1_STATUS_AT, 4)
    if status == 0:
        return _ACCEPTED
    return _REJECTED if status in _SMB_REJECTIONS else _NO_VERDICT


@helper
def _ldap_verdict(payload: np.ndarray) -> int:
    operation_at = _ldap_operation_at(payload)
    if number_at(payload, operation_at, 1) != _LDAP_BIND_RESPONSE:
        return _NO_VERDICT
    result = number_at(payload, _ber_content_at(payload, operation_at), 3)
    if result == _LDAP_SUCCESS:
        return _ACCEPTED
    return _REJECTED if result == _LDAP_INVALID_CREDENTIALS else _NO_VERDICT


@helper
def _ldap_operation_at(payload: np.ndarray) -> int:
    """A message is a sequence of an integer that numbers it and the operation."""
    number = _ber_content_at(payload, 0)
    if number_at(payload, 0, 1) != _BER_SEQUENCE or number_at(payload, number, 1) != _BER_INTEGER:
        return MISSING
    return _ber_content_at(payload, number) + number_at(payload, number + 1, 1)


@helper
def _ber_content_at(payload: np.ndarray, element_at: int) -> int:
    return element_at + 2 + max(number_at(payload, element_at + 1, 1) - _BER_LONG_FORM, 0)
