import ipaddress
import random
from functools import cache

import pytest
from scapy.contrib.erspan import ERSPAN_II
from scapy.contrib.gtp import GTP_U_Header
from scapy.contrib.mpls import MPLS
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.dot11 import Dot11
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import (
    ICMPv6EchoRequest,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
    IPv6ExtHdrSegmentRouting,
    Jumbo,
)
from scapy.layers.l2 import ARP, GRE, LLC, STP, Dot1Q, Dot3, Ether
from scapy.layers.vxlan import VXLAN

from featurize.decode.cursor import MAX_LAYERS
from tests.support.frames import decode
from tools.fuzz.containers import Frame
from tools.fuzz.traffic import CLIENT, CLIENT_V6, SERVER, SERVER_V6, START, mixed_traffic, timed
from tools.fuzz.wrappings import MACS, WRAPPINGS, wrap

ETHER = Ether(**MACS)
V4, V6 = IP(src=CLIENT, dst=SERVER), IPv6(src=CLIENT_V6, dst=SERVER_V6)
SYN = V4 / TCP(sport=40000, dport=80)
OUT, BACK = IP(src="192.0.2.1", dst="192.0.2.2"), IP(src="192.0.2.2", dst="192.0.2.1")
OF_THE_WRAPPING = ("wire_bytes", "segment", "outer_vlan", "inner_vlan")


def on_ethernet(*packets):
    return [Frame(START, bytes(ETHER / packet)) for packet in packets]


def halves(address):
    return divmod(int(ipaddress.ip_address(address if ":" in address else f"::ffff:{address}")), 1 << 64)


@cache
def wrapped(name):
    return wrap(mixed_traffic(), name)


def random_packet(rng):
    bits = rng.getrandbits
    if six := rng.random() < 0.5:
        packet = IPv6(src=str(ipaddress.IPv6Address(bits(128))), dst=str(ipaddress.IPv6Address(bits(128))))
        for extension in rng.sample([IPv6ExtHdrHopByHop(), IPv6ExtHdrDestOpt()], rng.randrange(3)):
            packet /= extension
    else:
        src, dest = (str(ipaddress.IPv4Address(bits(32))) for _ in range(2))
        packet = IP(src=src, dst=dest, flags=2 * bits(1), options=[IPOption_NOP()] * rng.randrange(40))
    ports = {"sport": bits(16), "dport": bits(16)}
    transport = rng.choice(
        [
            TCP(**ports, seq=bits(32), ack=bits(32), flags=bits(9), options=[("NOP", None)] * bits(5)),
            UDP(**ports),
            (ICMPv6EchoRequest if six else ICMP)(code=bits(8), id=bits(16), seq=bits(16)),
        ]
    )
    return packet, transport, rng.randbytes(rng.randrange(200))


def test_header_fields_agree_with_scapy():
    rng = random.Random(1)
    made = [random_packet(rng) for _ in range(300)]
    decoded = decode(on_ethernet(*(Dot1Q(vlan=9) / ip / transport / data for ip, transport, data in made)))
    assert decoded.payloads == [data for _, _, data in made]
    for packet, (ip, header, data) in zip(decoded.packets, made, strict=True):
        if isinstance(header, TCP):
            expected = (6, header.sport, header.dport, header.seq, header.ack, int(header.flags) & 0xFF)
        elif isinstance(header, UDP):
            expected = (17, header.sport, header.dport, 0, 0, 0)
        else:
            expected = (1 if IP in ip else 58, header.type, header.code, header.id << 16 | header.seq, 0, 0)
        names = ["protocol", "src_port", "dest_port", "sequence", "acknowledgement", "tcp_flags"]
        assert packet[names].item() == expected
        assert packet[["src_high", "src_low", "dest_high", "dest_low"]].item() == halves(ip.src) + halves(
            ip.dst
        )
        assert packet[["time", "payload_bytes", "outer_vlan"]].item() == (START, len(data), 9)


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_link_type_or_tunnel_changes_no_packet(name):
    plain = decode(mixed_traffic())
    assert not plain.skipped
    assert decode(wrapped(name)).apart_from(*OF_THE_WRAPPING) == plain.apart_from(*OF_THE_WRAPPING)


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_frame_cut_anywhere_is_decoded_or_counted(name):
    frames = wrapped(name)[::5]
    decoded = decode([frame.snapped(length) for frame in frames for length in range(len(frame.data))])
    assert decoded.skipped["truncated"] > 0


def test_a_short_snap_length_keeps_the_byte_counts():
    whole = decode(wrapped("ethernet"))
    cut = decode([frame.snapped(110) for frame in wrapped("ethernet")])
    assert cut.apart_from("payload_captured")[0] == whole.apart_from("payload_captured")[0]
    assert cut.payloads != whole.payloads


@pytest.mark.parametrize(("window", "snap_length", "closed"), [(0, 54, True), (1, 54, False), (0, 49, False)])
def test_a_closed_window_is_noted_only_if_it_was_captured(window, snap_length, closed):
    (frame,) = on_ethernet(V4 / TCP(flags="A", window=window))
    assert decode([frame.snapped(snap_length)]).fields("window_closed") == [(closed,)]


@pytest.mark.parametrize("fcs", [b"", b"+FCS"])
def test_a_declared_fcs_costs_no_payload_whether_or_not_it_is_there(fcs):
    assert decode([Frame(START, bytes(ETHER / SYN / b"PASS x\r\n") + fcs, cut=-4)]).payloads == [
        b"PASS x\r\n"
    ]


def test_tcp_needs_only_its_header_up_to_the_flags():
    (frame,) = on_ethernet(V4 / TCP(flags="PA", options=[("MSS", 1)]) / bytes(100))
    assert decode([frame.snapped(48)]).fields("tcp_flags", "payload_bytes", "payload_captured") == [
        (24, 100, 0)
    ]


@pytest.mark.parametrize(
    "headers",
    [
        IP(src=CLIENT, dst=SERVER, len=0) / TCP(),
        IPv6(src=CLIENT_V6, plen=0) / TCP(),
        IPv6(src=CLIENT_V6, plen=0) / IPv6ExtHdrHopByHop(options=[Jumbo(jumboplen=70016)]) / UDP(len=0),
    ],
    ids=["ipv4", "ipv6", "jumbogram"],
)
def test_a_length_of_zero_means_the_whole_frame(headers):
    (frame,) = on_ethernet(headers)
    assert decode([frame._replace(cut=70000)]).fields("payload_bytes") == [(70000,)]


@pytest.mark.parametrize("name", ["ethernet", "erspan ii", "gre", "gre bridge", "vxlan", "geneve", "tzsp"])
@pytest.mark.parametrize("ip", [V4, V6], ids=["ipv4", "ipv6"])
def test_a_packet_that_a_mirror_cut_without_saying_so_keeps_its_byte_count(name, ip):
    cut = wrap(timed([bytes(ip / TCP() / bytes(1000))[:100]]), name)
    assert decode(cut).fields("protocol", "payload_bytes") == [(6, 1000)]


@pytest.mark.parametrize("protocol", [0, 2, 4, 41, 43, 44, 47, 50, 51, 59, 60, 132, 137, 255])
def test_any_ip_protocol_is_a_packet_even_if_empty_or_full_of_junk(protocol):
    header = bytes(IP(src=CLIENT, dst=SERVER, proto=protocol, len=0))
    decoded = decode(timed([header, header + b"X" * 400]))
    assert decoded.fields("protocol", "dest_port", "payload_bytes") == [(protocol, 0, 0), (protocol, 0, 400)]


@pytest.mark.parametrize(
    "route",
    [
        IPv6ExtHdrRouting(addresses=["2001:db8::8", SERVER_V6]),
        IPv6ExtHdrSegmentRouting(addresses=[SERVER_V6, "2001:db8::7"]),
    ],
    ids=["source route", "segment route"],
)
def test_a_routed_packet_goes_to_its_last_stop(route):
    decoded = decode(timed([IPv6(src=CLIENT_V6, dst="2001:db8::7") / route / TCP()]))
    assert decoded.fields("dest_high", "dest_low") == [halves(SERVER_V6)]


@pytest.mark.parametrize(
    ("reason", "link_type", "frame"),
    [
        ("unknown_link_type", 189, bytes(60)),
        ("link_control", 1, ETHER / ARP(hwsrc=MACS["src"], psrc=CLIENT)),
        ("link_control", 1, Ether(**MACS, type=0x88CC) / bytes(40)),
        ("link_control", 1, Dot3(**MACS) / LLC() / STP()),
        ("link_control", 105, Dot11(type=0, subtype=8)),
        ("link_control", 101, OUT / UDP() / VXLAN() / Ether(**MACS, type=0x0806) / bytes(28)),
        ("not_ip", 1, Ether(**MACS, type=0x8137) / bytes(40)),
        ("encrypted_wifi", 105, Dot11(type=2, FCfield=0x41) / bytes(40)),
        ("other_ip_protocol", 101, IP(src=CLIENT, dst="224.0.0.22", proto=2) / bytes(8)),
        ("truncated", 1, b""),
        ("bad_link_header", 127, bytes(40)),
        ("bad_ip_header", 101, IP(src=CLIENT, ihl=4) / TCP()),
        ("bad_ip_header", 101, IP(src=CLIENT, len=19) / TCP()),
        ("bad_ip_header", 101, IP(src=CLIENT, len=41, chksum=1) / TCP()),
        ("bad_ip_header", 1, Ether(**MACS, type=0x86DD) / bytes(SYN)),
        ("not_ip", 101, OUT / GRE() / ERSPAN_II() / Ether(**MACS, type=0x8137) / bytes(40)),
        ("bad_transport_header", 101, V4 / TCP(dataofs=4)),
        ("bad_transport_header", 101, V4 / TCP(dataofs=6)),
        ("bad_transport_header", 101, V4 / UDP(len=7)),
        ("bad_transport_header", 101, V4 / UDP(len=9)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_skipped_frame_is_counted_by_reason(reason, link_type, frame):
    assert decode([Frame(START, bytes(frame), link_type)]).skipped == {reason: 1}


def test_a_bridge_full_of_unknown_frames_is_a_packet_unless_it_also_has_regular_users():
    bridge = OUT / GRE(proto=0x6558)
    junk, useful = bytes(bridge / Ether(**MACS, type=0x1234) / bytes(40)), bytes(bridge / ETHER / SYN)
    flood = decode(timed([junk] * 200))
    assert (flood.fields("protocol", "payload_bytes"), flood.skipped) == ([(47, 58)] * 136, {"not_ip": 64})
    assert decode(timed([useful, junk, junk] * 100)).skipped["not_ip"] == 200


def test_headers_may_nest_up_to_the_limit():
    def tagged(tags):
        return Frame(START, bytes(12) + b"\x81\0\0\1" * tags + b"\x08\0" + bytes(V4 / UDP()))

    decoded = decode([tagged(MAX_LAYERS - 3), tagged(MAX_LAYERS - 2), tagged(10000)])
    assert (len(decoded.packets), decoded.skipped) == (1, {"too_many_layers": 2})


@pytest.mark.parametrize("port", [2152, 3544, 4789, 4790, 6081, 8472, 37008])
def test_udp_that_only_shares_a_tunnels_port_stays_udp(port):
    rng = random.Random(port)
    answers = [bytes(DNS(id=id, qr=1, qd=DNSQR(qname="a.long.name.example"))) for id in (0, 0x0800, 0x30FF)]
    payloads = [b"", bytes(100), b"\x08" + bytes(99), *answers, *(rng.randbytes(80) for _ in range(50))]
    decoded = decode(timed(V4 / UDP(sport=53, dport=port) / payload for payload in payloads))
    assert decoded.payloads == payloads
    assert set(decoded.fields("protocol", "dest_port", "segment", "outer_vlan")) == {(17, port, 0, 0)}


def test_teredo_is_found_on_any_port_by_its_addresses():
    inner = IPv6(src="2001:0:1::1", dst=SERVER_V6) / TCP(dport=80)
    authenticated = b"\0\1\2\3" + bytes(14) + bytes(V6 / TCP(dport=81))
    frames = timed([OUT / UDP(sport=5000, dport=6000) / inner, OUT / UDP(sport=3544) / authenticated])
    assert decode(frames).fields("protocol", "dest_port") == [(6, 80), (6, 81)]


def segments(*packets):
    return decode(on_ethernet(*packets)).packets["segment"].tolist()


def test_each_vlan_and_tunnel_is_a_segment_of_its_own():
    found = segments(
        SYN,
        Dot1Q(vlan=1) / SYN,
        Dot1Q(vlan=2) / SYN,
        Dot1Q(vlan=1) / Dot1Q(vlan=2) / SYN,
        Dot1Q(vlan=2) / Dot1Q(vlan=1) / SYN,
        OUT / SYN,
        IP(src="192.0.2.1", dst="192.0.2.3") / SYN,
        *(OUT / GRE(key_present=1, key=key) / SYN for key in (1, 2)),
        *(OUT / UDP() / VXLAN(vni=vni) / ETHER / SYN for vni in (3, 4)),
        *(OUT / GRE() / ERSPAN_II(vlan=vlan) / ETHER / SYN for vlan in (1, 2)),
    )
    assert found[0] == 0
    assert len(set(found)) == len(found) == 13


@pytest.mark.parametrize(
    ("there", "back"),
    [
        (SYN, Dot1Q(vlan=0, prio=5) / SYN),
        (Dot1Q(vlan=1) / SYN, Dot1Q(vlan=1, prio=5) / SYN),
        (MPLS(label=20) / SYN, MPLS(label=21) / SYN),
        (OUT / UDP(sport=1) / VXLAN() / ETHER / SYN, BACK / UDP(sport=2) / VXLAN() / ETHER / SYN),
        (OUT / UDP() / GTP_U_Header(teid=1) / SYN, BACK / UDP() / GTP_U_Header(teid=2) / SYN),
    ],
    ids=["priority tag", "priority", "mpls", "vxlan", "gtp"],
)
def test_both_directions_share_a_segment(there, back):
    assert segments(there) == segments(back)


def test_a_tag_that_the_kernel_took_out_equals_one_in_the_frame():
    stripped = decode(on_ethernet(Dot1Q(vlan=8) / SYN), vlan=7)
    tagged = decode(on_ethernet(Dot1Q(vlan=7) / Dot1Q(vlan=8) / SYN))
    assert stripped.apart_from("wire_bytes") == tagged.apart_from("wire_bytes")
    assert tagged.fields("outer_vlan", "inner_vlan") == [(7, 8)]
