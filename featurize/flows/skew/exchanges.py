"""Pairs requests with the replies that name them, in whichever order they come.

The pairs are a SYN and its answer, a stray segment and its reset, an echo, and a DNS query. Only a sample is
needed, so an exchange whose row is busy is passed over.
"""

from typing import Any

import numpy as np

from featurize.decode.headers import BIG_ENDIAN, layout, read_at
from featurize.flows.icmp import REPLY, REQUEST, is_icmp, role_of
from featurize.flows.skew.offsets import (
    ENOUGH_VOTES,
    LONGEST_SKEW,
    UNBOUNDED,
    Offsets,
    as_client,
    as_server,
    narrow,
    vote,
)
from featurize.jit import compiled, helper
from featurize.jit.intrinsics import fold_multiply
from featurize.packets import ACK, NO_TIME, RST, SYN, TCP, UDP

_ROWS = 1 << 14
_SPARING_SHARE = 8  # one connection in so many
_OVER, _ASKED, _ANSWERED_FIRST, _CONFIRMED_FIRST, _SPENT, _PAIRED, _MAYBE_ASKED = range(7)
_RUN_OF_ECHOES = 64
_REQUEST, _REPLY, _SEGMENT, _NO_PART = range(4)
_FIRST_STATES = (_ASKED, _ANSWERED_FIRST, _MAYBE_ASKED)
_EXCHANGE = np.dtype(
    [
        ("time", "i8"),  # of the request, or of the reply if that is the latest or only one seen
        ("confirmed", "i8"),  # when the client ended the handshake
        ("first_time", "i8"),
        ("repeats", "u4"),  # of the first packet, if that is an echo
        ("tag", "u4"),
        ("number", "u4"),  # what the request and its reply both carry
        ("reply_number", "u4"),  # what the reply and the end of the handshake both carry
        ("state", "u1"),
        ("client_is_lower", "?"),
    ],
    align=True,
)
_DNS = layout(identifier=2, flags=1)
_DNS_PORT, _DNS_IS_RESPONSE = 53, 0x80
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def new_exchanges() -> np.ndarray:
    return np.zeros(_ROWS, _EXCHANGE)


@compiled
def time_exchanges(
    exchanges: np.ndarray, offsets: Offsets, packets: np.ndarray, data: np.ndarray, sparingly: bool
) -> None:
    for index in range(len(packets)):
        packet = packets[index]
        if (
            sparingly
            and (packet.src_port + packet.dest_port) % _SPARING_SHARE
            and not is_icmp(packet.protocol)
        ):
            continue
        part, ports, number = _part_of(packet, data)
        if part == _NO_PART or packet.time == NO_TIME:
            continue
        key = fold_multiply((packet.src_low + packet.dest_low) * _FACTOR ^ np.uint64(ports), _FACTOR)
        exchange, tag = exchanges[key % np.uint64(_ROWS)], np.uint32(key >> np.uint64(32))
        is_recent = abs(packet.time - exchange.time) <= LONGEST_SKEW
        if exchange.tag == tag and is_recent and not (exchange.state == _OVER and part == _REQUEST):
            if is_icmp(packet.protocol) and _follow_run(exchange, offsets, packet, part):
                exchange.time, exchange.state = packet.time, _SPENT
            elif exchange.state != _OVER:
                _continue(exchange, offsets, packet, part, np.uint32(number))
        elif not is_recent or exchange.state == _OVER or (exchange.state >= _PAIRED and part != _SEGMENT):
            exchange.tag, exchange.client_is_lower = tag, _is_from_lower(packet) != (part == _REPLY)
            exchange.first_time, exchange.repeats = packet.time, 0
            _note(exchange, packet, _FIRST_STATES[part], number)


@helper(forceinline=True)
def _part_of(packet: Any, data: np.ndarray) -> tuple[int, Any, Any]:
    """A packet's part in an exchange, what tells that from others of its hosts, and the number to match."""
    ports, sequence = np.int64(packet.src_port + packet.dest_port), np.int64(packet.sequence)
    if packet.protocol == TCP:
        flags = packet.tcp_flags & (SYN | RST | ACK)
        if flags == SYN:
            return _REQUEST, ports, sequence + 1
        part = _REPLY if flags & (SYN | RST) else _SEGMENT
        return part, ports, sequence if flags == RST else np.int64(packet.acknowledgement)
    if is_icmp(packet.protocol):
        role = role_of(packet.protocol, packet.src_port)
        return _REQUEST if role == REQUEST else _REPLY if role == REPLY else _NO_PART, sequence, sequence
    on_dns_port = packet.protocol == UDP and _DNS_PORT in (packet.src_port, packet.dest_port)
    if not on_dns_port or packet.payload_captured < _DNS.size:
        return _NO_PART, 0, 0
    identifier = read_at(data, packet.payload_offset, _DNS.identifier, BIG_ENDIAN)
    is_response = read_at(data, packet.payload_offset, _DNS.flags, BIG_ENDIAN) & _DNS_IS_RESPONSE
    return _REPLY if is_response else _REQUEST, ports + (identifier << 20), identifier


@helper(forceinline=True)
def _is_from_lower(packet: Any) -> bool:
    if packet.src_low == packet.dest_low:
        return packet.src_port < packet.dest_port
    return packet.src_low < packet.dest_low


@helper(forceinline=True)
def _note(exchange: Any, packet: Any, state: int, number: Any) -> None:
    exchange.time, exchange.state = packet.time, state
    exchange.number, exchange.reply_number = number, packet.sequence + 1


@helper
def _follow_run(exchange: Any, offsets: Offsets, packet: Any, part: int) -> bool:
    """Whether an echo belongs to a run that has been timed.

    Where a flood repeats one number, only the starts of its two directions can be paired.
    """
    if exchange.state not in (_ASKED, _ANSWERED_FIRST):
        return exchange.state == _SPENT
    if exchange.state == (_ASKED if part == _REQUEST else _ANSWERED_FIRST):
        exchange.repeats += 1
        return False
    elapsed = packet.time - exchange.first_time
    if exchange.repeats < _RUN_OF_ECHOES or elapsed > LONGEST_SKEW:
        return False
    server, client = (packet.src_high, packet.src_low), (packet.dest_high, packet.dest_low)
    if part == _REQUEST:
        server, client, elapsed = client, server, -elapsed
    for _ in range(ENOUGH_VOTES):
        vote(offsets, as_server(*server), as_client(*client), -elapsed, UNBOUNDED)
    return True


@helper
def _continue(exchange: Any, offsets: Offsets, packet: Any, part: int, number: Any) -> None:
    state, elapsed, is_handshake = exchange.state, packet.time - exchange.time, packet.tcp_flags & SYN != 0
    source, destination = (packet.src_high, packet.src_low), (packet.dest_high, packet.dest_low)
    if _is_from_lower(packet) != exchange.client_is_lower:
        if part == _REPLY and number == exchange.number and state not in (_ANSWERED_FIRST, _PAIRED):
            confirmed = state == _CONFIRMED_FIRST and exchange.reply_number == np.uint32(packet.sequence + 1)
            most = exchange.confirmed - packet.time if confirmed else UNBOUNDED
            if packet.protocol != UDP or elapsed < 0:  # unlike a kernel, a resolver may take its time
                vote(offsets, as_server(*source), as_client(*destination), -elapsed, most)
            _note(exchange, packet, _PAIRED if is_handshake and not confirmed else _OVER, number)
        elif state == _MAYBE_ASKED:
            exchange.state = _OVER
    elif state == _ANSWERED_FIRST and part != _REPLY and number == exchange.number:
        vote(offsets, as_server(*destination), as_client(*source), elapsed, UNBOUNDED)
        exchange.state = _PAIRED if is_handshake else _OVER
    elif part == _REQUEST:
        _note(exchange, packet, _ASKED, number)
    elif state == _ASKED:
        exchange.state, exchange.confirmed, exchange.reply_number = _CONFIRMED_FIRST, packet.time, number
    elif state != _CONFIRMED_FIRST:
        if state == _PAIRED and number == exchange.reply_number:
            narrow(offsets, as_server(*destination), as_client(*source), elapsed)
        exchange.state = _OVER
