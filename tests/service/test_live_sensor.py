"""The whole command, on a veth pair."""

import os
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from agent.cli import main as cli
from tests.support.live import PATIENCE_SECONDS, datagram, eventually, pcap_bytes, require, scan, send, visit
from tests.support.network import SCANNER
from tests.support.sensor import fetch, metric_total, read_rows

CAP_NET_RAW = 1 << 13
# The user stays root only to reach the checkout; without these bits, root is an ordinary user.
NO_PRIVILEGES = ["setpriv", "--securebits=+noroot,+noroot_locked", "--no-new-privs"]
ONLY_NET_RAW = [*NO_PRIVILEGES, "--inh-caps=+net_raw", "--ambient-caps=+net_raw"]


@contextmanager
def tcpdump(*arguments):
    command = [
        "tcpdump",
        "-i",
        "tap0",
        "-U",
        "-Z",
        "root",
        "--time-stamp-precision=nano",
        *map(str, arguments),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "listening on tap0" in process.stderr.readline()
            yield
        finally:
            process.terminate()


def without_probabilities(records):
    kept = [{name: cell for name, cell in row.items() if not name.startswith("p_")} for row in records]
    return sorted(kept, key=lambda row: row["flow_id"])


def test_a_scan_alerts_on_a_silent_link_and_the_records_match_those_of_a_file(network, start, tmp_path):
    require("tcpdump", "tcpreplay")
    traffic, seen = tmp_path / "traffic.pcap", tmp_path / "seen.pcap"
    packets = visit(1000) + scan() + visit(1001)[:5]
    traffic.write_bytes(pcap_bytes(packets))
    sensor = start("--interface", "tap0")
    with tcpdump("-w", seen):
        network.replay(traffic, "--pps=2000")
        (alert, *_) = eventually(lambda: sensor.alerts)
        eventually(lambda: seen.stat().st_size == traffic.stat().st_size)
    assert (alert["src_ip"], alert["ids"]["class"], alert["in_iface"]) == (SCANNER, "probe", "tap0")
    assert (sensor.metric("ids_packets_total"), sensor.metric("ids_packets_dropped_total")) == (
        len(packets),
        0,
    )
    sensor.stop()
    assert cli.run(["--pcap", str(seen), "--records", str(tmp_path / "file.csv")]) == 0
    assert len(sensor.records) == 202
    assert without_probabilities(sensor.records) == without_probabilities(read_rows(tmp_path / "file.csv"))
    assert not any(path.stat().st_mode & stat.S_IRWXO for path in (sensor.alerts_path, sensor.records_path))


def test_following_what_tcpdump_rotates_and_compresses_misses_nothing(network, start, spool):
    require("tcpdump", "gzip")
    sensor = start("--follow", spool)
    with tcpdump("-w", spool / "ring", "-C", 1, "-W", 2, "-z", "gzip", "-B", 16384):
        for round_number in range(1, 5):
            payloads = [bytes([round_number, turn]) * 700 for turn in range(2)]
            frames = [bytes(datagram(port, payload)) for payload in payloads for port in range(1, 251)]
            send(network.hosts, "wire0", frames)
            sensor.wait_for("ids_packets_total", 500 * round_number)
    sensor.stop()
    assert (spool / "ring0.gz").exists()
    assert [row["src_packets"] for row in sensor.records] == ["8"] * 250


def test_systemd_hears_of_every_stage_and_reloads_lose_nothing(network, start, tmp_path):
    config, costs = tmp_path / "config.toml", tmp_path / "costs.csv"
    config.write_text('interface = "tap0"')
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0notify")
        systemd.settimeout(PATIENCE_SECONDS)

        def heard(wanted):
            while not (message := systemd.recv(1000).decode()).startswith(wanted):
                assert message == "WATCHDOG=1"
            return message

        sensor = start(
            "--config", config, env=os.environ | {"NOTIFY_SOCKET": "@notify", "WATCHDOG_USEC": "8000000"}
        )
        assert systemd.recv(1000) == b"READY=1\nSTATUS=capturing on tap0"
        heard("WATCHDOG=1")
        send(network.hosts, "wire0", visit(1000)[:4])

        rows = ["normal,0,7,7,7,7", "dos,1,0,1,1,1", "probe,1,1,0,1,1", "u2r,1,1,1,0,1", "r2l,1,1,1,1,0"]
        costs.write_text("\n".join(["actual,normal,dos,probe,u2r,r2l", *rows]))
        config.write_text(f'interface = "tap0"\ncosts = "costs.csv"\nsuppress = ["{SCANNER}"]\nhistory = 5')
        sensor.records_path.rename(tmp_path / "records.csv.1")
        sensor.reload()
        assert 0 < int(heard("RELOADING=1").partition("MONOTONIC_USEC=")[2]) <= time.monotonic_ns() // 1000
        heard("READY=1")
        assert sensor.metric("ids_last_reload_successful") == 1

        costs.write_text("nonsense")
        sensor.reload()
        heard("RELOADING=1")
        assert "rejected" in heard("READY=1")
        assert sensor.metric("ids_last_reload_successful") == 0
        assert sensor.metric("ids_cost", actual="normal", predicted="dos") == 7

        send(network.hosts, "wire0", visit(1000)[4:] + scan())
        sensor.stop()
        heard("STOPPING=1")
    assert "the change to --history needs a restart" in sensor.log
    assert f"reload rejected, so the old settings stay in force: {costs}" in sensor.log
    assert [row["flag"] for row in sensor.records if row["src_port"] == "1000"] == ["SF"]
    assert (len(sensor.records), sensor.alerts) == (201, [])
    assert "suppressed" in sensor.log


def test_with_only_cap_net_raw_it_outlives_its_link(network, start):
    require("setpriv")
    sensor = start("--interface", "tap0", "--filter", "tcp", prefix=ONLY_NET_RAW)
    assert f"CapEff:\t{CAP_NET_RAW:016x}" in Path(f"/proc/{sensor.process.pid}/status").read_text()
    sensor.wait_for("ids_link_up", 1, interface="tap0")
    send(network.hosts, "wire0", scan())
    network.unplug()
    sensor.wait_for("ids_link_up", 0)
    assert fetch(f"{sensor.url}/health") == (503, "tap0 is down\n")
    eventually(lambda: sensor.alerts)
    network.plug()
    sensor.wait_for("ids_link_up", 1)
    assert fetch(f"{sensor.url}/health") == (200, "ok\n")
    send(network.hosts, "wire0", [datagram(), *visit(1000)])
    sensor.stop()
    assert "408 packets read: 408 in connections" in sensor.log


def test_packets_that_a_frozen_sensor_loses_are_counted(network, start, tmp_path):
    sensor = start("--interface", "tap0", "--buffer-mib", 1, "--metrics-file", tmp_path / "final.prom")
    sensor.process.send_signal(signal.SIGSTOP)
    os.waitpid(sensor.process.pid, os.WUNTRACED)
    send(network.hosts, "wire0", [bytes(datagram(payload=bytes(1000)))] * 3000)
    sensor.process.send_signal(signal.SIGCONT)
    sensor.stop()
    text = (tmp_path / "final.prom").read_text()
    assert (
        0 < metric_total(text, "ids_packets_dropped_total") == 3000 - metric_total(text, "ids_packets_total")
    )


@pytest.mark.parametrize(
    ("prefix", "arguments", "status", "cause"),
    [
        (NO_PRIVILEGES, "tap0", 1, "tap0: capturing needs CAP_NET_RAW; run with sudo"),
        ([], "eth9", 1, "eth9: no such interface; this host has lo"),
        ([], "tap0 --filter nonsense", 2, "filter 'nonsense' cannot be used on tap0"),
        ([], "tap0", 2, "cannot serve metrics on 127.0.0.1:19464: Address already in use"),
    ],
)
def test_what_stops_it_from_starting_gets_one_line(network, prefix, arguments, status, cause):
    require(*prefix[:1])
    with socket.create_server(("127.0.0.1", 19464)):
        command = [*prefix, sys.executable, "-m", "agent", "--interface", *arguments.split()]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    (line,) = [line for line in result.stderr.splitlines() if "compiling" not in line]
    assert cause in line
    assert result.returncode == status
