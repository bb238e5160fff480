"""What only a real process shows: pipes, signals, terminals and imports."""

import json
import os
import pty
import resource
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest
from scapy.layers.inet import IP, TCP
from scapy.utils import wrpcap

from tests.support.command import ROOT, SCAN, read_csv, read_metrics, start_command

PATIENCE = 180  # seconds; enough to compile on a busy machine
KDD99 = ("--model", "kdd99")


def test_a_stalled_pipe_gives_alerts_and_metrics_and_ctrl_c_keeps_the_records(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with start_command(
        "--pcap", "-", *KDD99, "--records", tmp_path / "r.csv", "--metrics", address
    ) as process:
        process.stdin.write(SCAN.read_bytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], PATIENCE)[0]
        assert json.loads(process.stdout.readline())["event_type"] == "alert"
        with build_opener(ProxyHandler({})).open(f"http://{address}/metrics") as response:
            assert read_metrics(response.read().decode())["ids_packets_total"] > 0
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        errors = process.stderr.read().decode()
    assert f"{len(read_csv(tmp_path / 'r.csv')):,} connections" in errors
    assert "interrupted" in errors and "Traceback" not in errors


def test_an_attack_at_the_very_end_of_an_open_pipe_gives_its_alert(tmp_path):
    packets = [IP(src="198.18.0.1", dst="198.18.0.2") / TCP(dport=port) for port in range(1, 100)]
    for packet in packets:
        packet.time = 1e9
    wrpcap(str(tmp_path / "burst.pcap"), packets)
    with start_command("--pcap", "-") as process:
        process.stdin.write((tmp_path / "burst.pcap").read_bytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], PATIENCE)[0]
        assert json.loads(process.stdout.readline())["src_ip"] == "198.18.0.1"


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        (["--pcap", SCAN, "--records", "/dev/stdout"], ["start,end,", '"event_type"', "packets read"]),
        (["--pcap", SCAN, "--metrics-file", "/dev/stdout"], ['"event_type"', "# HELP", "packets read"]),
        (["--pcap", SCAN, "--alerts", "/dev/stderr"], ['{"timestamp"', "packets read"]),
        (["tune", "--benign", SCAN, "--max-false-alarm-rate", 0.5, "--out", "-"], ["actual\\", "Wrote"]),
    ],
)
def test_an_output_named_after_a_redirected_stream_overwrites_nothing(tmp_path, arguments, written):
    with (tmp_path / "log").open("w") as log:
        print("earlier", file=log, flush=True)
        with start_command(*arguments, stdout=log, stderr=log) as process:
            assert process.wait(PATIENCE) == 0
    text = (tmp_path / "log").read_text()
    assert text.startswith("earlier\n")
    assert [part for part in written if part not in text] == []


@pytest.mark.parametrize("command", [["features"], KDD99])
def test_a_reader_that_leaves_ends_the_run_quietly(command):
    with start_command(*command, "--pcap", SCAN) as process:
        process.stdout.close()
        assert process.wait(PATIENCE) == 0
        assert not [line for line in process.stderr if b"compiling" not in line]


def test_records_are_finished_though_the_reader_of_alerts_left(tmp_path):
    with start_command("--pcap", SCAN, *KDD99, "--records", tmp_path / "r.csv") as process:
        process.stdout.close()
        assert process.wait(PATIENCE) == 0
        errors = process.stderr.read().decode()
    assert f"{len(read_csv(tmp_path / 'r.csv')):,} connections" in errors
    assert "could not be written" in errors


def test_a_terminal_gets_readable_alerts_in_utc_and_a_progress_bar():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "TZ": "Asia/Tokyo"}
    with start_command("--pcap", SCAN, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
    os.close(ours)
    assert b"2026-01-01 09:00:0" in shown and b"% likely" in shown and b"reading" in shown
    assert b'"timestamp"' not in shown and b"100% likely" not in shown


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "numba"}),
        (
            [
                "--pcap",
                SCAN,
                "--labels",
                "pcaps/scan.labels.csv",
                "--costs",
                "tests/released/0.1.0/costs.csv",
            ],
            {"numba", "scipy", "sklearn", "scapy", "polars", "rich", "prometheus_client"},
        ),
    ],
)
def test_start_up_imports_no_more_than_it_needs(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "agent", *arguments]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "agent.cli.settings" in imported
    assert not imported & unwanted


@pytest.mark.parametrize("megabytes", [100, 1000], ids=["for the libraries", "for the tables"])
def test_too_little_memory_is_one_line(megabytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)

    with start_command("--pcap", SCAN, "--max-connections", 1 << 26, preexec_fn=limit) as process:
        assert process.wait(PATIENCE) == 1
        (line,) = [line for line in process.stderr if b"compiling" not in line]
    assert line.startswith(b"ids-agent: error: not enough memory")


def test_reading_a_capture_needs_no_fcntl():
    script = "import sys; sys.modules['fcntl'] = None; import agent.__main__"
    subprocess.run([sys.executable, "-c", script, "--pcap", SCAN], cwd=ROOT, check=True)


def test_the_warm_up_reaches_every_loop_that_a_run_needs():
    script = """if True:
        import gc, sys
        from agent.cli import main as cli
        from agent.cli import settings
        from agent.cli import warm_up
        from agent import policy

        def loops():
            found = [item for item in gc.get_objects() if type(item).__name__ == "Loop"]
            return {(loop.name, kinds) for loop in found for kinds in loop.versions}

        warm_up.warm_up(policy.load_policy(settings.Settings(model="kdd99")))
        ready = loops()
        status = cli.run(["--pcap", "pcaps", "--model", "kdd99", "--records", "/dev/null"])
        late = [name for name, _ in loops() - ready]
        sys.exit(f"late: {late}" if late or not ready else status)
    """
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
