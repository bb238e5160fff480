"""Which end opened a connection whose first packet we may have missed."""

from typing import Any

import numpy as np

from featurize.decode.headers import layout, read
from featurize.flows.icmp import REPLY, REQUEST, is_icmp, role_of
from featurize.flows.outcome import is_unsolicited
from featurize.flows.requests import Requests, claim_lost_request, note_request, responder_resumes
from featurize.flows.services import FIRST_EPHEMERAL_PORT, IS_SERVER_PORT, service_of
from featurize.jit import helper
from featurize.jit.intrinsics import swap_records
from featurize.packets import ACK, RST, SCTP, SYN, TCP, UDP

_DNS = layout(_identifier=2, flags=2, questions=2, answers=2, _other_counts=4)
_DNS_PORT, _DNS_IS_RESPONSE, _DNS_OPERATION = 53, 0x8000, 0x7800
_MOST_ANSWERS = 255


@helper
def assign_roles(requests: Requests, flow: Any, packet: Any, data: np.ndarray) -> bool:
    """Settle who opened a connection, from the first packet that we see. True if that was its sender."""
    if is_icmp(packet.protocol):
        role = role_of(packet.protocol, packet.src_port)
        if role == REQUEST:
            note_request(requests, flow)
        return True
    opens = packet.tcp_flags & (SYN | ACK) == SYN
    resumed = not opens and responder_resumes(requests, flow)
    if resumed or _comes_from_responder(packet, data, flow.to_group):
        _swap_ends(flow)
        flow.began_with_answer = True
        flow.request_missed = resumed or claim_lost_request(requests, flow, False)
        return False
    if packet.tcp_flags & RST:
        flow.request_missed = claim_lost_request(requests, flow, True)
    else:
        note_request(requests, flow)
    return True


@helper
def review_roles(requests: Requests, flow: Any) -> None:
    """Before the first snapshot, correct the guess by what has been seen since."""
    client, server = flow.originator, flow.responder
    if not flow.began_with_answer:
        is_icmp_reply = is_icmp(flow.protocol) and role_of(flow.protocol, flow.src_port) == REPLY
        if (is_icmp_reply and not flow.icmp_answered) or not (client.spoke or server.packets):
            flow.request_missed = flow.request_missed or claim_lost_request(requests, flow, True)
        elif server.spoke and not client.spoke and not flow.progressed:
            _change_roles(requests, flow)  # the reset was timed before the packet that drew it
        return
    if client.spoke:
        return
    flow.request_missed = flow.request_missed or claim_lost_request(requests, flow, False)
    # A refusal shows that the tap sees the supposed client, which therefore never asked.
    if server.spoke and (client.packets > 0 or server.icmp_refused) and is_unsolicited(flow):
        _change_roles(requests, flow)


@helper
def _change_roles(requests: Requests, flow: Any) -> None:
    _swap_ends(flow)
    swap_records(flow.originator, flow.responder)
    flow.began_with_answer = flow.inspected = False
    flow.inspection_over = True
    note_request(requests, flow)


@helper
def _swap_ends(flow: Any) -> None:
    swap_records(flow.src_ip, flow.dest_ip)
    flow.src_port, flow.dest_port = flow.dest_port, flow.src_port
    flow.service, flow.dns_query = service_of(flow), False


@helper
def _comes_from_responder(packet: Any, data: np.ndarray, to_group: bool) -> bool:
    flags = packet.tcp_flags
    if packet.protocol in (TCP, SCTP):
        if not flags & (ACK | RST):
            return False
        if flags & SYN or (flags & RST and packet.sequence == 0 and (flags & ACK or packet.protocol == SCTP)):
            return True  # the two answers to a SYN
    elif packet.protocol != UDP or packet.payload_bytes == 0 or to_group:
        return False
    elif packet.overdue and packet.src_port == packet.dest_port == 0:
        return packet.wrong_fragments == 0  # the tail of a datagram, and it is answers that are so long
    elif packet.src_port == _DNS_PORT and packet.payload_captured >= _DNS.size:
        # Scanners like this source port, so it is believed only of a DNS response.
        return _is_dns_response(data[packet.payload_offset :])
    if IS_SERVER_PORT[packet.dest_port]:
        return False
    if IS_SERVER_PORT[packet.src_port]:
        return True
    carries_data = packet.protocol == TCP and packet.payload_bytes > 0
    return carries_data and packet.src_port < FIRST_EPHEMERAL_PORT <= packet.dest_port


@helper(forceinline=True)
def _is_dns_response(header: np.ndarray) -> bool:
    """The flag alone would be set in every second datagram of random bytes."""
    plausible = read(header, _DNS.questions) <= 1 and read(header, _DNS.answers) <= _MOST_ANSWERS
    return plausible and read(header, _DNS.flags) & _DNS_IS_RESPONSE != 0


@helper(forceinline=True)
def is_dns_query(packet: Any, data: np.ndarray) -> bool:
    if packet.protocol != UDP or packet.dest_port != _DNS_PORT or packet.payload_captured < _DNS.size:
        return False
    header = data[packet.payload_offset :]
    asks = read(header, _DNS.flags) & (_DNS_IS_RESPONSE | _DNS_OPERATION) == 0
    return asks and read(header, _DNS.questions) == 1 and read(header, _DNS.answers) == 0
