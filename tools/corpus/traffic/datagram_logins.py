"""Services that check a secret in a datagram or two: SNMP, SIP and Kerberos."""

import hashlib
from collections.abc import Callable
from ipaddress import ip_address
from typing import Protocol

from tools.corpus.traffic import ber, datagrams, wire
from tools.corpus.traffic.ber import APPLICATION, CONTEXT, OCTETS, SEQUENCE, element, fields, integer
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.tcp import Connection

_SNMP_GET, _SNMP_RESPONSE = CONTEXT, CONTEXT | 2
_SYSTEM_DESCRIPTION = element(ber.OID, bytes.fromhex("2b06010201010100"))
_AS_REQ, _AS_REP, _KRB_ERROR = 10, 11, 30
_UNKNOWN_PRINCIPAL, _PREAUTH_FAILED, _PREAUTH_REQUIRED = 6, 24, 25
_ENCRYPTED_TIMESTAMP, _PAC_REQUEST, _AES_256 = 2, 128, 18
_REALM = element(ber.TEXT, b"EXAMPLE.NET")


class Channel:
    """A client's questions to one server, each after the last answer."""

    def __init__(
        self, scene: Scene, client: Host, server: Host, time: float, source_port: int | None
    ) -> None:
        """Without a `source_port`, each question comes from a new one."""
        self.scene, self.client, self.server, self.time = scene, client, server, time
        self.source_port = source_port

    def exchange(self, port: int, question: bytes, answer: bytes) -> None:
        source = self.client.address, self.source_port or next(self.client.ports)
        sent = datagrams.send(self.scene, wire.udp(self.time, source, (self.server.address, port), question))
        if answer:
            self.time = datagrams.reply(self.scene, self.server, sent, answer, 0.001).time
        self.time += self.scene.lag(self.client)


class DatagramLogin(Protocol):
    port: int

    def attempt(self, channel: Channel, user: str, password: str, right: bool) -> None: ...


class Snmp:
    """An agent ignores a request whose community is wrong."""

    port = 161

    def __init__(self, dice: Dice) -> None:
        self._dice, self._version = dice, dice.choice((0, 1, 1))

    def attempt(self, channel: Channel, user: str, password: str, right: bool) -> None:
        number = integer(self._dice.getrandbits(30))

        def message(kind: int, value: bytes) -> bytes:
            bindings = element(SEQUENCE, element(SEQUENCE, _SYSTEM_DESCRIPTION, value))
            unit = element(kind, number, integer(0), integer(0), bindings)
            return element(SEQUENCE, integer(self._version), element(OCTETS, password.encode()), unit)

        answer = message(_SNMP_RESPONSE, element(OCTETS, self._dice.word(5, 200).encode())) if right else b""
        channel.exchange(self.port, message(_SNMP_GET, element(ber.NULL)), answer)


class Sip:
    """REGISTER with digest authentication."""

    def __init__(self, dice: Dice) -> None:
        self._dice, self.port = dice, dice.choice((5060, 5060, 5060, 5080))
        self._refusal = dice.choice(("403 Forbidden", "403 Forbidden", "401 Unauthorized"))
        self._keeps_nonce, self._nonce = dice.chance(0.3), ""
        self._sequence = 0

    def _challenge(self) -> str:
        if not (self._nonce and self._keeps_nonce):
            self._nonce = self._dice.randbytes(8).hex()
        return f'WWW-Authenticate: Digest algorithm=MD5, realm="example.net", nonce="{self._nonce}"\r\n'

    def _register(self, channel: Channel, user: str, call: str, credentials: str, status: str) -> None:
        self._sequence += 1
        client = ip_address(channel.client.address)
        shared = (
            f"Via: SIP/2.0/UDP {client if client.version == 4 else f'[{client}]'}"
            f";branch=z9hG4bK{self._dice.randbytes(5).hex()};rport\r\n"
            f"From: <sip:{user}@example.net>;tag={call[:8]}\r\nTo: <sip:{user}@example.net>\r\n"
            f"Call-ID: {call}\r\nCSeq: {self._sequence} REGISTER\r\n"
        )
        challenge, end = self._challenge() if status.startswith("401") else "", "Content-Length: 0\r\n\r\n"
        request = f"REGISTER sip:example.net SIP/2.0\r\n{shared}Max-Forwards: 70\r\n{credentials}{end}"
        channel.exchange(
            self.port, request.encode(), f"SIP/2.0 {status}\r\n{shared}{challenge}{end}".encode()
        )

    def attempt(self, channel: Channel, user: str, password: str, right: bool) -> None:
        channel.source_port = channel.source_port or next(channel.client.ports)
        call = self._dice.randbytes(10).hex()
        if not (self._nonce and self._keeps_nonce):
            self._register(channel, user, call, "", "401 Unauthorized")
        proof = hashlib.sha256(f"{user}:{password}:{self._nonce}".encode()).hexdigest()[:32]
        credentials = (
            f'Authorization: Digest username="{user}", realm="example.net", nonce="{self._nonce}", '
            f'uri="sip:example.net", response="{proof}", algorithm=MD5\r\n'
        )
        self._register(channel, user, call, credentials, "200 OK" if right else self._refusal)


def _principal(*names: str) -> bytes:
    parts = (element(ber.TEXT, name.encode()) for name in names)
    return fields({0: integer(len(names)), 1: element(SEQUENCE, *parts)})


_TICKET_SERVICE, _MOMENT = _principal("krbtgt", "EXAMPLE.NET"), element(ber.TIME, b"20231114221320Z")


class Kerberos:
    """The exchange with the authentication service (RFC 4120), over UDP or TCP."""

    port = 88

    def __init__(self, dice: Dice) -> None:
        self._dice, self._over_tcp, self._asks_first = dice, dice.chance(0.4), dice.chance(0.7)
        self.unknown_share = 0.0
        """How many of the refused user names do not exist."""

    def _encrypted(self, size: int) -> bytes:
        return fields({0: integer(_AES_256), 2: element(OCTETS, self._dice.randbytes(size))})

    def _request(self, user: str, with_proof: bool) -> bytes:
        proof = fields({1: integer(_ENCRYPTED_TIMESTAMP), 2: element(OCTETS, self._encrypted(56))})
        wish = fields({1: integer(_PAC_REQUEST), 2: element(OCTETS, fields({0: b"\1\1\xff"}))})
        body = {0: element(ber.BITS, bytes.fromhex("0040810010")), 1: _principal(user), 2: _REALM}
        body |= {3: _TICKET_SERVICE, 5: _MOMENT, 7: integer(self._dice.getrandbits(31))}
        body |= {8: element(SEQUENCE, integer(_AES_256))}
        preauthentication = element(SEQUENCE, proof * with_proof, wish)
        message = {1: integer(5), 2: integer(_AS_REQ), 3: preauthentication, 4: fields(body)}
        return element(APPLICATION | _AS_REQ, fields(message))

    def _error(self, code: int) -> bytes:
        message = {0: integer(5), 1: integer(_KRB_ERROR), 4: _MOMENT, 5: integer(self._dice.randrange(10**6))}
        message |= {6: integer(code), 9: _REALM, 10: _TICKET_SERVICE}
        return element(APPLICATION | _KRB_ERROR, fields(message))

    def _ticket(self, user: str) -> bytes:
        ticket = fields({0: integer(5), 1: _REALM, 2: _TICKET_SERVICE, 3: self._encrypted(900)})
        message = {0: integer(5), 1: integer(_AS_REP), 3: _REALM, 4: _principal(user)}
        message |= {5: element(APPLICATION | 1, ticket), 6: self._encrypted(280)}
        return element(APPLICATION | _AS_REP, fields(message))

    def _exchange(self, channel: Channel, question: bytes, answer: bytes) -> None:
        if not self._over_tcp:
            channel.exchange(self.port, question, answer)
            return
        connection = Connection(channel.scene, channel.client, channel.server, self.port, channel.time).open()
        connection.ask(len(question).to_bytes(4) + question)
        connection.answer(len(answer).to_bytes(4) + answer, 0.001).end()
        channel.time = connection.time

    def attempt(self, channel: Channel, user: str, password: str, right: bool) -> None:
        if not right and self._dice.chance(self.unknown_share):
            self._exchange(
                channel, self._request(user, not self._asks_first), self._error(_UNKNOWN_PRINCIPAL)
            )
            return
        if self._asks_first:
            self._exchange(channel, self._request(user, False), self._error(_PREAUTH_REQUIRED))
        answer = self._ticket(user) if right else self._error(_PREAUTH_FAILED)
        self._exchange(channel, self._request(user, True), answer)


DATAGRAM_LOGINS: dict[str, Callable[[Dice], DatagramLogin]] = {"snmp": Snmp, "sip": Sip, "kerberos": Kerberos}
