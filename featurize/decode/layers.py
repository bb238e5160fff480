"""Which decoder reads which layer, and the walk through a frame's headers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from featurize.decode import ethernet, ip, links, transport, tunnels, wifi
from featurize.decode.cursor import (
    DECODED,
    ETHERNET,
    ETHERTYPE,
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
    UDP_PORT,
    UNKNOWN_LINK_TYPE,
    WIFI,
)
from featurize.jit import helper
from featurize.jit.internals import cgutils
from featurize.packets import ICMP, ICMPV6, TCP, UDP


@helper
def _link_control(data: np.ndarray, cursor: Any, packet: Any) -> int:
    return LINK_CONTROL


DECODERS: dict[Callable[..., int], list[int]] = {
    ethernet.ethernet: [ETHERNET, ETHERTYPE + 0x6558],
    ethernet.vlan: [ETHERTYPE + 0x8100, ETHERTYPE + 0x88A8, ETHERTYPE + 0x9100, ETHERTYPE + 0x9200],
    ethernet.vn_tag: [ETHERTYPE + 0x8926],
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
    transport.icmp: [IP_PROTOCOL + ICMP],
    transport.icmpv6: [IP_PROTOCOL + ICMPV6],
    tunnels.ip_in_ip: [IP_PROTOCOL + 4, IP_PROTOCOL + 41],
    tunnels.gre: [IP_PROTOCOL + 47],
    tunnels.erspan_ii: [tunnels.ERSPAN_II],
    tunnels.erspan_iii: [ETHERTYPE + 0x22EB],
    tunnels.vxlan: [UDP_PORT + 4789, UDP_PORT + 4790, UDP_PORT + 8472],
    tunnels.geneve: [UDP_PORT + 6081],
    tunnels.gtp: [UDP_PORT + 2152],
    tunnels.teredo: [TEREDO],
    # ARP, reverse ARP, LACP, PPPoE discovery, 802.1X, LLDP
    _link_control: [ETHERTYPE + number for number in (0x0806, 0x8035, 0x8809, 0x8863, 0x888E, 0x88CC)],
}

_NO_DECODER = -1
# By registry, starting with LINK_TYPE. A UDP port with no decoder is the usual case.
_WITHOUT_DECODER = (UNKNOWN_LINK_TYPE, NOT_IP, OTHER_IP_PROTOCOL, DECODED)


@helper
def walk(frame: np.ndarray, layer: int, cursor: Any, packet: Any) -> int:
    """Decode headers into `packet`, from `layer` at the cursor until there is an outcome."""
    cursor.maybe_udp = False
    while layer >= LINK_TYPE:
        cursor.layers += 1
        if cursor.layers > MAX_LAYERS and layer < UDP_PORT:
            return TOO_MANY_LAYERS
        following = _decode_layer(layer, frame[cursor.at : cursor.end], cursor, packet)
        layer = _WITHOUT_DECODER[layer // LINK_TYPE - 1] if following == _NO_DECODER else following
    return DECODED if cursor.maybe_udp and layer != LINK_CONTROL else layer


@intrinsic
def _decode_layer(typing_context: Any, layer: Any, data: Any, cursor: Any, packet: Any) -> Any:
    """DECODERS as a machine `switch`, since compiled code cannot snapshot functions up in a dict."""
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
