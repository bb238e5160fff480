"""Attacks that use up a server's connections."""

from functools import partial

from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim
from tools.corpus.traffic import web
from tools.corpus.traffic.dialogues import TELNET_OPTIONS
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.ssh import SERVER_BANNERS
from tools.corpus.traffic.tcp import Connection

_BANNERS = {
    21: b"220 Ready.\r\n",
    22: SERVER_BANNERS[1],
    23: TELNET_OPTIONS,
    25: b"220 mail.example ESMTP\r\n",
}
_PORTS = {"silent": (80, 443, 8080, 445, 5000), "banner": tuple(_BANNERS), "tls": (443, 443, 8443, 993)}
_PORTS |= {"tls-headers": (443, 443, 8443), "tls-body": (443, 443, 8443), "answered": (80, 8080, 443, 443)}
_SILENT = ("silent", "banner")
_HEADERS = b"GET /?%d HTTP/1.1\r\nHost: example.net\r\nUser-Agent: Mozilla/5.0\r\n"
_POST = b"POST /form HTTP/1.1\r\nHost: example.net\r\nContent-Length: 100000\r\n\r\n"
_MOST_DRIPS = 2500


def connection_flood(scene: Scene) -> Attack:
    """Whole handshakes, with no request, dropped at once."""
    dice, attacker, victim = scene.dice, pick_attacker(scene), pick_victim(scene)
    port, rate, count = dice.choice((80, 443, 22, 25, 8080)), dice.spread(100, 5000), dice.count(400, 2500)
    resets, capacity = dice.chance(0.5), dice.choice((1, 1, dice.uniform(0.3, 1)))
    for time in dice.paced(count, rate):
        connection = Connection(scene, attacker, victim, port, time)
        if not dice.chance(capacity):
            connection.knock(2)
        elif resets:
            connection.open().reset()
        else:
            connection.open().close()
    return Attack(attacker, victim, f"{count} empty connections at {rate:.0f}/s to port {port}", port, port)


def _begin(style: str, connection: Connection, tls: web.Tls, piecemeal: bool) -> None:
    if style == "banner":
        connection.answer(_BANNERS[connection.server.socket[1]], 0.005)
    elif style == "tls":
        tls.shake(connection)
    elif style.startswith("tls-"):
        tls.shake(connection).ask(web.sealed(connection.dice, connection.dice.randint(150, 260)))
    elif style == "answered":  # the server answers the headers, and still waits for the body
        encrypted = connection.server.socket[1] in web.TLS_PORTS
        early = web.response("200 OK" if piecemeal else "405 Not Allowed", 160)
        web.exchange(tls.shake(connection) if encrypted else connection, _POST, early, 0.002, encrypted)
    elif style == "post":
        connection.ask(_POST)
    elif style == "read":  # a whole request, whose answer stalls at the client's tiny window
        connection.ask(web.request(connection.dice)).client.window_closed = True
        connection.answer(web.response("200 OK", 100_000)[: connection.dice.count(200, 1500)], 0.002)
    elif style == "headers":
        headers = _HEADERS % connection.dice.randrange(2000)
        for part in headers.splitlines(keepends=True) if piecemeal else [headers]:
            connection.ask(part)


def _drip(style: str, connection: Connection) -> None:
    dice = connection.dice
    if connection.server.socket[1] in web.TLS_PORTS:
        connection.ask(web.sealed(dice, dice.count(1, 200) if style == "tls-body" else dice.randint(8, 30)))
    elif style == "headers":
        connection.ask(b"X-a: %d\r\n" % dice.randrange(5000))
    elif style == "read":
        connection.answer(b" " * dice.count(1, 100))
    else:
        connection.ask(dice.word(1, 8).encode())


def hold_open(style: str, scene: Scene, shared: bool = False) -> Attack:
    dice, attacker, victim = scene.dice, pick_attacker(scene), pick_victim(scene)
    port = dice.choice(_PORTS.get(style, (80, 80, 8080, 8000)))
    count, rate, tls = (
        dice.count(50, 400 if port in web.TLS_PORTS else 1000),
        dice.spread(3, 3000),
        web.Tls(dice, 2500),
    )
    drips = style not in _SILENT and (style != "tls" or dice.chance(0.5))
    if style == "tls" and not drips:  # any fewer are the same packets as a connection pool
        count, rate = dice.count(900, 1500), max(rate, 30)
    held = dice.spread(10, 150)
    end = count / rate + held
    interval = min(max(dice.spread(1, 15), count * held / _MOST_DRIPS), held / 2.5)
    capacity = dice.count(100, 1000) if drips and dice.chance(0.25) else count
    ending, piecemeal = dice.choice(("none", "none", "close", "reset", "server")), dice.chance(0.3)
    sources = [scene.remote() for _ in range(dice.count(3, count / 12))] if shared else [attacker]
    for index, time in enumerate(dice.paced(count, rate)):
        connection = Connection(scene, dice.choice(sources), victim, port, time)
        if index >= capacity:
            connection.knock(4)
            continue
        _begin(style, connection.open(), tls, piecemeal)
        while drips and connection.time + interval < end:
            _drip(style, connection.wait(interval))
        connection.wait(held if ending == "server" and not drips else max(end - connection.time, 0.05))
        if ending == "reset":
            connection.reset()
        elif ending != "none":
            connection.close(by_server=ending == "server")
    words = f"{count} connections ({style}) to port {port}, opened at {rate:.3g}/s and held {held:.0f} s"
    return Attack(None if shared else attacker, victim, f"{words}, from {len(sources)} sources", port, port)


def hold_open_together(scene: Scene) -> Attack:
    return hold_open(scene.dice.choice(("headers", "post", "tls-headers", "tls-body")), scene, shared=True)


VARIANTS: dict[str, Variant] = {
    "dos-connections": connection_flood,
    "dos-held-shared": hold_open_together,
    **{
        f"dos-held-{style}": partial(hold_open, style)
        for style in (
            "silent",
            "headers",
            "post",
            "read",
            "banner",
            "tls",
            "tls-headers",
            "tls-body",
            "answered",
        )
    },
}
