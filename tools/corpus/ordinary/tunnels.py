"""Tunnels and associations between two hosts that know each other."""

import struct
from collections.abc import Callable
from functools import partial

from tools.corpus.traffic import datagrams, everyday, sctp, wire
from tools.corpus.traffic.datagram_logins import Channel
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.wire import ESP, GRE, Packet

_HEARTBEAT_INFO = b"\0\1\0\x2c" + bytes(40)

Wrap = Callable[[float, Host, Host, int, bytes], Packet]
"""A tunnel packet at a time, from one end to the other, with a sequence number and a payload."""


def _esp(time: float, src: Host, dest: Host, number: int, payload: bytes) -> Packet:
    return Packet(
        time, src.address, dest.address, ESP, b"\xc1" + dest.address[-3:] + number.to_bytes(4) + payload
    )


def _pptp(time: float, src: Host, dest: Host, number: int, payload: bytes) -> Packet:
    header = struct.pack("!HHH2sIB", 0x3001, 0x880B, len(payload) + 1, dest.address[-2:], number, 0xFD)
    return Packet(time, src.address, dest.address, GRE, header + payload)


def _wireguard(time: float, src: Host, dest: Host, number: int, payload: bytes) -> Packet:
    header = struct.pack("<I4sQ", 4, dest.address[-4:], number)
    return wire.udp(time, (src.address, 51820), (dest.address, 51820), header + payload)


def opaque_tunnel(wrap: Wrap, scene: Scene) -> None:
    """Encrypted traffic both ways, usually far more in one, between a gateway and its peers."""
    dice, gateway = scene.dice, scene.local()
    peers, rate = [scene.remote() for _ in range(dice.count(1, 20))], dice.spread(2, 20_000)
    count = min(int(rate * 600), dice.count(1500, 5000)) // len(peers)
    for peer in peers:
        if wrap is _esp and dice.chance(0.4):
            Channel(scene, peer, gateway, -1, 500).exchange(500, dice.blob(300, 600), dice.blob(300, 600))
        (heavy, light), back_share = dice.sample((gateway, peer), 2), dice.spread(0.05, 0.5)
        numbers = dict.fromkeys((False, True), dice.choice((0, dice.getrandbits(24))))
        for time in dice.paced(count, rate / len(peers)):
            back = dice.chance(back_share)
            numbers[back] += 1
            ends, size = ((light, heavy), 96) if back else ((heavy, light), 1376)
            payload = dice.randbytes(size if dice.chance(0.8) else 16 * dice.randint(5, 86))
            scene.add(wrap(time, *ends, numbers[back], payload))


def gre_tunnel(scene: Scene) -> None:
    """An office's traffic, carried in the clear between two routers."""
    dice, clients = scene.dice, [scene.local() for _ in range(scene.dice.count(1, 10))]
    everyday.office(scene, clients, 0, dice.spread(1, 300), dice.count(30, 150))
    routers, inside = (scene.local().address, scene.remote().address), {client.address for client in clients}
    header = b"\0\0\x08\0" if scene.version == 4 else b"\0\0\x86\xdd"
    for inner in scene.take():
        src, dest = routers if inner.src in inside else routers[::-1]
        scene.add(Packet(inner.time, src, dest, GRE, header + wire.ip_header(inner) + inner.data))


def associations(scene: Scene) -> None:
    """Telephone signalling over SCTP, with heartbeats, and a peer that may be down."""
    dice, hub, port = scene.dice, scene.local(), scene.dice.choice(sctp.PORTS[:4])
    peers, rate = [scene.local() for _ in range(dice.count(1, 40))], dice.spread(0.5, 3000)
    for peer in peers:
        ends, tag = (
            ((peer.address, dice.choice((port, next(peer.ports)))), (hub.address, port)),
            dice.getrandbits(32),
        )
        start, opening = dice.uniform(0, 5), sctp.initiation(tag)
        if dice.chance(0.1):
            turns = [(start + time, sctp.INIT, opening, sctp.ABORT, b"") for time in dice.ticks(3, 150)]
        else:
            turns = [
                (start - 0.2, sctp.INIT, opening, sctp.INIT_ACK, opening),
                (start - 0.1, sctp.COOKIE_ECHO, dice.randbytes(64), sctp.COOKIE_ACK, b""),
            ] * dice.chance(0.6)
            for time in dice.arrivals(1000 // len(peers), rate / len(peers), start):
                beat = sctp.HEARTBEAT, _HEARTBEAT_INFO, sctp.HEARTBEAT_ACK, _HEARTBEAT_INFO
                turns.append(
                    (
                        time,
                        *(
                            beat
                            if dice.chance(0.1)
                            else (sctp.DATA, dice.blob(40, 400), sctp.SACK, bytes(12))
                        ),
                    )
                )
        for time, chunk, value, answer, answer_value in turns:
            datagrams.send(scene, sctp.packet(time, *ends, tag * (chunk != sctp.INIT), chunk, value))
            scene.add(sctp.packet(time + scene.lag(hub), ends[1], ends[0], tag, answer, answer_value))


VARIANTS = {
    "normal-esp": partial(opaque_tunnel, _esp),
    "normal-pptp": partial(opaque_tunnel, _pptp),
    "normal-wireguard": partial(opaque_tunnel, _wireguard),
    "normal-gre": gre_tunnel,
    "normal-sctp": associations,
}
