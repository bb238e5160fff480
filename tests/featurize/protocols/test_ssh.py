from itertools import combinations

import pytest

from tests.support.conversations import Conversation, client, lost, one_way, server

NEW_KEYS = b"\0\0\0\x0c\x0a\x15" + bytes(10)

# Block size, MAC size, and whether the length field is left out of the padding (RFC 4253, section 6).
CIPHERS = {
    "chacha20-poly1305": (8, 16, True),
    "aes-gcm": (16, 16, True),
    "aes-ctr, umac-64-etm": (16, 8, True),
    "aes-ctr, hmac-sha2-512-etm": (16, 64, True),
    "aes-ctr, hmac-sha2-256": (16, 32, False),
    "aes-cbc, hmac-sha1": (16, 20, False),
    "3des-cbc, hmac-md5-96": (8, 12, False),
}

# Sizes of messages for the user "alice" (RFC 4252).
SERVICE, SUCCESS, FAILURE, BANNER, HOST_KEYS = 17, 1, 24, 29, 600
NONE, PASSWORD, PADDED_PASSWORD = 36, 53, 119
ED25519_OFFER, ED25519_OK, ED25519_PROOF, RSA_OFFER = 112, 71, 199, 470
PROBE = [([NONE], [FAILURE])]
GUESS = [([PASSWORD], [FAILURE])]
KEY_LOGIN = [([ED25519_OFFER], [ED25519_OK]), ([ED25519_PROOF], [SUCCESS])]


@pytest.fixture(params=CIPHERS)
def connect(request):
    block, mac, length_apart = CIPHERS[request.param]

    def segment(messages):
        padded = (-(-(size + (5 if length_apart else 9)) // block) * block for size in messages)
        return b"".join(bytes(size + 4 * length_apart + mac) for size in padded)

    def connect(turns, software="libssh_0.10", final=True):
        """Each turn is the messages of a client's segment, then those of each of the server's."""
        segments = [server("SSH-2.0-OpenSSH_9.2\r\n"), client(f"SSH-2.0-{software}\r\n")]
        segments += [client(b"\0\0\x03\xe4\x04\x14" + bytes(994)), server(bytes(900)), client(NEW_KEYS)]
        for asked, *replies in [([SERVICE], [SERVICE]), *turns]:
            segments += [client(segment(asked)), *(server(segment(reply)) for reply in replies)]
        conversation = Conversation(2022, segments, snap=190, final=final)
        assert set(conversation.columns) <= {"login_failures"}
        return conversation.failures, bool(conversation.session["authenticated"])

    return connect


def test_guessing(connect):
    assert connect(PROBE + GUESS * 60, final=False) == (60, False)


def test_guessing_without_a_probe(connect):
    assert connect(GUESS, "paramiko_3.4") == (1, False)
    assert connect(([*GUESS, ([SERVICE], [SERVICE])]) * 3, "paramiko_3.4") == (3, False)


def test_a_probe_is_no_failure(connect):
    assert connect(PROBE) == (0, False)


def test_a_probe_with_a_long_user_name_is_no_failure(connect):
    assert connect([([NONE + 20], [FAILURE]), *KEY_LOGIN], "OpenSSH_9.2") == (0, True)


def test_a_mistyped_password(connect):
    assert connect([*PROBE, *GUESS, ([PASSWORD], [SUCCESS])]) == (1, True)


def test_keys_offered_before_a_success(connect):
    offers = [([RSA_OFFER], [FAILURE]), ([ED25519_OFFER], [FAILURE]), ([ED25519_OFFER], [FAILURE])]
    assert connect(PROBE + offers + KEY_LOGIN) == (0, True)


def test_rejected_keys_count_once_and_only_at_the_end(connect):
    offers = [([RSA_OFFER], [FAILURE])] * 4
    assert connect(PROBE + offers, final=False) == (0, False)
    assert connect(PROBE + offers) == (1, False)


def test_passwords_padded_to_the_size_of_a_key_count_at_the_end(connect):
    assert connect(PROBE + [([PADDED_PASSWORD], [FAILURE])] * 3, "OpenSSH_9.2") == (3, False)


@pytest.mark.parametrize("replies", [[[BANNER, FAILURE]], [[BANNER], [FAILURE]], [[900], [FAILURE]]])
def test_banners(connect, replies):
    assert connect([([NONE], *replies), *GUESS * 2]) == (2, False)


def test_a_success_that_shares_its_segment(connect):
    assert connect([*PROBE, ([PASSWORD], [SUCCESS, HOST_KEYS]), *GUESS]) == (0, True)


def test_repeated_probes_are_no_failures(connect):
    assert connect((PROBE + GUESS) * 3) == (3, False)


@pytest.mark.parametrize("first_reply", [[FAILURE + 21], [BANNER, FAILURE + 21]])
def test_a_keyboard_interactive_prompt_is_no_failure(connect, first_reply):
    prompt, no_more_prompts = 32, 17
    turns = [([NONE], first_reply), ([60], [prompt]), ([56], [no_more_prompts]), ([56], [SUCCESS])]
    assert connect(turns, "OpenSSH_9.2") == (0, True)


def test_no_loss_turns_guessing_into_a_login():
    opening = [client("SSH-2.0-libssh\r\n"), server("SSH-2.0-x\r\n"), client(bytes(968)), server(bytes(1444))]
    sizes = [(44, 44), (68, 52), *[(84, 52)] * 3]
    rest = [client(NEW_KEYS), *(each for a, b in sizes for each in (client(bytes(a)), server(bytes(b))))]
    for gone in combinations(range(len(rest)), 3):
        segments = opening + [lost(each) if index in gone else each for index, each in enumerate(rest)]
        assert Conversation(22, segments).counts("authenticated") == (0,), gone
    for from_client in (True, False):
        assert Conversation(22, one_way(opening + rest, from_client)).counts("login_guesses") == (3,)


def test_a_refused_keyboard_interactive_request_is_no_failure(connect):
    interactive, padded_by_putty = NONE + 24, 230
    turns = [*PROBE, ([interactive], [FAILURE]), ([padded_by_putty], [SUCCESS])]
    assert connect(turns, "PuTTY_Release_0.78") == (0, True)
    assert connect([*turns[:2], ([padded_by_putty], [FAILURE]), turns[2]], "PuTTY_Release_0.78") == (1, True)
