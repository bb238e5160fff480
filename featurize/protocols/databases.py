"""Logins to MySQL, PostgreSQL and Redis."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, EXACT, UNKNOWN, digest, digest_word
from featurize.protocols.fields import MISSING, NUL, find_tag, little_endian_tag, number_at, tag
from featurize.protocols.logins import begin_attempt, name_user, note_use, settle_login
from featurize.protocols.session import Session

_MYSQL_HEADER_BYTES, _MYSQL_SEQUENCE_AT, _MYSQL_FILLER_AT, _MYSQL_USER_AT = 4, 3, 13, 36
_MYSQL_GREETING = tag(b"\0\0\0\x0a")  # the length's high bytes, sequence number 0, protocol 10
_MYSQL_OK, _MYSQL_QUIT, _MYSQL_ERROR = 0x00, 0x01, 0xFF
# Two for a wrong password, then MySQL's and MariaDB's for a locked account.
_MYSQL_ACCESS_DENIED = tuple(little_endian_tag(code, 2) for code in (1045, 1698, 3118, 4151))

_POSTGRESQL_OPENINGS = (3 << 16, 3 << 16 | 2, 80877103, 80877104)  # versions 3.0 and 3.2, TLS, GSSAPI
_POSTGRESQL_AUTHENTICATION, _POSTGRESQL_ERROR = b"RE"
_POSTGRESQL_PASSWORD, _POSTGRESQL_QUERY, _POSTGRESQL_PARSE = b"pQP"
_POSTGRESQL_HEADER_BYTES, _POSTGRESQL_SASL_FINAL = 5, 12
_POSTGRESQL_USER = tag(b"\0user\0")
_POSTGRESQL_BAD_LOGIN = tag(b"\0C28")  # the field with the SQLSTATE, in the class "invalid authorization"
# PgBouncer has one code for everything, so its words must tell: "authentication failed" or "no such user".
_POOLER_ERROR, _POOLER_REFUSALS = tag(b"\0C08P01"), (tag(b"ation f"), tag(b"such us"))

_REDIS_ARRAY, _REDIS_ERROR = b"*-"
_REDIS_COMMAND_AT, _REDIS_LOWER_CASE = len("*2\r\n$4\r\n"), tag(b"    ")
_REDIS_AUTH, _REDIS_NO_USE = tag(b"auth"), (tag(b"quit"), tag(b"ping"))
_REDIS_WRONG_PASSWORD = tag(b"-WRONGP")
_REDIS_INVALID_PASSWORD, _REDIS_COMPLAINT_AT = tag(b"lid pas"), len("-ERR inva")  # before version 6


@helper
def is_mysql(payload: np.ndarray, length: int) -> bool:
    greets = number_at(payload, 1, 4) == _MYSQL_GREETING and _mysql_packet_bytes(payload) == length
    return greets or _is_mysql_login(payload, length)


@helper
def _mysql_packet_bytes(payload: np.ndarray) -> int:
    return _MYSQL_HEADER_BYTES + (number_at(payload, 0, 1) | number_at(payload, 1, 1) << 8)


@helper
def _is_mysql_login(payload: np.ndarray, length: int) -> bool:
    is_second_packet = _mysql_packet_bytes(payload) == length and number_at(payload, 2, 2) == 1
    return is_second_packet and length >= _MYSQL_USER_AT and number_at(payload, _MYSQL_FILLER_AT, 7) == 0


@helper
def read_mysql(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    """Each command starts the sequence numbers again at 0."""
    sequence, kind = number_at(payload, _MYSQL_SEQUENCE_AT, 1), number_at(payload, _MYSQL_HEADER_BYTES, 1)
    if from_client:
        if length > _MYSQL_USER_AT and _is_mysql_login(payload, length):
            name_user(session, digest_word(session.seed, payload, _MYSQL_USER_AT, NUL, ANY_CASE))
            begin_attempt(session, UNKNOWN)
        elif sequence == 0 and kind > _MYSQL_QUIT:
            note_use(session)
    elif kind == _MYSQL_ERROR:
        if number_at(payload, _MYSQL_HEADER_BYTES + 1, 2) in _MYSQL_ACCESS_DENIED:
            settle_login(session, False)
    # With the reply to a command the login is over, even if its OK shared a segment.
    elif sequence == 1 or (sequence > 1 and kind == _MYSQL_OK):
        settle_login(session, True)


@helper
def is_postgresql(payload: np.ndarray, length: int) -> bool:
    return number_at(payload, 0, 4) == length and number_at(payload, 4, 4) in _POSTGRESQL_OPENINGS


@helper
def read_postgresql(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    kind = number_at(payload, 0, 1)
    if from_client:
        if kind == 0:  # the startup message has no type
            start = find_tag(payload, 0, _POSTGRESQL_USER, 6)
            name_user(session, digest_word(session.seed, payload, start, NUL, ANY_CASE))
        elif kind == _POSTGRESQL_PASSWORD and not session.login_attempts:
            begin_attempt(session, digest(session.seed, payload, 0, length, EXACT))
        elif kind in (_POSTGRESQL_QUERY, _POSTGRESQL_PARSE):
            note_use(session)
    elif kind == _POSTGRESQL_AUTHENTICATION:
        if number_at(payload, _POSTGRESQL_HEADER_BYTES, 4) in (0, _POSTGRESQL_SASL_FINAL):
            settle_login(session, True)
    elif kind == _POSTGRESQL_ERROR:
        refused = find_tag(payload, _POSTGRESQL_HEADER_BYTES, _POSTGRESQL_BAD_LOGIN, 4) != MISSING
        text = find_tag(payload, _POSTGRESQL_HEADER_BYTES, _POOLER_ERROR, 7)
        if text != MISSING:
            refused = session.awaiting and length > len(payload)
            for words in _POOLER_REFUSALS:
                refused |= find_tag(payload, text, words, 7) != MISSING
        if refused:
            settle_login(session, False)


@helper
def read_redis(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    first = number_at(payload, 0, 1)
    if from_client:
        command = number_at(payload, _REDIS_COMMAND_AT if first == _REDIS_ARRAY else 0, 4) | _REDIS_LOWER_CASE
        session.unanswered = command == _REDIS_AUTH
        if session.unanswered:
            begin_attempt(session, digest(session.seed, payload, 0, length, EXACT))
        elif command not in _REDIS_NO_USE:
            note_use(session)
    elif first != _REDIS_ERROR:
        session.ignored = True
        if session.unanswered:
            settle_login(session, True)
    elif (
        number_at(payload, 0, 7) == _REDIS_WRONG_PASSWORD
        or number_at(payload, _REDIS_COMPLAINT_AT, 7) == _REDIS_INVALID_PASSWORD
    ):
        settle_login(session, False)
