import pytest

from featurize.protocols import new_memory
from tests.support.conversations import Conversation, client, lost, one_way, server
from tools.fuzz.messages import rdp_opening, tls

CHANGE_CIPHER, ALERT, HANDSHAKE, DATA = range(20, 24)
HELLOS = [client(tls(HANDSHAKE, 517)), server(tls(HANDSHAKE, 1400)), server(bytes(900))]
HANDSHAKES = {
    "1.2": [*HELLOS, client(tls(HANDSHAKE, 126)), server(tls(CHANGE_CIPHER, 51))],
    "1.3": [*HELLOS, client(tls(CHANGE_CIPHER, 6) + tls(DATA, 74)), server(tls(DATA, 500))],
    "1.3 with no tickets": [*HELLOS, client(tls(CHANGE_CIPHER, 6) + tls(DATA, 74))],
}
OPENING = HANDSHAKES["1.2"]
GOODBYE = [client(tls(ALERT, 31)), server(tls(ALERT, 31))]


def exchanges(*sizes):
    return [
        each for asked, answered in sizes for each in (client(tls(DATA, asked)), server(tls(DATA, answered)))
    ]


@pytest.mark.parametrize("sides", [(True, False), (True,), (False,)])
@pytest.mark.parametrize("version", HANDSHAKES)
def test_requests_are_the_turns_after_the_handshake(version, sides):
    segments = HANDSHAKES[version] + exchanges(*[(400, 900)] * 5) + GOODBYE
    conversation = Conversation(7000, segments if len(sides) == 2 else one_way(segments, *sides))
    assert (conversation.protocol, *conversation.counts("requests", "alike_replies")) == ("tls", 5, 0)


def test_a_lost_request_or_reply_still_counts():
    segments = OPENING + exchanges(*[(400, 900)] * 5)
    for index in range(len(OPENING), len(segments)):
        lossy = [*segments[:index], lost(segments[index]), *segments[index + 1 :]]
        assert Conversation(443, lossy).counts("requests") == (5,)


def test_a_transfer_is_one_request():
    assert Conversation(443, OPENING + [client(tls(DATA, 1400))] * 50).counts("requests") == (1,)


def test_an_unknown_protocol_has_turns_too():
    assert Conversation(7000, [client(b"\1\2\3\4\5"), server(b"\6\7")] * 4).counts("requests") == (4,)


@pytest.mark.parametrize(
    ("sizes", "alike"),
    [
        ([(400, 900), (403, 900), (401, 900), (407, 900)], 3),
        ([(400, 900)] * 4, 0),
        ([(400, 900), (403, 901), (401, 905)], 0),
        ([(400, 900), (600, 900), (800, 900)], 0),
    ],
)
def test_alike_replies(sizes, alike):
    assert Conversation(443, OPENING + exchanges(*sizes)).counts("alike_replies") == (alike,)
    memory = new_memory()
    apart = [Conversation(443, OPENING + exchanges(each, (40, 70)), memory=memory) for each in sizes]
    assert sum(each.counts("alike_replies")[0] for each in apart) == alike


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([(85, 300), (700, 45)], (1, 1, 1, 0)),
        ([(85, 300)], (0, 0, 0, 0)),
        ([(85, 300), (700, 341)], (0, 0, 0, 0)),
        ([(85, 300), (700, 341), *[(500, 1400)] * 8], (0, 0, 0, 1)),
    ],
)
def test_remote_desktop_on_any_port(sizes, expected):
    request, confirmation = rdp_opening("bob")
    conversation = Conversation(7000, [client(request), server(confirmation), *OPENING, *exchanges(*sizes)])
    assert (conversation.protocol, *conversation.counts("involves_login")) == ("rdp", 1)
    assert (
        conversation.counts("login_failures", "login_guesses", "login_new_users", "authenticated") == expected
    )
