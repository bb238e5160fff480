import numpy as np
import pytest

from featurize.flows import Extractor
from featurize.schema import END_REASONS, SECOND
from tests.support.decoded import (
    CLIENT,
    EPOCH,
    SERVER,
    conversation,
    only_record,
    pick,
    records_of,
    snapshots_of,
    tcp,
    to_batch,
    udp,
)
from tests.support.random_traffic import random_traffic

OTHER = ("192.0.2.9", 40000)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("capacity", [16, 4096])
def test_snapshots_depend_neither_on_batch_sizes_nor_on_the_hash_secret(seed, capacity):
    batch = to_batch(random_traffic(seed, leaps=True))
    whole = snapshots_of(batch, extractor=Extractor(capacity))
    for batch_size, batch_snapshots in ((1, 64), (7, 1), (100, 5)):
        assert (
            snapshots_of(batch, batch_size, Extractor(capacity, batch_snapshots)).tolist() == whole.tolist()
        )


@pytest.mark.parametrize("capacity", [1, 16, 4096])
def test_every_packet_ends_up_in_exactly_one_record(capacity):
    packets, extractor = random_traffic(5, leaps=True), Extractor(capacity)
    snapshots = snapshots_of(packets, extractor=extractor)
    records = snapshots[snapshots["final"]]
    assert records["src_packets"].sum() + records["dst_packets"].sum() == extractor.packets == len(packets)
    assert len(set(records["flow_id"])) == len(records) == snapshots["first"].sum()
    assert extractor.evictions == (records["end_reason"] == END_REASONS.index("evicted")).sum()
    assert (extractor.evictions > 0) == (capacity < 4096)
    assert extractor.open_connections == 0
    assert (np.diff(snapshots["snapshot_clock"]) >= 0).all() and (records["duration"] >= 0).all()


def test_a_snapshot_marked_unchanged_repeats_the_last_one():
    bookkeeping = {
        "snapshot_time",
        "snapshot_clock",
        "start_clock",
        "first",
        "final",
        "changed",
        "evidence_grew",
        "end_reason",
    }
    snapshots, latest, repeats = snapshots_of(random_traffic(6)), {}, 0
    for snapshot in snapshots:
        columns = [snapshot[name] for name in snapshots.dtype.names if name not in bookkeeping]
        if not snapshot["changed"]:
            assert columns == latest[snapshot["slot"]]
            repeats += 1
        latest[snapshot["slot"]] = columns
    assert repeats > 100


def test_a_flood_in_a_full_table_does_not_displace_a_settled_connection():
    session = conversation(close=False)
    flood = [tcp(3 + n / 1000, (OTHER[0], 1024 + n), SERVER, "S") for n in range(500)]
    more = tcp(4, CLIENT, SERVER, "PA", 1011, 5021, b"again")
    records = records_of([*session, *flood, more], extractor=Extractor(50))
    assert [record["src_bytes"] for record in records if record["src_ip"] == CLIENT[0]] == [15]


@pytest.mark.parametrize(
    ("opening", "timeout"),
    [
        ([tcp(0, CLIENT, SERVER, "S")], 5),
        ([udp(0, CLIENT, SERVER)], 60),
        (conversation(close=False), 300),
        (conversation(server=(SERVER[0], 22), close=False), 3600),
    ],
)
def test_timeouts(opening, timeout):
    last = opening[-1]
    assert len(records_of([*opening, last._replace(at=last.at + timeout - 0.01)])) == 1
    assert len(records_of([*opening, last._replace(at=last.at + timeout + 0.01)])) == 2


def test_an_active_connection_is_looked_at_every_two_seconds():
    snapshots = snapshots_of([udp(n / 2, CLIENT, SERVER) for n in range(14)])
    assert ((snapshots["snapshot_time"] - EPOCH) / SECOND).tolist() == [2, 4, 6, 6.5]
    assert snapshots["src_packets"].tolist() == [4, 8, 12, 14]


def test_a_quiet_link_still_gives_snapshots_and_the_same_records():
    packets, extractor, batches = random_traffic(7), Extractor(4096), []
    for packet in packets:
        batch = to_batch([packet])
        batches += [*extractor.advance(int(batch.packets["time"][0]) - 1000), *extractor.feed(batch)]
    batches += extractor.advance(EPOCH + round(packets[-1].at + 3) * SECOND)
    live, from_file = np.concatenate(batches), snapshots_of(packets)
    assert live["first"].sum() == from_file["first"].sum()
    live = np.concatenate([live, *extractor.finish()])
    columns = ["flow_id", "src_bytes", "flag", "count", "source_count_60s", "dst_host_count"]
    assert sorted(live[live["final"]][columns].tolist()) == sorted(
        from_file[from_file["final"]][columns].tolist()
    )


@pytest.mark.parametrize("error", [-(10**8), -3600, 10**8])
@pytest.mark.parametrize("batch_size", [1, 100])
def test_one_packet_with_a_wrong_time_does_not_split_its_connection(error, batch_size):
    packets = conversation()
    packets[3] = packets[3]._replace(at=error)
    (record,) = records_of(packets, batch_size=batch_size)
    assert pick(record, "flag", "src_bytes") == ("SF", 10)
    assert record["duration"] == pytest.approx(0.007, abs=0.002)


def test_time_that_steps_back_for_good_makes_no_false_flood():
    times = [10**6 + 3 * n for n in range(20)] + [3 * n for n in range(20)]
    records = records_of([udp(at, (CLIENT[0], 40000 + n), SERVER) for n, at in enumerate(times)])
    assert max(record["count"] for record in records) == 2
    assert [record["start"] for record in records] == [EPOCH + at * SECOND for at in sorted(times)]


def test_a_capture_whose_times_count_from_zero_has_true_durations():
    assert only_record(conversation(at=-EPOCH / SECOND))["duration"] == pytest.approx(0.007)


def test_packets_without_a_time_are_spread_out():
    records = records_of([udp(None, (CLIENT[0], 40000 + n), SERVER) for n in range(1000)])
    assert max(record["count"] for record in records) == 200


def test_the_same_addresses_on_two_segments_are_two_connections():
    packets = [packet._replace(segment=segment) for packet in conversation() for segment in (10, 20)]
    assert [pick(record, "flag", "src_packets") for record in records_of(packets)] == [("SF", 5)] * 2


def test_two_directions_tagged_differently_are_one_connection():
    packets = [packet._replace(segment=10 if packet.source == CLIENT else 0) for packet in conversation()]
    assert only_record(packets)["flag"] == "SF"


def test_flow_ids_stay_the_same_because_labels_store_them():
    assert only_record(conversation())["flow_id"] == 2078574353467766
