"""Infers SSH logins from the sizes of encrypted packets.

The server's first answer, SERVICE_ACCEPT, has fixed content, so its size reveals what the cipher and MAC add.
Every other size is taken relative to it. Before a login only USERAUTH_SUCCESS is smaller, and all
USERAUTH_FAILURE messages of a connection are equally long. Zeek's SSH analyser rests on the same two facts.
The size of the request then tells a password from a probe for methods or an offered public key.
"""

import numpy as np

from featurize.jit import helper
from featurize.protocols.fields import as_integer, number_at, tag
from featurize.protocols.session import LARGEST_COUNT, Session, settle_login

_GREETING, _EXCHANGING_KEYS, _REQUESTING_SERVICE, _FIRST_REQUEST, _FIRST_REPLY, _LATER_REQUESTS = range(6)

_NEW_KEYS, _MESSAGE_TYPE_AT, _LENGTH_BYTES, _LONGEST_NEW_KEYS = 21, 5, 4, 268
_SOFTWARE_AT, _SOFTWARE_BYTES = len("SSH-2.0-"), 4
_PROBING_CLIENTS = (tag(b"Open"), tag(b"PuTT"), tag(b"drop"), tag(b"WinS"), tag(b"JSCH"), tag(b"Go\r\n"))
"""These always begin by asking for the server's methods with the method "none"."""

_SMALLEST_ACCEPT, _LARGEST_ACCEPT = 40, 100  # with an 8-byte and a 64-byte MAC
_SMALLEST_BLOCK = 8
# Bytes beyond the size of SERVICE_ACCEPT.
_LONGEST_FAILURE = 56  # lists five methods
_LONGEST_PROBE = 24  # for a user name of 8 to 12 characters, depending on the cipher
_LONGEST_PASSWORD = 80  # the shortest offer of a key, Ed25519, takes 96
_LONGEST_PADDED_PASSWORD = 104  # OpenSSH pads to a multiple of 64

_MOST_FRUITLESS_SEGMENTS = 40
_MOST_DOUBTS = 255


@helper
def read_ssh(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    size = min(length, LARGEST_COUNT)
    session.fruitless += 1
    if not from_client:
        if session.phase >= _FIRST_REQUEST:
            _read_reply(session, size)
        elif session.request_size:
            _read_service_accept(session, size)
    elif session.phase == _GREETING:
        session.always_probes = number_at(payload, _SOFTWARE_AT, _SOFTWARE_BYTES) in _PROBING_CLIENTS
        session.phase = _EXCHANGING_KEYS
    elif session.phase == _EXCHANGING_KEYS:
        clear_bytes = _LENGTH_BYTES + number_at(payload, 0, _LENGTH_BYTES)
        if number_at(payload, _MESSAGE_TYPE_AT, 1) == _NEW_KEYS and clear_bytes <= min(
            size, _LONGEST_NEW_KEYS
        ):
            session.phase, session.request_size = _REQUESTING_SERVICE, size - clear_bytes
    else:
        session.request_size = size
        if session.phase == _FIRST_REPLY:
            session.phase = _LATER_REQUESTS
    session.ignored = session.authenticated or session.fruitless > _MOST_FRUITLESS_SEGMENTS


@helper
def _read_service_accept(session: Session, size: int) -> None:
    # If the answer shares a segment with EXT_INFO, the request will do: the two are equally long.
    accept_size = size if size <= _LARGEST_ACCEPT else as_integer(session.request_size)
    if _SMALLEST_ACCEPT <= accept_size <= _LARGEST_ACCEPT:
        session.phase, session.accept_size, session.request_size = _FIRST_REQUEST, accept_size, 0


@helper
def _read_reply(session: Session, size: int) -> None:
    request, session.request_size = session.request_size, 0
    accept = as_integer(session.accept_size)
    first = session.phase != _LATER_REQUESTS
    # A long reply to a short request is a success that shares its segment with what follows it.
    if size < accept or (request and not first and size > max(request, accept + _LONGEST_PASSWORD)):
        settle_login(session, True)
        return
    # The service is accepted late, or again: paramiko asks for it before each attempt.
    if size == accept and (request == accept or (not request and session.phase == _FIRST_REQUEST)):
        return
    repeated = size == session.failure_size
    could_be_failure = size - accept <= _LONGEST_FAILURE and (size - accept) % _SMALLEST_BLOCK == 0
    # The first answer ends with a failure. If a banner shared its segment, the size must recur to be sure.
    if could_be_failure and (first or not session.failure_size_known):
        session.failure_size, session.failure_size_known = size, first or repeated
    if request and first:
        session.phase = _FIRST_REPLY
        session.probe_size = request if request - accept <= _LONGEST_PROBE else 0
    if request and request != session.probe_size and (first or repeated or not session.failure_size_known):
        certain = could_be_failure and not session.always_probes if first else repeated
        _count_rejection(session, request - accept, certain)


@helper
def _count_rejection(session: Session, request: int, certain: bool) -> None:
    if certain:
        session.fruitless = 0
    if certain and request <= _LONGEST_PASSWORD:
        settle_login(session, False)
    elif request <= _LONGEST_PADDED_PASSWORD:
        session.doubtful_rejections = min(session.doubtful_rejections + 1, _MOST_DOUBTS)
    else:
        session.key_rejected = True


@helper
def failures_in_hindsight(session: Session) -> int:
    """The failures of a connection that ended with no login, which settles every doubt. Keys count once."""
    return max(session.login_failures + session.doubtful_rejections, session.key_rejected)
