"""Every link type and tunnel that an IP packet can arrive in. Scapy builds the headers that it knows."""

import struct
from collections.abc import Callable, Iterable
from typing import Any

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III, ERSPAN_PlatformSpecific
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header, GTPPDUSessionContainer
from scapy.contrib.mpls import MPLS, EoMCW
from scapy.layers.dot11 import Dot11, Dot11QoS, PrismHeader, RadioTap
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import (
    GRE,
    GRE_PPTP,
    LLC,
    SNAP,
    CookedLinux,
    CookedLinuxV2,
    Dot1AD,
    Dot1AH,
    Dot1Q,
    Dot3,
    Ether,
)
from scapy.layers.ppi import PPI
from scapy.layers.ppp import PPPoE
from scapy.layers.vxlan import VXLAN

from tools.fuzz.containers import ETHERNET, Frame

RAW_IP = 101
MACS: dict[str, Any] = {"src": "00:00:5e:00:53:01", "dst": "00:00:5e:00:53:02"}
_OUTER = IP(src="192.0.2.1", dst="192.0.2.2")
_OUTER_V6 = IPv6(src="2001:db8:f::1", dst="2001:db8:f::2")


def _by_version(ip: bytes, four: Any, six: Any) -> Any:
    return six if ip[0] >> 4 == 6 else four


def _type(ip: bytes) -> int:
    return _by_version(ip, 0x0800, 0x86DD)


def _ethernet(ip: bytes) -> bytes:
    return bytes(Ether(**MACS, type=_type(ip))) + ip


def _ppp(ip: bytes) -> bytes:
    return _by_version(ip, b"\0\x21", b"\0\x57") + ip


def _snap(ip: bytes) -> bytes:
    return bytes(LLC() / SNAP(code=_type(ip))) + ip


def _wifi(ip: bytes) -> bytes:
    return bytes(Dot11(type=2, subtype=0, FCfield=1)) + _snap(ip)


def _nflog(order: str, ip: bytes) -> bytes:
    prefix = struct.pack(order + "HH", 9, 10) + b"drop\0\0\0\0"
    return b"\2\0\0\1" + prefix + struct.pack(order + "HH", len(ip) + 4, 9) + ip + bytes(-len(ip) % 4)


def _over(layers: Any) -> Any:
    return Ether(**MACS) / layers


def _over_udp(port: int, layers: Any) -> Any:
    return _over(_OUTER / UDP(sport=50000, dport=port) / layers)


_QOS = Dot11(type=2, subtype=8, FCfield=1)
_ERSPAN = _OUTER / GRE(proto=0x22EB, seqnum_present=1)
_TZSP_WITH_TAGS = bytes([1, 0, 0, 1, 0, 41, 2, 5, 220, 1])

Wrapping = tuple[int, Callable[[bytes], Any]]
WRAPPINGS: dict[str, Wrapping] = {
    "ethernet": (ETHERNET, _ethernet),
    "padding and fcs": (ETHERNET, lambda ip: _ethernet(ip).ljust(60, b"\0") + b"\xde\xad\xbe\xef"),
    "snap": (ETHERNET, lambda ip: Dot3(**MACS, len=min(len(ip) + 8, 1500)) / _snap(ip)),
    "vlan": (ETHERNET, lambda ip: _over(Dot1Q(vlan=7, type=_type(ip)) / ip)),
    "qinq": (ETHERNET, lambda ip: _over(Dot1AD(vlan=7) / Dot1Q(vlan=8, type=_type(ip)) / ip)),
    "backbone bridge": (ETHERNET, lambda ip: _over(Dot1AD(vlan=7) / Dot1AH(isid=9) / _ethernet(ip))),
    "vn-tag": (ETHERNET, lambda ip: Ether(**MACS, type=0x8926) / struct.pack("!4xH", _type(ip)) / ip),
    "cisco metadata": (
        ETHERNET,
        lambda ip: Ether(**MACS, type=0x8909) / struct.pack("!4H", 0x101, 1, 9, _type(ip)) / ip,
    ),
    "fabricpath": (ETHERNET, lambda ip: Ether(**MACS, type=0x8903) / b"\0\x60" / _ethernet(ip)),
    "mpls": (ETHERNET, lambda ip: _over(MPLS(label=20, s=0) / MPLS(label=21, s=1) / ip)),
    "pseudowire": (ETHERNET, lambda ip: _over(MPLS(label=20, s=1) / EoMCW() / _ethernet(ip))),
    "bare pseudowire": (ETHERNET, lambda ip: _over(MPLS(label=20, s=1) / _ethernet(ip))),
    "pppoe": (ETHERNET, lambda ip: Ether(**MACS, type=0x8864) / PPPoE(sessionid=5) / _ppp(ip)),
    "null": (0, lambda ip: struct.pack("<I", _by_version(ip, 2, 30)) + ip),
    "loop": (108, lambda ip: struct.pack(">I", _by_version(ip, 2, 24)) + ip),
    "ppp": (9, _ppp),
    "ppp compressed": (9, lambda ip: _ppp(ip)[1:]),
    "ppp in hdlc": (50, lambda ip: b"\xff\x03" + _ppp(ip)),
    "cisco hdlc": (104, lambda ip: struct.pack("!HH", 0x0F00, _type(ip)) + ip),
    "raw": (RAW_IP, lambda ip: ip),
    "cooked v1": (113, lambda ip: CookedLinux(proto=_type(ip)) / ip),
    "cooked v2": (276, lambda ip: CookedLinuxV2(proto=_type(ip)) / ip),
    "nflog": (239, lambda ip: _nflog("<", ip)),
    "nflog big-endian": (239, lambda ip: _nflog(">", ip)),
    "pflog": (117, lambda ip: bytes([61, _by_version(ip, 2, 24)]).ljust(64, b"\0") + ip),
    "pktap": (258, lambda ip: struct.pack("<3I", 108, 1, ETHERNET).ljust(108, b"\0") + _ethernet(ip)),
    "wifi": (105, _wifi),
    "wifi four addresses": (105, lambda ip: Dot11(type=2, subtype=8, FCfield=3) / Dot11QoS() / _snap(ip)),
    "wifi aggregate": (105, lambda ip: _QOS / Dot11QoS(A_MSDU_Present=1) / bytes(Dot3(**MACS) / _snap(ip))),
    "radiotap": (127, lambda ip: RadioTap(present="Rate", Rate=2) / _wifi(ip)),
    "radiotap padded": (127, lambda ip: RadioTap(present="Flags", Flags="pad") / _QOS / bytes(4) / _snap(ip)),
    "prism": (119, lambda ip: PrismHeader(msgcode=0x44, len=144) / _wifi(ip)),
    "avs": (163, lambda ip: struct.pack("!II56x", 0x80211001, 64) + _wifi(ip)),
    "ppi": (192, lambda ip: PPI(dlt=105) / _wifi(ip)),
    "ip in ipv4": (RAW_IP, lambda ip: IP(src=_OUTER.src, dst=_OUTER.dst, proto=_by_version(ip, 4, 41)) / ip),
    "ip in ipv6": (RAW_IP, lambda ip: IPv6(src="2001:db8:f::1", nh=_by_version(ip, 4, 41)) / ip),
    "gre": (ETHERNET, lambda ip: _over(_OUTER / GRE(proto=_type(ip)) / ip)),
    "gre with every field": (
        RAW_IP,
        lambda ip: _OUTER_V6 / GRE(proto=_type(ip), chksum_present=1, key_present=1, seqnum_present=1) / ip,
    ),
    "gre bridge": (RAW_IP, lambda ip: _OUTER / GRE(proto=0x6558) / _ethernet(ip)),
    "pptp": (
        RAW_IP,
        lambda ip: _OUTER / GRE_PPTP(proto=0x880B, seqnum_present=1, acknum_present=1) / _ppp(ip),
    ),
    "erspan i": (RAW_IP, lambda ip: _OUTER / GRE(proto=0x88BE) / _ethernet(ip)),
    "erspan ii": (RAW_IP, lambda ip: _OUTER / GRE() / ERSPAN_II() / _ethernet(ip)),
    "erspan iii": (RAW_IP, lambda ip: _ERSPAN / ERSPAN_III(o=1) / ERSPAN_PlatformSpecific() / _ethernet(ip)),
    "erspan iii of ip": (RAW_IP, lambda ip: _ERSPAN / ERSPAN_III(ft=2, o=0) / ip),
    "vxlan": (ETHERNET, lambda ip: _over_udp(4789, VXLAN(flags=8, vni=5) / _ethernet(ip))),
    "vxlan-gpe": (
        ETHERNET,
        lambda ip: _over_udp(4790, VXLAN(flags=12, NextProtocol=_by_version(ip, 1, 2)) / ip),
    ),
    "geneve": (
        ETHERNET,
        lambda ip: _over_udp(6081, GENEVE(optionlen=2, proto=0x6558) / bytes(8) / _ethernet(ip)),
    ),
    "gtp": (ETHERNET, lambda ip: _over_udp(2152, GTP_U_Header(gtp_type=255, teid=len(ip)) / ip)),
    "gtp with an extension": (
        ETHERNET,
        lambda ip: _over_udp(2152, GTP_U_Header(gtp_type=255) / GTPPDUSessionContainer(QFI=1) / ip),
    ),
    "tzsp": (ETHERNET, lambda ip: _over_udp(37008, _TZSP_WITH_TAGS + _ethernet(ip))),
    "teredo": (ETHERNET, lambda ip: _by_version(ip, _ethernet(ip), _over_udp(3544, bytes(8) + ip))),
}


def wrap(frames: Iterable[Frame], name: str) -> list[Frame]:
    """Whole raw IP frames, put inside the named link type or tunnel."""
    link_type, build = WRAPPINGS[name]
    return [Frame(frame.time, bytes(build(frame.data)), link_type) for frame in frames]
