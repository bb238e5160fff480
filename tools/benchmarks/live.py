"""Measures the service: the highest rate without a drop, time to the first alert, and memory under a flood.

    sudo .venv/bin/python -m tools.benchmarks.live [rate] [latency] [memory]

Packets go only over a veth pair between two namespaces made for the run. Forged sources stay in files.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tests.support.live import EPOCH, eventually, pcap_bytes, scan, visit
from tests.support.network import SCANNER, Network
from tests.support.sensor import RunningSensor, metric_total

TEST_HOSTS, FIRST_CLIENT, FIRST_SERVER = "198.18.0.0/16", 0xC6121000, 0xC6128000
CLIENTS, SERVERS = 4096, 512
SENDERS = 2  # one tcpreplay on a veth pair can fall short of the rate
FLOOD_CONNECTIONS = (
    1_000_000  # for each sender; more than the table holds, so each is new when it comes round
)
WEB_CONNECTIONS = 100_000
BISECTIONS = 4
CATCH_UP_SECONDS = 0.3  # a sensor that needs longer was saved by its buffer, and did not keep up
FLOOD_VICTIM = 0xC6120050
FLOOD_GAP_MICROSECONDS = 20
FLOOD_FILES = 20
HIDDEN_SCANS = {
    "in the flooded subnet": (SCANNER, "198.18.0.20"),
    "in another subnet": ("198.18.7.66", "198.18.9.20"),
}
FILE_HEADER = pcap_bytes([])
MEGABYTE = 1e6


def copies(packet: bytes, count: int) -> np.ndarray:
    """Copies of one pcap record of TCP over IPv4, with the fields that vary named."""
    fields: Any = {
        "seconds": ("<u4", 0),
        "microseconds": ("<u4", 4),
        "src_ip": (">u4", 42),
        "dest_ip": (">u4", 46),
        "src_port": (">u2", 50),
        "dest_port": (">u2", 52),
        "last_byte": ("u1", len(packet) - 1),
    }
    return np.frombuffer(bytearray(packet * count), np.dtype(fields))


def record_of(packet: object) -> bytes:
    return pcap_bytes([packet]).removeprefix(FILE_HEADER)


def as_rows(records: np.ndarray) -> np.ndarray:
    return records.view(np.uint8).reshape(len(records), -1)


def shift(records: np.ndarray, seconds: np.ndarray) -> None:
    carried, records["microseconds"] = divmod(records["microseconds"] + (seconds * 1e6).astype(int), 10**6)
    records["seconds"] = records["seconds"] + carried


def web_traffic(connections: int, seed: int, first_second: int = 0, gap: float = 0.0) -> bytes:
    """Whole HTTP connections of eight packets between the test hosts."""
    chance = np.random.default_rng(seed)
    clients = FIRST_CLIENT + chance.integers(CLIENTS, size=connections)
    servers = FIRST_SERVER + chance.integers(SERVERS, size=connections)
    ports = chance.integers(1024, 65536, connections)
    columns = []
    for packet in visit(port=1):
        client_side, server_side = ("src", "dest") if packet.sport == 1 else ("dest", "src")
        records = copies(record_of(packet), connections)
        records[f"{client_side}_ip"], records[f"{client_side}_port"] = clients, ports
        records[f"{server_side}_ip"] = servers
        shift(records, first_second + gap * np.arange(connections))
        columns.append(as_rows(records))
    return FILE_HEADER + np.hstack(columns).tobytes()


def syn_flood(count: int, first: int = 0) -> np.ndarray:
    """SYNs number `first` onwards of a flood from SCANNER."""
    records = copies(record_of(scan(1)[0]), count)
    numbers = first + np.arange(count)
    records["seconds"], records["microseconds"] = divmod(
        EPOCH * 10**6 + numbers * FLOOD_GAP_MICROSECONDS, 10**6
    )
    records["src_port"], records["dest_ip"], records["dest_port"] = 1024 + numbers % 60_000, FLOOD_VICTIM, 80
    return records


def flood_of_test_hosts(count: int, seed: int) -> bytes:
    chance, records = np.random.default_rng(seed), syn_flood(count)
    records["src_ip"] = FIRST_CLIENT + chance.integers(CLIENTS, size=count)
    return FILE_HEADER + as_rows(records).tobytes()


def forged_flood(count: int, first: int, hidden_port: int) -> bytes:
    """A flood from random sources, with one try by each hidden scanner."""
    records = syn_flood(count, first)
    records["src_ip"] = np.random.default_rng(first).integers(1 << 24, 126 << 24, count)
    for row, (scanner, target) in enumerate(HIDDEN_SCANS.values()):
        records["src_ip"][row], records["dest_ip"][row] = int(ip_address(scanner)), int(ip_address(target))
        records["dest_port"][row] = hidden_port
    return FILE_HEADER + as_rows(records).tobytes()


@contextmanager
def sensor_on(folder: Path, *source: object) -> Iterator[RunningSensor]:
    (folder / "alerts.jsonl").unlink(missing_ok=True)
    (folder / "state").unlink(missing_ok=True)
    outputs = ("--alerts", folder / "alerts.jsonl", "--state", folder / "state")
    with RunningSensor(folder, *source, *outputs, files=False) as sensor:
        yield sensor.wait_until_ready()


@contextmanager
def private_network() -> Iterator[Network]:
    with Network() as network, network.sensor.entered():
        network.hosts.ip(f"address add {TEST_HOSTS} dev lo")
        yield network


class Attempt(NamedTuple):
    rate: float
    kept_up: bool
    remark: str


Send = Callable[[], tuple[int, float]]


def replay(network: Network, captures: list[Path], rate: float, seconds: int) -> tuple[int, float]:
    """Sends the captures side by side, at this rate if they can. Returns the packets sent, and their rate."""
    pace = [f"--pps={rate / len(captures):.0f}", "--pps-multi=32", f"--duration={seconds}"]
    commands = [network.replay_command(capture, "--preload-pcap", "--loop=0", *pace) for capture in captures]
    with ThreadPoolExecutor(len(commands)) as pool:
        reports = "".join(
            pool.map(partial(subprocess.check_output, text=True, timeout=seconds + 60), commands)
        )
    totals = re.findall(r"Actual: (\d+) packets \(\d+ bytes\) sent in ([\d.]+) seconds", reports)
    sent = sum(int(packets) for packets, _ in totals)
    return sent, sent / max(float(taken) for _, taken in totals)


def try_sensor(folder: Path, send: Send) -> Attempt:
    with sensor_on(folder, "--interface", "tap0") as sensor:
        cpu_before = sensor.metric("process_cpu_seconds_total")
        sent, rate = send()
        time.sleep(CATCH_UP_SECONDS)
        metric = partial(metric_total, sensor.scrape())
    read, dropped = metric("ids_packets_total"), metric("ids_packets_dropped_total")
    load = (metric("process_cpu_seconds_total") - cpu_before) * rate / sent
    memory = metric("process_resident_memory_bytes") / MEGABYTE
    remark = (
        f"{dropped:,.0f} dropped, {sent - read - dropped:,.0f} unread, {load:.0%} of a core, {memory:,.0f} MB"
    )
    return Attempt(rate, read >= sent, remark)


def try_tcpdump(send: Send) -> Attempt:
    command = ["tcpdump", "-i", "tap0", "-B", "131072", "-w", "/dev/null"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as peer:
        try:
            assert peer.stderr and "listening" in peer.stderr.readline()
            _, rate = send()
        finally:
            peer.terminate()
        (dropped,) = map(int, re.findall(r"(\d+) packets? dropped by kernel", peer.communicate()[1]))
    return Attempt(rate, not dropped, f"{dropped:,} dropped")


def highest_rate(attempt: Callable[[Send], Attempt], send_at: Callable[[float], Any], ceiling: float) -> str:
    """Tries the ceiling, and then halves the gap between the rates that passed and failed."""
    best, low, high, asked = None, 0.0, ceiling, ceiling
    for _ in range(1 + BISECTIONS):
        trial = attempt(partial(send_at, asked))
        print(f"    {trial.rate:,.0f}/s: {trial.remark}", flush=True)
        if trial.kept_up and asked == ceiling:
            return f"{trial.rate:,.0f}/s, all that was sent ({trial.remark})"
        best, low, high = (trial, asked, high) if trial.kept_up else (best, low, min(asked, trial.rate))
        asked = (low + high) / 2
    return f"{best.rate:,.0f}/s ({best.remark})" if best else f"under {high:,.0f}/s"


def measure_rate(folder: Path, args: argparse.Namespace) -> None:
    kinds = {
        "ordinary traffic": partial(web_traffic, WEB_CONNECTIONS),
        "flood of new connections": partial(flood_of_test_hosts, FLOOD_CONNECTIONS),
    }
    programs: dict[str, Callable[[Send], Attempt]] = {
        "ids-agent": partial(try_sensor, folder),
        "tcpdump": try_tcpdump,
    }
    captures = [folder / f"{seed}.pcap" for seed in range(SENDERS)]
    with private_network() as network:
        send_at = partial(replay, network, captures, seconds=args.seconds)
        for kind, make in kinds.items():
            for seed, capture in enumerate(captures):
                capture.write_bytes(make(seed))
            for program, attempt in programs.items():
                print(f"{kind}, {program}: {highest_rate(attempt, send_at, args.rate)}", flush=True)


def measure_latency(folder: Path, args: argparse.Namespace) -> None:
    flood = FILE_HEADER + as_rows(syn_flood(100_000)).tobytes()
    attacks = {
        "scan, then silence": (pcap_bytes(scan(1000)), ["--pps=10000"]),
        "flood, then silence": (flood, ["--pps=10000", "--limit=2000"]),
        "flood that goes on": (flood, ["--pps=10000"]),
    }
    for name, (content, options) in attacks.items():
        (folder / "attack.pcap").write_bytes(content)
        with private_network() as network, sensor_on(folder, "--interface", "tap0") as sensor:
            command = network.replay_command(folder / "attack.pcap", *options)
            started = time.monotonic()
            with subprocess.Popen(command, stdout=subprocess.DEVNULL):
                alert = eventually(lambda: sensor.alerts)[0]
                print(f"{name}: {alert['ids']['class']} alert after {time.monotonic() - started:.2f} s")


def measure_memory(folder: Path, args: argparse.Namespace) -> None:
    spool, per_file = folder / "spool", args.connections // FLOOD_FILES
    spool.mkdir()
    with sensor_on(folder, "--follow", spool, "--position-file", folder / "position") as sensor:
        megabytes = []
        for number in range(FLOOD_FILES):
            capture = spool / f"{number}.pcap"
            capture.write_bytes(forged_flood(per_file, number * per_file, 1000 + number))
            sensor.wait_for("ids_packets_total", (number + 1) * per_file)
            megabytes.append(round(sensor.metric("process_resident_memory_bytes") / MEGABYTE))
            capture.unlink()
        still_open, started = sensor.metric("ids_open_connections"), time.monotonic()
        sensor.stop()
        print(f"MB after each {per_file:,} connections: {megabytes}")
        print(f"SIGTERM with {still_open:,.0f} open connections: {time.monotonic() - started:.2f} s")
        named = {alert["src_ip"] for alert in sensor.alerts if alert["ids"]["class"] == "probe"}
        for place, (scanner, _) in HIDDEN_SCANS.items():
            print(f"the slow scan {place} was {'reported' if scanner in named else 'MISSED'}")


MEASUREMENTS = {"rate": measure_rate, "latency": measure_latency, "memory": measure_memory}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="|".join(MEASUREMENTS), help="default: rate latency")
    parser.add_argument("--rate", type=int, default=4_000_000, help="the most packets a second to try")
    parser.add_argument("--seconds", type=int, default=4, help="of each trial")
    parser.add_argument("--connections", type=int, default=20_000_000)
    args = parser.parse_args()
    if unknown := set(args.names) - MEASUREMENTS.keys():
        parser.error(f"no such measurement: {', '.join(unknown)}")
    for name in args.names or ("rate", "latency"):
        with tempfile.TemporaryDirectory() as folder:
            MEASUREMENTS[name](Path(folder), args)


if __name__ == "__main__":
    main()
