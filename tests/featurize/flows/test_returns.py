import random

import numpy as np
import pytest

from featurize.flows import Extractor
from featurize.schema import SECOND
from tests.support.decoded import (
    CLIENT,
    EPOCH,
    conversation,
    icmp,
    readable,
    snapshots_of,
    tcp,
    to_batch,
    udp,
)

HOSTS = [f"198.51.100.{number}" for number in range(1, 31)]
LATER = udp(400, ("192.0.2.9", 5000), ("203.0.113.1", 5000))


def pings(times, live=HOSTS):
    packets = []
    for number, time in enumerate(times):
        for index, host in enumerate(HOSTS):
            at = time + index / 100
            packets.append(icmp(at, CLIENT[0], host, 8, number=number))
            packets += [icmp(at + 0.001, host, CLIENT[0], 0, number=number)] * (host in live)
    return packets


def fleeting_snapshots(packets, **options):
    """Those of the client, once it has tried enough targets to make a round."""
    snapshots = map(readable, snapshots_of(sorted(packets, key=lambda packet: packet.at), **options))
    return [
        snapshot for snapshot in snapshots if snapshot["fleeting"] and snapshot["subnet_new_targets_60s"] >= 5
    ]


def seconds_after_start(snapshots):
    return {round((snapshot["snapshot_time"] - snapshot["start"]) / SECOND) for snapshot in snapshots}


@pytest.mark.parametrize("times", [[0], [0, 1, 2], [0, 7], [0, 70]])
def test_a_round_that_is_not_kept_up_is_fleeting_when_the_wait_ends(times):
    snapshots = fleeting_snapshots([*pings(times), LATER])
    assert len(snapshots) == 26 * sum(time < 8 for time in times)
    assert seconds_after_start(snapshots) == {67} and all(
        snapshot["final"] and snapshot["changed"] for snapshot in snapshots
    )


@pytest.mark.parametrize("times", [[0, 1, 2, 3], [0, 8], [0, 40, 80], [0, 60, 120], [0, 1, 2, 30, 31, 32]])
@pytest.mark.parametrize("down", [0, 7])
def test_a_monitor_is_never_fleeting(times, down):
    assert fleeting_snapshots([*pings(times, live=HOSTS[: 30 - down]), LATER]) == []


def test_a_sweep_that_mostly_fails_does_not_wait():
    snapshots = fleeting_snapshots([*pings([0], live=HOSTS[::4]), LATER])
    assert len(snapshots) == 26 and seconds_after_start(snapshots) == {2}


def test_the_end_of_the_input_ends_the_wait():
    assert len(fleeting_snapshots(pings([0]))) == 26


def test_polls_inside_one_connection_are_returns():
    def polls(times):
        ends = [(CLIENT, (host, 161)) for host in HOSTS]
        return [udp(time, *pair) for time in times for end in ends for pair in (end, end[::-1])]

    assert fleeting_snapshots([*polls([0, 30]), LATER]) == []
    assert len(fleeting_snapshots([*polls([0]), LATER])) == 26


@pytest.mark.parametrize(
    "steps",
    [
        [(0, "S"), (0, "SA"), (1, "SA"), (3, "SA"), (7, "SA"), (15, "SA")],
        [(0, "S"), (0, "SA"), (0, "A"), (10, "RA")],
    ],
    ids=["retransmitted SYN-ACKs", "a wait for a banner"],
)
def test_a_connection_that_merely_lasts_is_no_return(steps):
    def segment(host, time, flags):
        if flags == "SA":
            return tcp(time, (host, 80), CLIENT, flags, 5000, 1001)
        return tcp(time, CLIENT, (host, 80), flags, 1000 + (flags != "S"), 5001)

    snapshots = fleeting_snapshots([*(segment(host, *step) for host in HOSTS for step in steps), LATER])
    assert len({snapshot["dest_ip"] for snapshot in snapshots}) == 26


def test_a_connection_that_outlasts_the_wait_stays_fleeting_to_its_end():
    packets = [packet for host in HOSTS for packet in conversation(server=(host, 80), close=False)]
    snapshots = fleeting_snapshots([*packets, LATER])
    assert [snapshot["final"] for snapshot in snapshots] == [False] * 26 + [True] * 26


def test_the_wait_ends_on_a_silent_link():
    extractor = Extractor()
    early = np.concatenate([*extractor.feed(to_batch(pings([0]))), *extractor.advance(EPOCH + 66 * SECOND)])
    late = np.concatenate(list(extractor.advance(EPOCH + 68 * SECOND)))
    assert (early["final"].sum(), late["final"].sum(), late["fleeting"].sum()) == (34, 26, 26)


def test_connections_that_find_no_room_are_judged_at_once():
    snapshots = fleeting_snapshots([*pings([0]), LATER], extractor=Extractor(max_watched=10))
    assert len(snapshots) == 26 and sum(snapshot["first"] for snapshot in snapshots) == 16


def random_rounds(seed):
    rng, packets = random.Random(seed), []
    for _ in range(12):
        client, port, start = f"192.0.2.{rng.randint(1, 3)}", rng.choice([22, 80, 443]), rng.uniform(0, 200)
        for time in range(0, rng.choice([1, 3, 100]), rng.choice([1, 20, 70])):
            for host in rng.sample(HOSTS[:12], 8):
                ends = (client, rng.randrange(1024, 65536)), (host, port)
                packets += conversation(start + time + rng.random(), *ends, close=rng.random() < 0.7)
    return sorted(packets, key=lambda packet: packet.at)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("max_watched", [5, 1000])
def test_watching_changes_only_fleeting_and_never_depends_on_batches(seed, max_watched):
    def records(snapshots):
        names = [name for name in snapshots.dtype.names if name not in ignored]
        return sorted(snapshots[snapshots["final"]][names].tolist(), key=repr)

    ignored = {"fleeting", "slot", "snapshot_time", "snapshot_clock", "start_clock", "first", "changed"}
    packets = random_rounds(seed)
    whole = snapshots_of(packets, extractor=Extractor(max_watched=max_watched))
    unwatched = snapshots_of(packets, extractor=Extractor(max_watched=0))
    assert len(whole) > len(unwatched) and records(whole) == records(unwatched)
    assert (np.diff(whole["snapshot_clock"]) >= 0).all()
    owners = {}
    for snapshot in whole:
        assert owners.setdefault(snapshot["slot"], snapshot["flow_id"]) == snapshot["flow_id"]
        if snapshot["final"]:
            del owners[snapshot["slot"]]
    assert not owners
    for batch_size, batch_snapshots in [(1, 4096), (7, 1), (500, 13)]:
        extractor = Extractor(batch_snapshots=batch_snapshots, max_watched=max_watched)
        assert snapshots_of(packets, batch_size, extractor).tolist() == whole.tolist()
