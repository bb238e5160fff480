import numpy as np
import pytest

from featurize.flows import Extractor
from featurize.schema import EVIDENCE_NAMES, OUTCOMES, SECOND, SNAPSHOT, SNAPSHOT_INTERVAL
from featurize.windows.decaying import DecayingWindows
from tests.featurize.decaying_reference import expected_ranges
from tests.support.decoded import CLIENT, SERVER, readable, records_of, snapshots_of, tcp
from tests.support.random_traffic import random_traffic

SMALL_TABLE = 30_000
IPV4 = 0xFFFF << 32


def scan(ports, gap, start=0):
    return [tcp(start + n * gap, (CLIENT[0], 40000), (SERVER[0], port), "S") for n, port in enumerate(ports)]


def attempts(seconds, sources, hosts, ports, outcome="unanswered"):
    """One-snapshot connections, given as columns."""
    rows = np.zeros(len(seconds), SNAPSHOT)
    rows["snapshot_clock"] = rows["snapshot_time"] = np.asarray(seconds) * SECOND
    rows["start_clock"] = rows["snapshot_clock"] - SNAPSHOT_INTERVAL
    rows["src_ip"]["low"], rows["dest_ip"]["low"] = IPV4 + np.asarray(sources), IPV4 + np.asarray(hosts)
    rows["dest_port"], rows["ip_protocol"], rows["outcome"] = ports, 6, OUTCOMES.index(outcome)
    rows["first"] = rows["final"] = rows["src_packets"] = 1
    rows["failed"] = rows["slight"] = rows["unrewarded"] = outcome == "unanswered"
    return rows


def filled(*parts, max_rows=SMALL_TABLE):
    rows = np.concatenate(parts)
    rows = rows[np.argsort(rows["snapshot_clock"], kind="stable")]
    windows = DecayingWindows(1, max_rows)
    assert windows.fill(rows, None) == len(rows)
    return rows, windows


@pytest.mark.parametrize("seed", range(2))
def test_windows_agree_with_the_plain_reference(seed):
    snapshots = snapshots_of(random_traffic(seed, connections=150))
    for snapshot, expected in zip(snapshots, expected_ranges(snapshots), strict=True):
        wrong = {
            name: ends
            for name, ends in expected.items()
            if not ends[0] - 0.51 <= snapshot[name] <= ends[1] + 0.51
        }
        assert not wrong, readable(snapshot)


def test_evidence_never_falls_and_says_when_it_grew():
    latest, grew = {}, 0
    for snapshot in snapshots_of(random_traffic(3)):
        evidence = snapshot[list(EVIDENCE_NAMES)].tolist()
        if not snapshot["first"]:
            assert snapshot["evidence_grew"] == (evidence != latest[snapshot["slot"]])
            grew += snapshot["evidence_grew"]
        latest[snapshot["slot"]] = evidence
    assert grew > 0


def test_the_first_connection_of_a_fast_scan_shows_the_next_second():
    assert records_of(scan(range(1, 601), gap=0.01))[0]["src_failed_ports_1h"] == 100


def test_a_slow_scan_adds_up_and_a_retry_does_not():
    slow, retries = records_of(scan(range(1, 21), gap=300))[-1], records_of(scan([22] * 20, gap=300))[-1]
    assert [slow[f"src_failed_ports_{span}"] for span in ("1m", "1h", "1d")] == [1, 10, 19]
    assert (retries["src_failed_ports_1d"], retries["src_target_age"]) == (1, 19 * 300)


@pytest.mark.parametrize("ports", [80, np.arange(200_000) % 60_000], ids=["one port", "every port"])
def test_forged_sources_do_not_push_out_a_slow_scanner(ports):
    flood = attempts(100 + np.arange(200_000) / 1000, (1 << 30) + np.arange(200_000) * 257, 9, ports)
    rows, _ = filled(attempts(40 + np.arange(9) * 30, 1, 9, np.arange(9) + 1000), flood)
    assert rows["src_failed_ports_1d"][rows["src_ip"]["low"] == IPV4 + 1].tolist() == list(range(1, 10))


def test_a_scanner_that_starts_amid_a_flood_is_counted():
    flood = attempts(np.arange(200_000) / 1000, (1 << 30) + np.arange(200_000) * 257, 9, 80)
    rows, windows = filled(attempts(20 + np.arange(6) * 30, 1, 9, np.arange(6) + 1000), flood)
    assert rows["src_failed_ports_1d"][rows["src_ip"]["low"] == IPV4 + 1].tolist() == list(range(1, 7))
    assert windows.forgotten == 0


def test_a_full_table_gives_the_same_columns_under_any_secret():
    random = np.random.default_rng(0)
    rows = attempts(np.arange(50_000) / 10, *random.integers(1, 3000, (3, 50_000)))
    (first, windows), (second, _) = filled(rows), filled(rows)
    assert windows.forgotten > 0
    assert (first == second).all()


def test_a_surge_is_measured_against_the_routine_and_does_not_soon_become_it():
    def served(seconds):
        return attempts(seconds, 1, 9, 80, "served")

    busy, _ = filled(served(np.arange(60_000) / 200))
    flooded, _ = filled(served(np.arange(600)), served(600 + np.arange(24_000) / 200))
    assert busy["dest_port_surge"][-1] == 1
    assert flooded["dest_port_surge"][-1] > 50


def test_stored_state_carries_on_as_if_there_had_been_no_restart():
    before, after = scan(range(1, 11), gap=60), scan(range(8, 15), gap=60, start=3000)
    first, second = Extractor(1 << 10), Extractor(1 << 10)
    snapshots_of(before, extractor=first)
    second.import_state(first.export_state())
    names = "src_failed_ports_1h", "src_failed_ports_1d", "src_target_age", "src_subnet_revisits_1d"
    resumed, unbroken = records_of(after, extractor=second), records_of(before + after)[len(before) :]
    assert [[row[name] for name in names] for row in resumed] == [
        [row[name] for name in names] for row in unbroken
    ]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("cells", lambda cells: cells * np.nan, "out of range"),
        ("kind", lambda kinds: kinds + 100, "out of range"),
        ("tick", lambda ticks: ticks[1:], "tick has the wrong type or shape"),
    ],
)
def test_state_that_does_not_fit_is_refused(name, change, cause):
    extractor = Extractor(1 << 10)
    snapshots_of(scan(range(1, 4), gap=1), extractor=extractor)
    arrays = extractor.export_state()
    with pytest.raises(ValueError, match=cause):
        Extractor(1 << 10).import_state(arrays | {name: change(arrays[name])})


def test_a_sweeper_on_the_flooded_port_is_counted_from_its_second_host():
    flood = attempts(np.arange(100_000) / 1000, (1 << 30) + np.arange(100_000) % 20_000 * 257, 9, 80)
    rows, windows = filled(attempts(20 + np.arange(6) * 10, 1, 10 + np.arange(6), 80), flood)
    assert rows["src_failed_hosts_1h"][rows["src_ip"]["low"] == IPV4 + 1].tolist() == [1, 1, 2, 3, 4, 5]
    assert windows.memory.pool.usage["taken"] < 5000
