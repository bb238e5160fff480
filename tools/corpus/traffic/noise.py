"""The Internet's background noise: strangers who each probe once or twice, and are not seen again."""

from collections.abc import Sequence
from ipaddress import ip_network

from tools.corpus.traffic import datagrams, wire
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.wire import ACK, SYN, Packet

_STRANGERS = ip_network("128.0.0.0/2")
OTHER_NETWORKS = ("0.0.0.0/1", "192.0.0.0/2")
"""All of IPv4 that the noise does not come from."""
_POPULAR_PORTS = (23, 23, 22, 80, 443, 445, 3389, 8080, 5555, 1433, 2323, 6379, 81, 8443)


def _stray(scene: Scene, time: float, src: bytes, dest: bytes) -> Packet:
    dice, high_port = scene.dice, scene.dice.randrange(1024, 65536)
    kind = dice.random()
    if kind < 0.78:
        port = dice.choice(_POPULAR_PORTS) if dice.chance(0.6) else dice.randrange(1, 65536)
        return wire.tcp(time, (src, high_port), (dest, port), SYN, dice.getrandbits(32))
    if kind < 0.9:
        return wire.udp(
            time, (src, high_port), (dest, dice.choice((53, 123, 1900, 5060))), dice.blob(20, 400)
        )
    if kind < 0.95:
        return wire.icmp(time, src, dest, datagrams.Icmp.ECHO.at(src), dice.getrandbits(32), bytes(8))
    return wire.tcp(
        time, (src, 443), (dest, high_port), SYN | ACK, dice.getrandbits(32), dice.getrandbits(32)
    )


def add_noise(scene: Scene, hosts: Sequence[Host], start: float, end: float) -> None:
    """Noise at `hosts` and at the unused addresses beside them, in an IPv4 scene."""
    dice = scene.dice
    count = min(int((end - start) * dice.spread(0.3, 30)) + 30, 3000)
    usual, aimed_share = dice.choice((Port.CLOSED, Port.FILTERED)), dice.spread(0.02, 1)
    targets = [Target(scene, host) for host in hosts]
    for time in sorted(dice.uniform(start, end) for _ in range(count)):
        stranger, target = scene.address_in(_STRANGERS), dice.choice(targets)
        for repeat in range(dice.choice((1, 1, 1, 2))):
            aimed, address = dice.chance(aimed_share), target.host.address
            dest = address if aimed else address[:-1] + bytes([dice.randrange(1, 255)])
            packet = datagrams.send(
                scene, _stray(scene, time + repeat * dice.spread(0.1, 10), stranger, dest)
            )
            if aimed:
                target.react(packet, usual)
