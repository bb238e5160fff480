"""Services that ask for a password, behind one interface."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from tools.corpus.traffic import web
from tools.corpus.traffic.databases import Ldap, Mysql, Postgres
from tools.corpus.traffic.dialogues import ftp, imap, pop3, redis, smtp, telnet, under_tls
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.ssh import Ssh
from tools.corpus.traffic.tcp import Connection
from tools.corpus.traffic.web_logins import Basic, Form, Ntlm, XmlRpc

USERS = ("root", "admin", "test", "oracle", "user", "ubuntu", "alice", "bob", "mchen", "backup", "deploy")


class Login(Protocol):
    port: int
    most_tries: int
    """How many wrong passwords one connection can carry."""

    def greet(self, connection: Connection) -> None: ...
    def attempt(
        self, connection: Connection, user: str, password: str, right: bool, delay: float
    ) -> None: ...
    def work(self, connection: Connection) -> None: ...
    def leave(self, connection: Connection) -> None: ...


class Rdp:
    """Remote Desktop with network-level authentication: NTLM inside TLS."""

    port = 3389
    most_tries = 1

    def __init__(self, dice: Dice) -> None:
        self._tls = web.Tls(dice)

    def greet(self, connection: Connection) -> None:
        connection.ask(bytes.fromhex("030000130ee000000000000100080003000000"))
        connection.answer(bytes.fromhex("030000130ed00000123400021f080002000000"), 0.003)
        self._tls.shake(connection)

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        dice = connection.dice
        connection.ask(web.sealed(dice, 57)).answer(web.sealed(dice, 250))
        connection.ask(web.sealed(dice, 560 + 2 * len(user)))
        connection.answer(web.sealed(dice, 60 if right else 15), min(delay, 0.05))

    def work(self, connection: Connection) -> None:
        dice = connection.dice
        for _ in range(dice.count(10, 60)):
            connection.ask(web.sealed(dice, dice.count(20, 500))).answer(
                web.sealed(dice, dice.count(50, 8000))
            )
            connection.wait(dice.spread(0.01, 1))

    def leave(self, connection: Connection) -> None:
        """The client just disconnects."""


LOGINS: dict[str, Callable[[Dice], Login]] = {
    "ftp": ftp,
    "telnet": telnet,
    "pop3": pop3,
    "imap": imap,
    "smtp": smtp,
    "http-basic": Basic,
    "http-form": Form,
    "http-form-200": partial(Form, status="200 OK"),
    "http-ntlm": Ntlm,
    "xml-rpc": XmlRpc,
    "https-form": partial(Form, tls=True),
    "https-basic": partial(Basic, tls=True),
    "ssh": Ssh,
    "imaps": partial(under_tls, imap, 993),
    "pop3s": partial(under_tls, pop3, 995),
    "smtps": partial(under_tls, smtp, 465),
    "rdp": Rdp,
    "mysql": Mysql,
    "postgresql": Postgres,
    "ldap": Ldap,
    "redis": redis,
}


def sign_in(connection: Connection, login: Login, user: str, commands: int = 1, password: str = "") -> None:
    """A whole session with the right password, on an open connection."""
    login.greet(connection)
    login.attempt(
        connection, user, password or connection.dice.word(8, 12), True, connection.dice.spread(0.001, 0.1)
    )
    for _ in range(commands):
        login.work(connection)
    login.leave(connection)
    connection.end()


def sign_in_after_typos(
    scene: Scene,
    client: Host,
    server: Host,
    login: Login,
    time: float,
    typos: int,
    user: str,
    gives_up: bool = False,
) -> None:
    """A person who tries again, on the same connection or a new one, until the password is right."""
    dice = scene.dice
    answers, tries = [False] * typos + [True] * (not gives_up), min(dice.choice((1, 3)), login.most_tries)
    delay = dice.choice((0.01, dice.uniform(1, 4)))
    for first in range(0, len(answers), tries):
        connection = Connection(scene, client, server, login.port, time).open()
        login.greet(connection)
        for right in answers[first : first + tries]:
            connection.wait(dice.spread(1, 8) * (tries > 1))
            password = password_of(user) if right else dice.word(6, 12)
            login.attempt(connection, user, password, right, 0.01 if right else delay)
        for _ in range(dice.count(1, 6) if right else 0):
            login.work(connection.wait(dice.spread(0.01, 5)))
        connection.end()
        time = connection.time + dice.spread(1, 15)


def password_of(user: str) -> str:
    return Dice(user).word(8, 12)
