"""A little of everything that the decoder and the connection table treat differently, as raw IP frames."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6EchoRequest,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
    fragment6,
)
from scapy.layers.ipsec import AH
from scapy.layers.sctp import SCTP, SCTPChunkAbort, SCTPChunkInit

from tools.fuzz import messages
from tools.fuzz.containers import SECOND, Frame
from tools.fuzz.wrappings import RAW_IP

START = 1_700_000_000 * SECOND
CLIENT, SERVER = "198.18.0.1", "198.18.0.2"
CLIENT_V6, SERVER_V6 = "2001:db8::1", "2001:db8::2"

# The client speaks first, and then they take turns.
DATAGRAMS = {
    53: [messages.dns("a.test"), messages.dns("a.test", 3)],
    88: [messages.kerberos_login("bob", True), messages.kerberos_reply(24)],
    123: [messages.NTP_REQUEST],
    161: [
        messages.snmp("a"),
        messages.snmp("a", 0xA2),
        messages.snmp_3("bob", 5),
        messages.snmp_3("bob", 0, 5),
    ],
    5060: [messages.sip("100"), messages.sip_reply(401), messages.sip("100", "f0"), messages.sip_reply(403)],
}
_SMB_SESSION_SETUP = b"\0\0\0\x40\xfeSMB" + bytes(8) + b"\1" + bytes(51)

# The server speaks first, and then they take turns.
DIALOGUES = {
    21: [b"220 hi\r\n", b"USER anonymous\r\n", b"331\r\n", b"PASS x\r\n", b"530 no\r\n", b"USER root\r\n"],
    22: [
        b"SSH-2.0-a\r\n",
        b"SSH-2.0-b\r\n",
        b"\0\0\0\x0c\x0a\x15" + bytes(10),
        bytes(44),
        bytes(52),
        bytes(84),
    ],
    23: [
        b"\xff\xfd\x18login: ",
        b"root\r\n",
        b"Password: ",
        b"x\r\n",
        b"Last login\r\n# ",
        b"cat /etc/passwd\r\n",
    ],
    25: [b"220 hi\r\n", b"AUTH LOGIN\r\n", b"535 no\r\n", b"DATA\r\n", b"354\r\n", b"text\r\n.\r\n"],
    80: [b"", b"GET /a HTTP/1.1\r\nAuthorization: Basic eDp4\r\n\r\n", b"HTTP/1.1 401 No\r\n\r\n"],
    110: [b"+OK\r\n", b"USER a\r\nPASS b\r\n", b"-ERR\r\n"],
    143: [b"* OK\r\n", b"a LOGIN b c\r\n", b"a NO\r\n"],
    513: [b"", b"\0a\0root\0vt100/9600\0", b"\0Password: "],
    53: [b"", *(messages.prefixed(message, 2) * 2 for message in DATAGRAMS[53])],
    88: [b"", *(messages.prefixed(message, 4) for message in DATAGRAMS[88])],
    389: [
        b"",
        bytes.fromhex("300e 020101 6009 020103 040161 800178"),
        bytes.fromhex("3008 020101 6103 0a0131"),
    ],
    445: [b"", _SMB_SESSION_SETUP + messages.ntlm_proof("bob"), _SMB_SESSION_SETUP],
    3306: [b"\2\0\0\0\x0a8", b"\x24\0\0\1" + bytes(32) + b"bob\0", b"\3\0\0\2\xff\x15\4"],
    3389: [b"", *messages.rdp_opening("bob"), *(messages.tls(kind, 90) for kind in [22] * 4 + [23] * 4)],
    5432: [b"", b"\0\0\0\x0f\0\3\0\0user\0a\0", b"R", b"p\0\0\0\6x\0", b"E\0\0\0\x20\0C08P01\0Mno such user"],
    8080: [
        b"",
        b'POST /login?a=b HTTP/1.1\r\n\r\n<methodCall>getUsersBlogs user=a&"password": "b"',
        b"HTTP/1.1 200 OK\r\nSet-Cookie: session=1\r\n\r\n<int>403</int>\n",
        b"GET /a HTTP/1.1\r\nAuthorization: NTLM %s\r\n\r\n" % b64encode(messages.ntlm_proof("bob")) * 2,
        b"HTTP/1.1 401 No\r\n\r\nHTTP/1.1 404 No\r\n\r\n",
    ],
}


def timed(packets: Iterable[Any], start: int = START, step: int = SECOND // 1000) -> list[Frame]:
    return [Frame(start + index * step, bytes(packet), RAW_IP) for index, packet in enumerate(packets)]


def conversation(ip: Any, client: str, server: str, port: int, turns: list[bytes]) -> Iterator[Any]:
    ends = [ip(src=server, dst=client), ip(src=client, dst=server)]
    ports, sent = [port, 40000], [5000, 2**32 - 10]
    data = [(index % 2, "PA", payload) for index, payload in enumerate(turns) if payload]
    opening, closing = [(1, "S", b""), (0, "SA", b""), (1, "A", b"")], [(1, "FA", b""), (0, "FA", b"")]
    for side, flags, payload in opening + data + closing:
        header = TCP(
            sport=ports[side], dport=ports[1 - side], flags=flags, seq=sent[side], ack=sent[1 - side]
        )
        yield ends[side] / header / payload
        sent[side] = (sent[side] + (len(payload) or flags != "A")) % 2**32


@cache
def mixed_traffic() -> list[Frame]:
    four, six = IP(src=CLIENT, dst=SERVER), IPv6(src=CLIENT_V6, dst=SERVER_V6)
    extensions = IPv6ExtHdrHopByHop() / IPv6ExtHdrRouting(addresses=[SERVER_V6]) / IPv6ExtHdrDestOpt()
    login = IP(src=CLIENT, dst=SERVER, id=7) / TCP(sport=40001, dport=21, flags="PA") / b"USER ftp\r\n"
    return timed(
        [
            *conversation(IP, CLIENT, SERVER, 21, DIALOGUES[21]),
            *conversation(IPv6, CLIENT_V6, SERVER_V6, 80, DIALOGUES[80]),
            IP(src=CLIENT, dst=SERVER, options=[IPOption_NOP()] * 5) / UDP(sport=40000, dport=53) / b"query",
            IP(src=SERVER, dst=CLIENT) / UDP(sport=53, dport=40000) / b"answer",
            four / ICMP(id=1, seq=2) / b"ping",
            six / extensions / ICMPv6EchoRequest(id=1, seq=2),
            four / AH(nh=6, payloadlen=4, icv=bytes(12)) / TCP(sport=40002, dport=179),
            *fragment(login, 8),
            *fragment6(six / IPv6ExtHdrFragment(id=9) / UDP(sport=40003, dport=53) / bytes(100), 96)[::-1],
        ]
    )


@cache
def logins() -> list[Frame]:
    talks = (conversation(IP, CLIENT, SERVER, port, turns) for port, turns in DIALOGUES.items())
    frames = timed(packet for talk in talks for packet in talk)
    ends = [IP(src=CLIENT, dst=SERVER), IP(src=SERVER, dst=CLIENT)]
    datagrams = (
        ends[index % 2]
        / UDP(sport=port if index % 2 else 40000, dport=40000 if index % 2 else port)
        / payload
        for port, turns in DATAGRAMS.items()
        for index, payload in enumerate(turns * 2)
    )
    # With an IP length of 0, a payload stays valid when a mutation changes its size.
    return [frame._replace(data=frame.data[:2] + bytes(2) + frame.data[4:]) for frame in frames] + timed(
        datagrams, frames[-1].time
    )


@cache
def other_protocols() -> list[Frame]:
    """Protocols with no ports, SCTP, and answers that nobody asked for."""
    out, back = IP(src=CLIENT, dst=SERVER), IP(src=SERVER, dst=CLIENT)
    probes = [
        IP(src=CLIENT, dst=SERVER, proto=number) / bytes(size) for number in (47, 50) for size in (0, 70)
    ]
    probes += [out / SCTP(sport=40000, dport=3868) / SCTPChunkInit(), out / UDP(sport=123) / bytes(20)]
    refusals = [back / ICMP(type=3, code=2) / bytes(probe) for probe in probes]
    six = IPv6(src=CLIENT_V6, dst=SERVER_V6) / UDP(sport=40000, dport=161) / bytes(20)
    refused_six = [six, IPv6(src=SERVER_V6, dst=CLIENT_V6) / ICMPv6DestUnreach(code=4) / bytes(six)]
    answers = [back / SCTP(sport=3868, dport=40000) / SCTPChunkAbort(), back / ICMP(type=0)]
    return timed(
        [
            *probes,
            *refusals,
            *refused_six,
            *answers,
            out / TCP(flags="SA"),
            back / TCP(sport=80, dport=20, flags="R"),
        ]
    )


@cache
def fragment_storm() -> list[Frame]:
    """The same datagrams cut in several ways, inside a tunnel that is fragmented too."""
    inner = [IP(src=CLIENT, dst=SERVER) / header / bytes(40) for header in (TCP(dport=21), UDP(), ICMP())]
    pieces = [piece for packet in inner for size in (8, 24, 32) for piece in fragment(packet, size)]
    tunnel = [IP(src=SERVER, dst=CLIENT, id=number) / piece for number, piece in enumerate(pieces)]
    return timed([*pieces, *(piece for packet in tunnel for piece in fragment(packet, 24))])
