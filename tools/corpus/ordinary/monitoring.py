"""Machines checking on machines."""

import itertools
from functools import partial

from tools.corpus.traffic import datagrams, web, wire
from tools.corpus.traffic.datagram_logins import Channel, Snmp
from tools.corpus.traffic.datagrams import Icmp
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.ssh import SERVER_BANNERS
from tools.corpus.traffic.targets import Port, Target, disown
from tools.corpus.traffic.tcp import MSS_OPTION, Connection
from tools.corpus.traffic.wire import SYN, Packet

_CHECKED_PORTS = (80, 443, 8080, 22, 25, 3306, 5432, 6379, 9100, 389, 8443, 11211)
_STYLE_AT = {"22": "banner", "80": "http", "8080": "http"}


def _check(connection: Connection, style: str) -> None:
    if style == "half-open":
        connection.half_open()
        disown(connection.scene, connection.client.host, connection.scene.packets[-1])
    elif style == "reset":
        connection.open().reset()
    elif style == "close":
        connection.open().close()
    elif style == "banner":
        connection.open().answer(SERVER_BANNERS[0], 0.01).end()
    else:
        connection.open().ask(b"GET /health HTTP/1.0\r\n\r\n").answer(web.response("200 OK", 2), 0.002).end()


def health_checks(styles: tuple[str, ...], scene: Scene) -> None:
    """Load balancers that check each backend every few seconds."""
    dice = scene.dice
    style, interval = dice.choice(styles), dice.spread(0.5, 15)
    ports = [22] if style == "banner" else dice.sample(_CHECKED_PORTS, dice.choice((1, 1, 1, 2, 4)))
    backends = [scene.host_at(address) for address in scene.subnet(dice.count(1, 60))]
    checks = list(itertools.product([scene.local() for _ in range(dice.count(1, 3))], backends, ports))
    interval = max(interval, len(checks) / 60)
    seconds = min(dice.spread(70, 300), max(900 / len(checks), 4) * interval)
    seconds = max(seconds, 4 * interval + 15)
    dead_share, tries = dice.choice((0, 0.05, 0.1, 0.25)), dice.randint(1, 3)
    dead = {backend.address: dice.chance(0.5) for backend in backends if dice.chance(dead_share)}
    for balancer, backend, port in checks:
        for time in dice.ticks(interval, seconds):
            connection = Connection(scene, balancer, backend, port, time)
            if backend.address in dead:
                connection.fail(dead[backend.address], tries)
            else:
                _check(connection, style)


def service_checks(scene: Scene) -> None:
    """A monitoring server that tries a few ports on each host."""
    dice, monitor = scene.dice, scene.local()
    interval = dice.spread(10, 60)
    for _ in range(dice.count(1, 20)):
        host, ports = scene.anywhere(), dice.sample(_CHECKED_PORTS, dice.randint(2, 8))
        down = {port for port in ports if dice.chance(0.07)}
        for time, port in itertools.product(dice.ticks(interval, 5 * interval), ports):
            connection = Connection(scene, monitor, host, port, time + dice.random())
            if port in down:
                connection.refused()
            else:
                _check(connection, _STYLE_AT.get(str(port), "close"))


def _poll(scene: Scene, method: str, snmp: Snmp, monitor: Host, host: Host, time: float, up: bool) -> None:
    """`method` is ping, snmp, or a TCP port."""
    if method == "snmp":
        for retry in range(1 if up else 2):
            snmp.attempt(Channel(scene, monitor, host, time + retry, None), "", "s3cret-ro", up)
    elif method == "ping":
        request = datagrams.ping(scene, time, monitor.address, host.address, scene.dice.getrandbits(32), 56)
        if up:
            datagrams.pong(scene, host, request)
    elif up:
        _check(Connection(scene, monitor, host, int(method), time), _STYLE_AT.get(method, "close"))
    else:
        Connection(scene, monitor, host, int(method), time).fail(host.address[-1] % 3 == 0, 2)


def rounds(methods: tuple[str, ...], scene: Scene) -> None:
    """A monitor with 10 s to an hour between its rounds. Some hosts are down, and others go down later."""
    dice, monitor, snmp = scene.dice, scene.local(), Snmp(scene.dice)
    checks, interval = dice.sample(methods, dice.count(1, min(len(methods), 4))), dice.spread(10, 3600)
    addresses = scene.subnet(254)
    count = dice.count(8, 250 // len(checks))
    hosts = [
        scene.host_at(address)
        for address in (dice.sample(addresses, count) if dice.chance(0.5) else addresses[:count])
    ]
    total, down_share = min(max(900 // (count * len(checks)), 5), 24), dice.choice((0.03, 0.1, 0.2, 0.35))
    down_from = [
        0 if dice.chance(down_share) else dice.randrange(total) if dice.chance(0.05) else total for _ in hosts
    ]
    length = interval * 0.9 if dice.chance(0.35) else min(count * dice.spread(0.001, 0.5), interval / 2)
    for number, (index, host), method in itertools.product(range(total), enumerate(hosts), checks):
        time = number * interval + length * index / count + dice.uniform(0, 0.02)
        _poll(scene, method, snmp, monitor, host, time, number < down_from[index])


def polling(snmp: bool, scene: Scene) -> None:
    """Rounds of pings or SNMP requests to known hosts, a few of them down."""
    dice, monitor = scene.dice, scene.local()
    count, down_share = dice.count(5, 200), dice.choice((0, 0.05, 0.1, 0.15, 0.25))
    hosts = [(scene.host_at(address), dice.chance(down_share)) for address in scene.subnet(count)]
    interval, repeats = dice.spread(max(1, count / 40), 60), dice.choice((1, 1, 3, 5))
    gap = interval / count if dice.chance(0.5) else min(dice.spread(0.001, 0.025), interval / count)
    identifier, fixed_port = dice.getrandbits(15) << 16, dice.choice((None, next(monitor.ports)))
    for round_number in range(min(max(1500 // (count * repeats), 5), int(300 / interval))):
        for index, (host, down) in enumerate(hosts):
            time, source = (
                round_number * interval + index * gap,
                (monitor.address, fixed_port or next(monitor.ports)),
            )
            for repeat in range(repeats):
                if snmp:
                    when = time + repeat * (1 if down else 0.01)
                    request = datagrams.send(
                        scene, wire.udp(when, source, (host.address, 161), datagrams.SNMP_GET)
                    )
                else:
                    word = identifier + round_number * repeats + repeat
                    request = datagrams.ping(scene, time + repeat, monitor.address, host.address, word, 56)
                if not down and snmp:
                    datagrams.reply(scene, host, request, datagrams.SNMP_RESPONSE)
                elif not down:
                    datagrams.pong(scene, host, request)


def pings(scene: Scene) -> None:
    """People who leave ping running: up to 10 a second, of any size, to hosts that may be down."""
    dice, client = scene.dice, scene.anywhere()
    for _ in range(dice.count(1, 4)):
        host, interval = scene.anywhere(), dice.choice((1, 1, 0.5, 0.2, 0.2, 0.1))
        size, loss = dice.choice((32, 56, 56, 1000, 1472, 4000)), dice.choice((0, 0, 0.05, 0.4, 1))
        for word, time in enumerate(dice.ticks(interval, dice.spread(10, 100)), dice.getrandbits(15) << 16):
            request = datagrams.ping(scene, time, client.address, host.address, word, size)
            if not dice.chance(loss):
                datagrams.pong(scene, host, request)


def _trace_packet(scene: Scene, method: str, client: Host, dest: bytes, time: float, number: int) -> Packet:
    if method == "icmp":
        return datagrams.ping(scene, time, client.address, dest, number, 32)
    source = client.address, next(client.ports)
    if method == "udp":
        return datagrams.send(scene, wire.udp(time, source, (dest, 33434 + number), bytes(range(64, 96))))
    syn = wire.tcp(time, source, (dest, 443), SYN, scene.dice.getrandbits(32), options=MSS_OPTION)
    return datagrams.send(scene, syn)


def _trace(scene: Scene, method: str, client: Host, target: Target, start: float, rounds: int) -> None:
    """With one round, three probes a hop, as traceroute sends them; with more, one a hop, as mtr does."""
    dice = scene.dice
    distance, gap = dice.choice((0, 1, dice.randint(4, 18), dice.randint(4, 18))), dice.spread(0.00003, 0.3)
    routers = [scene.remote() if dice.chance(0.85) else None for _ in range(distance)]
    state = Port.FILTERED if dice.chance(0.3) else Port.CLOSED if method == "udp" else Port.OPEN
    reach = 30 if state is Port.FILTERED and rounds == 1 else distance + dice.randint(1, 6)
    hops = [hop for hop in range(reach) for _ in range(3)] if rounds == 1 else list(range(reach)) * rounds
    time = start
    for number, hop in enumerate(hops):
        packet = _trace_packet(scene, method, client, target.host.address, time, number)
        if hop < distance and (router := routers[hop]):
            datagrams.complain(scene, router, packet, Icmp.TIME_EXCEEDED)
        elif hop >= distance and (syn_ack := target.react(packet, state)):
            disown(scene, client, syn_ack)
        time += gap if rounds == 1 else 1 / reach
        if rounds == 1 and state is Port.FILTERED and hop >= distance and number % 16 == 0:
            time += 5  # it waits for a window of probes to time out


def traceroutes(scene: Scene) -> None:
    """Someone looking into a fault, who may trace the same route again and again."""
    dice, client, target = scene.dice, scene.local(), Target(scene, scene.anywhere())
    method = dice.choice(("udp", "udp", "udp", "icmp", "tcp"))
    for time in dice.arrivals(dice.randint(2, 6), dice.spread(0.02, 0.2)):
        if dice.chance(0.3):
            target = Target(scene, scene.remote())
        _trace(scene, method, client, target, time, rounds=1)


def mtr(scene: Scene) -> None:
    _trace(scene, "icmp", scene.local(), Target(scene, scene.remote()), 0, rounds=scene.dice.count(10, 90))


def dead_service(scene: Scene) -> None:
    """Clients that keep trying a server which has stopped."""
    dice, server = scene.dice, scene.anywhere()
    port, refuses = dice.choice((*_CHECKED_PORTS, 1883, 5672, 514, 10051)), dice.chance(0.55)
    clients = dice.choice((1, 1, dice.count(2, 10), dice.count(10, 100)))
    interval = dice.spread(max(0.12, clients / 30), 10)
    seconds, tries = min(dice.spread(40, 400), 1200 * interval / clients), dice.randint(1, 5)
    for client in [scene.local() for _ in range(clients)]:
        for time in dice.ticks(interval, seconds):
            Connection(scene, client, server, port, time).fail(refuses, tries)


def retrying_workers(scene: Scene) -> None:
    """One host's workers all retry a stopped service, steadily or in bursts that back off."""
    dice, client, server = scene.dice, scene.local(), scene.anywhere()
    port, refuses = dice.choice(_CHECKED_PORTS), dice.chance(0.6)
    if dice.chance(0.6):
        times = list(dice.arrivals(dice.count(200, 900), dice.spread(5, 25)))
    else:
        workers, pause = dice.count(8, 50), dice.uniform(2, 4)
        times = [
            pause * (1.5**retry + dice.uniform(0, 0.05)) for retry in range(2, 9) for _ in range(workers)
        ]
    for time in times:
        Connection(scene, client, server, port, time).fail(refuses, dice.randint(1, 2))


def outage(scene: Scene) -> None:
    """A server with many regular clients stops. They all keep trying."""
    dice, server = scene.dice, scene.anywhere()
    port, refuses, interval = dice.choice(_CHECKED_PORTS), dice.chance(0.55), dice.spread(1.5, 5)
    for client in [scene.local() for _ in range(dice.count(30, 200))]:
        Connection(scene, client, server, port, dice.uniform(0, 60)).open().ask(b"?").answer(b"!").close()
        for time in dice.ticks(interval, 6 * interval):
            Connection(scene, client, server, port, 70 + time).fail(refuses, 1)


def landmark(scene: Scene) -> None:
    """Many hosts watch their link by pinging the same server."""
    dice, server = scene.dice, scene.anywhere()
    interval = dice.choice((1, 1, 2, 5))
    for client in [scene.anywhere() for _ in range(dice.count(20, 120))]:
        word, start = dice.getrandbits(16) << 16, dice.uniform(0, 4)
        for number, time in enumerate(dice.ticks(interval, 12 * interval)):
            request = datagrams.ping(scene, start + time, client.address, server.address, word + number, 56)
            datagrams.pong(scene, server, request)


MONITORS = {
    "normal-health-check": partial(health_checks, ("close", "reset")),
    "normal-health-check-half-open": partial(health_checks, ("half-open",)),
    "normal-health-check-request": partial(health_checks, ("http", "http", "banner")),
    "normal-service-checks": service_checks,
    "normal-monitoring-ping": partial(polling, False),
    "normal-monitoring-snmp": partial(polling, True),
    "normal-rounds-ping": partial(rounds, ("ping",)),
    "normal-rounds-snmp": partial(rounds, ("snmp",)),
    "normal-rounds-tcp": partial(rounds, ("22", "443", "445", "3389", "5432", "9100")),
    "normal-rounds-mixed": partial(rounds, ("ping", "snmp", "22", "80", "8080", "443")),
}
VARIANTS = MONITORS | {
    "normal-ping": pings,
    "normal-traceroute": traceroutes,
    "normal-mtr": mtr,
    "normal-dead-service": dead_service,
    "normal-retrying-workers": retrying_workers,
    "normal-outage": outage,
    "normal-landmark": landmark,
}
