"""Services that ask for a password, behind one interface."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Protocol

from tools.corpus.traffic import web
from tools.corpus.traffic.dialogues import ftp, imap, pop3, smtp, telnet, under_tls
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.ssh import Ssh
from tools.corpus.traffic.tcp import Connection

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


class WebLogin:
    """HTTP basic authentication, or a form."""

    most_tries = 100

    def __init__(self, dice: Dice, form: bool) -> None:
        self.port = dice.choice((80, 80, 8080, 8000))
        self._form, self._page_bytes = form, dice.count(100, 3000)
        self._path = dice.choice(("/login", "/wp-login.php", "/admin/", "/user/signin"))
        self._form_status = dice.choice(("200 OK", "200 OK", "401 Unauthorized", "403 Forbidden"))
        self._snapshots_first = dice.chance(0.4)

    def _refusal(self) -> bytes:
        if self._form:
            return web.response(
                self._form_status, self._page_bytes, text="<p>Invalid username or password</p>"
            )
        return web.response("401 Unauthorized", self._page_bytes, 'WWW-Authenticate: Basic realm="staff"\r\n')

    def challenge(self, connection: Connection) -> None:
        """A request with no password, answered by the form or by a 401."""
        page = web.response("200 OK", self._page_bytes) if self._form else self._refusal()
        connection.ask(web.request(connection.dice, self._path)).answer(page, 0.002)

    def greet(self, connection: Connection) -> None:
        if self._snapshots_first:
            self.challenge(connection)

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        if self._form:
            connection.ask(web.request(connection.dice, self._path, body=f"user={user}&password={password}"))
            welcome = web.response("302 Found", 0, "Location: /home\r\nSet-Cookie: session=1\r\n")
        else:
            header = f"Authorization: Basic {b64encode(f'{user}:{password}'.encode()).decode()}\r\n"
            connection.ask(web.request(connection.dice, self._path, header))
            welcome = web.response("200 OK", connection.dice.count(100, 4000))
        connection.answer(welcome if right else self._refusal(), delay)

    def work(self, connection: Connection) -> None:
        connection.ask(web.request(connection.dice)).answer(
            web.response("200 OK", connection.dice.count(100, 4000))
        )

    def leave(self, connection: Connection) -> None:
        """HTTP has no farewell."""


class Mysql:
    port = 3306
    most_tries = 1

    def __init__(self, dice: Dice) -> None:
        self._attribute_bytes = dice.choice((0, 60, 130))

    @staticmethod
    def _message(number: int, body: bytes) -> bytes:
        return len(body).to_bytes(3, "little") + bytes([number]) + body

    def greet(self, connection: Connection) -> None:
        body = b"\x0a8.0.36\0" + connection.dice.randbytes(44) + b"mysql_native_password\0"
        connection.answer(self._message(0, body), 0.0003)

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        proof = b"\x14" + connection.dice.randbytes(20) + b"mysql_native_password\0"
        body = b"\x85\xa6\x0f\0\0\0\0\1\x21" + bytes(23) + user.encode() + b"\0" + proof
        denial = (
            b"\xff\x15\x04#28000Access denied for user '%s'@'client' (using password: YES)" % user.encode()
        )
        connection.ask(self._message(1, body + bytes(self._attribute_bytes)))
        connection.answer(self._message(2, b"\0\0\0\2\0\0\0" if right else denial), min(delay, 0.01))

    def work(self, connection: Connection) -> None:
        dice = connection.dice
        connection.ask(self._message(0, b"\3SELECT " + dice.word(1, 120).encode()))
        connection.answer(
            self._message(1, b"\1") + self._message(2, dice.blob(50, 3000)), dice.spread(0.0002, 0.02)
        )

    def leave(self, connection: Connection) -> None:
        connection.ask(self._message(0, b"\1"))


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
    "http-basic": partial(WebLogin, form=False),
    "http-form": partial(WebLogin, form=True),
    "ssh": Ssh,
    "imaps": partial(under_tls, imap, 993),
    "pop3s": partial(under_tls, pop3, 995),
    "smtps": partial(under_tls, smtp, 465),
    "rdp": Rdp,
    "mysql": Mysql,
}


def sign_in(connection: Connection, login: Login, user: str, commands: int = 1) -> None:
    """A whole session with the right password, on an open connection."""
    login.greet(connection)
    login.attempt(connection, user, connection.dice.word(8, 12), True, connection.dice.spread(0.001, 0.1))
    for _ in range(commands):
        login.work(connection)
    login.leave(connection)
    connection.end()
