import csv
import ipaddress
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scapy.all import ICMP, IP, TCP, UDP, Ether, IPv6, fragment, rdpcap, wrpcap

from agent.labels.reader import read_labels
from models.classes import CLASSES, UNLABELLED
from tests.support.reading import read_snapshots
from tools.corpus.lab.__main__ import main
from tools.corpus.lab.folder import Folder
from tools.corpus.lab.hosts import SERVER_MAC, SERVICES, LabError
from tools.corpus.lab.scenarios import Scenario, Step, load_scenarios

PROJECT = Path(__file__).parents[2]
TEST_RANGES = [ipaddress.ip_network("198.18.0.0/15"), ipaddress.ip_network("fd00::/8")]


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    if os.geteuid() != 0 or missing or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip(f"needs root, namespaces and {', '.join(programs)}")


def is_test_address(address):
    return any(ipaddress.ip_address(address) in network for network in TEST_RANGES)


def scenario_of(*steps):
    return Scenario("probe-test-1", "probe-test", steps, (), False, 256, (0,))


CLIENT, SERVER = scenario_of().client, str(scenario_of().server_network[10])
EPOCH = 1_700_000_000


def sent(time, payload, **fields):
    packet = Ether(src="02:00:00:00:00:02", dst=SERVER_MAC) / IP(src=CLIENT, dst=SERVER, **fields) / payload
    packet.time = EPOCH + time
    return packet


def answered(time, payload):
    packet = Ether(src=SERVER_MAC, dst="02:00:00:00:00:02") / IP(src=SERVER, dst=CLIENT) / payload
    packet.time = EPOCH + time
    return packet


def refused(time, port, source_port=40_000):
    return [
        sent(time, TCP(sport=source_port, dport=port, seq=round(time * 1000))),
        answered(time + 0.25, TCP(sport=port, dport=source_port, flags="RA", ack=round(time * 1000) + 1)),
    ]


def add(folder, steps, packets, marks):
    """Edits and labels the packets as if they had been recorded. Returns the new packets."""
    scenario = scenario_of(*steps)
    wrpcap(str(folder / "raw"), sorted(packets, key=lambda packet: packet.time))
    marks = [[EPOCH + mark for mark in rounds] for rounds in marks]
    Folder(folder, [scenario]).add(scenario, (folder / "raw").read_bytes(), marks)
    return rdpcap(str(folder / "probe-test-1.pcap.gz"))


def times(packets):
    return [round(float(packet.time) - EPOCH, 3) for packet in packets]


def classes_by_port(folder):
    snapshots = np.concatenate(list(read_snapshots([folder / "probe-test-1.pcap.gz"])))
    classes = read_labels(folder / "probe-test-1.labels.csv").classes(snapshots)
    names = [None if index == UNLABELLED else CLASSES[index] for index in classes]
    return set(zip(snapshots["dest_port"].tolist(), names, strict=True))


def attacks(folder):
    return list(csv.DictReader((folder / "attacks.csv").read_text().splitlines()))


def test_connections_move_apart_and_keep_their_own_timing(tmp_path):
    packets = [*refused(0, 21), *refused(0.1, 22), *refused(0.5, 21)]
    edited = add(tmp_path, [Step("", "probe", every=60, jitter=0)], packets, [[0]])
    assert times(edited) == [0, 0.25, 60, 60.25, 120, 120.25]
    (attack,) = attacks(tmp_path)
    assert (attack["attacker"], attack["victim"], attack["variant"]) == (CLIENT, SERVER, "probe-test")
    assert float(attack["end"]) - float(attack["start"]) == 120.25


def test_rounds_move_whole_and_a_monitors_first_is_unlabelled(tmp_path):
    packets = [*refused(0, 21), *refused(0.5, 22), *refused(1, 23), *refused(1.5, 24)]
    step = Step("", "normal", rounds=2, every=300, jitter=0, first_round=290)
    assert times(add(tmp_path, [step], packets, [[0, 0.9]]))[::2] == [0, 0.5, 300, 300.5]
    assert classes_by_port(tmp_path) == {(21, None), (22, None), (23, "normal"), (24, "normal")}
    assert attacks(tmp_path) == []


def test_new_sources_get_their_own_errors_and_true_checksums(tmp_path):
    probes = [sent(port / 100, UDP(sport=40_000, dport=port)) for port in range(1, 6)]
    errors = [answered(1, ICMP(type=3, code=3) / probe[IP]) for probe in probes]
    edited = add(tmp_path, [Step("", "probe", sources=5)], probes + errors, [[0]])
    sources = [packet[IP].src for packet in edited[:5]]
    assert len(set(sources)) == 5 and all(map(is_test_address, sources))
    for source, port, probe, error in zip(sources, range(1, 6), edited[:5], edited[5:], strict=True):
        expected = IP(src=source, dst=SERVER) / UDP(sport=40_000, dport=port)
        assert bytes(probe[IP]) == bytes(expected)
        assert bytes(error[IP]) == bytes(IP(src=SERVER, dst=source) / ICMP(type=3, code=3) / expected)
    assert attacks(tmp_path)[0]["attacker"] == ""


def test_reflection_keeps_only_answers_with_all_their_fragments(tmp_path):
    pieces = fragment(answered(0.1, UDP(sport=53, dport=40_000) / bytes(3000)))
    for piece in pieces:
        piece.time = EPOCH + 0.1
    packets = [sent(0, UDP(sport=40_000, dport=53)), *pieces]
    edited = add(tmp_path, [Step("", "dos", sources=9, reflected=True)], packets, [[0]])
    ((reflector, victim),) = {(packet[IP].src, packet[IP].dst) for packet in edited}
    assert len(edited) == 3 and victim == SERVER and reflector not in (CLIENT, SERVER)
    assert {kind for _, kind in classes_by_port(tmp_path)} == {"dos"}


def test_packets_that_pose_as_replies_are_labelled_but_not_the_victims_own(tmp_path):
    packets = [sent(0, TCP(sport=443, dport=40_000, flags="SA")), sent(1, ICMP()), answered(2, ICMP(type=0))]
    add(tmp_path, [Step("", "probe")], packets, [[0]])
    assert (tmp_path / "probe-test-1.labels.csv").read_text().splitlines()[1:] == [
        "normal,,,,,",
        f"probe,{CLIENT},,,,",
        f"probe,,{CLIENT},443,,",
    ]


def test_two_attacks_at_once_from_one_source_are_labelled_apart(tmp_path):
    flood = [packet for time in range(8) for packet in refused(time, 80, 50_000 + time)]
    steps = [Step("", "dos"), Step("", "probe", after=2)]
    add(tmp_path, steps, [*flood, *refused(10, 21), *refused(12, 22)], [[0], [9]])
    assert classes_by_port(tmp_path) == {(80, "dos"), (21, "probe"), (22, "probe")}
    assert [attack["class"] for attack in attacks(tmp_path)] == ["dos", "probe"]
    with pytest.raises(LabError, match="no label can tell dos from probe on port 80"):
        add(tmp_path, steps, [*flood, *refused(10, 80)], [[0], [9]])


def test_scenarios_are_well_formed():
    for scenario in load_scenarios().values():
        assert {step.kind for step in scenario.steps} <= set(CLASSES)
        assert not any(step.reflected and not step.sources for step in scenario.steps)
        assert set(scenario.services) <= set(SERVICES)
        assert is_test_address(scenario.client)
        assert is_test_address(scenario.server_network[-1])


def test_an_unknown_scenario_is_a_usage_error(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--out", str(tmp_path), "--only", "nothing"])
    assert "no scenario matches nothing" in capsys.readouterr().err


def test_a_namespace_with_a_default_route_is_refused():
    needs("ip")
    check = f"{sys.executable} -c 'from tools.corpus.lab.hosts import *; require_isolation()'"
    script = f"ip link set lo up && {check} && echo accepted && ip route add default dev lo && {check}"
    result = subprocess.run(
        ["unshare", "--net", "sh", "-c", script], cwd=PROJECT, capture_output=True, text=True
    )
    assert result.stdout == "accepted\n"
    assert "has a default route" in result.stderr


def test_a_recording_is_labelled_and_leaves_the_machine_alone(tmp_path):
    needs("ip", "tcpdump", "nmap", "ssh-keygen", "openssl")
    accounts = Path("/etc/passwd").read_text()
    assert main(["--out", str(tmp_path), "--only", "probe-nmap-ping-sweep-2"]) == 0
    assert Path("/etc/passwd").read_text() == accounts

    (row,) = csv.DictReader((tmp_path / "manifest.csv").read_text().splitlines())
    everyone, attacker, *_ = csv.DictReader((tmp_path / row["labels"]).read_text().splitlines())
    assert (row["group"], everyone["class"], attacker["class"]) == (
        "probe-nmap-ping-sweep",
        "normal",
        "probe",
    )
    packets = [packet[IPv6] for packet in rdpcap(str(tmp_path / row["capture"]))]
    assert len({packet.dst for packet in packets if packet.src == attacker["src_ip"]}) == 100
    assert all(is_test_address(packet.dst) for packet in packets)
