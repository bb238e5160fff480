"""How far a connection got. Unlike the TCP state, this allows for a capture that misses one direction."""

from typing import Any

from featurize.flows.flow import Outcome
from featurize.flows.icmp import REPLY, REQUEST, is_icmp, role_of
from featurize.flows.tcp import ESTABLISHED, RESET
from featurize.jit import helper
from featurize.packets import ACK, FIN, SCTP, SYN, TCP

FAILURES = tuple(
    outcome.value for outcome in (Outcome.UNANSWERED, Outcome.REFUSED, Outcome.ABANDONED, Outcome.STRAY)
)
_FEW_REPEATS = 50


@helper
def outcome_of(flow: Any) -> int:
    originator, responder = flow.originator, flow.responder
    if is_icmp(flow.protocol):
        role = role_of(flow.protocol, flow.src_port)
        if role != REQUEST:
            # An error can come seconds late, when the packet that caused it is forgotten.
            unasked = role == REPLY and not flow.icmp_answered and not flow.request_missed
            return Outcome.STRAY.value if unasked else Outcome.REPLY.value
    if originator.packets == 0:
        # A SYN-ACK whose SYN was lost is no sign of a tap that misses a whole direction.
        is_lone_answer = flow.protocol == TCP and flow.request_missed and responder.sent == 0
        return Outcome.REPLY.value if is_lone_answer and not is_unsolicited(flow) else Outcome.ONE_WAY.value
    if flow.request_missed and not (originator.spoke or responder.packets or mostly_repeats(originator)):
        return Outcome.REPLY.value
    if flow.protocol == TCP:
        return _tcp_outcome(flow)
    asked, acknowledged = originator.flags_seen & SYN != 0, originator.flags_seen & ACK != 0
    if flow.protocol == SCTP and (responder.packets > 0 or acknowledged):
        if not responder.spoke and responder.packets > 0:
            return Outcome.REFUSED.value if asked else Outcome.STRAY.value
        if asked and not acknowledged:
            return Outcome.ABANDONED.value
        # An association keeps its spare paths alive with heartbeats, which may be answered over another.
        if responder.packets == 0 and not (originator.icmp_refused or mostly_repeats(originator)):
            return Outcome.ONE_WAY.value
    if responder.packets > 0 or flow.icmp_answered:
        return Outcome.SERVED.value
    return Outcome.ONE_WAY.value if flow.to_group else _silence(flow)


@helper
def is_unsolicited(flow: Any) -> bool:
    """Whether the responder is sending with no sign that it was asked, short of a request."""
    explained = flow.request_missed or flow.progressed
    return not flow.originator.spoke and (not explained or mostly_repeats(flow.responder))


@helper(forceinline=True)
def mostly_repeats(end: Any) -> bool:
    """In a long flood, a random sequence number now and then lands where it counts as progress."""
    return end.peak_repeats > max(_FEW_REPEATS, end.peak_packets * 3 // 4)


@helper
def _tcp_outcome(flow: Any) -> int:
    originator, responder = flow.originator, flow.responder
    asked, acknowledged = originator.flags_seen & SYN != 0, originator.flags_seen & ACK != 0
    carried_data = originator.sent > originator.fin_counted or responder.sent > responder.fin_counted
    only_reset = responder.state == RESET and not responder.flags_seen & (SYN | FIN) and responder.sent == 0
    if responder.packets > 0 and not only_reset:
        # A server sends or closes only once the handshake is over, even if we missed its last packet.
        if asked and not acknowledged and responder.sent == 0:
            return Outcome.ABANDONED.value
        return Outcome.SERVED.value if carried_data else Outcome.EMPTY.value
    answered_unseen = asked and acknowledged and originator.state != ESTABLISHED and not only_reset
    if (flow.progressed and carried_data and not mostly_repeats(originator)) or answered_unseen:
        return Outcome.ONE_WAY.value
    if not asked:
        return Outcome.STRAY.value
    if flow.icmp_answered:
        return Outcome.EMPTY.value
    return Outcome.REFUSED.value if only_reset else _silence(flow)


@helper(forceinline=True)
def _silence(flow: Any) -> int:
    return Outcome.REFUSED.value if flow.originator.icmp_refused else Outcome.UNANSWERED.value
