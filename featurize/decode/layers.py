"""Which decoder reads which layer, and the walk through a frame's headers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from featurize.addresses import is_to_group
from featurize.decode import ethernet, ip, links, transport, tunnels, wifi
from featurize.decode.cursor import (
    DECODED,
    ETHERNET,
    ETHERTYPE,
    FRAGMENT,
    IP_PROTOCOL,
    IPV4,
    IPV6,
    LINK_CONTROL,
    LINK_TYPE,
    LLC,
    MAX_LAYERS,
    MPLS,
    NOT_IP,
    OTHER_IP_PROTOCOL,
    PPP,
    RAW_IP,
    TEREDO,
    TOO_MANY_LAYERS,
    TRUNCATED,
    UDP_PORT,
    UNKNOWN_LINK_TYPE,
    WIFI,
)
from featurize.jit import cgutils, helper, intrinsic, types
from featurize.packets import ICMP, ICMPV6, SCTP, TCP, UDP


@helper
def _link_control(data: np.ndarray, cursor: Any, packet: Any) -> int:
    return LINK_CONTROL


DECODERS: dict[Callable[..., int], list[int]] = {
    ethernet.ethernet: [ETHERNET, tunnels.BRIDGED_ETHERNET],
    ethernet.vlan: [ETHERTYPE + 0x8100, ETHERTYPE + 0x88A8, ETHERTYPE + 0x9100, ETHERTYPE + 0x9200],
    ethernet.vn_tag: [ETHERTYPE + 0x8926],
    ethernet.cisco_metadata: [ETHERTYPE + 0x8909],
    ethernet.fabric_path: [ETHERTYPE + 0x8903],
    ethernet.backbone_bridge: [ETHERTYPE + 0x88E7],
    ethernet.llc: [LLC],
    ethernet.mpls: [MPLS, ETHERTYPE + 0x8848, IP_PROTOCOL + 137],
    ethernet.pppoe: [LINK_TYPE + 51, ETHERTYPE + 0x8864],
    links.loopback: [LINK_TYPE + 0, LINK_TYPE + 108],
    links.ppp: [PPP, LINK_TYPE + 50, LINK_TYPE + 104, ETHERTYPE + 0x880B],
    links.cooked_v1: [LINK_TYPE + 113],
    links.cooked_v2: [LINK_TYPE + 276],
    links.nflog: [LINK_TYPE + 239],
    links.pflog: [LINK_TYPE + 117],
    links.pktap: [LINK_TYPE + 258],
    wifi.wifi: [WIFI],
    wifi.radiotap: [LINK_TYPE + 127],
    wifi.prism: [LINK_TYPE + 119, LINK_TYPE + 163],
    wifi.ppi: [LINK_TYPE + 192],
    ip.raw_ip: [RAW_IP, LINK_TYPE + 12, LINK_TYPE + 14, LINK_TYPE + 228, LINK_TYPE + 229],
    ip.ipv4: [IPV4],
    ip.ipv6: [IPV6],
    ip.options: [IP_PROTOCOL + 0, IP_PROTOCOL + 60],
    ip.routing: [IP_PROTOCOL + 43],
    ip.ipv6_fragment: [IP_PROTOCOL + 44],
    ip.authentication: [IP_PROTOCOL + 51],
    transport.tcp: [IP_PROTOCOL + TCP],
    transport.udp: [IP_PROTOCOL + UDP],
    transport.sctp: [IP_PROTOCOL + SCTP],
    transport.icmp: [IP_PROTOCOL + ICMP],
    transport.icmpv6: [IP_PROTOCOL + ICMPV6],
    tunnels.ip_in_ip: [IP_PROTOCOL + 4, IP_PROTOCOL + 41],
    tunnels.gre: [IP_PROTOCOL + 47],
    tunnels.erspan_ii: [tunnels.ERSPAN_II],
    tunnels.erspan_iii: [tunnels.ERSPAN_III],
    tunnels.vxlan: [UDP_PORT + 4789, UDP_PORT + 4790, UDP_PORT + 8472],
    tunnels.geneve: [UDP_PORT + 6081],
    tunnels.gtp: [UDP_PORT + 2152],
    tunnels.tzsp: [UDP_PORT + 37008],
    tunnels.teredo: [TEREDO],
    # ARP, reverse ARP, LACP, PPPoE discovery, 802.1X, LLDP
    _link_control: [ETHERTYPE + number for number in (0x0806, 0x8035, 0x8809, 0x8863, 0x888E, 0x88CC)],
}

_NO_DECODER = _NO_PROTOCOL = -1
# By registry, starting with LINK_TYPE. A UDP port with no decoder is the usual case.
_WITHOUT_DECODER = (UNKNOWN_LINK_TYPE, NOT_IP, OTHER_IP_PROTOCOL, DECODED)


@helper
def walk(frame: np.ndarray, layer: int, cursor: Any, packet: Any) -> int:
    """Decode headers into `packet`, from `layer` at the cursor until there is an outcome."""
    cursor.maybe_udp = cursor.bridged = False
    protocol, payload_bytes = _NO_PROTOCOL, 0
    while layer >= LINK_TYPE:
        cursor.layers += 1
        if cursor.layers > MAX_LAYERS and layer < UDP_PORT:
            layer = TOO_MANY_LAYERS
            break
        if IP_PROTOCOL <= layer < UDP_PORT:
            protocol, payload_bytes, cursor.bridged = layer - IP_PROTOCOL, cursor.end - cursor.at, False
            packet.protocol = protocol
        following = _decode_layer(layer, frame[cursor.at : cursor.end], cursor, packet)
        layer = _WITHOUT_DECODER[layer // LINK_TYPE - 1] if following == _NO_DECODER else following
    if layer in (DECODED, FRAGMENT, LINK_CONTROL):
        return layer
    if cursor.maybe_udp:
        return DECODED
    if protocol in (_NO_PROTOCOL, TCP, UDP, ICMP, ICMPV6) or (layer == TRUNCATED and len(frame) < cursor.end):
        return layer
    if layer == NOT_IP and cursor.bridged:
        return layer
    return _other_protocol(frame, cursor, packet, protocol, max(payload_bytes, 0))


@helper
def _other_protocol(frame: np.ndarray, cursor: Any, packet: Any, protocol: int, payload_bytes: int) -> int:
    """An IP payload that we cannot read, such as ESP or a tunnel full of junk, is a packet by itself."""
    is_teredo = tunnels.TEREDO_PREFIX in (packet.src_high >> np.uint64(32), packet.dest_high >> np.uint64(32))
    if is_to_group(packet) or (is_teredo and protocol == ip.NO_NEXT_HEADER):  # routing chatter, and bubbles
        return OTHER_IP_PROTOCOL
    transport.without_ports(packet, protocol, payload_bytes)
    packet.payload_offset = min(cursor.at, len(frame))
    packet.payload_captured = min(len(frame[cursor.at : cursor.end]), payload_bytes)
    return DECODED


@intrinsic
def _decode_layer(typing_context: Any, layer: Any, data: Any, cursor: Any, packet: Any) -> Any:
    """DECODERS as a machine `switch`, since compiled code cannot look functions up in a dict."""
    calls = []
    for decoder, layers in DECODERS.items():
        function = typing_context.resolve_value_type(decoder)
        calls.append((layers, function, function.get_call_type(typing_context, (data, cursor, packet), {})))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = cgutils.alloca_once(builder, arguments[0].type)
        builder.store(arguments[0].type(_NO_DECODER), result)
        done = builder.append_basic_block()
        switch = builder.switch(arguments[0], done)
        for layers, function, call in calls:
            builder.position_at_end(builder.append_basic_block())
            for number in layers:
                switch.add_case(number, builder.block)
            builder.store(context.get_function(function, call)(builder, arguments[1:]), result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    return types.int64(types.int64, data, cursor, packet), generate
