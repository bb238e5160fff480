"""What the table holds about one connection."""

from enum import IntEnum
from typing import Any

import numpy as np

from featurize.jit.pool import KEY_FIELDS, QUEUE_FIELDS
from featurize.schema import ADDRESS, END_REASONS, FLAGS, OUTCOMES

# Mypy wants an enum's members spelled out, but the schema is their one home.
_named_codes: Any = IntEnum
Flag = _named_codes("Flag", FLAGS, start=0)
Outcome = _named_codes("Outcome", [name.upper() for name in OUTCOMES], start=0)
EndReason = _named_codes("EndReason", [name.upper() for name in END_REASONS], start=0)

ENDPOINT = np.dtype(
    [
        ("wire_bytes", "u8"),
        ("sent", "u8"),  # payload bytes; for TCP, sequence numbers used, which include the FIN's
        ("last_head", "u8"),  # the start of its latest datagram
        ("last_digest", "u4"),  # stands for its latest datagram or acknowledgement
        ("sent_by_snapshot", "u4"),  # the low bits of `sent`, as of the last snapshot
        ("packets", "u4"),
        ("segment", "u4"),
        ("first_sequence", "u4"),
        ("next_sequence", "u4"),
        ("seen_sequence", "u4"),  # the end of the payload that we have had in hand
        ("far_sequence", "u4"),  # a position well past next_sequence that awaits a second witness
        ("recent_packets", "u2"),  # these two count since the last snapshot
        ("recent_repeats", "u2"),
        ("peak_packets", "u2"),
        ("peak_replies", "u2"),
        ("peak_repeats", "u2"),
        ("state", "u1"),
        ("flags_seen", "u1"),
        ("sequence_known", "?"),
        ("fin_counted", "?"),
        ("spoke", "?"),  # it sent something other than resets
        ("repeating", "?"),  # its latest packet had nothing new
        ("window_closed", "?"),  # in its latest packet
        ("icmp_refused", "?"),  # a packet of its own drew "unreachable"
    ],
    align=True,
)

FLOW = np.dtype(
    [
        *KEY_FIELDS,
        *QUEUE_FIELDS,
        ("src_port", "u2"),
        ("dest_port", "u2"),
        ("due", "i8"),  # when its queue's timer fires
        ("last_clock", "i8"),
        ("src_ip", ADDRESS),
        ("dest_ip", ADDRESS),
        ("originator", ENDPOINT),
        ("responder", ENDPOINT),
        ("first_clock", "i8"),
        ("start", "i8"),
        ("twin", "u4"),  # how many connections before it started in the same microsecond
        ("skipped_turn", "u4"),  # stands for the turn whose further payload need not be read
        ("trickles", "u2"),
        ("wrong_fragments", "u2"),
        ("urgent", "u2"),
        ("interface", "u2"),
        ("outer_vlan", "u2"),
        ("inner_vlan", "u2"),
        ("protocol", "u1"),
        ("service", "u1"),
        ("queue", "u1"),
        ("end_reason", "u1"),
        ("linked", "?"),  # packets can still find it
        ("set_apart", "?"),  # its key includes its segment, because another connection had the plain one
        ("inspected", "?"),  # its content session is in use
        ("inspection_over", "?"),
        ("dns_query", "?"),
        ("progressed", "?"),  # a sequence number moved on after the first packet
        ("icmp_answered", "?"),  # by an echo reply or "time exceeded"; for a reply, its cause was seen
        ("to_group", "?"),
        ("began_with_answer", "?"),  # its first packet seemed to be a server's
        ("request_missed", "?"),  # what its first packet answers was probably sent, though we did not see it
        ("icmp_expired", "?"),  # it never reached its host, as with a traceroute probe
    ],
    align=True,
)

COUNT_LIMIT = np.iinfo(np.uint16).max
