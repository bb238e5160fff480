"""HTTP/1 and SIP requests: the head of each, and the start of a posted form."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import (
    ANY_CASE,
    EXACT,
    UNKNOWN,
    digest,
    digest_ntlm_user,
    digest_word,
    read_encoded_login,
)
from featurize.protocols.fields import (
    BLANK,
    FIELD_END,
    LINE_BREAK,
    MISSING,
    PUNCTUATION,
    QUERY,
    QUOTE,
    as_integer,
    find_tag,
    number_at,
    tag,
    word_end,
    word_start,
)
from featurize.protocols.logins import begin_attempt, close_attempt, name_user
from featurize.protocols.matcher import (
    MID_LINE,
    UNFINISHED,
    Vocabulary,
    find_sign,
    line_starts,
    scan_line,
    take_line,
)
from featurize.protocols.names import ACCESS_FILES
from featurize.protocols.session import SIP, Session

_METHODS = ("get", "post", "head", "put", "delete", "options", "patch", "propfind", "trace")
_SIP_METHODS = ("register", "invite", "options", "subscribe", "notify", "message", "publish", "bye", "cancel")
REQUEST_STARTS = line_starts(
    *(f"{method} {target}" for method in _METHODS for target in ("/", "http")), "options *", "connect "
)
SIP_REQUEST_STARTS = line_starts(*(f"{method} sip" for method in _SIP_METHODS))

BETWEEN_REQUESTS, _REQUEST_LINE, _HEADERS, BODY = range(4)
_METHOD_BYTES = len("propfind http")
_HEADER_BYTES = len("proxy-authorization: negotiate tlrmtvntuaad")
_FORM_BYTES = 512
_BULK_BYTES = 1000
_MOST_PIPELINED = 255

_DIGEST_USER, _DIGEST_RESPONSE = tag(b'rname="'), tag(b'ponse="')
_NONCE_COUNT, _FIRST_USE = tag(b"nc=0000"), tag(b"0001")

_PASSWORD_FIELDS = (
    *(
        f"{name}="
        for name in ("password", "passwd", "pass", "pwd", "&pw", "passwort", "password%5d", "password]")
    ),
    *('"password"', '"passwd"', '"pass"', '"pwd"'),
)


def _authorizations(*schemes: str) -> list[str]:
    return [f"\n{proxy}authorization: {scheme}" for proxy in ("", "proxy-") for scheme in schemes]


_words = Vocabulary()
_REQUEST = _words.sign(*REQUEST_STARTS, *SIP_REQUEST_STARTS)
_POST = _words.sign("\npost ")
TUNNEL = _words.sign("\nconnect ")
_LOGIN_PAGE = _words.sign("login", "logon", "signin", "sign_in", "sign-in", "j_security_check", "xmlrpc.php")
LOGIN_POST = _POST | _LOGIN_PAGE
_PASSWORD_IN_QUERY = _words.sign(*_PASSWORD_FIELDS)
_ACCESS_FILE = _words.sign(*ACCESS_FILES, "etc%2fpasswd", "etc%2fshadow")
_ATTACK = _words.sign(
    *("../..", "..%2f", "%2e%2e", "..\\", "..%5c", "////////", "/bin/sh", "/bin/bash", "cmd.exe", "/phf?"),
    *("union select", "union+select", "union%20select", "<script", "%3cscript"),
)
_HEADER_ATTACK = _words.sign("() {", "${jndi:")
_BASIC = _words.sign(*_authorizations("basic "))
DIGEST = _words.sign(*_authorizations("digest "))
# In base64: NTLM's third message, the one that proves the password, and the SPNEGO token that wraps it.
_NTLM_PROOF = _words.sign(*_authorizations("ntlm tlrmtvntuaad", "negotiate tlrmtvntuaad", "negotiate oy"))
AUTHORIZATION = _words.sign("\nauthorization:")
_PROXY_AUTHORIZATION = _words.sign("\nproxy-authorization:")
_BEARER = _words.sign("\nauthorization: bearer")
_BLANK_LINE = _words.sign("\n\n")
# These are concluded, not found.
FOR_SERVER, FOR_PROXY, FORM_LOGIN, REMOTE_CALL, HEADERS_CUT, PATH_CUT = (_words.sign() for _ in range(6))
_REQUESTS = _words.build()

_fields = Vocabulary()
_PASSWORD_FIELD = _fields.sign(*_PASSWORD_FIELDS)
_USER_FIELD = _fields.sign(
    *(
        f"{name}="
        for name in ("user", "username", "user_name", "userid", "usr", "login", "\nlog", "&log", "email")
    ),
    *("username%5d=", "email%5d=", "login%5d=", '"user"', '"username"', '"login"', '"email"', "<string>"),
)
_METHOD_CALL = _fields.sign("<methodcall")
_LOGIN_CALL = _fields.sign("getusersblogs")
_FIELDS = _fields.build()


@helper
def begins_request(session: Session, payload: np.ndarray, length: int) -> bool:
    if session.phase not in (BETWEEN_REQUESTS, BODY):
        return False
    take_line(session.client)
    scan_line(_REQUESTS, session.client, payload[:_METHOD_BYTES], 0)
    too_short_to_tell = length < _METHOD_BYTES and session.phase == BETWEEN_REQUESTS
    return take_line(session.client) & _REQUEST != 0 or too_short_to_tell


@helper
def read_requests(session: Session, payload: np.ndarray, length: int, begins: bool) -> None:
    """`begins` is what `begins_request` said of this segment."""
    cut, position = length > len(payload), 0
    if begins:
        session.phase = _REQUEST_LINE
    session.skips_turn = session.phase == BETWEEN_REQUESTS and length >= _BULK_BYTES and not session.datagrams
    while position != UNFINISHED and session.phase in (_REQUEST_LINE, _HEADERS):
        start = position
        position = _scan_line(session, payload, start)
        if position != UNFINISHED or cut:
            line = payload[start : len(payload) if position == UNFINISHED else position]
            if session.phase == _REQUEST_LINE:
                _end_request_line(session, take_line(session.client), line, position == UNFINISHED)
            else:
                _end_header(session, take_line(session.client), line, position == UNFINISHED)
        if session.phase == BETWEEN_REQUESTS and 0 < position < len(payload):
            pipelined = begins_request(session, payload[position:], length - position)
            session.phase = _REQUEST_LINE if pipelined else BETWEEN_REQUESTS
    if session.phase == BODY and 0 <= position < len(payload):
        end = position + _FORM_BYTES
        _read_form(session, payload[position:end], cut or end < len(payload))
        session.phase = BETWEEN_REQUESTS
    if cut:
        session.request_signs |= HEADERS_CUT if session.phase == _HEADERS else 0
        if session.request_signs & (LOGIN_POST | FORM_LOGIN | REMOTE_CALL) == LOGIN_POST:
            _begin_form_login(session, UNKNOWN, UNKNOWN)
        session.phase = BETWEEN_REQUESTS


@helper
def _scan_line(session: Session, payload: np.ndarray, start: int) -> int:
    """As `scan_line`, but passes quickly over all but the start of a long header."""
    limit = start + _HEADER_BYTES if session.phase == _HEADERS else len(payload)
    following = scan_line(_REQUESTS, session.client, payload[:limit], start)
    if following != UNFINISHED or limit >= len(payload):
        return following
    session.client.state = MID_LINE
    return find_tag(payload, limit, ord("\n"), 1)


@helper
def _end_request_line(session: Session, signs: int, line: np.ndarray, cut: bool) -> None:
    if not signs & _REQUEST:
        session.phase = BETWEEN_REQUESTS
        return
    session.phase, session.request_signs = _HEADERS, signs & (_POST | TUNNEL | _LOGIN_PAGE)
    session.requests += 1
    # A query often holds a counter that only defeats caches. Pipelined requests share one name.
    start = word_end(line, 0, BLANK) + 1
    end = word_end(line, start, BLANK | QUERY)
    name = digest(session.name if session.unanswered else session.seed, line, start, end, EXACT)
    if session.one_way and name != session.name and not signs & _LOGIN_PAGE and session.protocol != SIP:
        session.awaiting = False  # the client moves on, so it got in
    session.name = name
    session.request_signs |= PATH_CUT if cut and end == len(line) else 0
    session.unanswered = min(session.unanswered + 1, _MOST_PIPELINED)
    session.needs_no_login |= not session.server.seen
    session.hot += signs & (_ATTACK | _HEADER_ATTACK | _ACCESS_FILE) != 0
    session.num_access_files += signs & _ACCESS_FILE != 0
    if signs & _PASSWORD_IN_QUERY:
        _read_form(session, line[end:], cut)


@helper
def _end_header(session: Session, signs: int, line: np.ndarray, cut: bool) -> None:
    if signs & _BLANK_LINE:
        session.phase = BODY if session.request_signs & _POST else BETWEEN_REQUESTS
        return
    session.hot += signs & _HEADER_ATTACK != 0
    if not cut or signs & (_BASIC | DIGEST | _NTLM_PROOF | _BEARER):  # or else we know nothing of it
        session.request_signs |= signs & (AUTHORIZATION | DIGEST)
    if signs & (_BASIC | DIGEST | _NTLM_PROOF):
        # A proxy's credentials go with every request, so those for the server say more.
        if signs & AUTHORIZATION or not session.request_signs & FOR_SERVER:
            _read_credentials(session, signs, line)
        session.request_signs |= FOR_SERVER if signs & AUTHORIZATION else FOR_PROXY


@helper
def _read_credentials(session: Session, signs: int, line: np.ndarray) -> None:
    earlier_user, earlier_secret = session.user, session.secret
    session.user = session.secret = UNKNOWN
    in_use = False
    token = word_end(line, word_end(line, 0, BLANK) + 1, BLANK) + 1
    if signs & _NTLM_PROOF:
        session.user = digest_ntlm_user(session.seed, line[token:], True)
    elif signs & _BASIC:
        read_encoded_login(session, line, token)
        in_use = session.secret == earlier_secret != UNKNOWN and session.user == earlier_user
    else:
        session.user = digest_word(session.seed, line, find_tag(line, 0, _DIGEST_USER, 7), QUOTE, ANY_CASE)
        session.secret = digest_word(session.seed, line, find_tag(line, 0, _DIGEST_RESPONSE, 7), QUOTE, EXACT)
        in_use = number_at(line, find_tag(line, 0, _NONCE_COUNT, 7), 4) not in (MISSING, _FIRST_USE)
    user, secret = session.user, session.secret
    # A client repeats accepted credentials with every request.
    if in_use and (session.authenticated or session.blind):
        session.awaiting = False
        return
    session.user, session.secret = earlier_user, earlier_secret
    name_user(session, user)
    begin_attempt(session, secret)
    session.routine_login = not signs & _BASIC or secret == UNKNOWN


@helper
def _read_form(session: Session, form: np.ndarray, cut: bool) -> None:
    """Find the user and password in a query, or in a body of any of the usual types."""
    user = secret = UNKNOWN
    found = position = 0
    while position != UNFINISHED:
        position = find_sign(_FIELDS, session.client, form, position)
        signs = as_integer(session.client.signs) & ~found
        found |= signs
        if signs & (_USER_FIELD | _PASSWORD_FIELD):
            start = word_start(form, position, PUNCTUATION | QUOTE | BLANK | LINE_BREAK)
            end = word_end(form, start, FIELD_END | QUOTE | BLANK | LINE_BREAK)
            if cut and end == len(form):
                break
            if signs & _PASSWORD_FIELD:
                secret = digest(session.seed, form, start, end, EXACT)
            else:
                user = digest(session.seed, form, start, end, ANY_CASE)
    take_line(session.client)
    if found & _METHOD_CALL:
        session.request_signs |= REMOTE_CALL
        secret = (
            UNKNOWN if cut and len(form) < _FORM_BYTES else digest(session.seed, form, 0, len(form), EXACT)
        )
        if not found & _LOGIN_CALL:  # only a fault will show that it held a password
            close_attempt(session, True)
            session.user, session.secret = user, secret
            return
    if found & (_PASSWORD_FIELD | _LOGIN_CALL):
        _begin_form_login(session, user, secret)


@helper
def _begin_form_login(session: Session, user: int, secret: int) -> None:
    if not session.request_signs & FORM_LOGIN:
        name_user(session, user)
        begin_attempt(session, secret)
    session.routine_login = secret == UNKNOWN
    session.request_signs |= FORM_LOGIN
