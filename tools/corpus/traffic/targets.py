"""How hosts react to packets that nobody asked for."""

import struct
from enum import Enum

from featurize.packets import ICMP, ICMPV6, TCP, UDP
from tools.corpus.traffic import datagrams, sctp, wire
from tools.corpus.traffic.datagrams import ErrorLimit, Icmp
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.tcp import MSS_OPTION
from tools.corpus.traffic.wire import ACK, FIN, RST, SYN, Packet

_TCP_START = struct.Struct("!HHIIBB")


class Port(Enum):
    OPEN = "open"
    CLOSED = "closed"
    FILTERED = "filtered"
    PROHIBITED = "prohibited"  # a firewall answers with an ICMP error


class Target:
    def __init__(self, scene: Scene, host: Host) -> None:
        self.scene, self.host = scene, host
        self._errors = ErrorLimit(scene.dice)

    def react(self, packet: Packet, state: Port) -> Packet | None:
        """Adds the reaction to a packet. Returns it if it is a SYN-ACK, which the sender may follow up."""
        if state is Port.FILTERED:
            return None
        if state is Port.PROHIBITED:
            self.complain(packet, Icmp.PROHIBITED)
        elif packet.protocol == TCP:
            return self._react_to_segment(packet, state is Port.OPEN)
        elif packet.protocol in (ICMP, ICMPV6):
            datagrams.pong(self.scene, self.host, packet)
        elif state is Port.CLOSED:
            self.complain(
                packet, Icmp.PORT_UNREACHABLE if packet.protocol == UDP else Icmp.PROTOCOL_UNREACHABLE
            )
        return None

    def react_to_init(self, packet: Packet, tag: int, state: Port) -> None:
        """The reaction of a host that speaks SCTP."""
        if state not in (Port.OPEN, Port.CLOSED):
            self.react(packet, state)
            return
        src_port, dest_port = wire.ports(packet)
        route = packet.time + self.scene.lag(self.host), (packet.dest, dest_port), (packet.src, src_port)
        chunk = (sctp.INIT_ACK, sctp.initiation(tag ^ 1)) if state is Port.OPEN else (sctp.ABORT, b"")
        self.scene.add(sctp.packet(*route, tag, *chunk))

    def complain(self, packet: Packet, kind: Icmp, after: float = 0.0) -> None:
        if self._errors.allows(packet.time):
            datagrams.complain(self.scene, self.host, packet, kind, after)

    def _react_to_segment(self, packet: Packet, listening: bool) -> Packet | None:
        """RFC 9293's rules for the CLOSED and LISTEN states. Windows also resets odd flags on open ports."""
        src_port, dest_port, sequence, acknowledgement, words, flags = _TCP_START.unpack_from(packet.data)
        route = packet.time + self.scene.lag(self.host), (packet.dest, dest_port), (packet.src, src_port)
        following = sequence + len(packet.data) - (words >> 4) * 4 + bool(flags & (SYN | FIN))
        if flags & RST:
            return None
        if flags & ACK:
            self.scene.add(wire.tcp(*route, RST, acknowledgement))
        elif listening and flags & SYN:
            initial = (sequence * 2654435761 + dest_port) % 2**32  # the same for a repeated SYN
            self.scene.add(wire.tcp(*route, SYN | ACK, initial, sequence + 1, options=MSS_OPTION))
            return self.scene.packets[-1]
        elif not listening or not self.host.unix:
            self.scene.add(wire.tcp(*route, RST | ACK, 0, following))
        return None


def disown(scene: Scene, host: Host, syn_ack: Packet) -> None:
    """The reset with which a kernel answers a SYN-ACK for a SYN that it did not send."""
    src_port, dest_port, _, acknowledgement, _, _ = _TCP_START.unpack_from(syn_ack.data)
    time = syn_ack.time + scene.lag(host)
    scene.add(wire.tcp(time, (syn_ack.dest, dest_port), (syn_ack.src, src_port), RST, acknowledgement))
