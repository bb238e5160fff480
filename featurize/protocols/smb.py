"""Session setup in SMB 1, 2 and 3."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.digests import UNKNOWN, digest_ntlm_user
from featurize.protocols.fields import find_tag, little_endian_tag, number_at, tag
from featurize.protocols.logins import begin_attempt, name_user, note_use, settle_login
from featurize.protocols.session import Session

_NETBIOS_SESSION_REQUEST = tag(b"\x81\0\0\x44")
# Positions count from the start of the four-byte session header.
_MAGIC_AT, _SMB1, _SMB2 = 4, tag(b"\xffSMB"), tag(b"\xfeSMB")
_SMB1_COMMAND_AT, _SMB1_STATUS_AT, _SMB1_ACTION_AT = 8, 9, 41
_SMB2_COMMAND_AT, _SMB2_STATUS_AT, _SMB2_SESSION_FLAGS_AT = 16, 12, 70
_SMB1_SESSION_SETUP, _SMB1_TREE_CONNECT, _SMB1_GUEST = 0x73, 0x75, 1
_SMB2_SESSION_SETUP, _SMB2_TREE_CONNECT, _SMB2_GUEST_OR_NULL = 0x01, 0x03, 3
_NTLM_PROOF, _NTLM_PROOF_BYTES = tag(b"LMSSP\0\3"), len("NTLMSSP\0\3")

# No such user, wrong password, logon failure; then an account that is restricted (also by hours, workstation
# or logon type), disabled, expired or locked out, or whose password has expired or must change.
_REFUSAL_CODES = (0x64, 0x6A, 0x6D, 0x6E, 0x6F, 0x70, 0x15B, 0x72, 0x193, 0x234, 0x71, 0x224)
_REFUSALS = tuple(little_endian_tag(0xC0000000 | code, 4) for code in _REFUSAL_CODES)


@helper
def is_smb(payload: np.ndarray) -> bool:
    return (
        number_at(payload, _MAGIC_AT, 4) in (_SMB1, _SMB2)
        or number_at(payload, 0, 4) == _NETBIOS_SESSION_REQUEST
    )


@helper
def read_smb(session: Session, from_client: bool, payload: np.ndarray) -> None:
    magic = number_at(payload, _MAGIC_AT, 4)
    if magic not in (_SMB1, _SMB2):
        return
    is_smb2 = magic == _SMB2
    command = number_at(payload, _SMB2_COMMAND_AT if is_smb2 else _SMB1_COMMAND_AT, 1)
    if command != (_SMB2_SESSION_SETUP if is_smb2 else _SMB1_SESSION_SETUP):
        if from_client and command == (_SMB2_TREE_CONNECT if is_smb2 else _SMB1_TREE_CONNECT):
            note_use(session)
    elif from_client:
        proof = find_tag(payload, 0, _NTLM_PROOF, 7) - _NTLM_PROOF_BYTES
        user = digest_ntlm_user(session.seed, payload[max(proof, 0) :], False)
        if proof >= 0 and user != session.seed:
            name_user(session, user)
            begin_attempt(session, UNKNOWN)
    else:
        status = number_at(payload, _SMB2_STATUS_AT if is_smb2 else _SMB1_STATUS_AT, 4)
        flags = max(number_at(payload, _SMB2_SESSION_FLAGS_AT if is_smb2 else _SMB1_ACTION_AT, 1), 0)
        as_guest = flags & (_SMB2_GUEST_OR_NULL if is_smb2 else _SMB1_GUEST) != 0
        if status in _REFUSALS or (status == 0 and not as_guest):
            settle_login(session, status == 0)
