"""One source's logins over several connections: guessing, spraying, or a stale password."""

from base64 import b64encode
from itertools import count

import numpy as np
import pytest

from featurize.jit import compiled
from featurize.protocols import new_memory
from featurize.protocols.memory import LOGINS, NAMES, RECENT, ROWS_PER_KIND, swap
from featurize.schema import SECOND
from tests.support.conversations import Conversation, client, lost, one_way, server
from tools.fuzz.messages import ber, ntlm_proof

TRIES = 8
FORM_TOKENS = count()


def lines(*texts):
    """The server's line, the client's, and so on."""
    return [(client if index % 2 else server)(f"{text}\r\n") for index, text in enumerate(texts)]


def encoded(text):
    return b64encode(text.encode()).decode()


def web(start, status, header="X: y", body="", reply="\r\n"):
    request = f"{start} HTTP/1.1\r\nHost: www.example.test\r\nAccept: */*\r\n{header}\r\n\r\n{body}"
    return [client(request), server(f"HTTP/1.1 {status} Reason\r\nServer: test\r\n{reply}")]


def basic(user, secret, status=401):
    return web("GET /private/", status, f"Authorization: Basic {encoded(f'{user}:{secret}')}")


def form(user, secret, status=200, reply="\r\n"):
    return web(
        "POST /login", status, body=f"token={next(FORM_TOKENS):04}&user={user}&pass={secret}", reply=reply
    )


def remote_call(user, secret, calls=1):
    call = f"wp.getUsersBlogs<string>{user}</string><string>{secret}</string>"
    faults = "<name>faultCode</name>\n<value><int>403</int></value>\n" * calls
    return web("POST /xmlrpc.php", 200, body=f"<methodCall>{call * calls}", reply=f"\r\n{faults}")


def ldap(user, secret):
    bind = ber(0x60, b"\2\1\3", ber(4, user.encode()), ber(0x80, secret.encode()))
    return [client(ber(0x30, b"\2\1\1", bind)), server(ber(0x30, b"\2\1\1", ber(0x61, b"\x0a\1\x31")))]


REFUSED = {
    "ftp": lambda user, secret: lines("220 hi", f"USER {user}", "331 more", f"PASS {secret}", "530 no"),
    "pop3": lambda user, secret: lines("+OK", f"USER {user}", "+OK", f"PASS {secret}", "-ERR [AUTH] no"),
    "imap": lambda user, secret: lines("* OK", f'a1 LOGIN "{user}" "{secret}"', "a1 NO login failed"),
    "imap sasl": lambda user, secret: lines(
        "* OK", "a1 AUTHENTICATE PLAIN", "+", encoded(f"\0{user}\0{secret}"), "a1 NO login failed"
    ),
    "smtp": lambda user, secret: lines(
        "220 hi", "EHLO a", "250 ok", "AUTH LOGIN", "334 a", encoded(user), "334 b", encoded(secret), "535 no"
    ),
    "telnet": lambda user, secret: [
        *(server("login: "), client(f"{user}\r\n"), server("Password: "), client(f"{secret}\r\n")),
        server("\r\nLogin incorrect\r\n"),
    ],
    "http": basic,
    "http form": lambda user, secret: form(user, secret, reply="\r\nInvalid password"),
    "http json": lambda user, secret: web(
        "POST /in", 401, body=f'{{"user": "{user}", "password": "{secret}"}}'
    ),
    "http xml-rpc": remote_call,
    "ldap": ldap,
}
GUESSING = [("bob", "x" * (1 + 3 * number)) for number in range(TRIES)]
SPRAYING = [(f"user{number}", "spring") for number in range(TRIES)]
STALE = [("bob", "spring")] * TRIES


def totals(connections, *names, port=7000, pause=30, **options):
    memory = new_memory()
    counts = [
        Conversation(port, segments, memory=memory, second=pause * index, **options).counts(*names)
        for index, segments in enumerate(connections)
    ]
    return tuple(np.sum(counts, axis=0))


@pytest.mark.parametrize(
    ("tries", "guesses", "users"), [(GUESSING, TRIES, 1), (SPRAYING, TRIES, TRIES), (STALE, 1, 1)]
)
@pytest.mark.parametrize("name", REFUSED)
def test_only_new_secrets_are_guesses(name, tries, guesses, users):
    connections = [REFUSED[name](*each) for each in tries]
    assert Conversation(7000, connections[0]).protocol == name.split()[0]
    counted = totals(connections, "login_failures", "login_guesses", "login_new_users", "authenticated")
    assert counted == (TRIES, guesses, users, 0)


@pytest.mark.parametrize(("tries", "guesses"), [(GUESSING, TRIES), (STALE, 1)])
@pytest.mark.parametrize("name", REFUSED)
def test_the_clients_side_alone(name, tries, guesses):
    connections = [one_way(REFUSED[name](*each), True) for each in tries]
    port = {"telnet": 23, "pop3": 110}.get(name, 7000)
    assert totals(connections, "login_guesses", "authenticated", port=port) == (guesses, 0)


@pytest.mark.parametrize(
    ("name", "use"), [("ftp", "PASV"), ("pop3", "STAT"), ("smtp", "MAIL FROM:<a@b.test>")]
)
def test_use_shows_a_success_that_the_tap_does_not(name, use):
    segments = one_way([*REFUSED[name]("bob", "spring"), client(f"{use}\r\n")], True)
    assert totals([segments], "login_guesses", "authenticated", port=110 if name == "pop3" else 7000) == (
        0,
        1,
    )


def test_a_stale_password_whose_packet_is_lost_is_no_new_guess():
    whole = REFUSED["ftp"]("bob", "spring")
    lossy = [*whole[:3], lost(whole[3]), whole[4]]
    assert totals([whole, whole, lossy, whole, lossy], "login_failures", "login_guesses") == (5, 1)


def test_a_secret_is_new_again_after_a_day():
    connections = [basic("bob", "spring")] * 3
    assert totals(connections, "login_guesses", pause=RECENT // SECOND + 1) == (3,)


@pytest.mark.parametrize("snap", [30, 62])
@pytest.mark.parametrize("refusal", [basic, form])
def test_web_guessing_counts_under_a_short_snap_length(refusal, snap):
    assert totals([refusal(*each) for each in GUESSING], "login_guesses", snap=snap) == (TRIES - 2,)


def test_challenges_that_cannot_be_read_are_no_failures_if_logins_follow_or_nothing_varies():
    logins = [web("GET /private/", 401), basic("bob", "spring", 200)] * TRIES
    assert totals(logins, "login_failures", snap=30) == (0,)
    assert totals([web("GET /private/", 401)] * TRIES, "login_failures", snap=30) == (0,)


@pytest.mark.parametrize(("status", "reply"), [(200, "\r\n"), (302, "Location: /login?error\r\n\r\n")])
def test_a_form_that_does_not_say_no_has_refused_if_another_secret_follows(status, reply):
    names = ("login_failures", "login_guesses", "authenticated")
    assert totals([form(*each, status, reply) for each in GUESSING], *names) == (TRIES - 1, TRIES - 1, 0)
    assert totals([form(*each, status, reply) for each in STALE], *names) == (0, 0, 0)


@pytest.mark.parametrize(
    ("status", "reply"),
    [(302, "Location: /home\r\n\r\n"), (200, "Set-Cookie: session=1\r\n\r\n"), (200, '\r\n{"token": "1"}')],
)
def test_an_office_logs_in_through_one_address(status, reply):
    connections = [form(*each, status, reply) for each in SPRAYING]
    assert totals(connections, "login_failures", "authenticated") == (0, TRIES)


def test_each_fault_of_a_multicall_is_a_guess():
    connections = [remote_call("bob", secret, calls=20) for secret in ("a", "b", "b")]
    assert totals(connections, "login_failures", "login_guesses") == (60, 40)


def test_ntlm_shows_its_user_but_not_its_secret():
    headers = [
        f"Authorization: Negotiate {b64encode(ntlm_proof(user)).decode()}" for user in ("bob", "BOB", "eve")
    ]
    assert totals([web("GET /", 401, each) for each in headers], "login_guesses", "login_new_users") == (3, 2)


@compiled
def _swap_all(memory, kind, names):
    known = 0
    for name in names:
        known += swap(memory[0], kind, name, 1)
    return known


def test_a_flood_of_names_displaces_only_the_oldest_names():
    memory, names = new_memory(), np.random.default_rng(1).integers(1 << 62, size=2 * ROWS_PER_KIND)
    assert _swap_all(memory, LOGINS, names[:5]) == _swap_all(memory, NAMES, names) == 0
    assert _swap_all(memory, NAMES, names[ROWS_PER_KIND:]) == ROWS_PER_KIND
    assert _swap_all(memory, NAMES, names[:5]) == 0
    assert _swap_all(memory, LOGINS, names[:5]) == 5
