"""Infers SSH logins from the sizes of encrypted packets.

The server's first answer, SERVICE_ACCEPT, has fixed content, so its size reveals what the cipher and MAC add.
Every other size is taken relative to it. Before a login only USERAUTH_SUCCESS is smaller, and all
USERAUTH_FAILURE messages of a connection are equally long. Zeek's SSH analyser rests on the same two facts.
The size of the request then tells a password from a probe for methods or an offered public key.
What the tap does not show has its size told by the other end's acknowledgements.
"""

import numpy as np

from featurize.jit import helper
from featurize.protocols.fields import as_integer, number_at, tag
from featurize.protocols.logins import settle_login
from featurize.protocols.session import LARGEST_COUNT, Session

_GREETING, _EXCHANGING_KEYS, _REQUESTING_SERVICE, _FIRST_REQUEST, _FIRST_REPLY, _LATER_REQUESTS = range(6)

_NEW_KEYS, _MESSAGE_TYPE_AT, _LENGTH_BYTES, _LONGEST_NEW_KEYS = 21, 5, 4, 268
_KEY_OFFER = 20
_SOFTWARE_AT, _SOFTWARE_BYTES = len("SSH-2.0-"), 4
_OTHER_CLIENT, _PROBING_CLIENT, _OPENSSH, _PUTTY = range(4)
"""All but the first always begin by asking for the server's methods with the method "none"."""
_OPENSSH_NAME, _PUTTY_NAMES = tag(b"Open"), (tag(b"PuTT"), tag(b"WinS"))
_PROBING_NAMES = (tag(b"drop"), tag(b"JSCH"), tag(b"Go\r\n"))

_SMALLEST_ACCEPT, _LARGEST_ACCEPT = 40, 100  # with an 8-byte and a 64-byte MAC
_SMALLEST_BLOCK = 8
_SUCCESS_SHORTFALL = 16  # with the least padding, under any cipher
# Bytes beyond the size of SERVICE_ACCEPT.
_LONGEST_FAILURE = 56  # lists five methods
_LONGEST_PROBE = 24  # for a user name of 8 to 12 characters, depending on the cipher
_LONGEST_PASSWORD = 80  # the shortest offer of a key, Ed25519, takes 96
_LONGEST_PADDED_PASSWORD = 104  # OpenSSH pads to a multiple of 64

_PUTTY_PASSWORD = (176, 256)  # it pads to 256 bytes
_INTERACTIVE_REQUEST = (16, 32)  # beyond the size of the probe: the method's longer name and two empty fields

_NEW_KEYS_BYTES, _LONGEST_EXTENSIONS, _SHORTEST_KEY_EXCHANGE, _CURVE_REQUEST = 16, 160, 400, 48
_SIZE_STEP = 4
_MOST_FRUITLESS_SEGMENTS = 40
_MOST_DOUBTS = 255


@helper
def is_key_exchange(payload: np.ndarray) -> bool:
    """For a connection whose greetings were lost."""
    size = _LENGTH_BYTES + number_at(payload, 0, _LENGTH_BYTES)
    return (
        size <= LARGEST_COUNT
        and size % _SMALLEST_BLOCK == 0
        and number_at(payload, _MESSAGE_TYPE_AT, 1) == _KEY_OFFER
    )


@helper
def read_ssh(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    own, peer = (session.client, session.server) if from_client else (session.server, session.client)
    unread, missed = own.total - own.counted, peer.total - peer.counted
    session.lossy |= unread > length and missed > 0  # several messages may then look like one
    own.counted, peer.counted = own.total, peer.total
    if from_client and session.phase == _GREETING:
        session.phase, session.software = _EXCHANGING_KEYS, _software(payload)
    # In the order that they were sent: what we lack of this end, the other end's answer, and this segment.
    for step, size in enumerate((unread - length, missed, min(unread, length))):
        if size >= _SIZE_STEP and not session.authenticated:
            _read_size(session, from_client != (step == 1), min(size, LARGEST_COUNT))
    if from_client and session.phase == _EXCHANGING_KEYS and unread >= length:
        clear_bytes = _LENGTH_BYTES + number_at(payload, 0, _LENGTH_BYTES)
        is_new_keys = number_at(payload, _MESSAGE_TYPE_AT, 1) == _NEW_KEYS
        if is_new_keys and clear_bytes <= min(length, _LONGEST_NEW_KEYS):
            # An early acknowledgement may have told of the request that follows.
            request = (length if missed else unread) - clear_bytes
            session.phase, session.request_size = _REQUESTING_SERVICE, min(request, LARGEST_COUNT)
    session.before_login = session.phase <= _EXCHANGING_KEYS
    session.ignored = session.authenticated or session.fruitless > _MOST_FRUITLESS_SEGMENTS


@helper
def _software(greeting: np.ndarray) -> int:
    name = number_at(greeting, _SOFTWARE_AT, _SOFTWARE_BYTES)
    if name == _OPENSSH_NAME:
        return _OPENSSH
    return _PUTTY if name in _PUTTY_NAMES else _PROBING_CLIENT if name in _PROBING_NAMES else _OTHER_CLIENT


@helper
def _read_size(session: Session, from_client: bool, size: int) -> None:
    session.fruitless += 1
    request = as_integer(session.request_size)
    if from_client:
        if not (session.phase == _REQUESTING_SERVICE and _SMALLEST_ACCEPT <= request < size):
            session.request_size = size
        if session.phase == _FIRST_REPLY:
            session.phase = _LATER_REQUESTS
    elif session.phase >= _FIRST_REQUEST:
        _read_reply(session, size)
    elif session.phase == _REQUESTING_SERVICE:
        if request:
            _read_service_accept(session, size)
    else:
        # We may have missed NEWKEYS. Nothing in a key exchange is as short as the next two messages.
        session.request_size = 0
        exchanged = session.server.total - size >= _SHORTEST_KEY_EXCHANGE and size % _SIZE_STEP == 0
        echoes = size == request or (
            request != _CURVE_REQUEST and _NEW_KEYS_BYTES <= request - size <= _LONGEST_EXTENSIONS
        )
        if exchanged and echoes:
            _read_service_accept(session, size)


@helper
def _read_service_accept(session: Session, size: int) -> None:
    # If the answer shares a segment with EXT_INFO, the request will do: the two are equally long.
    request = as_integer(session.request_size)
    accept_size = request if size > _LARGEST_ACCEPT or (session.lossy and request < size) else size
    if _SMALLEST_ACCEPT <= accept_size <= _LARGEST_ACCEPT:
        session.phase, session.accept_size, session.request_size = _FIRST_REQUEST, accept_size, 0


@helper
def _read_reply(session: Session, size: int) -> None:
    request, session.request_size = as_integer(session.request_size), 0
    accept = as_integer(session.accept_size)
    first = session.phase != _LATER_REQUESTS
    # A long reply to a short request is a success that shares its segment with what follows it.
    shared = request > 0 and not first and size > max(request, accept + _LONGEST_PASSWORD)
    surely_short = accept - size == _SUCCESS_SHORTFALL or 0 < _SMALLEST_ACCEPT - size <= _SUCCESS_SHORTFALL
    if (surely_short if session.lossy else size < accept) or shared:
        if request - accept <= _LONGEST_PASSWORD:  # a mistyped password is followed by another
            _release_rejection(session)
        settle_login(session, True)
        return
    # The service is accepted late, or again: paramiko asks for it before each attempt.
    if size == accept and (request == accept or (not request and session.phase == _FIRST_REQUEST)):
        return
    repeated = size == session.failure_size
    if size == accept and not (repeated or first):  # PAM's empty last prompt: the dialogue went well
        session.rejection_held = False
    could_be_failure = size - accept <= _LONGEST_FAILURE and (size - accept) % _SMALLEST_BLOCK == 0
    # The first answer ends with a failure. If a banner shared its segment, the size must recur to be sure.
    if could_be_failure and (first or not session.failure_size_known):
        session.failure_size, session.failure_size_known = size, first or repeated
    if request and first:
        session.phase = _FIRST_REPLY
        session.probe_size = request if request - accept <= _LONGEST_PROBE else 0
    if request and request != session.probe_size and (first or repeated or not session.failure_size_known):
        certain = could_be_failure and session.software == _OTHER_CLIENT if first else repeated
        _count_rejection(session, request, certain)


@helper
def _count_rejection(session: Session, size: int, certain: bool) -> None:
    request, beyond_probe = size - as_integer(session.accept_size), size - as_integer(session.probe_size)
    # A request for keyboard-interactive login draws a prompt or a refusal, and neither is a wrong password.
    maybe_interactive = _INTERACTIVE_REQUEST[0] <= beyond_probe <= _INTERACTIVE_REQUEST[1]
    if certain:
        session.fruitless = 0
        _release_rejection(session)
    if session.software == _PUTTY:
        if certain and _PUTTY_PASSWORD[0] <= request <= _PUTTY_PASSWORD[1]:
            settle_login(session, False)
        else:
            session.key_rejected = True
    elif (
        certain and request <= _LONGEST_PASSWORD and not (maybe_interactive and session.software == _OPENSSH)
    ):
        if maybe_interactive and session.rejections == 0:
            session.rejection_held = True
        else:
            settle_login(session, False)
    elif request <= _LONGEST_PADDED_PASSWORD:
        session.doubtful_rejections = min(session.doubtful_rejections + 1, _MOST_DOUBTS)
    else:
        session.key_rejected = True


@helper
def _release_rejection(session: Session) -> None:
    session.rejections += session.rejection_held
    session.rejection_held = False


@helper
def end_ssh(session: Session) -> None:
    """An end with no login settles every doubt. Keys count once."""
    if session.ignored:  # after a login, or so many messages that we must have missed one
        return
    last_reply = (session.server.total - session.server.counted) // _SIZE_STEP * _SIZE_STEP  # without its FIN
    session.server.counted = session.server.total
    awaited = session.request_size > 0 and session.phase >= _FIRST_REQUEST
    if awaited and 0 < last_reply <= session.accept_size + _LONGEST_FAILURE:
        _read_reply(session, last_reply)
    if not session.authenticated:
        _release_rejection(session)
        certain = as_integer(session.rejections) + as_integer(session.doubtful_rejections)
        session.rejections, session.doubtful_rejections = max(certain, as_integer(session.key_rejected)), 0
