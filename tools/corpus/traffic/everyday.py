"""Unremarkable use of a network, which surrounds the attacks and the look-alikes."""

from tools.corpus.traffic import datagrams, web, wire
from tools.corpus.traffic.logins import LOGINS, USERS, sign_in
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.tcp import Connection

_LOGIN_AT = {
    21: "ftp", 22: "ssh", 23: "telnet", 25: "smtp", 110: "pop3", 143: "imap", 465: "smtps", 587: "smtp",
    993: "imaps", 995: "pop3s", 2222: "ssh", 2323: "telnet", 3306: "mysql", 3389: "rdp",
}  # fmt: skip


def use_service(connection: Connection) -> None:
    """An ordinary session on an open connection: whatever suits the port, else the web."""
    dice = connection.dice
    if name := _LOGIN_AT.get(connection.server.socket[1]):
        sign_in(connection, LOGINS[name](dice), dice.choice(USERS), dice.count(1, 3))
    else:
        web.fetch(connection, dice.count(1, 2)).end()


def visit(scene: Scene, client: Host, server: Host, port: int, time: float, trouble: float = 0.0) -> None:
    """One use of a server. `trouble` is the chance that it is too busy to answer at once, or at all."""
    dice = scene.dice
    troubled = dice.chance(trouble)
    if port == 53:
        datagrams.look_up(scene, client, server, time, answered=not troubled)
        return
    connection = Connection(scene, client, server, port, time)
    if troubled and dice.chance(0.4):
        connection.knock(dice.randint(2, 5))
    else:
        use_service(connection.open(dice.randint(2, 3) if troubled else 1))


def ping_a_few_times(scene: Scene, client: Host, server: Host, time: float) -> None:
    identifier, size = scene.dice.getrandbits(16) << 16, 56 if client.unix else 32
    for index in range(scene.dice.randint(1, 5)):
        request = datagrams.ping(
            scene, time + index, client.address, server.address, identifier + index, size
        )
        datagrams.pong(scene, server, request)


def set_clock(scene: Scene, client: Host, server: Host, time: float) -> None:
    request = wire.udp(time, (client.address, 123), (server.address, 123), datagrams.NTP_REQUEST)
    datagrams.reply(scene, server, datagrams.send(scene, request), b"\x24" + scene.dice.randbytes(47))


def office(scene: Scene, clients: list[Host], start: float, end: float, actions: int) -> None:
    """Clients that browse, read mail, log in, ping and set their clocks."""
    dice = scene.dice
    resolver, server = scene.local(), scene.local()
    sites = [scene.remote() for _ in range(dice.count(2, 30))]
    for _ in range(actions):
        client, time, action = dice.choice(clients), dice.uniform(start, end), dice.random()
        if action < 0.6:
            datagrams.look_up(scene, client, resolver, time)
            visit(scene, client, dice.choice(sites), dice.choice((443, 443, 80)), time + 0.1, trouble=0.01)
        elif action < 0.87:
            visit(scene, client, server, dice.choice((80, 80, 443, 22, 21, 25, 143, 993, 3306)), time)
        elif action < 0.9:
            Connection(scene, client, server, dice.choice((113, 8080, 445)), time).refused()
        elif action < 0.95:
            ping_a_few_times(scene, client, server, time)
        else:
            set_clock(scene, client, resolver, time)
