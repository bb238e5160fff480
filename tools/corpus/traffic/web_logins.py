"""Logins over HTTP and HTTPS."""

import struct
from base64 import b64encode

from tools.corpus.traffic import ber, web
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.tcp import Connection

_FORMS = (
    ("/login", web.FORM, "user={user}&password={password}"),
    ("/wp-login.php", web.FORM, "log={user}&pwd={password}&wp-submit=Log+In&testcookie=1"),
    ("/user/signin", web.FORM, "email={user}%40example.net&passwd={password}&remember=on"),
    ("/index.php", web.FORM, "token=5f1c09ab&username={user}&pass={password}"),
    ("/api/session", "application/json", '{{"username":"{user}","password":"{password}"}}'),
)
_REFUSALS = (
    "<p>Invalid username or password</p>",
    "<p>Login failed</p>",
    "<p>Anmeldung fehlgeschlagen</p>",
    "",
)
_PASSWORD_FIELD = '<form method="post"><input name="user"><input type="password" name="password"></form>'
_CALL = (
    '<?xml version="1.0"?><methodCall><methodName>wp.getUsersBlogs</methodName><params>'
    "<param><value><string>{user}</string></value></param>"
    "<param><value><string>{password}</string></value></param></params></methodCall>"
)
_FAULT = (
    '<?xml version="1.0"?><methodResponse><fault><value><struct><member><name>faultCode</name>'
    "<value><int>403</int></value></member><member><name>faultString</name><value><string>"
    "Incorrect username or password.</string></value></member></struct></value></fault></methodResponse>"
)
_RESULT = (
    '<?xml version="1.0"?><methodResponse><params><param><value>1</value></param></params></methodResponse>'
)
_NTLM, _NTLM_FLAGS = b"NTLMSSP\0", 0xE2888215
_SPNEGO_OID, _NTLM_OID = bytes.fromhex("06062b0601050502"), bytes.fromhex("060a2b06010401823702020a")


class WebLogin:
    """What all the schemes share. With `tls`, only the sizes of the messages show."""

    most_tries = 100

    def __init__(self, dice: Dice, tls: bool = False) -> None:
        self.port = dice.choice((443, 443, 8443) if tls else (80, 80, 8080, 8000))
        self._dice, self._tls = dice, web.Tls(dice) if tls else None
        self._agent, self._page_bytes = dice.choice(web.AGENTS), dice.count(100, 3000)
        self._path, self._looks_first = dice.choice(("/admin/", "/manager/html", "/")), dice.chance(0.4)

    def _request(self, headers: str = "", body: str = "", content_type: str = web.FORM) -> bytes:
        return web.request(self._dice, self._path, headers, body, content_type, self._agent)

    def _exchange(
        self, connection: Connection, request: bytes, response: bytes, delay: float = 0.002
    ) -> None:
        web.exchange(connection, request, response, delay, encrypted=bool(self._tls))

    def _page(self) -> bytes:
        return web.response("200 OK", self._dice.count(100, 4000))

    def _prompt(self) -> bytes:
        return web.response("401 Unauthorized", self._page_bytes, 'WWW-Authenticate: Basic realm="staff"\r\n')

    def challenge(self, connection: Connection) -> None:
        """A request with no password, answered by a form or by a 401."""
        self._exchange(connection, self._request(), self._prompt())

    def greet(self, connection: Connection) -> None:
        if self._tls:
            self._tls.shake(connection)
        if self._looks_first:
            self.challenge(connection)

    def work(self, connection: Connection) -> None:
        self._exchange(connection, web.request(self._dice, agent=self._agent), self._page())

    def leave(self, connection: Connection) -> None:
        """HTTP has no farewell."""


class Basic(WebLogin):
    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        header = f"Authorization: Basic {b64encode(f'{user}:{password}'.encode()).decode()}\r\n"
        self._exchange(connection, self._request(header), self._page() if right else self._prompt(), delay)


class Form(WebLogin):
    def __init__(self, dice: Dice, tls: bool = False, status: str | None = None) -> None:
        super().__init__(dice, tls)
        self._path, self._content_type, self._body = dice.choice(_FORMS)
        status = status or dice.choice(("200 OK", "401 Unauthorized", "403 Forbidden"))
        self._welcome = web.response("302 Found", 0, "Location: /home\r\nSet-Cookie: session=1\r\n")
        self._refusal = web.response(status, self._page_bytes, text=dice.choice(_REFUSALS) + _PASSWORD_FIELD)
        if self._content_type != web.FORM:
            self._welcome = web.response("200 OK", 0, "Set-Cookie: session=1\r\n", '{"token":"5f1c09ab77e2"}')
            self._refusal = web.response(status, 0, text='{"error":"invalid credentials"}')

    def _prompt(self) -> bytes:
        return web.response("200 OK", self._page_bytes, text=_PASSWORD_FIELD)

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        request = self._request("", self._body.format(user=user, password=password), self._content_type)
        self._exchange(connection, request, self._welcome if right else self._refusal, delay)


class XmlRpc(WebLogin):
    def __init__(self, dice: Dice) -> None:
        super().__init__(dice)
        self._path, self._looks_first = "/xmlrpc.php", False

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        request = self._request("", _CALL.format(user=user, password=password), "text/xml")
        self._exchange(
            connection, request, web.response("200 OK", 0, text=_RESULT if right else _FAULT), delay
        )


def _ntlm_proof(dice: Dice, user: str) -> bytes:
    """The AUTHENTICATE_MESSAGE of MS-NLMP: responses, domain, user, workstation and session key."""
    names = (name.encode("utf-16-le") for name in ("EXAMPLE", user, "DESK"))
    parts, table, offset = [bytes(24), dice.randbytes(120), *names, dice.randbytes(16)], b"", 64
    for part in parts:
        table += struct.pack("<HHI", len(part), len(part), offset)
        offset += len(part)
    return _NTLM + struct.pack("<I", 3) + table + struct.pack("<I", _NTLM_FLAGS) + b"".join(parts)


class Ntlm(WebLogin):
    """Under its own scheme or under Negotiate, where it may be wrapped in SPNEGO."""

    def __init__(self, dice: Dice) -> None:
        super().__init__(dice)
        self.port, self._path = dice.choice(((5985, "/wsman"), (80, "/ews/"), (8080, "/")))
        self._scheme = dice.choice(("Negotiate", "Negotiate", "Negotiate", "NTLM"))
        self._wrapped = self._scheme == "Negotiate" and dice.chance(0.4)

    def _prompt(self, token: str = "") -> bytes:
        return web.response("401 Unauthorized", 0, f"WWW-Authenticate: {token or self._scheme}\r\n")

    def _token(self, message: bytes, first: bool = False) -> str:
        if self._wrapped:
            offer = ber.element(ber.SEQUENCE, _NTLM_OID) * first
            body = ber.fields({0: offer, 2: ber.element(ber.OCTETS, message)})
            message = ber.element(ber.CONTEXT | (not first), body)
            message = ber.element(ber.APPLICATION, _SPNEGO_OID, message) if first else message
        return f"{self._scheme} {b64encode(message).decode()}"

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        hello = self._token(_NTLM + struct.pack("<II16x", 1, _NTLM_FLAGS), first=True)
        challenge = _NTLM + struct.pack("<I8xI8s16x", 2, _NTLM_FLAGS, self._dice.randbytes(8))
        self._exchange(
            connection, self._request(f"Authorization: {hello}\r\n"), self._prompt(self._token(challenge))
        )
        proof = self._request(f"Authorization: {self._token(_ntlm_proof(self._dice, user))}\r\n")
        self._exchange(connection, proof, self._page() if right else self._prompt(), delay)
