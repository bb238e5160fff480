"""Steady or heavy UDP."""

from functools import partial

from tools.corpus.traffic import datagrams, wire
from tools.corpus.traffic.scene import Scene

_MOST_PACKETS = 2500


def _rtp(scene: Scene, source: tuple[bytes, int], dest: tuple[bytes, int], video: bool, packets: int) -> None:
    dice = scene.dice
    rate = dice.spread(100, 2500) if video else dice.choice((33.3, 50, 50, 100))
    size, constant = dice.choice((1200, 1316)) if video else dice.choice((20, 160, 160)), dice.chance(0.5)
    stream = dice.randbytes(4)
    for index, time in enumerate(dice.paced(packets, rate)):
        header = b"\x80\x60" + index.to_bytes(2) + (index * 160).to_bytes(4) + stream
        body = dice.randbytes(size if constant or dice.chance(0.7) else dice.randint(size // 8, size))
        scene.add(wire.udp(time, source, dest, header + body))


def media(scene: Scene) -> None:
    """Calls and cameras, often seen one way only."""
    dice, server = scene.dice, scene.anywhere()
    streams, video, both_ways = dice.count(1, 12), dice.chance(0.5), dice.chance(0.4)
    for _ in range(streams):
        ends = [(host.address, 2 * dice.randrange(5000, 16000)) for host in (scene.local(), server)]
        for source, dest in (ends, ends[::-1])[: 1 + both_ways]:
            _rtp(scene, source, dest, video, _MOST_PACKETS // streams // (1 + both_ways))


def multicast(scene: Scene) -> None:
    dice, sender = scene.dice, scene.anywhere()
    channels, prefix = dice.count(1, 4), b"\xef\1\1" if scene.version == 4 else b"\xff\x3e" + bytes(13)
    for channel in range(channels):
        dest = prefix + bytes([channel + 1]), dice.choice((1234, 5004, 5000))
        _rtp(scene, (sender.address, next(sender.ports)), dest, True, _MOST_PACKETS // channels)


def _report(scene: Scene, port: int, alike: bool) -> bytes:
    dice = scene.dice
    if alike:  # one message over and over, but for a number at its end
        return b"<134>app[412]: request handled in %03d ms" % dice.randrange(1000)
    if port == 514:
        return f"<134>Mar  4 09:12:44 host {dice.word()}: ".encode().ljust(dice.count(60, 400), b"x")
    if port == 8125:
        return f"{dice.word(8, 40)}:1|c".encode()
    return b"\0\5" + dice.randbytes(22 + 48 * dice.choice((30, 30, dice.randint(1, 30))))


def telemetry(fewest_senders: int, scene: Scene) -> None:
    """Syslog, StatsD and NetFlow: nothing comes back, or only word that the collector is down."""
    dice, collector = scene.dice, scene.local()
    port, senders = dice.choice((514, 514, 8125, 2055)), dice.count(fewest_senders, 200)
    fresh_sockets = port != 2055 and dice.chance(0.25)  # as the `logger` command does
    rate = dice.spread(1, 20 + senders if fresh_sockets else 500 + 10 * senders)
    hosts = [(host, next(host.ports)) for host in (scene.local() for _ in range(senders))]
    alike, is_down = port != 2055 and dice.chance(0.5), dice.chance(0.4)
    for time in dice.arrivals(min(int(rate * 120), 3000), rate):
        host, source_port = dice.choice(hosts)
        source = host.address, next(host.ports) if fresh_sockets else source_port
        sent = datagrams.send(
            scene, wire.udp(time, source, (collector.address, port), _report(scene, port, alike))
        )
        if is_down and dice.chance(0.2):
            datagrams.complain(scene, collector, sent, datagrams.Icmp.PORT_UNREACHABLE)


def bulk_udp(scene: Scene) -> None:
    """QUIC and VPN transfers, acknowledged every few packets."""
    dice, client, server = scene.dice, scene.local(), scene.anywhere()
    port, size = dice.choice(((443, 1250), (443, 1350), (51820, 1440), (1194, 1400), (4500, 1400)))
    ends = [(client.address, next(client.ports)), (server.address, port)]
    hello = datagrams.send(
        scene, wire.udp(-0.5, ends[0], ends[1], dice.randbytes(1200 if port == 443 else 148))
    )
    datagrams.reply(scene, server, hello, dice.randbytes(1200 if port == 443 else 92))
    sender, receiver = dice.sample(ends, 2)
    acknowledged_every = dice.count(2, 20)
    for index, time in enumerate(dice.paced(dice.count(1200, 6000), dice.spread(100, 30_000))):
        scene.add(wire.udp(time, sender, receiver, dice.randbytes(size)))
        if index % acknowledged_every == 0:
            scene.add(wire.udp(time + 0.0001, receiver, sender, dice.blob(30, 100)))


def quic_one_way(scene: Scene) -> None:
    """Downloads or uploads over QUIC, on a path whose other direction goes elsewhere."""
    dice, client = scene.dice, scene.local()
    transfers, inbound, size = dice.count(1, 6), dice.chance(0.7), dice.choice((1200, 1250, 1350))
    for start in dice.arrivals(transfers, 1):
        ends = [(client.address, next(client.ports)), (scene.remote().address, 443)][:: -1 if inbound else 1]
        identifier, sizes = dice.randbytes(8), (size, size) if inbound or dice.chance(0.5) else (25, 45)
        if dice.chance(0.7):
            initial = b"\xc3\0\0\0\1\x08" + identifier + b"\0" + dice.randbytes(size)
            scene.add(wire.udp(start - 0.05, ends[0], ends[1], initial))
        for time in dice.paced(_MOST_PACKETS // transfers, dice.spread(100, 10_000)):
            payload = bytes([0x40 | dice.getrandbits(5)]) + identifier + dice.randbytes(dice.randint(*sizes))
            scene.add(wire.udp(start + time, ends[0], ends[1], payload))


def nfs(scene: Scene) -> None:
    """Reads and writes over UDP, each in many fragments."""
    dice, client, server = scene.dice, scene.local(), scene.local()
    block, writes = dice.choice((4096, 8192, 32768)), dice.chance(0.5)
    source = client.address, dice.randrange(600, 1024)
    for time in dice.paced(3_000_000 // block, dice.spread(10, 1000)):
        call = dice.randbytes(140 + block * writes)
        request = datagrams.send(scene, wire.udp(time, source, (server.address, 2049), call))
        datagrams.reply(scene, server, request, dice.randbytes(128 + block * (not writes)))


VARIANTS = {
    "normal-media": media,
    "normal-multicast": multicast,
    "normal-telemetry": partial(telemetry, 1),
    "normal-telemetry-fleet": partial(telemetry, 25),
    "normal-quic-one-way": quic_one_way,
    "normal-bulk-udp": bulk_udp,
    "normal-nfs": nfs,
}
