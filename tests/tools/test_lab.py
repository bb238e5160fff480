import csv
import ipaddress
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.all import IPv6, rdpcap

from models.classes import CLASSES
from tools.corpus.lab.__main__ import main
from tools.corpus.lab.hosts import SERVICES
from tools.corpus.lab.scenarios import load_scenarios

PROJECT = Path(__file__).parents[2]
TEST_RANGES = [ipaddress.ip_network("198.18.0.0/15"), ipaddress.ip_network("fd00::/8")]


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    if os.geteuid() != 0 or missing or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip(f"needs root, namespaces and {', '.join(programs)}")


def is_test_address(address):
    return any(ipaddress.ip_address(address) in network for network in TEST_RANGES)


def test_scenarios_are_well_formed():
    for scenario in load_scenarios().values():
        assert scenario.traffic_class in CLASSES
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
    everyone, attacker = csv.DictReader((tmp_path / row["labels"]).read_text().splitlines())
    assert (row["group"], everyone["class"], attacker["class"]) == (
        "probe-nmap-ping-sweep",
        "normal",
        "probe",
    )
    packets = [packet[IPv6] for packet in rdpcap(str(tmp_path / row["capture"]))]
    assert len({packet.dst for packet in packets if packet.src == attacker["src_ip"]}) == 100
    assert all(is_test_address(packet.dst) for packet in packets)
