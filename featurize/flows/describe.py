"""The columns that a connection has by itself, without regard to any other."""

from typing import Any

import numpy as np

from featurize.flows.flow import Flag, Outcome
from featurize.flows.icmp import REQUEST, is_icmp, role_of
from featurize.flows.outcome import FAILURES, is_unsolicited, outcome_of
from featurize.flows.services import IS_LOGIN_PORT, IS_MAIL_PORT, IS_SERVER_PORT
from featurize.flows.tcp import connection_state, is_finished, is_open, payload_bytes
from featurize.jit import helper
from featurize.jit.intrinsics import fold_multiply
from featurize.packets import FIN, ICMP, ICMPV6, RST, SYN, TCP, UDP
from featurize.protocols import report
from featurize.schema import PROTOCOLS, SECOND

MICROSECOND = 1000
_PROTOCOL_NAMES = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMPV6: "icmp"}
_PROTOCOL_TYPES = np.array(
    [PROTOCOLS.index(_PROTOCOL_NAMES.get(number, "other")) for number in range(256)], "u1"
)
_SLIGHT_BYTES, _KEY_EXCHANGE_BYTES, _SESSION_BYTES = 1000, 100, 10_000
_LEAST_MAIL_PENALTY_SECONDS = 0.4  # mail servers pause before they refuse a password
_FLOW_ID_BITS = 51
_FLOW_ID_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@helper(forceinline=True)
def describe(flow: Any, session: Any, memory: Any, snapshot: Any) -> None:
    """Write a connection's own columns into a blank snapshot."""
    _describe_identity(flow, snapshot)
    originator, responder = flow.originator, flow.responder
    snapshot.src_bytes, snapshot.dst_bytes = payload_bytes(originator), payload_bytes(responder)
    snapshot.src_packets, snapshot.dst_packets = originator.packets, responder.packets
    snapshot.src_wire_bytes, snapshot.dst_wire_bytes = originator.wire_bytes, responder.wire_bytes
    snapshot.wrong_fragment, snapshot.urgent = flow.wrong_fragments, flow.urgent
    snapshot.unsolicited = originator.packets == 0 and is_unsolicited(flow)
    actor = responder if snapshot.unsolicited else originator
    snapshot.peak_packets, snapshot.peak_repeats = actor.peak_packets, actor.peak_repeats
    snapshot.peak_replies, snapshot.trickles = actor.peak_replies, flow.trickles
    snapshot.outcome = outcome_of(flow)
    snapshot.failed = snapshot.outcome in FAILURES
    is_attempt = snapshot.outcome not in (Outcome.REPLY.value, Outcome.ONE_WAY.value)
    asks = is_attempt and originator.flags_seen & (SYN | FIN | RST) != RST  # a lone reset asks for nothing
    snapshot.slight = asks and (snapshot.failed or snapshot.src_bytes + snapshot.dst_bytes < _SLIGHT_BYTES)
    snapshot.unrewarded = is_attempt and snapshot.dst_bytes == 0 and not flow.icmp_expired
    snapshot.icmp_request = is_icmp(flow.protocol) and role_of(flow.protocol, flow.src_port) == REQUEST
    snapshot.dns_query = flow.dns_query
    snapshot.server_port = is_icmp(flow.protocol) or IS_SERVER_PORT[flow.dest_port]
    snapshot.flag = Flag.SF.value
    if flow.protocol == TCP:
        snapshot.flag = connection_state(originator, responder)
        shook_hands = (
            originator.flags_seen | responder.flags_seen
        ) & SYN != 0  # the tap may have lost one SYN
        opened = shook_hands and originator.spoke and responder.spoke and not snapshot.failed
        snapshot.still_open = opened and is_open(originator, responder)
        snapshot.stalled = snapshot.still_open and (
            snapshot.src_bytes == 0 or snapshot.dst_bytes == 0 or originator.window_closed
        )
    finished = flow.protocol == TCP and is_finished(originator, responder)
    snapshot.involves_login = flow.protocol == TCP and IS_LOGIN_PORT[flow.dest_port]
    if flow.inspected:
        report(session, memory, flow, snapshot, finished or snapshot.final)
        if finished and not session.before_login:
            _describe_login(flow, snapshot)


@helper(forceinline=True)
def _describe_login(flow: Any, snapshot: Any) -> None:
    """Under encryption a refused password shows only as a key exchange, a few bytes more, and a close."""
    tried = snapshot.login_attempts > 0 or snapshot.login_failures > 0
    exchanged_keys = (
        snapshot.involves_login and min(snapshot.src_bytes, snapshot.dst_bytes) >= _KEY_EXCHANGE_BYTES
    )
    ended_early = snapshot.src_bytes + snapshot.dst_bytes < _SESSION_BYTES
    snapshot.brief_login = (
        (tried or exchanged_keys) and ended_early and not snapshot.authenticated and snapshot.dst_packets > 0
    )
    quick_poll = (
        IS_MAIL_PORT[flow.dest_port] and not tried and snapshot.duration < _LEAST_MAIL_PENALTY_SECONDS
    )
    snapshot.suspect_login = snapshot.brief_login and not quick_poll


@helper(forceinline=True)
def _describe_identity(flow: Any, snapshot: Any) -> None:
    snapshot.src_ip.high, snapshot.src_ip.low, snapshot.src_port = (
        flow.src_ip.high,
        flow.src_ip.low,
        flow.src_port,
    )
    snapshot.dest_ip.high, snapshot.dest_ip.low, snapshot.dest_port = (
        flow.dest_ip.high,
        flow.dest_ip.low,
        flow.dest_port,
    )
    snapshot.start = flow.start
    snapshot.end = flow.start + flow.last_clock - flow.first_clock
    snapshot.duration = (flow.last_clock - flow.first_clock) / SECOND
    snapshot.flow_id = _flow_id(flow)
    snapshot.ip_protocol, snapshot.service = flow.protocol, flow.service
    snapshot.protocol_type = _PROTOCOL_TYPES[flow.protocol]
    snapshot.interface, snapshot.outer_vlan, snapshot.inner_vlan = (
        flow.interface,
        flow.outer_vlan,
        flow.inner_vlan,
    )
    same_address = flow.src_ip.low == flow.dest_ip.low and flow.src_ip.high == flow.dest_ip.high
    snapshot.land = same_address and flow.src_port == flow.dest_port and flow.protocol in (TCP, UDP)


@helper(forceinline=True)
def _flow_id(flow: Any) -> Any:
    """Labels store this number, so its recipe must never change. Microseconds suit every capture format."""
    ports = (
        np.uint64(flow.protocol) << np.uint64(32) | np.uint64(flow.src_port) << np.uint64(16) | flow.dest_port
    )
    addresses = flow.src_ip.high, flow.src_ip.low, flow.dest_ip.high, flow.dest_ip.low
    digest = _FLOW_ID_FACTOR
    for word in (np.uint64(flow.start // MICROSECOND), np.uint64(flow.twin), ports, *addresses):
        digest = fold_multiply(digest ^ word, _FLOW_ID_FACTOR)
    return digest >> np.uint64(64 - _FLOW_ID_BITS)
