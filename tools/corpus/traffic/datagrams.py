"""UDP and ICMP exchanges."""

import struct
from enum import Enum

from featurize.packets import ICMP, ICMPV6
from tools.corpus.traffic import wire
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.wire import Packet

FRAGMENT_BYTES = 1448
NTP_REQUEST = b"\xe3" + bytes(47)
SSDP_SEARCH = b'M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nMAN: "ssdp:discover"\r\nMX: 1\r\nST: ssdp:all\r\n\r\n'  # noqa: E501
SNMP_GET = bytes.fromhex("302602010104067075626c6963a019020101020100020100300e300c06082b060102010103000500")
SNMP_RESPONSE = bytes.fromhex(
    "302a02010104067075626c6963a21d0201010201000201003012301006082b06010201010300430401020304"
)
_ERROR_LIMITS = ((1.0, 6.0), (1.0, 6.0), (200.0, 200.0), (1000.0, 50.0), (1e9, 1e9))  # a second, and at once
_DNS_HEADER = struct.Struct("!6H")
SERVER_FAILURE, NO_SUCH_NAME = 2, 3
_ERROR_TYPES = {ICMP: (3, 11, 12), ICMPV6: (1, 2, 3, 4)}


class Icmp(Enum):
    """Type and code in ICMP, then in ICMPv6."""

    ECHO = (8, 0), (128, 0)
    ECHO_REPLY = (0, 0), (129, 0)
    TIMESTAMP = (13, 0), (128, 0)  # ICMPv6 has none, so tools fall back on echo
    TIMESTAMP_REPLY = (14, 0), (129, 0)
    HOST_UNREACHABLE = (3, 1), (1, 3)
    PROTOCOL_UNREACHABLE = (3, 2), (4, 1)
    PORT_UNREACHABLE = (3, 3), (1, 4)
    PROHIBITED = (3, 13), (1, 1)
    TIME_EXCEEDED = (11, 0), (3, 0)

    def at(self, address: bytes) -> tuple[int, int]:
        return self.value[len(address) != 4]


def is_error(packet: Packet) -> bool:
    return packet.protocol in _ERROR_TYPES and packet.data[0] in _ERROR_TYPES[packet.protocol]


def send(scene: Scene, packet: Packet) -> Packet:
    """Adds a packet, in fragments if it is too large for Ethernet."""
    if len(packet.data) <= 1480:
        scene.add(packet)
    else:
        scene.packets += wire.fragments(packet, scene.dice.getrandbits(16), FRAGMENT_BYTES)
    return packet


def reply(scene: Scene, server: Host, request: Packet, payload: bytes, after: float = 0.0) -> Packet:
    """The answer to a UDP datagram."""
    client_port, server_port = struct.unpack_from("!HH", request.data)
    time = request.time + scene.lag(server) + after
    return send(scene, wire.udp(time, (request.dest, server_port), (request.src, client_port), payload))


def ping(
    scene: Scene, time: float, src: bytes, dest: bytes, word: int, size: int, kind: Icmp = Icmp.ECHO
) -> Packet:
    """`word` holds the identifier and the sequence number."""
    return send(scene, wire.icmp(time, src, dest, kind.at(src), word % 2**32, bytes(size)))


def pong(scene: Scene, server: Host, request: Packet) -> None:
    kind = Icmp.ECHO_REPLY if request.data[0] == Icmp.ECHO.at(request.src)[0] else Icmp.TIMESTAMP_REPLY
    time, word = request.time + scene.lag(server), int.from_bytes(request.data[4:8])
    send(scene, wire.icmp(time, request.dest, request.src, kind.at(request.src), word, request.data[8:]))


def complain(scene: Scene, sender: Host, cause: Packet, kind: Icmp, after: float = 0.0) -> None:
    """An ICMP error that quotes the packet which caused it."""
    quote = wire.ip_header(cause) + cause.data[: 520 if sender.unix else 8]
    time = cause.time + scene.lag(sender) + after
    scene.add(wire.icmp(time, sender.address, cause.src, kind.at(cause.src), 0, quote))


class ErrorLimit:
    """A host's token bucket for ICMP errors. Linux allows a burst of 6, then one a second."""

    def __init__(self, dice: Dice) -> None:
        self._rate, self._burst = dice.choice(_ERROR_LIMITS)
        self._tokens, self._time = self._burst, 0.0

    def allows(self, time: float) -> bool:
        self._tokens = min(self._burst, self._tokens + max(time - self._time, 0) * self._rate)
        self._time = max(time, self._time)
        allowed = self._tokens >= 1
        self._tokens -= allowed
        return allowed


def dns_query(dice: Dice, name: str = "") -> bytes:
    labels = f"{name or dice.word(2, 20) + '.example.net'}.".split(".")
    question = b"".join(bytes([len(label)]) + label.encode() for label in labels)
    question += struct.pack("!HH", 12 if name.endswith(".arpa") else dice.choice((1, 1, 28, 65)), 1)
    return _DNS_HEADER.pack(dice.getrandbits(16), 0x0100, 1, 0, 0, 0) + question


def dns_answer(dice: Dice, query: bytes, records: int) -> bytes:
    header = _DNS_HEADER.pack(int.from_bytes(query[:2]), 0x8180, 1, records, 0, 0)
    addresses = (
        struct.pack("!HHHIH4B", 0xC00C, 1, 1, 300, 4, 192, 0, 2, dice.randrange(256)) for _ in range(records)
    )
    return header + query[_DNS_HEADER.size :] + b"".join(addresses)


def _dns_error(query: bytes, code: int) -> bytes:
    """A name error carries the zone's SOA record."""
    authority = struct.pack("!HHHIHHH20x", 0xC00C, 6, 1, 300, 24, 0xC00C, 0xC00C) * (code == NO_SUCH_NAME)
    header = _DNS_HEADER.pack(int.from_bytes(query[:2]), 0x8180 | code, 1, 0, bool(authority), 0)
    return header + query[_DNS_HEADER.size :] + authority


def look_up(
    scene: Scene,
    client: Host,
    server: Host,
    time: float,
    answered: bool = True,
    source_port: int | None = None,
    name: str = "",
    code: int = 0,
) -> Packet:
    """One DNS query, which is returned, and its answer. `code` is the answer's error, if any."""
    dice = scene.dice
    query = dns_query(dice, name)
    source = (client.address, source_port or next(client.ports))
    request = send(scene, wire.udp(time, source, (server.address, 53), query))
    if answered:
        answer = _dns_error(query, code) if code else dns_answer(dice, query, dice.count(1, 16) - 1)
        reply(scene, server, request, answer, dice.spread(0.0001, 0.1))
    return request
