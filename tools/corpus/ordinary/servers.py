"""Busy servers, and the programs that keep them busy."""

from tools.corpus.traffic import datagrams, web, wire
from tools.corpus.traffic.databases import Mysql
from tools.corpus.traffic.datagrams import NO_SUCH_NAME
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.everyday import use_service
from tools.corpus.traffic.logins import sign_in
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.tcp import Connection
from tools.corpus.traffic.wire import ACK, RST, SYN


def _crowd(scene: Scene, size: int, count: int) -> list[Host]:
    """`count` visits by `size` clients, a few of whom make many."""
    make = scene.remote if scene.dice.chance(0.7) else scene.local
    clients, skew = [make() for _ in range(size)], scene.dice.uniform(0, 1)
    return scene.dice.choices(clients, [rank**-skew for rank in range(1, size + 1)], k=count)


def busy_web_server(scene: Scene) -> None:
    dice, server = scene.dice, scene.local()
    rate, port = dice.spread(10, 4000), dice.choice((80, 443, 443))
    count = min(int(rate * 70), dice.count(300, 1100))
    lost_share, idle_share = dice.spread(0.001, 0.03), dice.spread(0.005, 0.1)
    for time, client in zip(
        dice.arrivals(count, rate), _crowd(scene, dice.count(50, count), count), strict=True
    ):
        connection = Connection(scene, client, server, port, time)
        if dice.chance(lost_share):
            connection.half_open()
        elif dice.chance(idle_share):
            connection.open().wait(dice.spread(0.01, 20)).end()
        else:
            web.fetch(connection.open(), largest=2500).wait(dice.choice((0, 0, 5, 15))).end()


def busy_dns_server(scene: Scene) -> None:
    dice, server = scene.dice, scene.local()
    rate, dropped_share = dice.spread(20, 8000), dice.spread(0.001, 0.08)
    count = min(int(rate * 70), dice.count(800, 3000))
    absent_share, rare_share = dice.spread(0.02, 0.35), dice.spread(0.02, 0.4)
    for time, client in zip(
        dice.arrivals(count, rate), _crowd(scene, dice.count(2, 2000), count), strict=True
    ):
        code = NO_SUCH_NAME * dice.chance(absent_share)
        name = (
            ""
            if dice.chance(rare_share)
            else f"{Dice(dice.count(1, 500) + code * 500).word(2, 14)}.example.net"
        )
        datagrams.look_up(scene, client, server, time, not dice.chance(dropped_share), name=name, code=code)


def recursive_resolver(scene: Scene) -> None:
    dice, resolver = scene.dice, scene.local()
    servers = [(scene.remote(), dice.chance(0.06)) for _ in range(dice.count(100, 1000))]
    rate = dice.spread(5, 1000)
    for time in dice.arrivals(min(int(rate * 120), 2500), rate):
        server, lame = servers[dice.count(1, len(servers)) - 1] if dice.chance(0.5) else dice.choice(servers)
        datagrams.look_up(scene, resolver, server, time, not lame, dice.randrange(1024, 65536))


def dead_resolver(scene: Scene) -> None:
    """Clients that ask a resolver which is down, and then perhaps another."""
    dice, dead, spare = scene.dice, Target(scene, scene.anywhere()), scene.anywhere()
    state, has_spare = dice.choice((Port.CLOSED, Port.FILTERED)), dice.chance(0.6)
    clients, rate = [scene.local() for _ in range(dice.count(1, 40))], dice.spread(0.3, 8)
    for time in dice.arrivals(min(int(rate * 150), 500), rate):
        client = dice.choice(clients)
        for retry in range(dice.randint(1, 3)):
            dead.react(datagrams.look_up(scene, client, dead.host, time + retry, answered=False), state)
        if has_spare:
            datagrams.look_up(scene, client, spare, time + 3)


def reverse_proxy(scene: Scene) -> None:
    """One source with a new connection for every request."""
    dice, proxy = scene.dice, scene.local()
    backends, port = (
        [scene.local() for _ in range(dice.count(1, 8))],
        dice.choice((80, 8080, 8000, 3000, 443)),
    )
    rate = dice.spread(5, 1000)
    for time in dice.arrivals(min(int(rate * 70), dice.count(300, 1200)), rate):
        web.fetch(Connection(scene, proxy, dice.choice(backends), port, time).open(), largest=2500).end()


def unpooled_database(scene: Scene) -> None:
    dice, client, server = scene.dice, scene.local(), scene.local()
    rate, port, mysql = dice.spread(2, 600), dice.choice((3306, 3306, 5432, 6379, 11211)), Mysql(dice)
    for time in dice.arrivals(min(int(rate * 70), dice.count(300, 900)), rate):
        connection = Connection(scene, client, server, port, time).open()
        if port == mysql.port:
            sign_in(connection, mysql, "shop", dice.count(1, 4), "correct-horse")
        else:
            connection.ask(dice.blob(12, 200)).answer(dice.blob(5, 1400), 0.001).end()


def connection_pool(scene: Scene) -> None:
    """Connections opened together, used now and then, and otherwise idle."""
    dice, server, mysql = scene.dice, scene.local(), Mysql(scene.dice)
    seconds, idle, port = dice.spread(40, 200), dice.spread(10, 100), dice.choice((3306, 443, 8080))
    for client in [scene.local() for _ in range(dice.count(1, 3))]:
        for time in dice.paced(dice.count(5, 80), dice.spread(2, 500)):
            connection = Connection(scene, client, server, port, time).open()
            if port == mysql.port:
                mysql.greet(connection)
                mysql.attempt(connection, "shop", "", True, 0.001)
            else:
                web.fetch(connection, largest=2000)
            while connection.wait(dice.expovariate(1 / idle)).time < seconds:
                connection.ask(dice.blob(20, 300)).answer(dice.blob(10, 1400), 0.002)


def long_polls(scene: Scene) -> None:
    """Whole requests that the server answers only when it has news."""
    dice, server = scene.dice, scene.local()
    port, hold, tls = dice.choice((80, 443, 8080)), dice.spread(15, 60), web.Tls(dice)
    count = dice.count(20, 300)
    for client in _crowd(scene, dice.count(10, count), count):
        connection = Connection(scene, client, server, port, dice.uniform(0, hold)).open()
        if port == 443:
            tls.shake(connection)
        for _ in range(dice.randint(1, 3)):
            exchange = web.request(dice, "/events"), web.response("200 OK", dice.count(2, 400))
            request, news = (web.sealed(dice, len(text)) if port == 443 else text for text in exchange)
            connection.ask(request).answer(news, min(hold, dice.uniform(0, 3 * hold)))


def mail_relay(scene: Scene) -> None:
    """Deliveries to many mail servers, some of them unreachable."""
    dice, relay = scene.dice, scene.local()
    servers = [(scene.remote(), dice.chance(0.1)) for _ in range(dice.count(20, 200))]
    for time in dice.arrivals(dice.count(50, 250), dice.spread(0.5, 30)):
        server, down = dice.choice(servers)
        connection = Connection(scene, relay, server, 25, time)
        if down:
            connection.knock(4)
            continue
        connection.open().answer(b"220 mx.example ESMTP\r\n", 0.05).ask(b"EHLO relay.example\r\n")
        connection.answer(b"250 mx.example\r\n").ask(
            b"MAIL FROM:<a@example.net>\r\nRCPT TO:<b@example.org>\r\nDATA\r\n"
        )
        connection.answer(b"250 Ok\r\n250 Ok\r\n354 Go on\r\n").ask(
            b"text\r\n" * dice.count(100, 1500) + b".\r\n"
        )
        connection.answer(b"250 Queued\r\n", 0.1).ask(b"QUIT\r\n").answer(b"221 Bye\r\n").end()


def old_connections(scene: Scene) -> None:
    """Connections that began before the capture: keep-alives, heartbeats and ends."""
    dice, hub = scene.dice, scene.local()
    serving, interval, port = (
        dice.chance(0.5),
        dice.spread(10, 75),
        dice.choice((443, 22, 5432, 1883, 5222, 445)),
    )
    peers = [scene.anywhere() for _ in range(dice.count(1, 200))]
    for _ in range(dice.count(20, 400)):
        client, server = (dice.choice(peers), hub) if serving else (hub, dice.choice(peers))
        connection, heartbeat = (
            Connection(scene, client, server, port, dice.uniform(0, interval)),
            dice.chance(0.4),
        )
        for _ in range(dice.randint(0, 3)):
            if heartbeat:
                connection.ask(web.sealed(dice, 8)).answer(web.sealed(dice, 8))
            else:
                connection.keep_alive()
            connection.wait(interval)
        if dice.chance(0.3):
            connection.end()


def backscatter(scene: Scene) -> None:
    """Answers from hosts elsewhere, flooded by someone who forged this network's addresses."""
    dice = scene.dice
    addresses = scene.subnet(dice.count(100, 1000))  # at one address, these would be the packets of a scan
    for _ in range(dice.count(1, 5)):
        source = scene.internet_address(), dice.choice((80, 443, 22, 25565))
        flags, rate = dice.choice((SYN | ACK, SYN | ACK, RST | ACK)), dice.spread(0.2, 20)
        for time in dice.arrivals(min(int(rate * 120), 400), rate):
            dest = dice.choice(addresses), dice.randrange(1024, 65536)
            scene.add(wire.tcp(time, source, dest, flags, dice.getrandbits(32), dice.getrandbits(32)))


def fleet_management(scene: Scene) -> None:
    """One host that opens a session on each of many, a few of them down."""
    dice, manager = scene.dice, scene.local()
    port, hosts = dice.choice((22, 22, 443, 9100, 5985)), scene.subnet(dice.count(10, 150))
    down_share = dice.uniform(0, 0.15)
    for time, address in zip(dice.paced(len(hosts), dice.spread(0.5, 100)), hosts, strict=True):
        connection = Connection(scene, manager, scene.host_at(address), port, time)
        if dice.chance(down_share):
            connection.knock(3)
        else:
            use_service(connection.open())


VARIANTS = {
    "normal-web-server": busy_web_server,
    "normal-dns-server": busy_dns_server,
    "normal-resolver": recursive_resolver,
    "normal-dead-resolver": dead_resolver,
    "normal-reverse-proxy": reverse_proxy,
    "normal-database": unpooled_database,
    "normal-pool": connection_pool,
    "normal-long-poll": long_polls,
    "normal-mail-relay": mail_relay,
    "normal-old-connections": old_connections,
    "normal-backscatter": backscatter,
    "normal-fleet": fleet_management,
}
