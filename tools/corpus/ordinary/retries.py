"""Programs that try the same thing again and again, in vain."""

from functools import partial

from tools.corpus.traffic import datagrams, wire
from tools.corpus.traffic.logins import LOGINS, USERS, password_of, sign_in
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.sites import Site
from tools.corpus.traffic.targets import Port, Target
from tools.corpus.traffic.tcp import Connection


def tight_loop(minutes: bool, scene: Scene) -> None:
    """A device with no back-off reconnects to a service that is gone. Its other clients are more patient."""
    dice, device, server = scene.dice, scene.local(), scene.anywhere()
    port = dice.choice((80, 443, 1883, 8883, 8080, 554, dice.randrange(1024, 32768)))
    refuses, rate = dice.chance(0.7), dice.uniform(60, 100) if minutes else dice.spread(20, 110)
    seconds, device.unix = dice.uniform(240, 600) if minutes else dice.spread(10, 70), True
    if dice.chance(0.4):
        Connection(scene, device, server, port, -dice.spread(5, 300)).open().ask(b"?").answer(b"!").close()
    for time in dice.paced(int(rate * seconds), rate):
        Connection(scene, device, server, port, time).fail(refuses, 1)
    for client in [scene.local() for _ in range(dice.randint(0, 4))]:
        client.unix = True
        for time in dice.ticks(dice.uniform(0.4, 1), seconds):
            Connection(scene, client, server, port, time).fail(refuses, 1)


def stale_password(services: tuple[str, ...], scene: Scene) -> None:
    """A program repeats the password from before a change. Others at the same address may know theirs."""
    dice, client, server = scene.dice, scene.anywhere(), scene.anywhere()
    login, (user, *others) = LOGINS[dice.choice(services)](dice), dice.sample(USERS, len(USERS))
    interval, old, delay = dice.spread(2, 600), dice.word(6, 14), dice.choice((0.01, 2))
    seconds, tries = interval * dice.count(25, 200), min(dice.choice((1, 1, 2, 3)), login.most_tries)
    for time in dice.ticks(interval, seconds):
        connection = Connection(scene, client, server, login.port, time).open()
        login.greet(connection)
        for _ in range(tries):
            login.attempt(connection, user, old, False, delay)
        connection.end()
    for _ in range(dice.count(10, 120) * dice.chance(0.6)):
        connection, other = (
            Connection(scene, client, server, login.port, dice.uniform(0, seconds)),
            dice.choice(others),
        )
        sign_in(connection.open(), login, other, dice.count(1, 3), password_of(other))


def missing_page(scene: Scene) -> None:
    """Agents poll a URL that has been removed."""
    dice = scene.dice
    site, path = Site(scene, scene.anywhere(), dice.choice((80, 80, 8080))), f"/{dice.word()}/status"
    clients, interval = [scene.local() for _ in range(dice.count(1, 10))], dice.spread(0.05, 60)
    status, keep_alive = dice.choice(("404 Not Found", "404 Not Found", "403 Forbidden")), dice.chance(0.5)
    polls = dice.count(100, 600) // len(clients)
    for client in clients:
        kept = site.connect(client, 0) if keep_alive else None
        for time in dice.ticks(interval, interval * polls):
            if kept:
                site.get(kept.wait(interval), path, status)
            else:
                site.get(site.connect(client, time), path, status).end()


def missing_files(scene: Scene) -> None:
    """Pages and programs that each ask at once for a set of files, most of which have been removed."""
    dice = scene.dice
    site, missing_share = Site(scene, scene.anywhere(), dice.choice((80, 80, 8080))), dice.uniform(0.5, 1)
    paths, keep_alive = [f"/static/{dice.word()}.png" for _ in range(dice.count(8, 35))], dice.chance(0.5)
    for start in dice.arrivals(dice.count(2, 10), dice.spread(0.01, 0.5)):
        client = scene.local()
        kept = site.connect(client, start) if keep_alive else None
        for time, path in zip(dice.arrivals(len(paths), dice.spread(3, 200), start), paths, strict=True):
            status = "404 Not Found" if dice.chance(missing_share) else "200 OK"
            connection = site.get(kept or site.connect(client, time), path, status)
            if not kept:
                connection.end()


def to_itself(scene: Scene) -> None:
    """A program that wakes itself with datagrams to its own address and port."""
    dice, host = scene.dice, scene.local()
    socket, size = (
        (host.address, dice.choice((47808, 5060, 123, dice.randrange(1024, 65536)))),
        dice.count(1, 300),
    )
    for time in dice.paced(dice.count(3, 400), dice.spread(0.02, 50)):
        scene.add(wire.udp(time, socket, socket, dice.randbytes(size)))


def hole_punching(scene: Scene) -> None:
    """Peers behind NAT aim at each other's known and predicted ports until one pair gets through."""
    dice, client, rendezvous = scene.dice, scene.local(), scene.remote()
    own, size = (client.address, dice.choice((41641, 9993, next(client.ports)))), dice.count(20, 150)
    for start in dice.arrivals(dice.count(2, 15), dice.spread(0.003, 1)):
        asked = datagrams.send(scene, wire.udp(start, own, (rendezvous.address, 3478), dice.randbytes(20)))
        datagrams.reply(scene, rendezvous, asked, dice.randbytes(32))
        peer, first = Target(scene, scene.remote()), dice.randrange(1024, 65000)
        ports, state = (
            range(first, first + dice.count(1, 12)),
            dice.choice((Port.FILTERED, Port.FILTERED, Port.CLOSED)),
        )
        for attempt in range(dice.randint(2, 6)):
            for port in ports:
                time = start + 0.3 + attempt * 0.5 + (port - first) * 0.002
                punch = wire.udp(time, own, (peer.host.address, port), dice.randbytes(size))
                peer.react(datagrams.send(scene, punch), state)
        for time in dice.arrivals(dice.count(5, 80) * dice.chance(0.7), 10, punch.time):
            data = wire.udp(time, own, (peer.host.address, ports[-1]), dice.blob(60, 1200))
            datagrams.reply(scene, peer.host, datagrams.send(scene, data), dice.blob(60, 1200))


VARIANTS = {
    "normal-retry-loop": partial(tight_loop, False),
    "normal-retry-loop-long": partial(tight_loop, True),
    "normal-stale-password": partial(
        stale_password, ("imap", "imap", "pop3", "smtp", "ftp", "http-basic", "ldap", "redis")
    ),
    "normal-stale-password-tls": partial(stale_password, ("imaps", "imaps", "pop3s", "smtps", "https-basic")),
    "normal-missing-page": missing_page,
    "normal-missing-files": missing_files,
    "normal-to-itself": to_itself,
    "normal-hole-punching": hole_punching,
}
