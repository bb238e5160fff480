"""A sensor keeps going, and one that follows a folder loses and repeats nothing."""

import fcntl
import json
import os
import resource
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from agent.service.endpoint import MAX_CLIENTS
from tests.support.live import EPOCH, eventually, pcap_bytes, scan, visit
from tests.support.sensor import RunningSensor, fetch


def scan_from(host, start):
    return pcap_bytes(scan(60, EPOCH + start, f"198.18.1.{host}") + visit(1000, EPOCH + start + 20))


def sources(alerts):
    return [
        alert["src_ip"].rpartition(".")[2] for alert in alerts if alert["ids"]["incident"]["state"] == "new"
    ]


def test_a_clean_restart_neither_skips_nor_repeats(start, spool):
    (spool / "1.pcap").write_bytes(scan_from(1, 0))
    sensor = start("--follow", spool)
    sensor.wait_for("ids_packets_total", 128)
    sensor.stop()
    (spool / "2.pcap").write_bytes(scan_from(2, 100))
    sensor = start("--follow", spool)
    sensor.wait_for("ids_packets_total", 128)
    sensor.stop()
    assert sources(sensor.alerts) == ["1", "2"]
    assert len(sensor.records) == len({row["flow_id"] for row in sensor.records}) == 122


def test_after_kill_9_open_connections_are_read_again_but_not_old_ones(start, spool, tmp_path):
    position = tmp_path / "position.json"
    (spool / "1.pcap").write_bytes(scan_from(1, 0))
    (spool / "2.pcap").write_bytes(pcap_bytes(visit(2000, EPOCH + 2000)[:5]))
    (spool / "3.pcap").write_bytes(pcap_bytes(visit(3000, EPOCH + 2050) + visit(3001, EPOCH + 2100)))
    sensor = start("--follow", spool, "--position-file", position)
    sensor.wait_for("ids_packets_total", 149)
    eventually(lambda: "1.pcap" in position.read_text())
    sensor.kill()
    with sensor.alerts_path.open("a") as log:
        log.write('{"timestamp":"2023-11-1')  # as if the kill had landed within a write
    (spool / "4.pcap").write_bytes(pcap_bytes(scan(60, EPOCH + 2110, "198.18.1.2")))
    sensor = start("--follow", spool, "--position-file", position)
    sensor.wait_for("ids_packets_total", 21 + 120)
    eventually(lambda: sensor.metric("ids_alerts_total"))  # although no later packet moves time on
    sensor.stop()
    assert sources(sensor.alerts) == ["1", "2"]
    assert [row["dst_bytes"] for row in sensor.records if row["src_port"] == "2000"] == ["519"]


def test_after_kill_9_no_alert_or_record_is_repeated(start, spool):
    (spool / "1.pcap").write_bytes(scan_from(1, 0))
    sensor = start("--follow", spool)
    eventually(lambda: sensor.metric("ids_alerts_total") and len(sensor.records) >= 60)
    sensor.kill()
    (spool / "2.pcap").write_bytes(scan_from(2, 100))
    sensor = start("--follow", spool)
    sensor.wait_for("ids_packets_total", 256)
    sensor.stop()
    assert sources(sensor.alerts) == ["1", "2"]
    assert len({json.dumps(alert) for alert in sensor.alerts}) == len(sensor.alerts)
    assert len(sensor.records) == len({row["flow_id"] for row in sensor.records}) == 122


def fill_disk(sensor, size=700):  # less than one alert
    resource.prlimit(sensor.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_full_disk_makes_it_wait_and_say_so_and_nothing_is_lost(start, spool, tmp_path):
    sensor = start("--follow", spool, "--metrics-file", tmp_path / "ids.prom")
    fill_disk(sensor)
    (spool / "1.pcap").write_bytes(scan_from(1, 0))
    sensor.wait_for("ids_output_blocked", 2)
    (spool / "2.pcap").write_bytes(scan_from(2, 100))
    eventually(lambda: sensor.metric("ids_state_file_errors_total", file="metrics"))
    sensor.reload()
    status, text = fetch(f"{sensor.url}/health")
    assert status == 503 and "alerts.jsonl: cannot write: File too large" in text
    assert sensor.metric("ids_packets_total") == 128
    fill_disk(sensor, resource.RLIM_INFINITY)
    sensor.wait_for("ids_packets_total", 256)
    assert fetch(f"{sensor.url}/health")[0] == 200 and not sensor.metric("ids_output_lines_lost_total")
    sensor.stop()
    assert sources(sensor.alerts) == ["1", "2"] and len(sensor.records) == 122


def test_what_a_paused_reader_has_not_taken_at_sigterm_comes_from_the_next_run(start, spool, tmp_path):
    os.mkfifo(pipe := tmp_path / "records")
    (spool / "1.pcap").write_bytes(pcap_bytes(scan(900, EPOCH) + visit(1000, EPOCH + 100)))
    arguments = ("--follow", spool, "--records", pipe, "--alerts", tmp_path / "alerts.jsonl")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader, ThreadPoolExecutor() as pool:  # noqa: PTH123
        sensor = start(*arguments, files=False)
        sensor.wait_for("ids_output_blocked", 1, output="records")
        assert fetch(f"{sensor.url}/health")[0] == 503
        sensor.stop()
        assert "the next run goes back for them" in sensor.log
        text = reader.read()
        sensor = start(*arguments, files=False)
        os.set_blocking(reader.fileno(), True)
        rest = pool.submit(reader.read)
        sensor.wait_for("ids_packets_total", 1808)
        sensor.stop()
        lines = [line for line in (text + rest.result()).splitlines() if not line.startswith(b"start,")]
    assert len(lines) == len({line.split(b",")[2] for line in lines}) == 901
    assert len({line.count(b",") for line in lines}) == 1 and len(sources(sensor.alerts)) == 1


def test_a_closed_standard_output_holds_the_position(start, spool):
    sensor = start("--follow", spool, files=False, stdout=subprocess.PIPE)
    sensor.process.stdout.close()
    (spool / "1.pcap").write_bytes(scan_from(1, 0))
    sensor.wait_for("ids_output_blocked", 1, output="alerts")
    sensor.stop()
    assert "standard output: cannot write: Broken pipe" in sensor.log
    sensor = start("--follow", spool)
    eventually(lambda: sources(sensor.alerts) == ["1"])


def test_a_filter_applies_to_a_followed_folder(start, spool):
    (spool / "1.pcap").write_bytes(scan_from(1, 0))
    (spool / "2.pcap").write_bytes(scan_from(2, 100))
    sensor = start("--follow", spool, "--filter", "not host 198.18.1.1")
    sensor.wait_for("ids_packets_total", 256)
    assert sensor.metric("ids_packets_skipped_total", reason="filtered") == 120
    sensor.stop()
    assert sources(sensor.alerts) == ["2"]


def test_the_metrics_file_suits_node_exporter(start, spool, tmp_path):
    sensor = start("--follow", spool, "--metrics-file", tmp_path / "ids.prom", umask=0o027)
    assert "\nprocess_" in sensor.scrape()
    sensor.stop()
    assert "\nprocess_" not in (tmp_path / "ids.prom").read_text()
    assert (tmp_path / "ids.prom").stat().st_mode & 0o777 == 0o644


def test_a_metrics_pipe_may_have_no_reader(start, spool, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    sensor = start("--follow", spool, "--metrics-file", tmp_path / "pipe")
    eventually(lambda: "nothing is reading this pipe" in sensor.log)
    assert "ids_packets_total" in (tmp_path / "pipe").read_text()
    sensor.stop()


def test_a_hangup_while_the_settings_are_being_read_is_a_reload(spool, tmp_path):
    os.mkfifo(config := tmp_path / "config.toml")
    with RunningSensor(tmp_path, "--follow", spool, "--config", config) as sensor:
        with config.open("w"):
            sensor.process.send_signal(signal.SIGHUP)
            config.unlink()
            config.touch()
        sensor.wait_until_ready().wait_for("ids_reloads_total", 1, result="applied")


def test_blocked_outputs_and_stalled_scrapers_stop_neither_a_reload_nor_the_exit(start, spool):
    with ExitStack() as stack:
        unread, full = os.pipe()
        stack.callback(os.close, unread)
        stack.callback(os.close, full)
        start("--follow", spool).stop()  # so that the next one has no compiling to announce
        os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        sensor = start("--follow", spool, files=False, stdout=full, stderr=full)
        for _ in range(MAX_CLIENTS + 5):
            stack.enter_context(socket.create_connection(("127.0.0.1", sensor.port))).send(b"GET /metr")
        (spool / "1.pcap").write_bytes(scan_from(1, 0))
        sensor.wait_for("ids_output_blocked", 1, output="alerts")
        sensor.reload()
        sensor.stop()


def test_nothing_can_be_changed_over_the_network(start, spool):
    sensor = start("--follow", spool)
    for method in ("POST", "PUT", "DELETE"):
        assert fetch(f"{sensor.url}/metrics", method=method)[0] == 501
    assert fetch(f"{sensor.url}/-/reload")[0] == 404
    sensor.process.send_signal(signal.SIGINT)
    assert sensor.process.wait() == 0
