"""Logins that are conducted in lines of text."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace

from tools.corpus.traffic import web
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.tcp import Connection

TELNET_OPTIONS = b"\xff\xfd\x18\xff\xfd\x20\xff\xfd\x23\xff\xfd\x27"
TELNET_AGREEMENT = b"\xff\xfb\x18\xff\xfc\x20\xff\xfc\x23\xff\xfc\x27"

Turn = tuple[str, str]
"""What the client says, then the server. Either may be empty."""


@dataclass
class Dialogue:
    """A line-based login. With `tls`, only the sizes of its lines show."""

    port: int
    greeting: tuple[Turn, ...]
    prompts: tuple[Turn, ...]
    secret: str
    accepted: str
    rejected: str
    command: str
    outcome: str
    farewell: Turn
    most_tries: int = 1000
    tls: web.Tls | None = None

    def _say(self, connection: Connection, turn: Turn, delay: float = 0.0) -> None:
        said, heard = (text.encode("latin-1") for text in turn)
        if self.tls:
            said, heard = web.sealed(connection.dice, len(said)), web.sealed(connection.dice, len(heard))
        connection.ask(said).answer(heard, delay)

    def greet(self, connection: Connection) -> None:
        if self.tls:
            self.tls.shake(connection)
        for turn in self.greeting:
            self._say(connection, turn, 0.002)

    def attempt(self, connection: Connection, user: str, password: str, right: bool, delay: float) -> None:
        plain = {
            "user": user,
            "password": password,
            "length": str(len(password)),
            "both": f"\0{user}\0{password}",
        }
        fields = plain | {f"{name}64": b64encode(text.encode()).decode() for name, text in plain.items()}
        for said, heard in self.prompts:
            self._say(connection, (said.format(**fields), heard.format(**fields)))
        self._say(
            connection, (self.secret.format(**fields), self.accepted if right else self.rejected), delay
        )

    def work(self, connection: Connection) -> None:
        listing = "".join(
            f"{connection.dice.word(8, 40)}\r\n" for _ in range(connection.dice.count(1, 60) - 1)
        )
        self._say(connection, (self.command, self.outcome.format(listing)), 0.005)

    def leave(self, connection: Connection) -> None:
        self._say(connection, self.farewell)


def ftp(dice: Dice) -> Dialogue:
    banner, prompt, rejected = dice.choice((
        ("220 (vsFTPd 3.0.5)", "331 Please specify the password.", "530 Login incorrect."),
        ("220 ProFTPD Server (Debian)", "331 Password required for {user}", "530 Login incorrect."),
        ("220 Microsoft FTP Service", "331 Password required", "530 User cannot log in."),
        ("220-Welcome\r\n220 Ready.", "331 Username ok, send password.", "530 Authentication failed."),
    ))  # fmt: skip
    return Dialogue(
        port=21,
        greeting=(("", banner + "\r\n"),),
        prompts=(("USER {user}\r\n", prompt + "\r\n"),),
        secret="PASS {password}\r\n",
        accepted="230 Login successful.\r\n",
        rejected=rejected + "\r\n",
        command="PWD\r\n",
        outcome='257 "/" is the current directory\r\n',
        farewell=("QUIT\r\n", "221 Goodbye.\r\n"),
    )


def telnet(dice: Dice) -> Dialogue:
    prompt = dice.choice(("login: ", "gateway login: ", "Username: "))
    rejected = "% Login invalid" if prompt == "Username: " else "Login incorrect"
    opening = TELNET_AGREEMENT.decode("latin-1"), f"\r\nAuthorised use only\r\n{prompt}"
    return Dialogue(
        port=dice.choice((23, 23, 23, 2323)),
        greeting=(("", TELNET_OPTIONS.decode("latin-1")), opening),
        prompts=(("{user}\r\n", "{user}\r\nPassword: "),),
        secret="{password}\r\n",
        accepted="\r\nLast login: Mon Mar  4 09:12:44 on pts/0\r\n$ ",
        rejected=f"\r\n{rejected}\r\n{prompt}",
        command="ls\r\n",
        outcome="ls\r\n{}$ ",
        farewell=("", ""),
    )


def pop3(dice: Dice) -> Dialogue:
    capabilities = (("CAPA\r\n", "+OK\r\nTOP\r\nUIDL\r\nUSER\r\n.\r\n"),) * dice.chance(0.5)
    return Dialogue(
        port=110,
        greeting=(("", "+OK Dovecot ready.\r\n"), *capabilities),
        prompts=(("USER {user}\r\n", "+OK\r\n"),),
        secret="PASS {password}\r\n",
        accepted="+OK Logged in.\r\n",
        rejected=dice.choice(("-ERR [AUTH] Authentication failed.\r\n", "-ERR invalid password\r\n")),
        command="UIDL\r\n",
        outcome="+OK\r\n{}.\r\n",
        farewell=("QUIT\r\n", "+OK Logging out.\r\n"),
    )


def imap(dice: Dice) -> Dialogue:
    sasl = dice.chance(0.3)
    return Dialogue(
        port=143,
        greeting=(("", "* OK [CAPABILITY IMAP4rev1 SASL-IR IDLE AUTH=PLAIN] Dovecot ready.\r\n"),),
        prompts=(("a1 AUTHENTICATE PLAIN\r\n", "+ \r\n"),) * sasl,
        secret="{both64}\r\n" if sasl else 'a1 LOGIN "{user}" "{password}"\r\n',
        accepted="a1 OK [CAPABILITY IMAP4rev1 SASL-IR IDLE SORT UIDPLUS NAMESPACE MOVE] Logged in\r\n",
        rejected="a1 NO [AUTHENTICATIONFAILED] Authentication failed.\r\n",
        command="a2 SELECT INBOX\r\n",
        outcome="* FLAGS (\\Answered \\Deleted \\Seen)\r\n{}a2 OK [READ-WRITE] Select completed.\r\n",
        farewell=("a3 LOGOUT\r\n", "* BYE Logging out\r\na3 OK Logout completed.\r\n"),
    )


def smtp(dice: Dice) -> Dialogue:
    stepwise = dice.chance(0.6)
    hello = "EHLO client.example\r\n", "250-mail.example\r\n250-AUTH PLAIN LOGIN\r\n250 8BITMIME\r\n"
    return Dialogue(
        port=dice.choice((25, 587)),
        greeting=(("", "220 mail.example ESMTP Postfix\r\n"), hello),
        prompts=(("AUTH LOGIN\r\n", "334 VXNlcm5hbWU6\r\n"), ("{user64}\r\n", "334 UGFzc3dvcmQ6\r\n"))
        * stepwise,
        secret="{password64}\r\n" if stepwise else "AUTH PLAIN {both64}\r\n",
        accepted="235 2.7.0 Authentication successful\r\n",
        rejected="535 5.7.8 Error: authentication failed\r\n",
        command="MAIL FROM:<someone@example.net>\r\n",
        outcome="250 2.1.0 Ok\r\n",
        farewell=("QUIT\r\n", "221 2.0.0 Bye\r\n"),
    )


def redis(dice: Dice) -> Dialogue:
    rejected = dice.choice(
        ("-WRONGPASS invalid username-password pair or user is disabled.", "-ERR invalid password")
    )
    return Dialogue(
        port=6379,
        greeting=(),
        prompts=(),
        secret="*2\r\n$4\r\nAUTH\r\n${length}\r\n{password}\r\n",
        accepted="+OK\r\n",
        rejected=rejected + "\r\n",
        command="*1\r\n$4\r\nPING\r\n",
        outcome="+PONG\r\n",
        farewell=("*1\r\n$4\r\nQUIT\r\n", "+OK\r\n"),
    )


def under_tls(make: Callable[[Dice], Dialogue], port: int, dice: Dice) -> Dialogue:
    return replace(make(dice), port=port, tls=web.Tls(dice))
