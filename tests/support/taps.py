"""Imperfect taps with fixed faults. Each takes generated packets in time order, and gives frames."""

import struct
from functools import partial
from random import Random

from tools.corpus.traffic import wire
from tools.corpus.transforms import _with_directions
from tools.fuzz.containers import ETHERNET, SECOND, Frame
from tools.fuzz.traffic import START

MTU, IPV4_BYTES = 1500, 20
MIRROR, SENSOR = bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2])


def clean(packets):
    return [
        Frame(START + round(packet.time * SECOND), wire.frame(packet), ETHERNET, packet.missing)
        for packet in packets
    ]


def requests_only(packets):
    return clean(packet for packet, asks in _with_directions(packets) if asks)


def replies_moved(seconds, packets):
    moved = (each._replace(time=each.time + seconds * (not asks)) for each, asks in _with_directions(packets))
    return clean(wire.in_order(moved))


def lossy(packets):
    rng = Random(0)
    return clean(packet for packet in packets if rng.random() > 0.2)


def doubled(packets):
    """Generated IPv4 packets all have the id 0."""
    return clean(wire.in_order(packets + [each._replace(time=each.time + 50e-6) for each in packets]))


def snapped(snap_bytes, packets):
    return clean(wire.snapped(packet, snap_bytes) for packet in packets)


def mirrored(port, header, packets, mtu=MTU):
    """Over UDP to `port`, or else over GRE. The outer lengths do not show that a frame was cut to fit."""
    room = mtu - IPV4_BYTES - len(header) - (8 if port else 0)

    def wrapped(packet):
        frame = wire.frame(packet)[:room]
        missing = min(packet.missing, room - len(frame))
        if port:
            return wire.udp(packet.time, (MIRROR, 50000), (SENSOR, port), header + frame, missing)
        return wire.Packet(packet.time, MIRROR, SENSOR, wire.GRE, header + frame, missing)

    return clean(map(wrapped, packets))


TAPS = {
    "requests only": requests_only,
    **{
        f"replies {seconds:+} s": partial(replies_moved, seconds)
        for seconds in (-4, -0.3, -0.0002, 0.0002, 2.1, 4)
    },
    "20% loss": lossy,
    "doubled": doubled,
    "snap 96": partial(snapped, 96),
    "snap 128": partial(snapped, 128),
    "vxlan": partial(mirrored, 4789, struct.pack("!B3xI", 8, 5 << 8)),
    "geneve": partial(mirrored, 6081, struct.pack("!2xHI", 0x6558, 5 << 8)),
    "gre": partial(mirrored, None, struct.pack("!2xH", 0x6558)),
    "tzsp": partial(mirrored, 37008, bytes([1, 0, 0, 1, 1]), mtu=wire.WHOLE),
}
