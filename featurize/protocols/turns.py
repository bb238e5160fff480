"""Requests in TLS and in unknown protocols, told from the sizes of the two ends' turns alone.

The sizes come from sequence numbers and acknowledgements, so they survive loss and a tap on one direction.
"""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import stir
from featurize.protocols.fields import MISSING, as_integer, number_at
from featurize.protocols.memory import EXCHANGES, Memory, swap
from featurize.protocols.session import Session
from featurize.schema import SECOND

TLS_HANDSHAKE, TLS_DATA = 0x1603, 0x1703
"""Record types, each with the major version."""
_TLS_CHANGE_CIPHER, _TLS_ALERT = 0x1403, 0x1503

HANDSHAKE_TURNS = 2
_LONGEST_ALERT = 31  # under AES-GCM; TLS 1.3 disguises its alerts as data
_LONGEST_FINISHED = 104  # TLS 1.3's ChangeCipherSpec, a Finished with SHA-384, and an alert
_LONGEST_KEY_EXCHANGE = 360  # the client's second turn in TLS 1.2, with 2,048-bit RSA

_FEW_BYTES = 16
_SIZE_BITS, _SIZE_CLASS_BITS = 24, 6
_REMEMBERED_EXCHANGES = 4
_LONGEST_PAUSE = 900 * SECOND


@helper
def read_turn(session: Session, memory: Memory, from_client: bool, payload: np.ndarray, length: int) -> None:
    client_total, server_total = session.client.total, session.server.total - (0 if from_client else length)
    if client_total > session.client.counted:
        if server_total > session.server.counted or session.turns == 0:
            start = (
                max(client_total - length, session.client.counted) if from_client else session.client.counted
            )
            end_exchange(session, memory, start, server_total)
            session.turns = min(session.turns + 1, HANDSHAKE_TURNS + 1)
            session.turn_start, session.server.counted = start, server_total
        session.client.counted = client_total
        record = number_at(payload, 0, 2) if from_client else MISSING
        if not session.in_request and _is_request(session, record, client_total - session.turn_start):
            session.in_request = True
            session.requests += 1
    session.skips_turn = session.in_request or not from_client


@helper
def _is_request(session: Session, record: int, size: int) -> bool:
    if not session.encrypted:
        return True
    if session.turns < HANDSHAKE_TURNS or record in (TLS_HANDSHAKE, _TLS_ALERT):
        return False
    if session.turns > HANDSHAKE_TURNS:
        return size > _LONGEST_ALERT
    return size > (_LONGEST_FINISHED if record in (_TLS_CHANGE_CIPHER, TLS_DATA) else _LONGEST_KEY_EXCHANGE)


@helper
def end_exchange(session: Session, memory: Memory, client_total: int, server_total: int) -> None:
    """Compare a finished exchange with the one before it, and with its like in the previous connection."""
    in_request, session.in_request = session.in_request, False
    request, reply = client_total - session.turn_start, server_total - session.server.counted
    if not (in_request and session.encrypted and reply > _LONGEST_ALERT) or max(request, reply) >> _SIZE_BITS:
        return
    sizes = reply << _SIZE_BITS | request
    alike = 0 < abs(sizes - session.name) <= _FEW_BYTES
    if session.requests <= _REMEMBERED_EXCHANGES:
        # A tool may fetch the form before each guess, or log out after it.
        place = as_integer(session.requests) << _SIZE_BITS | request >> _SIZE_CLASS_BITS
        earlier = swap(memory, EXCHANGES, stir(session.server_key, place), sizes)
        alike |= 0 < abs(sizes - earlier) <= _FEW_BYTES and memory.age <= _LONGEST_PAUSE
    session.alike_replies += alike
    session.name = sizes
