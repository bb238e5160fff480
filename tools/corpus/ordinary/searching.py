"""Programs that cast about for a way out to their servers."""

from tools.corpus.traffic import datagrams, everyday, web, wire
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.tcp import Connection


def _cloud(scene: Scene, count: int, most_together: int) -> list[Host]:
    """Servers in scattered subnets, a few in each."""
    servers: list[Host] = []
    while len(servers) < count:
        subnet = scene.internet_address()[:-1]
        last_bytes = scene.dice.sample(range(1, 255), scene.dice.count(1, most_together))
        servers += [scene.host_at(subnet + bytes([last]), 0.03) for last in last_bytes]
    return servers[:count]


def offline(scene: Scene) -> None:
    """A device whose uplink is down or filtered works through every server that it knows."""
    dice, client = scene.dice, scene.local()
    servers, reachable = _cloud(scene, dice.count(8, 60), 7), dice.choice((0, 0, 0.1, 0.4))
    usual, tries = dice.choice((443, 443, 443, 80)), dice.randint(1, 4)
    for time in dice.arrivals(dice.count(30, 300), dice.spread(0.3, 10)):
        server = dice.choice(servers)
        connection = Connection(scene, client, server, usual if dice.chance(0.9) else 8883, time)
        if dice.chance(0.1):
            datagrams.send(
                scene, wire.udp(time, (client.address, 123), (server.address, 123), b"#".ljust(48))
            )
        elif dice.chance(reachable):
            web.fetch(connection.open(), 1)
            connection.end()
        else:
            connection.knock(tries)


def relay_search(scene: Scene) -> None:
    """A call, game or VPN tries several ports of several relays at once, and uses those that answer."""
    dice, client = scene.dice, scene.local()
    everyday.office(scene, [client], 0, 40, dice.count(5, 60))
    relays, working = _cloud(scene, dice.count(1, 16), 16), dice.uniform(0.25, 1)
    ports = [443, *(dice.randrange(800, 50000) for _ in range(dice.count(2, 16)))]
    pairs, size = [(relay, port) for relay in relays for port in ports], dice.count(16, 300)
    chosen = dice.sample(pairs, min(len(pairs), dice.count(10, 40)))
    for (relay, port), start in zip(chosen, dice.arrivals(len(chosen), dice.spread(0.5, 30), 5), strict=True):
        works, socket = dice.chance(working), (client.address, next(client.ports))
        if works and dice.chance(0.3):
            connection = Connection(scene, client, relay, port, start).open()
            connection.ask(dice.blob(100, 600)).answer(dice.blob(100, 60_000)).wait(
                dice.spread(0.1, 20)
            ).end()
            continue
        for retry in range(dice.count(1, 15)):
            hello = b"\1\0" + dice.blob(size, 2 * size)
            packet = datagrams.send(
                scene, wire.udp(start + 0.1 * retry, socket, (relay.address, port), hello)
            )
            if works:
                datagrams.reply(scene, relay, packet, b"\2\0" + dice.blob(size, 2 * size))
            elif port % 3 == 0:
                Target(scene, relay).react(packet, Port.CLOSED)


VARIANTS = {"normal-offline": offline, "normal-relay-search": relay_search}
