"""The binary protocols of which only the login is read: databases, SMB, LDAP and VNC."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.databases import is_mysql, is_postgresql, read_mysql, read_postgresql, read_redis
from featurize.protocols.digests import UNKNOWN
from featurize.protocols.fields import number_at
from featurize.protocols.ldap import is_ldap, read_ldap
from featurize.protocols.logins import begin_attempt, note_use, settle_login
from featurize.protocols.session import LDAP, MYSQL, OPAQUE, POSTGRESQL, REDIS, SMB, Session
from featurize.protocols.smb import is_smb, read_smb

_MOST_FRUITLESS_SEGMENTS = 16

_VNC_NEGOTIATING, _VNC_CHALLENGED = range(2)
_VNC_CHALLENGE_BYTES = 16
_VNC_OK, _VNC_TOO_MANY_TRIES = 0, 2  # the first and the last result


@helper
def binary_protocol(payload: np.ndarray, length: int) -> int:
    """The protocol that opens with this payload, or OPAQUE."""
    if is_smb(payload):
        return SMB
    if is_postgresql(payload, length):
        return POSTGRESQL
    if is_mysql(payload, length):
        return MYSQL
    return LDAP if is_ldap(payload) else OPAQUE


@helper
def read_binary_login(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    protocol, tries = session.protocol, session.login_attempts + session.rejections
    if protocol == MYSQL:
        read_mysql(session, from_client, payload, length)
    elif protocol == POSTGRESQL:
        read_postgresql(session, from_client, payload, length)
    elif protocol == REDIS:
        read_redis(session, from_client, payload, length)
    elif protocol == SMB:
        read_smb(session, from_client, payload)
    elif protocol == LDAP:
        read_ldap(session, from_client, payload)
    else:
        _read_vnc(session, from_client, payload, length)
    session.fruitless = session.fruitless + 1 if session.login_attempts + session.rejections == tries else 0
    # An LDAP client often binds as itself first, and then as the user whose password it checks.
    finished = session.authenticated and protocol != LDAP
    session.ignored |= finished or session.fruitless > _MOST_FRUITLESS_SEGMENTS


@helper
def _read_vnc(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    if not from_client:
        result = number_at(payload, 0, 4)
        if session.phase == _VNC_CHALLENGED and _VNC_OK <= result <= _VNC_TOO_MANY_TRIES:
            settle_login(session, result == _VNC_OK)
        # Version 3.3 may send the four-byte security type in the same segment.
        challenged = length in (_VNC_CHALLENGE_BYTES, _VNC_CHALLENGE_BYTES + 4)
        session.phase = _VNC_CHALLENGED if challenged else _VNC_NEGOTIATING
    elif length == _VNC_CHALLENGE_BYTES and not session.login_attempts:
        begin_attempt(session, UNKNOWN)
    else:
        note_use(session)
