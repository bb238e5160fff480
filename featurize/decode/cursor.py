"""What the decoders of single headers share.

Each has the form `decoder(data, cursor, packet) -> int`. `data` holds the captured bytes from its header to
the end of the enclosing layer. It moves the cursor past the header and returns what comes next: a layer,
such as `ETHERTYPE + 0x0800`, or an outcome.
"""

from typing import Any

import numpy as np

from featurize.jit import helper

MAX_LAYERS = 32
"""Headers in one packet. Every tag, label, tunnel and extension header counts."""

SKIP_REASONS = (
    "unknown_link_type",
    "link_control",
    "not_ip",
    "encrypted_wifi",
    "other_ip_protocol",
    "truncated",
    "bad_link_header",
    "bad_ip_header",
    "bad_tunnel_header",
    "bad_transport_header",
    "too_many_layers",
    "incomplete_fragment",
    "duplicate",
)

# Outcomes. Those that skip a frame are positions in SKIP_REASONS.
(
    UNKNOWN_LINK_TYPE,
    LINK_CONTROL,
    NOT_IP,
    ENCRYPTED_WIFI,
    OTHER_IP_PROTOCOL,
    TRUNCATED,
    BAD_LINK_HEADER,
    BAD_IP_HEADER,
    BAD_TUNNEL_HEADER,
    BAD_TRANSPORT_HEADER,
    TOO_MANY_LAYERS,
    INCOMPLETE_FRAGMENT,
    DUPLICATE,
    DECODED,
    FRAGMENT,
) = range(len(SKIP_REASONS) + 2)

# A layer is one of these registries plus a 16-bit number from it.
LINK_TYPE, ETHERTYPE, IP_PROTOCOL, UDP_PORT = (registry << 16 for registry in range(1, 5))

ETHERNET = LINK_TYPE + 1
PPP = LINK_TYPE + 9
RAW_IP = LINK_TYPE + 101
WIFI = LINK_TYPE + 105
LLC = ETHERTYPE + 0x0004  # Linux's number for 802.2, which has no ethertype
IPV4 = ETHERTYPE + 0x0800
IPV6 = ETHERTYPE + 0x86DD
MPLS = ETHERTYPE + 0x8847
TEREDO = UDP_PORT + 3544

_CARRIER = np.dtype(
    [
        *((name, "u8") for name in ("src_high", "src_low", "dest_high", "dest_low")),
        ("payload_bytes", "i8"),
        ("segment", "u4"),
        ("protocol", "u1"),  # 0 if there is none
    ],
    align=True,
)

CURSOR = np.dtype(
    [
        ("at", "i8"),  # where the next header starts
        ("end", "i8"),  # where the enclosing layer ended as it was sent, which may be past what was captured
        ("layers", "i8"),
        ("frames", "i8"),
        ("ipv4_id", "i8"),  # of the innermost IP header; 0 for IPv6
        ("checksum", "i8"),  # the transport header's, as it stands
        ("carrier", _CARRIER),  # the innermost GRE or IP-in-IP packet, unless it is a mirror's
        # These three reach the packet with the next valid IP header.
        ("segment", "u4"),
        ("outer_vlan", "u2"),
        ("inner_vlan", "u2"),
        ("end_unknown", "?"),  # it was cut before the capture, so inner lengths may pass `end`
        ("maybe_udp", "?"),  # the packet holds a UDP datagram, which stands unless it proves to be a tunnel
        ("bridged", "?"),  # a tunnel holds whole frames, which need not be IP
        # With the outcome FRAGMENT:
        ("more_fragments", "?"),
        ("fragment_id", "i8"),  # negative if the header's checksum is wrong
        ("fragment_offset", "i8"),
        ("fragment_room", "i8"),  # the longest payload that its datagram may have
    ],
    align=True,
)

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)


@helper
def enter_segment(cursor: Any, identity: int) -> None:
    """Fold a VLAN id or a part of a tunnel's identity into the cursor's segment."""
    mixed = (np.uint64(identity) + np.uint64(cursor.segment) * _GOLDEN_RATIO) * _GOLDEN_RATIO
    cursor.segment = max((mixed ^ mixed >> _HALF_WORD) * _GOLDEN_RATIO >> _HALF_WORD, np.uint64(1))


@helper
def enter_vlan(cursor: Any, vlan: int) -> None:
    if vlan == 0:  # a tag that only carries a priority
        return
    enter_segment(cursor, vlan)
    if cursor.outer_vlan == 0:
        cursor.outer_vlan = vlan
    elif cursor.inner_vlan == 0:
        cursor.inner_vlan = vlan
