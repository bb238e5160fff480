import random

import numpy as np
import pytest

from featurize.packets import TCP, UDP
from featurize.protocols import SESSION, new_memory
from featurize.protocols.matcher import CARRIAGE_RETURN, LINE_START, Vocabulary
from featurize.schema import APP_PROTOCOLS
from tests.support.conversations import Conversation, client, server
from tools.fuzz.traffic import DATAGRAMS, DIALOGUES

TEXTS = b"PORT 1,2,3,4,5,6\r\n|RFB 003.008\n|*2\r\n|AUTH x\r\n|EHLO a\r\n|$ |id\n|\x7f\x08\x1b[".split(b"|")
MESSAGES = TEXTS + [each for turns in (*DIALOGUES.values(), *DATAGRAMS.values()) for each in turns if each]
COUNTS = ("requests", "refusals", "new_refusals", "alike_replies", "dns_label_length", "authenticated")
COUNTS += ("login_attempts", "login_failures", "login_guesses", "login_new_users")


def random_segment(dice, messages):
    source = dice.choice([messages, messages, MESSAGES])
    payload = bytearray(b"".join(dice.choices(source, k=dice.choice([1, 1, 1, 1, 3, 60]))))
    for _ in range(dice.choice([0, 0, 1, 3]) if payload else 0):
        payload[dice.randrange(len(payload))] = dice.choice([0, 0x80, 0x84, 0xFF, dice.randrange(256)])
    captured = dice.choice([len(payload), len(payload), dice.randint(0, len(payload))])
    return dice.random() < 0.5, None if dice.random() < 0.1 else bytes(payload[:captured]), len(payload)


def test_any_payload_gives_counts_that_never_fall_and_do_not_depend_on_the_key():
    dice, protocols, memories = random.Random(1), set(), (new_memory(), new_memory())
    for _ in range(800):
        transport = dice.choice([TCP, TCP, UDP])
        port, messages = dice.choice(list((DIALOGUES if transport == TCP else DATAGRAMS).items()))
        opening = dice.choice([each for each in messages if each] if dice.random() < 0.6 else MESSAGES)
        segments = [client(opening), *(random_segment(dice, messages) for _ in range(15))]
        options = {"transport": transport, "snapshot_every": 3}
        one, other = (Conversation(port, segments, memory=memory, **options) for memory in memories)
        protocols.add(one.protocol)
        assert one.snapshots.tolist() == other.snapshots.tolist()
        steps = np.diff([one.snapshots[name].astype(int) for name in COUNTS])
        assert (steps >= 0).all()
        assert one.snapshots["changed"][-1] or not steps[:, -1].any()  # no packet comes before the last
    assert protocols == set(APP_PROTOCOLS)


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
