"""HTTP/1: the head of each request, the start of a posted form, and the status of each response."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.fields import number_at, tag
from featurize.protocols.matcher import (
    LINE_FEED,
    LINE_START,
    MID_LINE,
    UNFINISHED,
    Vocabulary,
    line_starts,
    scan_line,
    take_line,
)
from featurize.protocols.names import ACCESS_FILES
from featurize.protocols.session import Session, settle_login

_METHODS = ("get", "post", "head", "put", "delete", "options", "patch", "propfind")
REQUEST_STARTS = line_starts(
    *(f"{method} {target}" for method in _METHODS for target in ("/", "http")), "options *", "connect "
)

_BETWEEN_REQUESTS, _REQUEST_LINE, _HEADERS, _FORM = range(4)
_METHOD_BYTES = len("propfind http")
_HEADER_BYTES = len("proxy-authorization: ntlm tlrmtvntuaad")
_FORM_BYTES = 256
_BLIND_CHALLENGES = 2
"""NTLM takes two 401s to log in, so only later ones count when the request's headers were cut off."""

_VERSION, _VERSION_BYTES, _STATUS_AT = tag(b"HTTP/1."), len("HTTP/1."), len("HTTP/1.1 ")
_SWITCHING, _OK, _BAD_REQUEST = tag(b"101"), tag(b"200"), tag(b"400")
_UNAUTHORIZED, _FORBIDDEN, _PROXY_UNAUTHORIZED = tag(b"401"), tag(b"403"), tag(b"407")

_words = Vocabulary()
_REQUEST = _words.sign(*REQUEST_STARTS)
_POST = _words.sign("\npost ")
_TUNNEL = _words.sign("\nconnect ")
_LOGIN_PAGE = _words.sign("login", "logon", "signin", "sign_in", "sign-in", "j_security_check")
_PASSWORD_FIELD = _words.sign("password=", "passwd=", "pass=", "pwd=", "password%5d=", '"password"')
_ACCESS_FILE = _words.sign(*ACCESS_FILES, "etc%2fpasswd", "etc%2fshadow")
_ATTACK = _words.sign(
    *("../..", "..%2f", "%2e%2e", "..\\", "..%5c", "////////", "/bin/sh", "/bin/bash", "cmd.exe", "/phf?"),
    *("union select", "union+select", "union%20select", "<script", "%3cscript"),
)
_HEADER_ATTACK = _words.sign("() {", "${jndi:")
# The last is the base64 start of NTLM's third message, the one that proves the password.
_CREDENTIALS = _words.sign(
    *(
        f"\n{proxy}authorization: {scheme}"
        for proxy in ("", "proxy-")
        for scheme in ("basic ", "digest ", "ntlm tlrmtvntuaad")
    )
)
_AUTHORIZATION = _words.sign("\nauthorization:", "\nproxy-authorization:")
_BLANK_LINE = _words.sign("\n\n")
_FORM_LOGIN = _words.sign()
_HEADERS_CUT = _words.sign()
_REQUESTS = _words.build()


@helper
def read_http(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    if from_client:
        _read_request(session, payload, length)
    elif number_at(payload, 0, _VERSION_BYTES) == _VERSION:
        _read_status(session, number_at(payload, _STATUS_AT, 3))


@helper
def _read_request(session: Session, payload: np.ndarray, length: int) -> None:
    cursor = session.client
    if session.phase == _BETWEEN_REQUESTS:
        scan_line(_REQUESTS, cursor, payload[:_METHOD_BYTES], 0)
        if not take_line(cursor) & _REQUEST and length >= _METHOD_BYTES:
            return
        session.phase = _REQUEST_LINE
    position = 0
    while position != UNFINISHED and session.phase in (_REQUEST_LINE, _HEADERS):
        if session.phase == _REQUEST_LINE:
            position = scan_line(_REQUESTS, cursor, payload, position)
        else:
            position = _scan_header(session, payload, position)
        if position != UNFINISHED or length > len(payload):
            _end_line(session, take_line(cursor))
    if session.phase == _FORM and position < len(payload):
        scan_line(_REQUESTS, cursor, payload[position : position + _FORM_BYTES], 0)
        if take_line(cursor) & _PASSWORD_FIELD:
            _count_form_login(session)
        session.phase = _BETWEEN_REQUESTS
    if length > len(payload):
        if session.phase == _HEADERS:
            session.request_signs |= _HEADERS_CUT
        session.phase = _BETWEEN_REQUESTS


@helper(boundscheck=True)
def _scan_header(session: Session, payload: np.ndarray, start: int) -> int:
    """As `scan_line`, but passes quickly over all but the start of a long header."""
    following = scan_line(_REQUESTS, session.client, payload[: start + _HEADER_BYTES], start)
    if following != UNFINISHED:
        return following
    for position in range(start + _HEADER_BYTES, len(payload)):
        session.client.state = MID_LINE
        if payload[position] == LINE_FEED:
            return position + 1
    return UNFINISHED


@helper
def _end_line(session: Session, signs: int) -> None:
    if session.phase == _REQUEST_LINE:
        if not signs & _REQUEST:
            session.phase = _BETWEEN_REQUESTS
            return
        session.phase, session.request_signs = _HEADERS, signs & (_POST | _TUNNEL)
        session.needs_no_login |= not session.server.seen
        session.hot += signs & (_ATTACK | _HEADER_ATTACK | _ACCESS_FILE) != 0
        session.num_access_files += signs & _ACCESS_FILE != 0
        if signs & _LOGIN_PAGE and signs & (_POST | _PASSWORD_FIELD):
            _count_form_login(session)
    elif signs & _BLANK_LINE:
        session.phase = _FORM if session.request_signs & _POST else _BETWEEN_REQUESTS
    else:
        session.request_signs |= signs & (_CREDENTIALS | _AUTHORIZATION)
        session.hot += signs & _HEADER_ATTACK != 0
        # A client repeats accepted credentials with every request.
        session.login_attempts += signs & _CREDENTIALS != 0 and not session.authenticated


@helper
def _count_form_login(session: Session) -> None:
    session.login_attempts += not session.request_signs & _FORM_LOGIN
    session.request_signs |= _FORM_LOGIN


@helper
def _read_status(session: Session, status: int) -> None:
    """`status` is the three digits as a tag, which sorts as the number does."""
    if status < _OK:
        session.ignored = status == _SWITCHING
        return
    request = session.request_signs
    challenged = status in (_UNAUTHORIZED, _PROXY_UNAUTHORIZED)
    unreadable = request & (_HEADERS_CUT | _AUTHORIZATION) == _HEADERS_CUT
    session.fruitless = min(session.fruitless + 1, _BLIND_CHALLENGES + 1) if challenged and unreadable else 0
    if request & _FORM_LOGIN and (challenged or status == _FORBIDDEN):
        settle_login(session, False)
    elif (
        request & _CREDENTIALS and (challenged or status < _BAD_REQUEST)
    ) or session.fruitless > _BLIND_CHALLENGES:
        settle_login(session, not challenged)
    session.needs_no_login = not challenged
    session.ignored = request & _TUNNEL != 0 and status == _OK
    session.phase, session.request_signs = _BETWEEN_REQUESTS, 0
    session.client.state, session.client.signs = LINE_START, 0
