import pytest

from featurize.flows import Extractor
from featurize.schema import WINDOW_COLUMNS
from featurize.windows.sliding.filling import SlidingWindows
from tests.featurize.flows.window_reference import expected_windows
from tests.support.decoded import (
    CLIENT,
    SERVER,
    conversation,
    pick,
    readable,
    records_of,
    snapshots_of,
    tcp,
    udp,
)
from tests.support.random_traffic import random_traffic

NAMES = [column.name for column in WINDOW_COLUMNS]


@pytest.mark.parametrize("seed", range(3))
def test_windows_agree_with_the_plain_reference(seed):
    unwatched = Extractor()
    snapshots = [readable(snapshot) for snapshot in snapshots_of(random_traffic(seed), extractor=unwatched)]
    for snapshot, expected in zip(snapshots, expected_windows(snapshots), strict=True):
        assert {name: round(snapshot[name], 4) for name in NAMES} == expected
    assert all(any(snapshot[name] for snapshot in snapshots) for name in NAMES)


def test_first_snapshots_come_in_order_of_start_even_when_ports_are_reused():
    snapshots = snapshots_of(random_traffic(4))
    starts = snapshots["start"][snapshots["first"]].tolist()
    assert starts == sorted(starts)


def test_services_a_a_b_give_the_rates_found_in_kdd():
    probes = [
        tcp(n / 10, (CLIENT[0], 40000 + n), (SERVER[0], port), "S") for n, port in enumerate([80, 80, 22])
    ]
    rates = [
        pick(record, "count", "same_srv_rate", "diff_srv_rate", "serror_rate")
        for record in records_of(probes)
    ]
    assert rates == [(1, 1, 0, 1), (2, 1, 0, 1), pytest.approx((3, 0.33, 0.67, 1))]


def test_counts_are_capped_but_rates_cover_the_whole_window():
    syns = [tcp(n / 1000, (CLIENT[0], 2000 + n), SERVER, "S") for n in range(250)]
    datagrams = [udp(0.5 + n / 1000, (CLIENT[0], 2000 + n), SERVER) for n in range(750)]
    last = records_of(syns + datagrams)[-1]
    assert pick(last, "count", "serror_rate", "dst_host_count", "dst_host_serror_rate") == (511, 0.25, 255, 0)


def test_a_connection_that_is_merely_still_open_is_no_syn_error():
    (record,) = records_of(conversation(close=False))
    assert pick(record, "flag", "serror_rate", "target_open", "target_stalled") == ("S1", 0, 1, 0)


@pytest.mark.parametrize(("windows_closed", "stalled"), [([True], 1), ([True, False], 0)])
def test_a_client_that_has_stopped_reading_is_stalled(windows_closed, stalled):
    acknowledgement = tcp(0.5, CLIENT, SERVER, "A", 1011, 5021)
    updates = [acknowledgement._replace(window_closed=closed) for closed in windows_closed]
    (record,) = records_of(conversation(close=False) + updates)
    assert pick(record, "stalled", "target_stalled") == (stalled, stalled)


@pytest.mark.parametrize(("port", "seconds", "suspect"), [(993, 0.1, 0), (993, 2, 1), (3389, 0.1, 1)])
def test_an_encrypted_mail_login_is_suspect_only_if_the_server_had_time_to_refuse_it(port, seconds, suspect):
    packets = conversation(server=(SERVER[0], port), turns=(b"\x16" * 500, b"\x16" * 3000))
    packets[-3:] = [packet._replace(at=packet.at + seconds) for packet in packets[-3:]]
    (record,) = records_of(packets)
    assert pick(record, "brief_login", "suspect_login") == (1, suspect)


@pytest.mark.parametrize("flood_sources", [1, 5000])
def test_a_full_log_keeps_a_scan_and_counts_what_it_forgot(flood_sources):
    sources = [f"10.0.{n // 256}.{n % 256}" for n in range(flood_sources)]
    flood = [tcp(n / 100, (sources[n % flood_sources], 2000 + n), SERVER, "S") for n in range(5000)]
    scan = [tcp(n + 0.005, CLIENT, ("203.0.113.1", 1 + n), "S") for n in range(50)]
    snapshots = snapshots_of(sorted(flood + scan, key=lambda packet: packet.at))
    windows = SlidingWindows(1 << 15, log_length=1024)
    windows.fill(snapshots)
    records = [readable(snapshot) for snapshot in snapshots[snapshots["first"]]]
    assert [record["pair_ports_60s"] for record in records if record["src_ip"] == CLIENT[0]] == list(
        range(1, 51)
    )
    assert 5050 - 1024 <= windows.forgotten <= 5000
    assert records[-1]["count"] >= 128


def test_windows_make_room_when_tallies_run_out_before_the_log_does():
    snapshots = snapshots_of([udp(n / 10**4, (f"10.0.{n}.1", 9), (f"10.1.{n}.1", 9)) for n in range(200)])
    snapshots["slot"], snapshots["final"] = 1, True
    windows = SlidingWindows(2, log_length=256)
    windows.fill(snapshots)
    assert windows.forgotten >= 100
    assert set(snapshots["count"]) == {1}


def test_windows_recover_fully_after_an_overflow():
    busy = random_traffic(1)
    calm = [
        packet._replace(at=busy[-1].at + 4000 + packet.at) for packet in random_traffic(2, connections=12)
    ]
    snapshots = snapshots_of(busy + calm)
    squeezed, windows = snapshots.copy(), SlidingWindows(1 << 15, log_length=32)
    windows.fill(squeezed)
    later = snapshots["start"] > snapshots["start"].max() - 3000 * 10**9
    assert windows.forgotten > 0 and later.sum() >= 12
    assert squeezed[later].tolist() == snapshots[later].tolist()


def test_a_traceroute_counts_as_one_port():
    records = records_of([udp(n / 10, CLIENT, (SERVER[0], 33434 + n)) for n in range(30)])
    assert pick(records[-1], "pair_ports_60s", "target_count_60s") == (1, 30)


def test_the_least_recently_contacted_host_gives_up_its_history():
    hosts = [1, 2, 2, 1, 3, 1, 2]
    snapshots = snapshots_of(
        [udp(n, (CLIENT[0], 2000 + n), (f"10.0.0.{host}", 9)) for n, host in enumerate(hosts)]
    )
    windows = SlidingWindows(1 << 15, max_hosts=2)
    windows.fill(snapshots)
    assert snapshots["dst_host_count"][snapshots["first"]].tolist() == [1, 1, 2, 2, 1, 3, 1]
    assert windows.forgotten == 3
