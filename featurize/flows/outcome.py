"""How far a connection got. Unlike the TCP state, this allows for a capture that misses one direction."""

from typing import Any

from featurize.addresses import is_group
from featurize.flows.flow import Outcome
from featurize.flows.icmp import REPLY, REQUEST, is_icmp, role_of
from featurize.flows.tcp import ACK, FIN, RESET, RST, SYN
from featurize.jit import helper
from featurize.packets import TCP

FAILURES = tuple(
    outcome.value for outcome in (Outcome.UNANSWERED, Outcome.REFUSED, Outcome.ABANDONED, Outcome.STRAY)
)
_FEW_REPEATS = 50


@helper
def outcome_of(flow: Any) -> int:
    if is_icmp(flow.protocol):
        role = role_of(flow.protocol, flow.src_port)
        if role != REQUEST:
            # An error can come seconds late, when the packet that caused it is forgotten.
            return Outcome.STRAY.value if role == REPLY and not flow.icmp_answered else Outcome.REPLY.value
    if flow.originator.packets == 0:
        return Outcome.ONE_WAY.value
    if flow.protocol == TCP:
        return _tcp_outcome(flow)
    if flow.responder.packets > 0 or flow.icmp_answered:
        return Outcome.SERVED.value
    return Outcome.ONE_WAY.value if is_group(flow.dest_ip.high, flow.dest_ip.low) else _silence(flow)


@helper(forceinline=True)
def _tcp_outcome(flow: Any) -> int:
    originator, responder = flow.originator, flow.responder
    asked, acknowledged = originator.flags_seen & SYN != 0, originator.flags_seen & ACK != 0
    carried_data = originator.sent > originator.fin_counted or responder.sent > responder.fin_counted
    only_reset = responder.state == RESET and not responder.flags_seen & (SYN | FIN) and responder.sent == 0
    if responder.packets > 0 and not only_reset:
        if asked and not acknowledged:
            return Outcome.ABANDONED.value
        if carried_data:
            return Outcome.SERVED.value
        # A scanner's reset may carry ACK too, but it is the scanner's second and last packet.
        aborted = asked and originator.packets == 2 and originator.flags_seen & RST
        return Outcome.ABANDONED.value if aborted else Outcome.EMPTY.value
    # In a long flood, a random sequence number now and then lands where it counts as progress.
    mostly_repeats = flow.peak_repeats > max(_FEW_REPEATS, flow.peak_packets * 3 // 4)
    if (flow.progressed and carried_data and not mostly_repeats) or (
        asked and acknowledged and not only_reset
    ):
        return Outcome.ONE_WAY.value
    if not asked:
        return Outcome.STRAY.value
    if flow.icmp_answered:
        return Outcome.EMPTY.value
    return Outcome.REFUSED.value if only_reset else _silence(flow)


@helper(forceinline=True)
def _silence(flow: Any) -> int:
    return Outcome.REFUSED.value if flow.icmp_refused else Outcome.UNANSWERED.value
