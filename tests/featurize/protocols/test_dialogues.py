import pytest

from tests.support.conversations import Conversation, client, in_pieces, one_way, server


def exchange(*lines):
    """The server's line, the client's, the server's and so on."""
    return [(client if index % 2 else server)(f"{line}\r\n") for index, line in enumerate(lines)]


def ftp(name, *lines):
    return exchange("220 ready", f"USER {name}", "331 password", "PASS x", "230 welcome", *lines)


def failed(count):
    return {"num_failed_logins": count, "login_failures": count}


LOGGED_IN = {"logged_in": 1}
MAIL = "530 Login incorrect\r\n-ERR authentication failed\r\na1 NO login failed\r\nroot# \r\n."
FTP_GUESS = ("USER root", "331 password", "PASS x", "530 Login incorrect.")
POP3_GUESS = ("USER bob", "+OK", "PASS x", "-ERR [AUTH] Authentication failed.")
IMAP_GUESS = ("a1 LOGIN bob x", "a1 NO [AUTHENTICATIONFAILED] Authentication failed.")

GUESSING = {
    21: exchange("220 ready", *FTP_GUESS * 3),
    25: exchange("220 mx", "EHLO a", "250-mx\r\n250 AUTH PLAIN", *("AUTH PLAIN eA==", "535 5.7.8 no") * 3),
    110: exchange("+OK ready", *POP3_GUESS * 3),
    143: exchange("* OK ready", *IMAP_GUESS * 3),
}

SESSIONS = {
    **{f"guessing on {port}": (port, segments, failed(3)) for port, segments in GUESSING.items()},
    "ftp administrator": (21, ftp("root"), {**LOGGED_IN, "is_host_login": 1}),
    "ftp name that starts like a guest's": (21, ftp("ftpuser"), LOGGED_IN),
    "ftp commands before the login": (
        21,
        exchange(
            "220 ready", "AUTH TLS", "530 Please login with USER and PASS.", "SYST", "530 Not logged in"
        ),
        {},
    ),
    "ftp upload": (21, ftp("bob", "MKD a", "257 ok", "STOR a/b"), {**LOGGED_IN, "num_file_creations": 2}),
    "ftp guest plants .rhosts": (
        21,
        ftp("anonymous", "STOR .rhosts"),
        {**LOGGED_IN, "is_guest_login": 1, "hot": 1, "num_compromised": 1}
        | {"num_file_creations": 1, "num_access_files": 1},
    ),
    "smtp delivery": (
        25,
        exchange("220 mx", "HELO a", "250 ok", "DATA", "354 go", MAIL, "250 ok"),
        LOGGED_IN,
    ),
    "smtp pipe": (25, exchange("220 mx", "HELO a", "250 ok", "RCPT TO:<|/bin/sh>"), {**LOGGED_IN, "hot": 1}),
    "pop3 mail": (
        110,
        exchange("+OK", "USER bob", "+OK", "PASS x", "+OK", "RETR 1", f"+OK\r\n{MAIL}"),
        LOGGED_IN,
    ),
    "pop3 unknown command": (110, exchange("+OK", "AUTH", "-ERR what", "CAPA", "-ERR no"), {}),
    "pop3 pipelined": (110, exchange("+OK", "USER bob\r\nPASS x", "+OK\r\n-ERR no"), failed(1)),
    "pop3 sasl": (
        110,
        exchange("+OK", "AUTH LOGIN", "+ VQ==", "Yg==", "+ UA==", "eA==", "-ERR no"),
        failed(1),
    ),
    "imap mistyped": (
        143,
        exchange("* OK ready", *IMAP_GUESS, 'a2 LOGIN "root" y', f"* CAPABILITY x\r\na2 OK done\r\n{MAIL}"),
        {**LOGGED_IN, "is_host_login": 1, **failed(1)},
    ),
    "imap sasl": (143, exchange("* OK ready", "a AUTHENTICATE PLAIN", "+", "eA==", "a NO wrong"), failed(1)),
}


@pytest.mark.parametrize("piece", [1, 5, 1000])
@pytest.mark.parametrize("name", SESSIONS)
def test_columns_do_not_depend_on_segment_boundaries(name, piece):
    port, segments, expected = SESSIONS[name]
    assert Conversation(port, in_pieces(segments, piece)).columns == expected


@pytest.mark.parametrize("port", GUESSING)
def test_guessing_on_another_port(port):
    assert Conversation(port + 9000, GUESSING[port]).failures == 3


@pytest.mark.parametrize("port", GUESSING)
def test_guessing_in_one_way_captures(port):
    assert Conversation(port, one_way(GUESSING[port], False)).failures == 3
    assert Conversation(port, one_way(GUESSING[port], True)).failures == 2


def test_a_reply_cut_by_the_snap_length_does_not_shift_later_ones():
    capabilities = "* CAPABILITY " + "X " * 200 + "\r\na0 OK done"
    segments = exchange("* OK ready", "a0 CAPABILITY", capabilities, *IMAP_GUESS)
    assert Conversation(143, segments, snap=190).failures == 1


def test_reading_stops_at_starttls():
    segments = [
        *exchange("220 mx", "STARTTLS", "220 go"),
        client(b"\x16\x03\x01\x02\x00"),
        server("535 x\r\n"),
    ]
    conversation = Conversation(25, segments)
    assert conversation.protocol == "smtp"
    assert conversation.failures == 0


def test_a_capture_that_starts_within_a_mail():
    assert Conversation(110, [server(f"text of a mail\r\n{MAIL}\r\n" * 3)] * 3).columns == {}


@pytest.mark.parametrize(
    ("commands", "outbound"),
    [
        (["PORT 198,18,0,1,4,1", "EPRT |1|198.18.0.1|1025|"], 0),
        (["PORT 198,18,0,1,4,1", "PORT 198,18,0,9,0,25"], 1),
        (["EPRT |1|198.18.0.9|25|", "PORT 198,18,0,9,0,22"], 2),
        (["PORT 198,18"], 0),
    ],
)
def test_ftp_data_sent_to_a_third_host(commands, outbound):
    segments = ftp("bob") + [client(f"{command}\r\n") for command in commands]
    assert Conversation(21, segments).columns.get("num_outbound_cmds", 0) == outbound


@pytest.mark.parametrize("port", [110, 143])
def test_one_lost_segment_loses_at_most_one_failure(port):
    segments = exchange(*(("+OK", *POP3_GUESS * 6) if port == 110 else ("* OK", *IMAP_GUESS * 6)))
    for lost in range(len(segments)):
        columns = Conversation(port, segments[:lost] + segments[lost + 1 :]).columns
        assert columns in (failed(5), failed(6)), lost


def test_a_reply_code_needs_no_text():
    assert Conversation(21, exchange("220", "USER a", "331", "PASS x", "530")).columns == failed(1)
