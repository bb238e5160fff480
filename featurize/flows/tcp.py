"""TCP endpoint states, and the connection state that Zeek derives from them."""

from typing import Any

import numpy as np

from featurize.flows.flow import Flag
from featurize.jit import helper
from featurize.packets import ACK, FIN, RST, SYN

INACTIVE, SYN_SENT, PARTIAL, ESTABLISHED, CLOSED, RESET = range(6)
"""PARTIAL is an end that has spoken without our seeing its SYN."""


@helper(forceinline=True)
def update_state(sender: Any, peer: Any, flags: int, has_data: bool, from_originator: bool) -> None:
    if flags & RST:
        # After an orderly close, a reset only answers a late packet.
        if sender.state != CLOSED or peer.state != CLOSED:
            sender.state = RESET
    elif flags & FIN:
        if sender.state != RESET:
            sender.state = CLOSED
    elif flags & SYN:
        if sender.state in (INACTIVE, PARTIAL):
            sender.state = SYN_SENT if from_originator and peer.state != ESTABLISHED else ESTABLISHED
            if peer.state == SYN_SENT:
                peer.state = ESTABLISHED
    elif sender.state == INACTIVE:
        if flags & ACK and peer.state == ESTABLISHED:
            sender.state = ESTABLISHED
        elif has_data or peer.state != SYN_SENT:
            sender.state = PARTIAL


@helper(forceinline=True)
def is_quiet(end: Any) -> bool:
    return end.state in (INACTIVE, PARTIAL)


@helper(forceinline=True)
def payload_bytes(end: Any) -> Any:
    """Of an end that we never hear, acknowledgements alone are not taken as proof."""
    return end.sent - np.uint64(end.fin_counted) if end.packets > 0 else np.uint64(0)


@helper
def connection_state(originator: Any, responder: Any) -> int:
    """Zeek's state. KDD lacks two of them: RSTRH becomes RSTR, and SHR becomes OTH."""
    if responder.state == RESET:
        both_empty = originator.state == RESET and originator.sent == 0 and responder.sent == 0
        return Flag.REJ.value if originator.state == SYN_SENT or both_empty else Flag.RSTR.value
    if originator.state == RESET:
        if not is_quiet(responder):
            return Flag.RSTO.value
        only_asked = originator.flags_seen & (SYN | FIN) == SYN and originator.sent == 0
        return Flag.RSTOS0.value if only_asked else Flag.OTH.value
    if originator.state == CLOSED:
        if responder.state == CLOSED:
            return Flag.SF.value
        return Flag.SH.value if is_quiet(responder) else Flag.S2.value
    if responder.state == CLOSED:
        return Flag.OTH.value if is_quiet(originator) else Flag.S3.value
    if originator.state == SYN_SENT and responder.state == INACTIVE:
        return Flag.S0.value
    if originator.state == ESTABLISHED and responder.state == ESTABLISHED:
        return Flag.S1.value
    return Flag.OTH.value


@helper(forceinline=True)
def is_open(originator: Any, responder: Any) -> bool:
    """The originator may still send."""
    return originator.state not in (CLOSED, RESET) and responder.state != RESET


@helper(forceinline=True)
def is_finished(originator: Any, responder: Any) -> bool:
    """Reset, or closed by every end that we saw take part in the handshake."""
    if originator.state == RESET or responder.state == RESET:
        return True
    if originator.state == CLOSED:
        return responder.state == CLOSED or is_quiet(responder)
    return responder.state == CLOSED and is_quiet(originator)


@helper
def starts_anew(flow: Any, packet: Any, from_originator: bool) -> bool:
    """Whether a SYN without ACK opens a new connection on this one's ports."""
    originator, responder = flow.originator, flow.responder
    if is_finished(originator, responder) and originator.flags_seen & responder.flags_seen & ACK:
        return True
    sender = originator if from_originator else responder
    if not sender.sequence_known:
        return not (originator.state == SYN_SENT or responder.state == ESTABLISHED)  # a simultaneous open
    return sender.first_sequence != np.uint32(packet.sequence + 1)
