"""Floods of well-formed requests, which the server answers."""

import itertools
from functools import partial

from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim
from tools.corpus.attacks.floods import flood_sources
from tools.corpus.traffic import datagrams, web
from tools.corpus.traffic.datagrams import NO_SUCH_NAME, SERVER_FAILURE
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.sites import Site
from tools.corpus.traffic.tcp import Connection


def request_flood(ports: tuple[int, ...], keep_alive: bool, scene: Scene) -> Attack:
    """After minutes of the server's routine, a few sources each ask far more than any visitor."""
    dice, site = scene.dice, Site(scene, pick_victim(scene), scene.dice.choice(ports))
    quiet, usual_rate = site.routine()
    routine = scene.take()
    attacker = pick_attacker(scene) if dice.chance(0.3) else None
    bots = [attacker] if attacker else [scene.remote() for _ in range(dice.count(3, 200))]
    each = max(dice.count(20, 60), dice.count(700, 2000) // len(bots)) * (3 if keep_alive else 1)
    each = min(each, (7000 if keep_alive else 3600) // len(bots))
    rate = max(dice.spread(60, 3000), 50 * usual_rate, len(bots) * dice.spread(3, 50))
    per_connection = each // dice.count(1, each / 12) if keep_alive else 1
    turns = bots * (each // per_connection)
    # Connections that are kept all start early, and then share the rate.
    pause, opening_rate = len(turns) / rate, len(turns) / dice.spread(0.1, 3) if keep_alive else rate
    handshakes_only = site.encrypted and not keep_alive and dice.chance(0.25)
    page_bytes, busts_cache, agent = dice.count(100, 1300), dice.chance(0.5), dice.choice(web.AGENTS)
    failing_share, resets = dice.choice((0, 0, 0, 0.3)), dice.chance(0.3)
    for start, bot in zip(dice.paced(len(turns), opening_rate), turns, strict=True):
        connection = site.connect(bot, start)
        for index in range(0 if handshakes_only else per_connection):
            request = web.request(dice, f"/?{dice.word()}" if busts_cache else "/", agent=agent)
            status = "503 Service Unavailable" if dice.chance(failing_share) else "200 OK"
            connection.wait(max(start + index * pause - connection.time, 0))
            web.exchange(connection, request, web.response(status, page_bytes), 0.002, site.encrypted)
        (Connection.reset if resets else Connection.close)(connection)
    flood = scene.take()
    count, seconds = len(turns) * per_connection, max(packet.time for packet in flood)
    site.visitors(0, seconds, usual_rate)
    routine += scene.take()
    scene.packets += flood
    words = (
        f"{count} requests at {count / seconds:.0f}/s from {len(bots)} sources, {per_connection} a connection"
    )
    words += f", after {quiet:.0f} s of {usual_rate:.2g} visits/s"
    return Attack(attacker, site.server, words, site.port, site.port, routine=routine)


def random_names(origin: str, scene: Scene) -> Attack:
    """Queries that no cache can answer."""
    dice, victim, zone = scene.dice, pick_victim(scene), f"{scene.dice.word()}.example"
    attacker, sources = flood_sources(scene, origin)
    rate = dice.spread(100 if attacker else 600, 5000)  # a public server sees hundreds a second on any day
    count = min(int(rate * dice.spread(3, 40)), dice.count(1500, 4000))
    shortest = dice.choice((5, 8, 12, 16, 32))
    longest, prefix = shortest + dice.choice((0, 0, 8)), dice.choice(("", "", ".www"))
    sockets = [dice.randrange(1024, 65536) for _ in range(dice.choice((1, 8, count, count)))]
    answered_share, failing_share = dice.choice((1, 1, 1, dice.uniform(0.3, 1))), dice.choice((0, 0, 0, 0.5))
    for time, port in zip(dice.paced(count, rate), itertools.cycle(sockets)):
        client = attacker or scene.host_at(next(sources))
        name = f"{dice.word(shortest, longest)}{prefix}.{zone}"
        code = SERVER_FAILURE if dice.chance(failing_share) else NO_SUCH_NAME
        datagrams.look_up(scene, client, victim, time, dice.chance(answered_share), port, name, code)
    words = f"{count} random names ({origin}) at {rate:.0f}/s from {len(sockets)} ports"
    return Attack(attacker, victim, words, 53, 53)


VARIANTS: dict[str, Variant] = {
    "dos-http": partial(request_flood, (80, 80, 8080), False),
    "dos-https": partial(request_flood, (443, 443, 8443), False),
    "dos-web-keep-alive": partial(request_flood, (80, 443), True),
    "dos-dns-names": partial(random_names, "single"),
    "dos-dns-names-botnet": partial(random_names, "botnet"),
    "dos-dns-names-forged": partial(random_names, "forged"),
}
