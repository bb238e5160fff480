"""SSH: the cleartext start in full, and encrypted messages at the sizes that RFC 4253 gives them."""

from typing import NamedTuple

from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.tcp import Connection

SERVER_BANNERS = (
    b"SSH-2.0-OpenSSH_9.6p1 Ubuntu-3ubuntu13.5\r\n",
    b"SSH-2.0-OpenSSH_7.4\r\n",
    b"SSH-2.0-OpenSSH_8.4p1 Debian-5+deb11u3\r\n",
    b"SSH-2.0-dropbear_2022.83\r\n",
)
_CLIENTS = (
    "OpenSSH_9.6",
    "OpenSSH_8.2p1",
    "libssh_0.10.6",
    "libssh2_1.11.0",
    "paramiko_3.4.0",
    "Go",
    "PUTTY",
)
_KEXINIT, _NEWKEYS, _KEX_REQUEST, _KEX_REPLY = 20, 21, 30, 31
_SERVICE_BYTES = 17
_AUTH_REQUEST_BYTES = 27  # before the user name, the method and its fields


class Cipher(NamedTuple):
    name: str
    mac: str
    block: int
    tag: int
    clear_length: bool


_CIPHERS = (
    Cipher("chacha20-poly1305@openssh.com", "hmac-sha2-256", 8, 16, True),
    Cipher("chacha20-poly1305@openssh.com", "hmac-sha2-256", 8, 16, True),
    Cipher("aes256-gcm@openssh.com", "hmac-sha2-256", 16, 16, True),
    Cipher("aes128-ctr", "hmac-sha2-256-etm@openssh.com", 16, 32, True),
    Cipher("aes128-ctr", "hmac-sha2-256", 16, 32, False),
    Cipher("aes128-ctr", "hmac-sha1", 16, 20, False),
)
_EXCHANGES = (
    ("curve25519-sha256", 32, 32),
    ("sntrup761x25519-sha512", 1190, 1071),
    ("ecdh-sha2-nistp256", 65, 65),
)


def _clear(message: int, body: bytes = b"") -> bytes:
    padding = 4 + -(len(body) + 10) % 8
    return (len(body) + padding + 2).to_bytes(4) + bytes([padding, message]) + body + bytes(padding)


def _string(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


class Ssh:
    """One client program talking to one server."""

    port = 22
    most_tries = 6

    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._banner, self._client = dice.choice(SERVER_BANNERS), dice.choice(_CLIENTS)
        self._cipher = dice.choice(_CIPHERS)
        self._exchange, self._request_bytes, self._reply_bytes = dice.choice(_EXCHANGES)
        self._host_key_bytes = dice.choice((140, 210, 820))
        self._offers = dice.randint(4, 50), dice.randint(4, 30)
        self._failure_bytes = dice.choice((14, 24, 45, 53))  # it lists the methods that the server allows
        self._openssh = self._client.startswith("OpenSSH")
        self._asks_methods = self._openssh or self._client == "Go" or dice.chance(0.5)
        self._extensions = dice.chance(0.7)

    def sealed(self, size: int) -> bytes:
        """An encrypted packet with a payload of `size` bytes."""
        cipher = self._cipher
        padded = size + 5 + 4 * (not cipher.clear_length)
        padded += -padded % cipher.block
        if cipher.clear_length and not cipher.name.startswith("chacha20"):
            return _string(self._dice.randbytes(padded)) + self._dice.randbytes(cipher.tag)
        return self._dice.randbytes(padded + 4 * cipher.clear_length + cipher.tag)

    def _offer(self, spare_names: int) -> bytes:
        exchanges = ",".join([self._exchange] + ["diffie-hellman-group16-sha512"] * spare_names)
        name, mac = self._cipher.name, self._cipher.mac
        lists = (exchanges, "ssh-ed25519", name, name, mac, mac, "none", "none", "", "")
        body = b"".join(_string(names.encode()) for names in lists)
        return _clear(_KEXINIT, self._dice.randbytes(16) + body + bytes(5))

    def exchange_keys(self, connection: Connection) -> None:
        dice = self._dice
        connection.ask(f"SSH-2.0-{self._client}\r\n".encode()).answer(self._banner, dice.spread(0.003, 0.03))
        connection.ask(self._offer(self._offers[0])).answer(self._offer(self._offers[1]))
        connection.ask(_clear(_KEX_REQUEST, _string(dice.randbytes(self._request_bytes))))
        reply = _clear(_KEX_REPLY, _string(dice.randbytes(self._reply_bytes + self._host_key_bytes)))
        extensions = self.sealed(280) if self._extensions else b""
        connection.answer(reply + _clear(_NEWKEYS) + extensions, dice.spread(0.003, 0.05))

    def greet(self, connection: Connection) -> None:
        self.exchange_keys(connection)
        connection.ask(_clear(_NEWKEYS)).ask(self.sealed(_SERVICE_BYTES)).answer(self.sealed(_SERVICE_BYTES))
        if self._asks_methods:
            connection.ask(self.sealed(_AUTH_REQUEST_BYTES + 9)).answer(
                self.sealed(self._failure_bytes), 0.005
            )

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        size = _AUTH_REQUEST_BYTES + len(user) + len("password") + 5 + len(password)
        if self._openssh:  # it hides the password's length
            size += -(size + 5) % 64
        connection.ask(self.sealed(size)).answer(self.sealed(1 if right else self._failure_bytes), delay)

    def offer_keys(self, connection: Connection, refused: int) -> None:
        """A login by key, after some keys that the server does not know."""
        key_bytes = self._dice.choice((51, 407))
        for _ in range(refused):
            connection.ask(self.sealed(60 + key_bytes)).answer(self.sealed(self._failure_bytes), 0.003)
        connection.ask(self.sealed(60 + key_bytes)).answer(self.sealed(20 + key_bytes), 0.003)
        connection.ask(self.sealed(100 + 2 * key_bytes)).answer(self.sealed(1), 0.01)

    def work(self, connection: Connection) -> None:
        """Opens a channel and runs one command."""
        dice = self._dice
        connection.ask(self.sealed(24) + self.sealed(34)).answer(self.sealed(dice.choice((17, 600))), 0.05)
        connection.ask(self.sealed(dice.count(30, 400))).answer(self.sealed(9) + self.sealed(5))
        connection.answer(self.sealed(dice.count(12, 4000)), dice.spread(0.005, 1))
        connection.answer(self.sealed(25) + self.sealed(5) + self.sealed(5)).ask(self.sealed(5))

    def leave(self, connection: Connection) -> None:
        connection.ask(self.sealed(33))
