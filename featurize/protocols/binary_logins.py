"""Accepted and rejected logins in MySQL, PostgreSQL, Redis, SMB, LDAP and VNC."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, EXACT, UNKNOWN, digest, digest_ntlm_user, digest_word
from featurize.protocols.fields import (
    BER_INTEGER,
    BER_OCTETS,
    BER_SEQUENCE,
    MISSING,
    NUL,
    ber_child,
    ber_content,
    ber_end,
    find_tag,
    number_at,
    tag,
)
from featurize.protocols.logins import begin_attempt, name_user, note_use, settle_login
from featurize.protocols.session import (
    LDAP,
    MYSQL,
    OPAQUE,
    POSTGRESQL,
    REDIS,
    SMB,
    VNC,
    Session,
)

_NO_VERDICT, _ACCEPTED, _REJECTED, _PAST_LOGIN = range(4)
_MOST_FRUITLESS_SEGMENTS = 16


def _little_endian(number: int, size: int) -> int:
    return tag(number.to_bytes(size, "little"))


_MYSQL_HEADER_BYTES, _MYSQL_SEQUENCE_AT = 4, 3
_MYSQL_GREETING = tag(b"\0\0\0\x0a")  # the length's high bytes, sequence number 0, protocol 10
_MYSQL_OK, _MYSQL_ERROR = 0x00, 0xFF
_MYSQL_ACCESS_DENIED = tuple(
    _little_endian(code, 2) for code in (1045, 1698, 3118, 4151)
)  # the last two: locked
_MYSQL_FILLER_AT, _MYSQL_USER_AT, _MYSQL_QUIT = 13, 36, 0x01

_POSTGRESQL_OPENINGS = (3 << 16, 3 << 16 | 2, 80877103, 80877104)  # versions 3.0 and 3.2, TLS, GSSAPI
_POSTGRESQL_AUTHENTICATION, _POSTGRESQL_ERROR = b"RE"
_POSTGRESQL_HEADER_BYTES, _POSTGRESQL_SASL_FINAL = 5, 12
_POSTGRESQL_BAD_LOGIN = tag(b"\0C28")  # the field with the SQLSTATE, in the class "invalid authorization"
_POSTGRESQL_POOLER_ERROR = tag(b"\0C08P01")  # PgBouncer's code for everything
_POSTGRESQL_SAYS_FAILED, _POSTGRESQL_SAYS_NO_USER = (
    tag(b"ion fai"),
    tag(b"such us"),
)  # "authentication failed"
_POSTGRESQL_USER = tag(b"\0user\0")
_POSTGRESQL_PASSWORD, _POSTGRESQL_QUERY, _POSTGRESQL_PARSE = b"pQP"

_REDIS_ARRAY, _REDIS_ERROR = b"*-"
_REDIS_AUTH = (tag(b"AUTH"), tag(b"auth"))
_REDIS_COMMAND_AT = len("*2\r\n$4\r\n")
_REDIS_WRONG_PASSWORD = tag(b"-WRONGP")
_REDIS_INVALID_PASSWORD, _REDIS_COMPLAINT_AT = tag(b"lid pas"), len("-ERR inva")  # before version 6

# Positions count from the start of the four-byte session header.
_SMB_MAGIC_AT, _SMB1, _SMB2 = 4, tag(b"\xffSMB"), tag(b"\xfeSMB")
_SMB1_COMMAND_AT, _SMB1_STATUS_AT, _SMB1_SESSION_SETUP = 8, 9, 0x73
_SMB2_COMMAND_AT, _SMB2_STATUS_AT, _SMB2_SESSION_SETUP = 16, 12, 0x01
_NETBIOS_SESSION_REQUEST = tag(b"\x81\0\0\x44")
_SMB1_TREE_CONNECT, _SMB2_TREE_CONNECT = 0x75, 0x03
_SMB1_ACTION_AT, _SMB2_SESSION_FLAGS_AT, _SMB1_GUEST, _SMB2_GUEST_OR_NULL = 41, 70, 1, 3
_NTLM_PROOF, _NTLM_PROOF_BYTES = tag(b"LMSSP\0\3"), len("NTLMSSP\0\3")
# No such user, wrong password, logon failure; then an account that is restricted (also by hours, workstation
# or logon type), disabled, expired or locked out, or whose password has expired or must change.
_SMB_REFUSALS = (0x64, 0x6A, 0x6D, 0x6E, 0x6F, 0x70, 0x15B, 0x72, 0x193, 0x234, 0x71, 0x224)
_SMB_REJECTIONS = tuple(_little_endian(0xC0000000 | code, 4) for code in _SMB_REFUSALS)

_LDAP_SIMPLE_PASSWORD = 0x80
_LDAP_BIND_REQUEST, _LDAP_BIND_RESPONSE, _LDAP_SEARCH_REQUEST = 0x60, 0x61, 0x63
_LDAP_SUCCESS, _LDAP_INVALID_CREDENTIALS = tag(b"\x0a\x01\x00"), tag(b"\x0a\x01\x31")

_VNC_NEGOTIATING, _VNC_CHALLENGED = range(2)
_VNC_CHALLENGE_BYTES = 16
_VNC_FAILURES = (1, 2)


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
    if _is_mysql_login(payload, length):
        return MYSQL
    operation = number_at(payload, _ldap_operation_at(payload), 1)
    return LDAP if operation in (_LDAP_BIND_REQUEST, _LDAP_BIND_RESPONSE, _LDAP_SEARCH_REQUEST) else OPAQUE


@helper
def read_binary_login(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    protocol, verdict = session.protocol, _NO_VERDICT
    if from_client:
        _read_client(session, payload, length)
    elif protocol == MYSQL:
        verdict = _mysql_verdict(payload)
    elif protocol == POSTGRESQL:
        verdict = _postgresql_verdict(payload, session.awaiting and length > len(payload))
    elif protocol == REDIS:
        verdict = _redis_verdict(payload, session.unanswered > 0)
    elif protocol == SMB:
        verdict = _smb_verdict(payload)
    elif protocol == LDAP:
        verdict = _ldap_verdict(payload)
        if verdict == _ACCEPTED and session.unanswered:
            verdict = _NO_VERDICT
    elif protocol == VNC:
        if session.phase == _VNC_CHALLENGED:
            result = number_at(payload, 0, 4)
            verdict = _ACCEPTED if result == 0 else _REJECTED if result in _VNC_FAILURES else _NO_VERDICT
        # Version 3.3 may send the four-byte security type in the same segment.
        challenged = length in (_VNC_CHALLENGE_BYTES, _VNC_CHALLENGE_BYTES + 4)
        session.phase = _VNC_CHALLENGED if challenged and session.fruitless > 0 else _VNC_NEGOTIATING
    session.fruitless = 0 if verdict == _REJECTED else session.fruitless + 1
    if verdict in (_ACCEPTED, _REJECTED):
        settle_login(session, verdict == _ACCEPTED)
    # An LDAP client often binds as itself first, and then as the user whose password it checks.
    finished = verdict == _PAST_LOGIN or (session.authenticated and protocol != LDAP)
    session.ignored = finished or session.fruitless > _MOST_FRUITLESS_SEGMENTS


@helper
def _read_client(session: Session, payload: np.ndarray, length: int) -> None:
    protocol, first = session.protocol, number_at(payload, 0, 1)
    in_use = False
    if protocol == REDIS:
        session.unanswered = (
            number_at(payload, _REDIS_COMMAND_AT if first == _REDIS_ARRAY else 0, 4) in _REDIS_AUTH
        )
        in_use = not session.unanswered
        if session.unanswered:
            begin_attempt(session, digest(session.seed, payload, 0, length, EXACT))
    elif protocol == MYSQL:
        if _is_mysql_login(payload, length) and length > _MYSQL_USER_AT:
            name_user(session, digest_word(session.seed, payload, _MYSQL_USER_AT, NUL, ANY_CASE))
            begin_attempt(session, UNKNOWN)
        command = number_at(payload, _MYSQL_SEQUENCE_AT, 2)  # a command's sequence number is 0
        in_use = _MYSQL_QUIT < command <= 0xFF
    elif protocol == POSTGRESQL:
        if first == 0:
            start = find_tag(payload, 0, _POSTGRESQL_USER, 6)
            name_user(session, digest_word(session.seed, payload, start, NUL, ANY_CASE))
        elif first == _POSTGRESQL_PASSWORD and not session.login_attempts:
            begin_attempt(session, digest(session.seed, payload, 0, length, EXACT))
        in_use = first in (_POSTGRESQL_QUERY, _POSTGRESQL_PARSE)
    elif protocol == SMB:
        in_use = _read_smb_request(session, payload)
    elif protocol == LDAP:
        in_use = _read_ldap_request(session, payload)
    elif length == _VNC_CHALLENGE_BYTES and not session.login_attempts:
        begin_attempt(session, UNKNOWN)
    else:
        in_use = True
    if in_use:
        note_use(session)


@helper
def _is_mysql_login(payload: np.ndarray, length: int) -> bool:
    size = number_at(payload, 0, 1) | number_at(payload, 1, 1) << 8
    is_second_packet = size + _MYSQL_HEADER_BYTES == length and number_at(payload, 2, 2) == 1
    return is_second_packet and length >= _MYSQL_USER_AT and number_at(payload, _MYSQL_FILLER_AT, 7) == 0


@helper
def _read_smb_request(session: Session, payload: np.ndarray) -> bool:
    """Returns whether the client uses its session."""
    is_smb2 = number_at(payload, _SMB_MAGIC_AT, 4) == _SMB2
    command = number_at(payload, _SMB2_COMMAND_AT if is_smb2 else _SMB1_COMMAND_AT, 1)
    if command == (_SMB2_SESSION_SETUP if is_smb2 else _SMB1_SESSION_SETUP):
        proof = find_tag(payload, 0, _NTLM_PROOF, 7) - _NTLM_PROOF_BYTES
        user = digest_ntlm_user(session.seed, payload[max(proof, 0) :], False)
        if proof >= 0 and user != session.seed:
            name_user(session, user)
            begin_attempt(session, UNKNOWN)
    return command == (_SMB2_TREE_CONNECT if is_smb2 else _SMB1_TREE_CONNECT)


@helper
def _read_ldap_request(session: Session, payload: np.ndarray) -> bool:
    """Returns whether the client uses its session."""
    operation_at = _ldap_operation_at(payload)
    operation = number_at(payload, operation_at, 1)
    if operation == _LDAP_BIND_REQUEST:
        name, password = (
            ber_child(payload, operation_at, BER_OCTETS),
            ber_child(payload, operation_at, _LDAP_SIMPLE_PASSWORD),
        )
        start, end = ber_content(payload, password), ber_end(payload, password)
        session.unanswered = start == end != MISSING  # an anonymous bind, which proves nothing
        if start < end:
            name_user(session, digest(session.seed, payload, name, ber_end(payload, name), ANY_CASE))
            begin_attempt(session, digest(session.seed, payload, start, end, EXACT))
    return operation == _LDAP_SEARCH_REQUEST


@helper
def _mysql_verdict(payload: np.ndarray) -> int:
    kind = number_at(payload, _MYSQL_HEADER_BYTES, 1)
    if kind == _MYSQL_ERROR and number_at(payload, _MYSQL_HEADER_BYTES + 1, 2) in _MYSQL_ACCESS_DENIED:
        return _REJECTED
    sequence = number_at(payload, _MYSQL_SEQUENCE_AT, 1)
    # Replies to commands start again at 1, so the login is over even if its OK shared a segment.
    answers_command = sequence == 1 and kind != _MYSQL_ERROR
    return _ACCEPTED if answers_command or (sequence > 1 and kind == _MYSQL_OK) else _NO_VERDICT


@helper
def _postgresql_verdict(payload: np.ndarray, cut_answer_to_login: bool) -> int:
    kind = number_at(payload, 0, 1)
    if kind == _POSTGRESQL_AUTHENTICATION:
        step = number_at(payload, _POSTGRESQL_HEADER_BYTES, 4)
        return _ACCEPTED if step in (0, _POSTGRESQL_SASL_FINAL) else _NO_VERDICT
    if kind == _POSTGRESQL_ERROR:
        if find_tag(payload, _POSTGRESQL_HEADER_BYTES, _POSTGRESQL_BAD_LOGIN, 4) != MISSING:
            return _REJECTED
        text = find_tag(payload, _POSTGRESQL_HEADER_BYTES, _POSTGRESQL_POOLER_ERROR, 7)
        said = max(
            find_tag(payload, text, _POSTGRESQL_SAYS_FAILED, 7),
            find_tag(payload, text, _POSTGRESQL_SAYS_NO_USER, 7),
        )
        if text != MISSING and (said != MISSING or cut_answer_to_login):
            return _REJECTED
    return _NO_VERDICT


@helper
def _redis_verdict(payload: np.ndarray, answers_login: bool) -> int:
    if number_at(payload, 0, 1) != _REDIS_ERROR:
        return _ACCEPTED if answers_login else _PAST_LOGIN
    wrong = number_at(payload, 0, 7) == _REDIS_WRONG_PASSWORD
    return (
        _REJECTED
        if wrong or number_at(payload, _REDIS_COMPLAINT_AT, 7) == _REDIS_INVALID_PASSWORD
        else _NO_VERDICT
    )


@helper
def _smb_verdict(payload: np.ndarray) -> int:
    magic, status, guest = number_at(payload, _SMB_MAGIC_AT, 4), MISSING, 0
    if magic == _SMB2 and number_at(payload, _SMB2_COMMAND_AT, 1) == _SMB2_SESSION_SETUP:
        status = number_at(payload, _SMB2_STATUS_AT, 4)
        guest = max(number_at(payload, _SMB2_SESSION_FLAGS_AT, 1), 0) & _SMB2_GUEST_OR_NULL
    elif magic == _SMB1 and number_at(payload, _SMB1_COMMAND_AT, 1) == _SMB1_SESSION_SETUP:
        status = number_at(payload, _SMB1_STATUS_AT, 4)
        guest = max(number_at(payload, _SMB1_ACTION_AT, 1), 0) & _SMB1_GUEST
    if status == 0:
        return _NO_VERDICT if guest else _ACCEPTED
    return _REJECTED if status in _SMB_REJECTIONS else _NO_VERDICT


@helper
def _ldap_verdict(payload: np.ndarray) -> int:
    operation_at = _ldap_operation_at(payload)
    if number_at(payload, operation_at, 1) != _LDAP_BIND_RESPONSE:
        return _NO_VERDICT
    result = number_at(payload, ber_content(payload, operation_at), 3)
    if result == _LDAP_SUCCESS:
        return _ACCEPTED
    return _REJECTED if result == _LDAP_INVALID_CREDENTIALS else _NO_VERDICT


@helper
def _ldap_operation_at(payload: np.ndarray) -> int:
    """A message is a sequence of an integer that numbers it and the operation."""
    number = ber_content(payload, 0)
    if number_at(payload, 0, 1) != BER_SEQUENCE or number_at(payload, number, 1) != BER_INTEGER:
        return MISSING
    return ber_end(payload, number)
