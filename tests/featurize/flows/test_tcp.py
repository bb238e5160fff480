import pytest

from tests.support.decoded import CLIENT, SERVER, conversation, only_record, pick, records_of, tcp
from tests.support.random_traffic import FAILED_LOGIN


def exchange(script):
    """Upper case is the client and lower case the server; D is ten bytes of data."""
    sent, packets = [1000, 5000], []
    for step, word in enumerate(script.split()):
        side, flags = int(word.islower()), word.upper().replace("D", "PA")
        ends, payload = (CLIENT, SERVER), b"x" * 10 * ("P" in flags)
        packets.append(
            tcp(step / 100, ends[side], ends[1 - side], flags, sent[side], sent[1 - side], payload)
        )
        sent[side] += len(payload) + ("S" in flags or "F" in flags)
    return packets


@pytest.mark.parametrize(
    ("script", "flag", "outcome"),
    [
        ("S", "S0", "unanswered"),
        ("S ra", "REJ", "refused"),
        ("S R", "RSTOS0", "unanswered"),
        ("S F", "SH", "unanswered"),
        ("S sa", "S1", "abandoned"),
        ("S sa R", "RSTO", "abandoned"),
        ("S sa A", "S1", "empty"),
        ("S sa A RA", "RSTO", "empty"),
        ("S sa A D d FA", "S2", "served"),
        ("S sa A D d fa", "S3", "served"),
        ("S sa A D d FA fa A", "SF", "served"),
        ("S sa A D d FA fa A r", "SF", "served"),
        ("S sa A D ra", "RSTR", "served"),
        ("sa A D d FA fa", "SF", "served"),
        ("d A D", "OTH", "served"),
        ("A", "OTH", "stray"),
        ("A r", "RSTR", "stray"),
        ("F", "SH", "stray"),
        ("S A D D FA", "SH", "one_way"),
        ("sa d fa", "OTH", "one_way"),
        ("S sa d", "S1", "served"),
        ("S sa fa", "S3", "empty"),
    ],
)
def test_state_and_outcome(script, flag, outcome):
    record = only_record(exchange(script))
    assert pick(record, "flag", "outcome", "src_ip", "dest_port") == (flag, outcome, CLIENT[0], 80)


def test_bytes_are_payload_only():
    record = only_record(conversation())
    assert pick(record, "src_bytes", "dst_bytes", "src_packets", "dst_packets") == (10, 20, 5, 3)
    assert record["duration"] == pytest.approx(0.007)


def test_duplicated_and_reordered_segments_count_once():
    packets = conversation(turns=(b"a" * 100, b"", b"b" * 50, b"c" * 7))
    packets[3], packets[4] = packets[4], packets[3]
    record = only_record([packet for packet in packets for _ in range(2)])
    assert pick(record, "src_bytes", "dst_bytes", "flag") == (150, 7, "SF")


def test_sequence_numbers_wrap():
    assert only_record(conversation(turns=(b"a" * 100, b"b"), isn=2**32 - 30))["src_bytes"] == 100


def test_a_lost_segment_still_counts():
    packets = conversation(turns=(b"a" * 100, b"", b"b" * 50))
    del packets[3]
    assert only_record(packets)["src_bytes"] == 150


@pytest.mark.parametrize("leap", [100_000, 10**7, 2**30, -(10**7)])
@pytest.mark.parametrize("field", ["seq", "ack"])
def test_one_wild_number_adds_nothing_even_when_duplicated(field, leap):
    packets = conversation()
    wild = packets[3]._replace(**{field: (getattr(packets[3], field) + leap) % 2**32})
    record = only_record([*packets[:4], wild, wild, *packets[4:]])
    assert pick(record, "src_bytes", "dst_bytes") == (10, 20)


def test_a_long_gap_counts_once_later_data_confirms_it():
    later = [
        tcp(0.1 + n / 100, CLIENT, SERVER, "PA", 1001 + 10**6 + 10 * n, 5001, b"x" * 10) for n in range(2)
    ]
    assert only_record(conversation(turns=(), close=False) + later)["src_bytes"] == 10**6 + 20


@pytest.mark.parametrize("isn", [1000, 777_777])
@pytest.mark.parametrize("pause", [0.1, 3, 60])
def test_ports_used_again_after_a_close_make_a_second_record(isn, pause):
    records = records_of(conversation() + conversation(at=pause, isn=isn))
    assert [pick(record, "flag", "src_bytes", "count") for record in records] == [
        ("SF", 10, 1),
        ("SF", 10, 2 if pause < 2 else 1),
    ]
    assert records[0]["flow_id"] != records[1]["flow_id"]


def test_a_repeated_syn_is_one_attempt_and_a_new_one_is_another():
    syns = [tcp(at, CLIENT, SERVER, "S", seq) for at, seq in ((0, 1), (1, 1), (3, 1), (3.5, 99))]
    assert [record["src_packets"] for record in records_of(syns)] == [3, 1]


def test_a_syn_that_arrives_after_its_answer_joins_it():
    packets = conversation()
    packets[0], packets[1] = packets[1], packets[0]
    assert pick(only_record(packets), "flag", "src_ip", "src_bytes") == ("SF", CLIENT[0], 10)


def test_a_scan_from_a_server_port_keeps_its_source():
    probes = [
        tcp(n / 10, (CLIENT[0], 53), (SERVER[0], 2000 + n), flags) for n, flags in enumerate(["S", "F", ""])
    ]
    assert {record["src_ip"] for record in records_of(probes)} == {CLIENT[0]}


def test_land_and_urgent():
    assert pick(only_record([tcp(0, SERVER, SERVER, "SU")]), "land", "urgent") == (1, 1)


def test_duplicate_acknowledgements_are_repeats_only_while_no_data_arrives():
    acks = [tcp(0.1 + n / 1000, CLIENT, SERVER, "A", 1001, 5001) for n in range(100)]
    data = [tcp(0.1 + n / 1000, SERVER, CLIENT, "A", 6001 + 10 * n, 1001, b"x" * 10) for n in range(100)]
    opening = conversation(turns=(), close=False)
    assert only_record(opening + acks)["peak_repeats"] >= 99
    download = [packet for pair in zip(data, acks, strict=True) for packet in pair]
    assert only_record(opening + download)["peak_repeats"] == 0


@pytest.mark.parametrize("stride", [2920, 200_000])
def test_a_download_seen_only_as_acknowledgements_is_progress(stride):
    positions = [*range(500), *[500] * 300, *range(501, 600)]  # one loss draws many duplicates
    record = only_record(
        [tcp(n / 1000, CLIENT, SERVER, "A", 7, stride * at) for n, at in enumerate(positions)]
    )
    assert pick(record, "outcome", "peak_repeats") == ("one_way", 0)


@pytest.mark.parametrize(("more", "reply", "trickles"), [(30, 0, 5), (30, 9, 0), (1400, 0, 0), (0, 0, 0)])
def test_trickles_are_small_additions_that_draw_no_reply(more, reply, trickles):
    packets = conversation(close=False)
    for n in range(5):
        sent, received = 1011 + more * n, 5021 + reply * n
        packets.append(tcp(10 + 10 * n, CLIENT, SERVER, "PA", sent, received, bytes(more)))
        packets.append(tcp(10.1 + 10 * n, SERVER, CLIENT, "PA", received, sent + more, bytes(reply)))
    assert only_record(packets)["trickles"] == trickles


def test_payload_is_inspected_once_even_if_its_acknowledgement_is_captured_first():
    packets = conversation(server=(SERVER[0], 21), turns=FAILED_LOGIN)
    rejection, acknowledgement = packets[-4:-2]
    packets[-4:-2] = acknowledgement, rejection, rejection
    assert only_record(packets)["num_failed_logins"] == 1
