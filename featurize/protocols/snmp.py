"""SNMP: communities, which an agent refuses by silence, and version 3's reports of a wrong user or key."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import ANY_CASE, EXACT, UNKNOWN, digest
from featurize.protocols.fields import (
    BER_OCTETS,
    BER_SEQUENCE,
    MISSING,
    ber_child,
    ber_content,
    ber_end,
    find_tag,
    number_at,
    tag,
)
from featurize.protocols.logins import begin_attempt, settle_login
from featurize.protocols.session import Session

_VERSION_BYTES = 3
_VERSION_1, _VERSION_2, _VERSION_3 = (tag(bytes([2, 1, number])) for number in (0, 1, 3))
_GET, _GET_NEXT, _RESPONSE, _SET, _GET_BULK = 0xA0, 0xA1, 0xA2, 0xA3, 0xA5

_USM_STATISTICS = tag(bytes([1, 6, 3, 15, 1, 1]))  # the end of 1.3.6.1.6.3.15.1.1 (RFC 3414)
_UNKNOWN_USER, _WRONG_DIGEST, _DECRYPTION_ERROR = 3, 5, 6
_AUTHENTICATED, _REPORTABLE = 1, 4
_FIELDS_BEFORE_USER = 3  # the engine's id, boots and time


@helper
def is_snmp(payload: np.ndarray, length: int) -> bool:
    if number_at(payload, 0, 1) != BER_SEQUENCE or ber_end(payload, 0) != length:
        return False
    version_at = ber_content(payload, 0)
    version = number_at(payload, version_at, _VERSION_BYTES)
    following = number_at(payload, version_at + _VERSION_BYTES, 1)
    return (
        following == BER_SEQUENCE
        if version == _VERSION_3
        else (version in (_VERSION_1, _VERSION_2) and following == BER_OCTETS)
    )


@helper
def read_snmp(session: Session, from_client: bool, payload: np.ndarray, length: int) -> None:
    if not is_snmp(payload, length):
        return
    field = ber_content(payload, 0) + _VERSION_BYTES
    if number_at(payload, field, 1) == BER_SEQUENCE:
        _read_version_3(session, from_client, payload, field)
        return
    end = ber_end(payload, field)
    operation = number_at(payload, end, 1)
    if from_client and operation in (_GET, _GET_NEXT, _SET, _GET_BULK):
        session.requests += 1
        community = digest(session.seed, payload, ber_content(payload, field), end, EXACT)
        if community != session.secret:
            session.blind = True
            begin_attempt(session, community)
    elif not from_client and operation == _RESPONSE:
        settle_login(session, True)


@helper
def _read_version_3(session: Session, from_client: bool, payload: np.ndarray, header: int) -> None:
    flags = number_at(payload, ber_content(payload, ber_child(payload, header, BER_OCTETS)), 1)
    parameters = ber_end(payload, header)
    if flags == MISSING:
        return
    if from_client:
        session.requests += flags & _REPORTABLE != 0
        return
    found = find_tag(payload, ber_end(payload, parameters), _USM_STATISTICS, 6)
    report = number_at(payload, found, 1)
    if report in (_UNKNOWN_USER, _WRONG_DIGEST, _DECRYPTION_ERROR):
        user = ber_content(payload, ber_content(payload, parameters))
        for _ in range(_FIELDS_BEFORE_USER):
            user = ber_end(payload, user)
        session.user = digest(
            session.seed, payload, ber_content(payload, user), ber_end(payload, user), ANY_CASE
        )
        # No key is tried on a user who does not exist.
        begin_attempt(session, session.user if report == _UNKNOWN_USER else UNKNOWN)
        settle_login(session, False)
    elif found == MISSING and flags & _AUTHENTICATED:
        settle_login(session, True)
