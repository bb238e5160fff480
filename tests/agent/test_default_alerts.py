"""What a first-time user sees, with the shipped model and no settings."""

from ipaddress import ip_address
from itertools import product

import pytest

from featurize.schema import COLUMNS
from tests.support.command import SAMPLES, read_csv, run_command
from tools.corpus.traffic import datagrams
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.wire import WHOLE, in_order, write_pcap


def named(result):
    assert result.status == 0
    return {(alert["src_ip"], alert["ids"]["class"]) for alert in result.alerts}


@pytest.mark.parametrize("sample", ["ordinary", "scan", "flood", "guessing"])
def test_a_sample_names_its_attacker_and_nobody_else_in_a_few_lines(capfd, sample):
    labels = read_csv(SAMPLES / f"{sample}.labels.csv")
    result = run_command(capfd, "--pcap", SAMPLES / f"{sample}.pcap")
    assert named(result) == {(row["src_ip"], row["class"]) for row in labels if row["class"] != "normal"}
    assert len(result.alerts) <= 5


def test_only_the_first_round_of_pings_to_hosts_that_all_answer_is_a_sweep(capfd, tmp_path):
    scene = Scene("pings")
    source, hosts = scene.local(), [scene.host_at(address) for address in scene.subnet(40)]
    for number, (index, host) in product(range(6), enumerate(hosts)):
        time = 30 * number + index / 100
        datagrams.pong(scene, host, datagrams.ping(scene, time, source.address, host.address, number, 56))
    write_pcap(tmp_path / "pings.pcap", in_order(scene.packets), 1_700_000_000, WHOLE)
    result = run_command(capfd, "--pcap", tmp_path / "pings.pcap")
    assert named(result) == {(str(ip_address(source.address)), "probe")}
    assert max(alert["ids"]["incident"]["connections"] for alert in result.alerts) <= len(hosts)


def test_a_recorded_syn_scan_is_a_probe(capfd, shared_data):
    result = run_command(capfd, "--pcap", shared_data / "lab" / "syn-scan.pcap.gz")
    assert named(result) == {("198.18.7.66", "probe")}


def test_reasons_hold_no_zeros_and_count_the_same_connections_once(capfd):
    alerts = run_command(capfd, "--pcap", SAMPLES).alerts
    assert alerts
    for reasons in (alert["ids"]["reasons"] for alert in alerts):
        counts = [each["value"] for each in reasons if COLUMNS[each["column"]].unit == "connections"]
        assert len(set(counts)) == len(counts)
        assert reasons and all(each["value"] for each in reasons)
