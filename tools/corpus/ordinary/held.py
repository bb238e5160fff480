"""Connections that stay open and carry little."""

from tools.corpus.traffic import web
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.sites import Site

_UPGRADE = "Upgrade: websocket\r\nConnection: Upgrade\r\n"
_UPLOAD = b"POST /ingest HTTP/1.1\r\nHost: example.net\r\nTransfer-Encoding: chunked\r\n\r\n"


def idle_pool(scene: Scene) -> None:
    """TLS connections, opened ahead of need and kept alive by TCP, by pings or by rare requests."""
    dice, site = scene.dice, Site(scene, scene.anywhere(), scene.dice.choice((443, 443, 8443)))
    clients, size = [scene.local() for _ in range(dice.count(1, 3))], dice.count(40, 500)
    interval, upkeep = dice.spread(10, 90), dice.choice(("tcp", "ping", "request", "request"))
    used_share = dice.choice((1, 1, dice.uniform(0.3, 1)))
    for time in dice.paced(size, dice.spread(3, 1000)):
        connection = site.connect(dice.choice(clients), time)
        if dice.chance(used_share):
            site.get(connection)
        for _ in range(dice.randint(2, 5)):
            connection.wait(dice.expovariate(1 / interval) if upkeep == "request" else interval)
            if upkeep == "tcp":
                connection.keep_alive()
            elif upkeep == "ping":
                connection.ask(web.sealed(dice, 17)).answer(web.sealed(dice, 17))
            else:
                site.get(connection)


def websockets(scene: Scene) -> None:
    """Tabs and devices whose small messages go either way, and often draw no reply."""
    dice, site = scene.dice, Site(scene, scene.local(), scene.dice.choice((443, 443, 80, 8080)))
    count, interval, upward_share = dice.count(10, 150), dice.spread(2, 45), dice.uniform(0.1, 0.9)
    clients, echo_share = (
        [scene.anywhere() for _ in range(dice.count(count / 6, count))],
        dice.choice((0, 0.5, 1)),
    )
    for time in dice.arrivals(count, dice.spread(0.3, 30)):
        connection = site.connect(dice.choice(clients), time)
        upgrade = web.request(dice, "/socket", _UPGRADE), web.response("101 Switching Protocols", 0, _UPGRADE)
        web.exchange(connection, *upgrade, 0.002, site.encrypted)
        for _ in range(dice.randint(4, 16)):
            size = dice.count(2, 120)
            message = web.sealed(dice, size) if site.encrypted else bytes([0x82, size]) + dice.randbytes(size)
            ends = (connection.client, connection.server)[:: 1 if dice.chance(upward_share) else -1]
            connection.wait(interval * dice.uniform(0.5, 1.5)).send(ends[0], message)
            connection.send(ends[1], message * dice.chance(echo_share))


def slow_uploads(scene: Scene) -> None:
    """Agents that stream their logs or readings, each over a connection or two, and are never answered."""
    dice, site = scene.dice, Site(scene, scene.anywhere(), scene.dice.choice((443, 443, 8443, 80)))
    agents, interval, size = dice.count(1, 80), dice.spread(0.5, 30), dice.count(20, 700)
    for agent in [scene.local() for _ in range(agents)]:
        for _ in range(dice.count(1, 3)):
            connection = site.connect(agent, dice.uniform(0, 3 * interval))
            connection.ask(web.sealed(dice, 200) if site.encrypted else _UPLOAD)
            for _ in range(dice.count(5, 10 + 400 / agents)):
                length = dice.count(size, 2 * size)
                chunk = (
                    web.sealed(dice, length) if site.encrypted else b"%x\r\n%s\r\n" % (length, b"x" * length)
                )
                connection.wait(interval).ask(chunk)


VARIANTS = {"normal-idle-pool": idle_pool, "normal-websocket": websockets, "normal-slow-upload": slow_uploads}
