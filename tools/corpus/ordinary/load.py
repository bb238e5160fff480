"""Heavy but honest use of web servers and links."""

from functools import partial

from tools.corpus.traffic import datagrams, web, wire
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.sites import Site
from tools.corpus.traffic.tcp import Connection
from tools.corpus.traffic.wire import ACK


def flash_crowd(scene: Scene) -> None:
    """After minutes of light use, many visitors come at once, and each loads a page."""
    dice, site = scene.dice, Site(scene, scene.local(), scene.dice.choice((80, 443)))
    site.routine()
    widest, assets = dice.choice((1, 2, 6)), [f"/{dice.word()}.css" for _ in range(dice.count(2, 10))]
    visitors, lost_share = dice.count(300, 900) // min(widest, 3), dice.choice((0, 0.01, 0.05))
    for time in dice.arrivals(visitors, visitors / dice.spread(4, 60)):
        visitor = scene.remote()
        if dice.chance(lost_share):
            Connection(scene, visitor, site.server, site.port, time).knock(3)
            continue
        first = site.get(site.connect(visitor, time), "/")
        connections = [first, *(site.connect(visitor, first.time) for _ in range(dice.randrange(widest)))]
        for asset in assets:
            site.get(dice.choice(connections), asset)
        for connection in connections:
            connection.wait(dice.choice((0, 5))).end()


def batch_job(scene: Scene) -> None:
    """After minutes of light use, one client works through a list at a moderate pace."""
    dice, site = scene.dice, Site(scene, scene.local(), scene.dice.choice((80, 443, 8080)))
    _, usual_rate = site.routine()
    client, rate, count = scene.anywhere(), dice.spread(1, 20), dice.count(60, 400)
    kept = site.connect(client, 0) if dice.chance(0.4) else None
    for time in dice.paced(count, rate):
        if kept:
            site.get(kept.wait(max(time - kept.time, 0)))
        else:
            site.get(site.connect(client, time)).close()
    site.visitors(0, time, usual_rate)


def steady_load(scene: Scene) -> None:
    """Minutes of a busy server's routine, which swells and ebbs: from a few proxies, or from everybody."""
    dice, site = scene.dice, Site(scene, scene.local(), scene.dice.choice((80, 8080, 443)))
    clients = [scene.anywhere() for _ in range(dice.choice((1, dice.count(2, 8), dice.count(100, 2000))))]
    seconds, count = dice.spread(100, 500), 3000 if site.encrypted else 5000
    for step in range(10):
        rate = count / seconds * dice.spread(0.5, 2)
        for time in dice.arrivals(int(rate * seconds / 10), rate, step * seconds / 10):
            site.get(site.connect(dice.choice(clients), time)).close()


def api_client(keep_alive: bool, scene: Scene) -> None:
    """A program calls an API over TLS. Its calls or their answers may all have one size."""
    dice, site = scene.dice, Site(scene, scene.anywhere(), scene.dice.choice((443, 443, 8443)))
    client, rate = scene.local(), dice.spread(0.5, 300 if keep_alive else 50)
    asked, answered = dice.count(150, 900), dice.count(150, 1200)
    # Polling, reading by key, writing with a fixed receipt, and mixed calls.
    ask_spread, answer_spread = dice.choice(((0, 0), (0, 60), (8, 300), (8, 40), (500, 0), (500, 1000)))
    workers = dice.count(1, 12)
    for _ in range(workers):
        kept = site.connect(client, dice.random()) if keep_alive else None
        for time in dice.arrivals(dice.count(150, 1500 if keep_alive else 400) // workers, rate / workers, 1):
            connection = kept.wait(max(time - kept.time, 0)) if kept else site.connect(client, time)
            connection.ask(web.sealed(dice, asked + dice.randint(0, ask_spread)))
            connection.answer(
                web.sealed(dice, answered + dice.randint(0, answer_spread)), dice.spread(0.002, 0.05)
            )
            if not kept:
                connection.close()


def keep_alive_proxy(scene: Scene) -> None:
    """A proxy's few long connections carry everybody's requests, from the start of the capture."""
    dice, proxy, site = (
        scene.dice,
        scene.local(),
        Site(scene, scene.local(), scene.dice.choice((80, 8080, 443))),
    )
    workers, rate, missing_share = dice.count(2, 60), dice.spread(30, 3000), dice.spread(0.003, 0.1)
    for _ in range(workers):
        connection = site.connect(proxy, dice.uniform(0, workers / rate))
        for _ in range(2000 // workers):
            status = "404 Not Found" if dice.chance(missing_share) else "200 OK"
            site.get(connection.wait(dice.expovariate(rate / workers)), status=status)


def crawler(scene: Scene) -> None:
    """It follows links, up to a third of them broken."""
    dice, client, site = (
        scene.dice,
        scene.anywhere(),
        Site(scene, scene.anywhere(), scene.dice.choice((80, 80, 8080))),
    )
    rate, workers, broken_share = dice.spread(0.5, 100), dice.count(1, 8), dice.uniform(0.03, 0.34)
    per_connection = dice.choice((1, 1, 20, 100, 1000))
    pages = dice.count(100, 500 if per_connection == 1 else 1500) // workers
    for _ in range(workers):
        time = dice.random()
        for first in range(0, pages, per_connection):
            connection = site.connect(client, time)
            for _ in range(min(per_connection, pages - first)):
                status = "404 Not Found" if dice.chance(broken_share) else "200 OK"
                site.get(connection, f"/{dice.word()}/{dice.word()}.html", status)
                connection.wait(dice.expovariate(rate / workers) * (per_connection > 1))
            connection.close()
            time = connection.time + dice.expovariate(rate / workers)


def carrier_link(scene: Scene) -> None:
    """A second or so of a busy link, on which most connections show one direction and began earlier."""
    dice, seconds = scene.dice, scene.dice.spread(0.3, 3)
    servers = [(scene.remote(), dice.choice((443, 443, 443, 80))) for _ in range(dice.count(10, 200))]
    resolvers, clients = (
        [scene.remote(), scene.remote()],
        [scene.local() for _ in range(dice.count(200, 1500))],
    )
    upward_share, both_share = dice.choice((0.97, 0.9, 0.7, 0.1)), dice.choice((0, 0.03, 0.15))
    kept = []
    for _ in range(dice.count(500, 1800)):
        client, (server, port) = dice.choice(clients), servers[dice.count(1, len(servers)) - 1]
        time, action = dice.uniform(-0.2, seconds), dice.random()
        if action < 0.15:
            datagrams.look_up(
                scene, client, dice.choice(resolvers), time, name=f"www.site{dice.count(1, 300)}.example"
            )
        elif action < 0.55:
            web.fetch(Connection(scene, client, server, port, time).open(), largest=3000)
        elif action < 0.9:
            _download(Connection(scene, client, server, port, time), seconds)
        else:
            ends = (client.address, next(client.ports)), (server.address, 443)
            for start in dice.arrivals(dice.count(1, 20), 30 / seconds, time):
                scene.add(wire.udp(start, *ends, b"\x41" + dice.blob(30, 80)))
                scene.add(wire.udp(start + 0.001, ends[1], ends[0], b"\x41" + dice.randbytes(1249)))
        both, upward = dice.chance(both_share), dice.chance(upward_share)
        kept += [
            packet
            for packet in scene.take()
            if 0 <= packet.time <= seconds and (both or (packet.src == client.address) == upward)
        ]
    scene.packets += kept


def _download(connection: Connection, seconds: float) -> None:
    dice = connection.dice
    count = dice.count(200, 1500) if dice.chance(0.008) else dice.count(1, 6)
    start, segment = connection.time / 2, dice.randbytes(connection.segment_bytes)
    for time in dice.arrivals(count, count / seconds, start):
        for sender, payload in ((connection.server, segment), (connection.client, b"")):
            connection.time = time - sender.host.delay
            connection.emit(sender, ACK, payload)


VARIANTS = {
    "normal-flash-crowd": flash_crowd,
    "normal-batch-job": batch_job,
    "normal-steady-load": steady_load,
    "normal-api-client": partial(api_client, False),
    "normal-api-keep-alive": partial(api_client, True),
    "normal-keep-alive-proxy": keep_alive_proxy,
    "normal-crawler": crawler,
    "normal-carrier-link": carrier_link,
}
