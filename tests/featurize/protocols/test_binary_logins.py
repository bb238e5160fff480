import struct

import pytest

from tests.support.conversations import Conversation, client, server


def mysql(sequence, body):
    return len(body).to_bytes(3, "little") + bytes([sequence]) + body


def postgresql(kind, body):
    return kind + struct.pack(">I", len(body) + 4) + body


def smb2(command, status):
    return struct.pack(">I", 64) + b"\xfeSMB" + struct.pack("<HHIH", 64, 0, status, command) + bytes(50)


def smb1(command, status):
    return struct.pack(">I", 32) + b"\xffSMB" + struct.pack("<BI", command, status) + bytes(23)


def ldap_result(code):
    return bytes.fromhex(f"30 84 00000010 02 01 01 61 84 00000007 0a 01 {code:02x} 0400 0400")


def vnc(result):
    version = "RFB 003.008\n"
    negotiation = [server(version), client(version), server(b"\1\2"), client(b"\2")]
    return [*negotiation, server(bytes(range(16))), client(bytes(16))], struct.pack(">I", result)


MORE_PROCESSING_REQUIRED, LOGON_FAILURE = 0xC0000016, 0xC000006D

# The segments before the verdict, an acceptance, a rejection.
LOGINS = {
    "mysql": (
        [server(mysql(0, b"\x0a8.0.36\0" + bytes(60))), client(mysql(1, bytes(50)))],
        mysql(2, bytes(7)),
        mysql(2, b"\xff\x15\x04#28000Access denied"),
    ),
    "postgresql": (
        [client(postgresql(b"", b"\0\3\0\0user\0bob\0\0")), server(postgresql(b"R", b"\0\0\0\3"))],
        postgresql(b"R", bytes(4)),
        postgresql(b"E", b"SFATAL\0VFATAL\0C28P01\0Mpassword authentication failed\0\0"),
    ),
    "redis": (
        [client("*2\r\n$4\r\nAUTH\r\n$1\r\nx\r\n")],
        "+OK\r\n",
        "-WRONGPASS invalid username-password pair\r\n",
    ),
    "redis 5": ([client("AUTH x\r\n")], "+OK\r\n", "-ERR invalid password\r\n"),
    "smb2": (
        [
            client(smb2(0, 0)),
            server(smb2(0, 0)),
            client(smb2(1, 0)),
            server(smb2(1, MORE_PROCESSING_REQUIRED)),
        ],
        smb2(1, 0),
        smb2(1, LOGON_FAILURE),
    ),
    "smb1": ([client(smb1(0x72, 0)), server(smb1(0x72, 0))], smb1(0x73, 0), smb1(0x73, LOGON_FAILURE)),
    "ldap": (
        [client(bytes.fromhex("300e 020101 6009 020103 040161 800178"))],
        ldap_result(0),
        ldap_result(49),
    ),
    "vnc": (*vnc(0), vnc(1)[1]),
}


@pytest.mark.parametrize("name", LOGINS)
def test_acceptance(name):
    opening, acceptance, _ = LOGINS[name]
    conversation = Conversation(7000, [*opening, server(acceptance)])
    assert conversation.session["authenticated"]
    assert conversation.columns == {}


@pytest.mark.parametrize("name", LOGINS)
def test_rejection_shows_only_in_the_added_column(name):
    opening, _, rejection = LOGINS[name]
    conversation = Conversation(7000, [*opening, server(rejection)])
    assert not conversation.session["authenticated"]
    assert conversation.columns == {"login_failures": 1}


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("mysql", mysql(2, b"\xff\x10\x04Too many connections")),
        ("postgresql", postgresql(b"E", b"SFATAL\0C3D000\0Mno such database\0\0")),
        ("redis", "-NOAUTH Authentication required.\r\n"),
        ("postgresql", postgresql(b"E", b"SFATAL\0C08P01\0Mno more connections allowed\0\0")),
        ("redis", "-ERR invalid expire time in 'set' command\r\n"),
        ("ldap", ldap_result(14)),
    ],
)
def test_other_errors_are_not_failures(name, error):
    assert Conversation(7000, [*LOGINS[name][0], server(error)]).failures == 0


@pytest.mark.parametrize("name", ["redis", "smb2", "ldap"])
def test_guessing_inside_one_connection(name):
    opening, _, rejection = LOGINS[name]
    assert Conversation(7000, [*opening, server(rejection)] * 50).failures == 50


@pytest.mark.parametrize("status", [0xC0000072, 0xC0000234, 0xC0000193, 0xC0000071])
def test_disabled_locked_and_expired_accounts(status):
    assert Conversation(445, [*LOGINS["smb2"][0], server(smb2(1, status))]).failures == 1


def test_guests_and_anonymous_binds_are_not_authenticated():
    guest = [*LOGINS["smb2"][0], server(smb2(1, 0) + b"\x09\0\1\0")]
    anonymous = [client(bytes.fromhex("300c 020101 6007 020103 0400 8000")), server(ldap_result(0))]
    for segments in (guest, anonymous):
        assert Conversation(7000, segments).counts("authenticated", "login_failures") == (0, 0)
