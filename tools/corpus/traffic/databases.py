"""Logins to databases and directories."""

import hashlib

from tools.corpus.traffic import ber
from tools.corpus.traffic.ber import APPLICATION, OCTETS, SEQUENCE, element, integer
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.tcp import Connection

_BIND, _BOUND, _SIMPLE_PASSWORD, _UNBIND = APPLICATION, APPLICATION | 1, 0x80, 0x42
_WHO_AM_I, _INVALID_CREDENTIALS = element(APPLICATION | 23, element(0x80, b"1.3.6.1.4.1.4203.1.11.3")), 49
_EXTENDED_RESPONSE = APPLICATION | 24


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


class Ldap:
    port, most_tries = 389, 100

    def __init__(self, dice: Dice) -> None:
        self._base = f"ou={dice.word()},dc=example,dc=net"

    @staticmethod
    def _exchange(connection: Connection, request: bytes, answer: int, code: int, delay: float) -> None:
        result = element(answer, integer(code, ber.ENUMERATED), element(OCTETS), element(OCTETS))
        connection.ask(element(SEQUENCE, integer(1), request)).answer(
            element(SEQUENCE, integer(1), result), delay
        )

    def greet(self, connection: Connection) -> None:
        """The client speaks first, with its password."""

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        name = element(OCTETS, f"uid={user},{self._base}".encode())
        request = element(_BIND, integer(3), name, element(_SIMPLE_PASSWORD, password.encode()))
        self._exchange(connection, request, _BOUND, 0 if right else _INVALID_CREDENTIALS, min(delay, 0.05))

    def work(self, connection: Connection) -> None:
        self._exchange(connection, _WHO_AM_I, _EXTENDED_RESPONSE, 0, 0.001)

    def leave(self, connection: Connection) -> None:
        connection.ask(element(SEQUENCE, integer(1), element(_UNBIND)))


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + (len(body) + 4).to_bytes(4) + body


class Postgres:
    """PostgreSQL or PgBouncer, with a cleartext or salted password."""

    most_tries = 1

    def __init__(self, dice: Dice) -> None:
        self.port, self._refusal = dice.choice((
            (5432, b"SFATAL\0VFATAL\0C28P01\0Mpassword authentication failed for user\0\0"),
            (6432, b"SFATAL\0C08P01\0Mpassword authentication failed\0\0"),
        ))  # fmt: skip
        self._salted, self._asks_for_tls = dice.chance(0.7), dice.chance(0.5)

    def greet(self, connection: Connection) -> None:
        if self._asks_for_tls:
            connection.ask(_message(b"", (80877103).to_bytes(4))).answer(b"N")

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        salt, proof = connection.dice.randbytes(4), password
        if self._salted:
            proof = "md5" + hashlib.sha256(password.encode() + salt).hexdigest()[:32]
        connection.ask(_message(b"", b"\0\3\0\0user\0%s\0database\0shop\0\0" % user.encode()))
        connection.answer(_message(b"R", b"\0\0\0\5" + salt if self._salted else b"\0\0\0\3"), 0.002)
        welcome = _message(b"R", bytes(4)) + _message(b"Z", b"I")
        connection.ask(_message(b"p", proof.encode() + b"\0"))
        connection.answer(welcome if right else _message(b"E", self._refusal), min(delay, 0.02))

    def work(self, connection: Connection) -> None:
        connection.ask(_message(b"Q", b"SELECT %s\0" % connection.dice.word(1, 120).encode()))
        connection.answer(_message(b"D", connection.dice.blob(20, 1400)) + _message(b"Z", b"I"), 0.002)

    def leave(self, connection: Connection) -> None:
        connection.ask(_message(b"X", b""))
