import pytest

from featurize.packets import UDP
from featurize.protocols import new_memory
from tests.support.conversations import Conversation, client, one_way, server
from tools.fuzz import messages
from tools.fuzz.messages import dns, kerberos_login, kerberos_reply, prefixed, sip, sip_reply, snmp, snmp_3

NAMES = ("requests", "refusals", "new_refusals", "dns_label_length")
LOGINS = ("login_failures", "login_guesses", "login_new_users", "authenticated")
NO_SUCH_NAME, SNMP_RESPONSE = 3, 0xA2
PREAUTH_REQUIRED, PREAUTH_FAILED, UNKNOWN_CLIENT, CLOCK_SKEW = 25, 24, 6, 37


def datagrams(segments, port=7000, **options):
    return Conversation(port, segments, transport=UDP, **options)


def lookup(name, result):
    return [client(dns(name)), server(dns(name, result))]


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ("dns", dns("a.test")),
        ("snmp", snmp("public")),
        ("snmp", snmp_3("", 4)),
        ("sip", sip("100")),
        ("krb5", kerberos_login("bob", False)),
        ("ntp", messages.NTP_REQUEST),
    ],
)
def test_requests_are_counted_on_any_port_without_replies(protocol, message):
    conversation = datagrams([client(message)] * 5)
    assert (conversation.protocol, *conversation.counts("requests")) == (protocol, 5)


def test_other_datagrams_are_soon_ignored():
    conversation = datagrams([client(bytes(range(200)))] * 5)
    assert conversation.session["ignored"]
    assert (conversation.protocol, *conversation.counts("requests")) == ("unknown", 0)


LOOKUPS = [*lookup("a.test", 0), *lookup("missing.test", 3), *lookup("MiSsInG.test", 3), *lookup("b.test", 2)]


def test_a_name_is_new_only_once_whatever_its_case():
    assert datagrams(LOOKUPS).counts(*NAMES) == (4, 3, 2, 7)


def test_dns_over_tcp_however_it_is_cut_into_segments():
    whole = [(side, prefixed(message, 2)) for side, message in LOOKUPS]
    pipelined = [(side, b"".join(message for at, message in whole if at == side)) for side in (True, False)]
    apart = [(side, part) for side, message in whole for part in (message[:2], message[2:])]
    for segments in (whole, pipelined, apart):
        assert Conversation(53, segments).counts(*NAMES) == (4, 3, 2, 7)


def test_a_name_that_the_snap_length_cuts_still_counts():
    segments = [each for number in range(9) for each in lookup(f"{number}{'x' * 59}.test", NO_SUCH_NAME)]
    assert datagrams(segments, snap=34).counts(*NAMES) == (9, 9, 9, 60)


def test_silence_refuses_a_community():
    tries = [client(snmp(f"word{number}")) for number in range(20)]
    assert datagrams(tries).counts("login_guesses", "authenticated") == (20, 0)
    success = [client(snmp("right")), server(snmp("right", SNMP_RESPONSE))]
    assert datagrams(tries + success).counts("login_guesses", "authenticated") == (20, 1)
    assert datagrams(success * 9).counts(*LOGINS) == (0, 0, 0, 1)


def test_polling_a_dead_agent_is_one_guess():
    memory = new_memory()
    polls = [datagrams([client(snmp("public"))] * 3, memory=memory) for _ in range(3)]
    assert [poll.counts("login_failures", "login_guesses") for poll in polls] == [(0, 1), (0, 0), (0, 0)]


def test_a_trap_is_no_login():
    assert datagrams([client(snmp("public", 0xA7))]).counts("requests", "login_attempts") == (0, 0)


@pytest.mark.parametrize(
    ("flags", "report", "expected"),
    [(0, 4, (0, 0, 0, 0)), (0, 5, (3, 3, 1, 0)), (0, 3, (3, 1, 1, 0)), (1, None, (0, 0, 0, 1))],
)
def test_snmp_3_reports(flags, report, expected):
    exchange = [client(snmp_3("bob", 5)), server(snmp_3("bob", flags, report))]
    assert datagrams(exchange * 3).counts(*LOGINS) == expected


def registration(user, proof, status):
    return [client(sip(user)), server(sip_reply(401)), client(sip(user, proof)), server(sip_reply(status))]


@pytest.mark.parametrize("status", [401, 403])
def test_sip_guessing(status):
    segments = [each for number in range(6) for each in registration("100", f"f{number}", status)]
    assert datagrams(segments).counts("requests", *LOGINS) == (12, 6, 6, 1, 0)
    assert datagrams(one_way(segments, True)).counts("login_guesses") == (6,)
    assert datagrams(one_way(segments, False)).counts("login_guesses")[0] >= 6


def test_a_phone_that_registers_with_its_old_nonce():
    renewal = [client(sip("100", "old")), *registration("100", "new", 200)[1:]]
    assert datagrams(registration("100", "first", 200) + renewal * 5).counts(*LOGINS) == (0, 0, 0, 1)


def test_a_phone_seen_from_its_own_side_is_one_guess():
    memory, segments = new_memory(), one_way(registration("100", "proof", 200), True)
    guesses = [datagrams(segments, memory=memory, second=60 * n).counts("login_guesses") for n in range(3)]
    assert guesses == [(1,), (0,), (0,)]


def kinit(user, error):
    asking = [client(kerberos_login(user, False)), server(kerberos_reply(PREAUTH_REQUIRED))]
    return [*asking, client(kerberos_login(user, True)), server(kerberos_reply(error))]


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        (kinit("bob", None), (0, 0, 0, 1)),
        (kinit("bob", CLOCK_SKEW), (0, 0, 0, 0)),
        (kinit("bob", PREAUTH_FAILED) * 3, (3, 3, 1, 0)),
        (kinit("bob", PREAUTH_FAILED) + kinit("eve", PREAUTH_FAILED), (2, 2, 2, 0)),
        ([client(kerberos_login("gone", False)), server(kerberos_reply(UNKNOWN_CLIENT))] * 3, (3, 1, 1, 0)),
    ],
)
def test_kerberos(segments, expected):
    assert datagrams(segments).counts(*LOGINS) == expected
    over_tcp = [(side, prefixed(message, 4)) for side, message in segments]
    assert Conversation(7000, over_tcp).counts(*LOGINS) == expected
