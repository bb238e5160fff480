"""HTTP and TLS."""

import struct

from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.tcp import Connection

TLS_PORTS = (443, 8443, 465, 636, 993, 995)
_CHANGE_CIPHER, _HANDSHAKE, _APPLICATION_DATA = 20, 22, 23
_CLIENT_HELLO, _SERVER_HELLO, _SERVER_HELLO_DONE, _CLIENT_KEY_EXCHANGE = 1, 2, 14, 16
# What follows a hello's random bytes: an empty session id, cipher suites and no compression.
_OFFER = bytes.fromhex("00 0004 1301 c02f 0100")
_CHOICE_1_2, _CHOICE_1_3 = bytes.fromhex("00 c02f 00"), bytes.fromhex("00 1301 00")
_VERSION_1_3, _PADDING = bytes.fromhex("002b 0002 0304"), b"\0\x15"
_RECORD_BYTES = 16384
FORM = "application/x-www-form-urlencoded"
AGENTS = (
    "curl/8.5.0",
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/4.0",
)


def request(
    dice: Dice,
    path: str | None = None,
    headers: str = "",
    body: str = "",
    content_type: str = FORM,
    agent: str = "",
) -> bytes:
    method, path = "POST" if body else "GET", path or f"/{dice.word()}"
    if body:
        headers += f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
    headers += f"User-Agent: {agent or dice.choice(AGENTS)}\r\n"
    return f"{method} {path} HTTP/1.1\r\nHost: example.net\r\n{headers}\r\n{body}".encode()


def response(status: str, size: int, headers: str = "", text: str = "") -> bytes:
    body = text.ljust(size)
    head = f"HTTP/1.1 {status}\r\nServer: nginx\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def _record(kind: int, body: bytes) -> bytes:
    return struct.pack("!BHH", kind, 0x0303, len(body)) + body


def _handshake(message: int, body: bytes = b"") -> bytes:
    return _record(_HANDSHAKE, bytes([message]) + len(body).to_bytes(3) + body)


def _hello(dice: Dice, message: int, ciphers: bytes, padding: int, extensions: bytes = b"") -> bytes:
    """Padding stands in for key shares, names and certificates."""
    extensions += _PADDING + padding.to_bytes(2) + bytes(padding)
    return _handshake(
        message, b"\3\3" + dice.randbytes(32) + ciphers + len(extensions).to_bytes(2) + extensions
    )


def sealed(dice: Dice, size: int) -> bytes:
    """TLS records that carry `size` bytes."""
    sizes = (min(_RECORD_BYTES, size - offset) for offset in range(0, size, _RECORD_BYTES))
    return b"".join(_record(_APPLICATION_DATA, dice.randbytes(part + 17)) for part in sizes)


class Tls:
    """One client's and server's handshake, whose sizes are the same on every connection."""

    def __init__(self, dice: Dice, largest_certificate: int = 5000) -> None:
        self._offer_bytes = dice.choice((140, 230, 459, 459, 1700))
        self._certificate_bytes = dice.count(800, largest_certificate)
        self._modern = dice.chance(0.65)

    def shake(self, connection: Connection) -> Connection:
        dice, change = connection.dice, _record(_CHANGE_CIPHER, b"\1")
        connection.ask(_hello(dice, _CLIENT_HELLO, _OFFER, self._offer_bytes))
        if self._modern:
            hello = _hello(dice, _SERVER_HELLO, _CHOICE_1_3, 68, _VERSION_1_3)
            connection.answer(hello + change + sealed(dice, self._certificate_bytes), 0.002)
            return connection.ask(change + sealed(dice, 52)).answer(sealed(dice, 233) + sealed(dice, 233))
        hello = _hello(dice, _SERVER_HELLO, _CHOICE_1_2, self._certificate_bytes)
        connection.answer(hello + _handshake(_SERVER_HELLO_DONE), 0.002)
        finished = change + _record(_HANDSHAKE, dice.randbytes(40))
        return connection.ask(
            _handshake(_CLIENT_KEY_EXCHANGE, b"\x20" + dice.randbytes(32)) + finished
        ).answer(finished)


def exchange(
    connection: Connection, request: bytes, response: bytes, delay: float, encrypted: bool
) -> Connection:
    if encrypted:
        request, response = sealed(connection.dice, len(request)), sealed(connection.dice, len(response))
    return connection.ask(request).answer(response, delay)


def fetch(connection: Connection, requests: int = 1, largest: int = 8000) -> Connection:
    """Web requests on an open connection, under TLS if the port calls for it."""
    dice = connection.dice
    encrypted = connection.server.socket[1] in TLS_PORTS
    if encrypted:
        Tls(dice).shake(connection)
    for index in range(requests):
        connection.wait(dice.spread(0.002, 2) if index else 0)
        size, thinking = dice.count(60, largest), dice.spread(0.0005, 0.2)
        if encrypted:
            connection.ask(sealed(dice, dice.count(80, 1200))).answer(sealed(dice, size), thinking)
        else:
            status = dice.choices(("200 OK", "302 Found", "404 Not Found", "403 Forbidden"), (90, 5, 4, 1))[0]
            connection.ask(request(dice)).answer(response(status, size), thinking)
    return connection
