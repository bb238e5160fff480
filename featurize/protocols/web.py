"""HTTP/1 and SIP: what each response says of its request.

A response stays open until its request, which a tap may show later, and the part of it that matters are read.
"""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import UNKNOWN, stir
from featurize.protocols.fields import MISSING, as_integer, find_tag, number_at, tag
from featurize.protocols.logins import begin_attempt, settle_login
from featurize.protocols.matcher import UNFINISHED, Vocabulary, scan_line, take_line
from featurize.protocols.memory import EXCHANGES, Memory, swap
from featurize.protocols.refusals import count_refusal
from featurize.protocols.session import LARGEST_COUNT, SIP, Session
from featurize.protocols.web_requests import (
    AUTHORIZATION,
    BETWEEN_REQUESTS,
    BODY,
    DIGEST,
    FOR_PROXY,
    FOR_SERVER,
    FORM_LOGIN,
    HEADERS_CUT,
    LOGIN_POST,
    PATH_CUT,
    REMOTE_CALL,
    TUNNEL,
    begins_request,
    read_requests,
)
from featurize.schema import SECOND

_HTTP_VERSION, _SIP_VERSION, _VERSION_BYTES = tag(b"HTTP/1."), tag(b"SIP/2.0"), 7
_SWITCHING, _OK, _REDIRECT, _BAD_REQUEST, _SERVER_ERROR = (tag(b"%d" % n) for n in (101, 200, 300, 400, 500))
_UNAUTHORIZED, _FORBIDDEN, _PROXY_UNAUTHORIZED = tag(b"401"), tag(b"403"), tag(b"407")
_CREDENTIALS = FOR_SERVER | FOR_PROXY
_MOST_PAGE_SEGMENTS = 12

_BLIND_CHALLENGES = 2
"""NTLM takes two 401s to log in, so only later ones count when the request cannot be read."""
_LONGEST_PAUSE, _RAPID = 900 * SECOND, SECOND
# A run of doubtful replies is remembered as its length, whether its requests varied, and the latest of them.
_RUN_BITS, _VARIED, _FINGERPRINT_SHIFT, _FINGERPRINT_BITS = 7, 8, 4, (1 << 56) - 1

_words = Vocabulary()
_STALE = _words.sign("stale=true", 'stale="true')
_CHALLENGE = _words.sign(*(f"-authenticate: {scheme}" for scheme in ("basic", "digest", "ntlm", "negotiate")))
_HANDSHAKE = _words.sign("-authenticate: ntlm tlrm", "-authenticate: negotiate tlrm")
_LOCATION = _words.sign("\nlocation:")
_BACK_TO_LOGIN = _words.sign("login", "logon", "signin", "sign_in", "sign-in", "error", "fail", "denied")
_COOKIE = _words.sign("\nset-cookie:")
_SESSION_NAME = _words.sign("sess", "sid=", "auth", "token", "logged", "jwt")
_GIVEN_TO_ANYONE = _words.sign("phpsessid", "jsessionid", "asp.net_sessionid", "csrf", "xsrf", "=deleted")
_GRANT = _words.sign('token"', '"jwt"', '"sessionid"', '"success":true', '"success": true', "<name>isadmin")
_FORM_AGAIN = _words.sign('type="password"', "type='password'", "type=password")
_RETURN_VALUE = _words.sign("<params>")
_FAULT = _words.sign("<int>403</int>", "<i4>403</i4>")
_SAYS_FAILED = _words.sign(
    *(
        f"{bad} {what}"
        for bad in ("invalid", "incorrect", "wrong", "bad")
        for what in ("passw", "user", "cred", "login")
    ),
    *(
        "faultcode",
        "login fail",
        "login incorrect",
        "authentication fail",
        "password incorrect",
        'id="login_error',
    ),
)
_SENT_BACK, _SESSION, _UNPAIRED, _PAGE_CUT = (_words.sign() for _ in range(4))  # concluded, not found
_REPLIES = _words.build()


@helper
def read_web(
    session: Session, memory: Memory, from_client: bool, payload: np.ndarray, length: int, lag: int
) -> None:
    if from_client:
        if session.datagrams or (lag < 0 and session.phase != BODY):
            session.phase = BETWEEN_REQUESTS
        begins = begins_request(session, payload, length)
        overtaken = lag > 0 and session.reply_signs & _UNPAIRED != 0
        if begins and not overtaken:
            end_response(session, memory)
        if begins and (lag < 0 or session.replied or session.datagrams):
            session.unanswered, session.replied = 0, False
        read_requests(session, payload, length, begins)
        if overtaken:
            session.reply_signs &= ~_UNPAIRED
        return
    position = 0
    if number_at(payload, 0, _VERSION_BYTES) in (_HTTP_VERSION, _SIP_VERSION):
        position = _VERSION_BYTES
    elif session.unanswered and not session.status:
        position = find_tag(payload, 0, _HTTP_VERSION, _VERSION_BYTES)
    elif session.status:
        _read_page(session, payload, length)
    if session.datagrams and session.one_way:
        lag = -1
    interim = False
    while position > 0:
        status = number_at(payload, position + (1 if session.protocol == SIP else 2), 3)
        interim = status < _OK
        if interim:
            session.ignored = status == _SWITCHING
        elif not _is_repeated_datagram(session, status):
            end_response(session, memory)
            _begin_response(session, status, lag)
            # A verdict shows that the challenge before it was only a challenge.
            if session.challenged and (status < _BAD_REQUEST or status == _FORBIDDEN):
                _end_doubts(session, memory)
            if status in (_UNAUTHORIZED, _PROXY_UNAUTHORIZED) or _awaits_page(session):
                _read_page(session, payload[position:], length - position)
            if not _awaits_page(session):
                end_response(session, memory)
        position = (
            find_tag(payload, position, _HTTP_VERSION, _VERSION_BYTES) if session.unanswered else MISSING
        )
    wants_more = session.status != 0 and session.fruitless < _MOST_PAGE_SEGMENTS
    session.skips_turn = not (
        interim or wants_more or session.unanswered or lag > 0 or session.protocol == SIP
    )


@helper(forceinline=True)
def _is_repeated_datagram(session: Session, status: int) -> bool:
    is_challenge = status in (_UNAUTHORIZED, _PROXY_UNAUTHORIZED)
    return (
        session.datagrams and is_challenge and session.challenged and session.replied and not session.one_way
    )


@helper
def _begin_response(session: Session, status: int, lag: int) -> None:
    """`status` is the three digits as a tag, which sorts as the number does."""
    session.status, session.reply_signs = status, _UNPAIRED if lag else 0
    session.replied, session.fruitless, session.faults = True, 0, 0
    session.unanswered = max(session.unanswered - 1, 0)
    if session.client.total > session.client.counted:
        session.request_size = min(session.client.total - session.client.counted, LARGEST_COUNT)
    session.client.counted = session.client.total
    take_line(session.server)
    if lag == 0 and not session.unanswered:
        session.phase = BETWEEN_REQUESTS


@helper
def _awaits_page(session: Session) -> bool:
    if session.reply_signs & _UNPAIRED:
        return not session.one_way
    return session.request_signs & (FORM_LOGIN | REMOTE_CALL) != 0


@helper
def _read_page(session: Session, payload: np.ndarray, length: int) -> None:
    position = 0
    session.reply_signs |= _PAGE_CUT if length > len(payload) else 0
    session.fruitless = min(session.fruitless + 1, _MOST_PAGE_SEGMENTS)
    while position != UNFINISHED:
        position = scan_line(_REPLIES, session.server, payload, position)
        signs = as_integer(session.server.signs)
        if signs & _LOCATION and signs & _BACK_TO_LOGIN:
            signs |= _SENT_BACK
        if signs & (_COOKIE | _SESSION_NAME | _GIVEN_TO_ANYONE) == _COOKIE | _SESSION_NAME:
            signs |= _SESSION
        session.reply_signs |= signs
        if position != UNFINISHED or length > len(payload):
            take_line(session.server)
            if signs & _FAULT:
                session.faults, session.fruitless = min(session.faults + 1, LARGEST_COUNT), 0


@helper
def end_response(session: Session, memory: Memory) -> None:
    status, reply = as_integer(session.status), as_integer(session.reply_signs)
    if not status:
        return
    request = HEADERS_CUT if reply & _UNPAIRED else as_integer(session.request_signs)
    challenged = status in (_UNAUTHORIZED, _PROXY_UNAUTHORIZED)
    failures = session.rejections
    if status == _FORBIDDEN and request & LOGIN_POST == LOGIN_POST:
        request |= FORM_LOGIN
    unreadable = request & (HEADERS_CUT | AUTHORIZATION) == HEADERS_CUT
    if session.protocol == SIP and status == _FORBIDDEN and (session.challenged or request & _CREDENTIALS):
        _reject(session, 1)
    elif request & (FORM_LOGIN | REMOTE_CALL) and not challenged and not (unreadable and session.challenged):
        _judge_form(session, memory, status, request, reply)
    elif request & _CREDENTIALS:
        _judge_credentials(session, memory, status, request, reply)
    elif unreadable:
        if challenged and not reply & (_HANDSHAKE | _STALE):
            _doubt(session, memory, UNKNOWN)
        elif status < _BAD_REQUEST or (session.protocol == SIP and not challenged):
            _end_doubts(session, memory)
    elif request & FORM_LOGIN and status == _UNAUTHORIZED and not reply & _CHALLENGE:
        settle_login(session, False)
    is_refusal = _BAD_REQUEST <= status < _SERVER_ERROR and not challenged and session.rejections == failures
    if is_refusal and session.protocol != SIP:
        _count_refused_path(session, memory, request)
    session.needs_no_login, session.challenged = not challenged, challenged
    session.ignored = request & TUNNEL != 0 and status == _OK
    session.status = session.reply_signs = 0
    if not (reply & _UNPAIRED or session.unanswered):
        session.request_signs, session.awaiting = 0, False


@helper
def _count_refused_path(session: Session, memory: Memory, request: int) -> None:
    if session.name == UNKNOWN:
        session.refusals += 1
        session.new_refusals += session.one_way
    else:
        size = as_integer(session.request_size) if request & PATH_CUT else 0
        count_refusal(session, memory, stir(session.name, size << 8 | session.unanswered))


@helper
def _judge_credentials(session: Session, memory: Memory, status: int, request: int, reply: int) -> None:
    if status < _BAD_REQUEST:
        settle_login(session, True)
    elif (status == _UNAUTHORIZED and request & FOR_SERVER) or (
        status == _PROXY_UNAUTHORIZED and request & FOR_PROXY
    ):
        if reply & _STALE:
            return
        if not request & DIGEST or session.challenged:
            _reject(session, 1)
        # The nonce may be an old one, and not every server says so.
        elif session.protocol != SIP and not session.authenticated:
            if reply & _PAGE_CUT:
                _doubt(session, memory, session.secret)
            else:
                _reject(session, 1)


@helper
def _judge_form(session: Session, memory: Memory, status: int, request: int, reply: int) -> None:
    redirected = _REDIRECT <= status < _BAD_REQUEST
    granted = reply & (_SESSION | _GRANT) != 0 or reply & (_RETURN_VALUE | _PAGE_CUT) == _RETURN_VALUE
    if request & REMOTE_CALL and reply & _FAULT:
        _reject(session, max(as_integer(session.faults), 1))
        session.authenticated |= reply & _GRANT != 0
    elif not request & FORM_LOGIN:
        return
    elif status == _FORBIDDEN or (reply & _SAYS_FAILED and not redirected and not reply & _SESSION):
        _reject(session, 1)
    elif reply & (_SENT_BACK | _FORM_AGAIN | _SAYS_FAILED) or not (redirected or granted):
        if status == _OK or redirected:
            _doubt(session, memory, session.secret)
    elif status < _BAD_REQUEST:
        settle_login(session, True)
        _end_doubts(session, memory)


@helper
def _reject(session: Session, count: int) -> None:
    if not session.awaiting:
        begin_attempt(session, session.secret)
    settle_login(session, False)
    session.rejections += count - 1
    session.unweighed += count - 1


@helper
def _doubt(session: Session, memory: Memory, secret: int) -> None:
    """A reply that may be a refusal is one if the source keeps returning to the page with something else."""
    key = stir(session.server_key, session.name)
    earlier = swap(memory, EXCHANGES, key, 1)
    age = memory.age
    run = earlier & _RUN_BITS if age <= _LONGEST_PAUSE else 0
    fingerprint = (
        stir(session.user, secret) if secret else as_integer(session.request_size)
    ) & _FINGERPRINT_BITS
    differs = run > 0 and earlier >> _FINGERPRINT_SHIFT != fingerprint
    varied = differs or (run > 0 and earlier & _VARIED != 0)
    swap(
        memory, EXCHANGES, key, fingerprint << _FINGERPRINT_SHIFT | _VARIED * varied | min(run + 1, _RUN_BITS)
    )
    if differs if secret else run >= _BLIND_CHALLENGES and (varied or age < _RAPID):
        session.secret = secret
        _reject(session, 1)


@helper
def _end_doubts(session: Session, memory: Memory) -> None:
    swap(memory, EXCHANGES, stir(session.server_key, session.name), 0)
