"""Remote Desktop: its cleartext opening, and the login that the sizes under TLS imply."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, UNKNOWN, digest_word
from featurize.protocols.fields import LINE_BREAK, find_tag, number_at, tag
from featurize.protocols.logins import begin_attempt, settle_login
from featurize.protocols.session import Session

_TPKT, _LENGTH_AT, _KIND_AT, _OPTIONS_AT = tag(b"\3\0"), 2, 5, 11
_CONNECTION_REQUEST, _CONNECTION_CONFIRM = 0xE0, 0xD0
_NEGOTIATION_BYTES = tag(b"\x08\0")
_COOKIE, _USER_COOKIE = tag(b"Cookie:"), tag(b"tshash=")

_LOGIN_REQUESTS = 2  # CredSSP: NTLM's first message, then the proof
_SESSION_REQUESTS = 6
_SESSION_BYTES = 10_000
_LONGEST_REFUSAL = 160  # an error code or an alert, where a success may carry the public key


@helper
def is_rdp(payload: np.ndarray, length: int) -> bool:
    """Industrial protocols also open with X.224, but with other options."""
    return (
        number_at(payload, 0, 2) == _TPKT
        and number_at(payload, _LENGTH_AT, 2) == length
        and number_at(payload, _KIND_AT, 1) in (_CONNECTION_REQUEST, _CONNECTION_CONFIRM)
        and (
            number_at(payload, _OPTIONS_AT, 7) == _COOKIE
            or number_at(payload, _OPTIONS_AT + 2, 2) == _NEGOTIATION_BYTES
        )
    )


@helper
def read_rdp_opening(session: Session, from_client: bool, payload: np.ndarray) -> None:
    if from_client and not session.user:
        start = find_tag(payload, _OPTIONS_AT, _USER_COOKIE, 7)
        session.user = digest_word(session.seed, payload, start, LINE_BREAK, ANY_CASE)
    session.fruitless += 1
    session.ignored = session.fruitless > _SESSION_REQUESTS  # the old encryption, without TLS


@helper
def infer_rdp_login(session: Session, ended: bool) -> None:
    brief = session.client.total + session.server.total < _SESSION_BYTES
    refused = ended and brief and session.server.total - session.server.counted <= _LONGEST_REFUSAL
    if session.requests >= _SESSION_REQUESTS and not brief:
        settle_login(session, True)
    elif refused and _LOGIN_REQUESTS <= session.requests < _SESSION_REQUESTS and not session.rejections:
        begin_attempt(session, UNKNOWN)
        settle_login(session, False)
