import random

import pytest

from featurize.protocols import SESSION
from featurize.protocols.matcher import CARRIAGE_RETURN, LINE_START, Vocabulary
from featurize.protocols.session import FTP, HTTP, OPAQUE, POP3, TERMINAL, VNC
from tests.support.conversations import Conversation, client, server

TEXT_OPENINGS = (
    b"GET / HTTP/1.1\r\n|POST /login HTTP/1.1\r\n\r\n|HTTP/1.1 401 No\r\n|220 x\r\n|+OK\r\n|"
    b"PORT 1,2,3,4,5,6\r\n|SSH-2.0-x\r\n|RFB 003.008\n|*2\r\n|"
    b"PASS x\r\n|530 no\r\n|-ERR\r\n|\xff\xfb\x01|login: |$ |id\n|\x7f\x08\x1b["
).split(b"|")
BINARY_OPENINGS = ["0000000c0a15" + "00" * 10, "00" * 44, "00000040fe534d42", "30840000001002010161"]
BINARY_OPENINGS += ["0000000800030000", "010000000a"]
OPENINGS = TEXT_OPENINGS + [bytes.fromhex(opening) for opening in BINARY_OPENINGS]


def random_segment(dice):
    payload = bytearray(b"".join(dice.choices(OPENINGS, k=dice.choice([1, 1, 3, 200]))))
    if dice.random() < 0.3:
        payload[dice.randrange(len(payload))] = dice.randrange(256)
    captured = dice.choice([len(payload), len(payload), dice.randrange(len(payload))])
    return dice.random() < 0.5, bytes(payload[:captured]), len(payload)


def test_any_payload_is_read_within_bounds_and_failures_never_fall():
    dice, protocols = random.Random(1), set()
    for _ in range(600):
        port = dice.choice([21, 22, 23, 80, 110, 513, 4444, 4444])
        segments = [client(dice.choice(OPENINGS)), *(random_segment(dice) for _ in range(15))]
        earlier, later = Conversation(port, segments[:8], final=False), Conversation(port, segments)
        protocols.add(later.session["protocol"])
        assert later.failures >= earlier.failures
    assert protocols >= {HTTP, FTP, POP3, OPAQUE, *range(TERMINAL, VNC + 1)}


def test_a_session_stays_small():
    assert SESSION.itemsize <= 288


@pytest.mark.parametrize("payload", [b"\x16\x03\x01\x02\x00\x01", b"\x13BitTorrent\0\0\xf0", b"text " * 280])
def test_encrypted_and_bulk_traffic_is_skipped_at_once(payload):
    assert Conversation(6881, [server(payload)]).session["skips_turn"]


def test_only_the_start_of_each_segment_is_read_in_bulk():
    long_segment = client("NOOP\r\n" * 100 + "MKD a\r\n")
    short_replies = [server("200 ok\r\n")] * 3
    assert Conversation(21, [long_segment, *short_replies] * 99).columns["num_file_creations"] == 99
    assert Conversation(21, [long_segment] * 99).columns["num_file_creations"] == 40
    assert (
        Conversation(21, [long_segment, server("200 ok\r\n" * 76)] * 99).columns["num_file_creations"] == 20
    )


def test_an_ftp_command_is_not_a_shell():
    assert Conversation(2121, [client("PWD\r\n"), server('257 "/"\r\n')]).columns == {}


def test_the_automaton_finds_what_a_plain_search_finds():
    dice, vocabulary = random.Random(2), Vocabulary()
    phrases = {"".join(dice.choices("ab\n", k=dice.randint(1, 5))) for _ in range(25)}
    bits = {phrase: vocabulary.sign(phrase) for phrase in phrases}
    automaton = vocabulary.build()
    text, state = "\n", LINE_START
    for byte in dice.choices(b"abABc\r\n", k=2000):
        state = automaton.moves[state, automaton.symbols[byte]]
        text += chr(byte).lower() if byte != CARRIAGE_RETURN else ""
        assert automaton.signs[state] == sum(bit for phrase, bit in bits.items() if text.endswith(phrase))
