"""Measures the service: packet rate without drops, time to the first alert, and memory under a flood.

    sudo .venv/bin/python -m tools.benchmarks.live [rate] [latency] [memory]

Packets go only over a veth pair between two namespaces made for the run. Forged sources stay in files.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.live import EPOCH, eventually, pcap_bytes, scan, visit
from tests.support.network import SCANNER, Network
from tests.support.sensor import RunningSensor

TEST_HOSTS, FIRST_CLIENT, FIRST_SERVER = "198.18.0.0/16", 0xC6121000, 0xC6128000
CLIENTS, SERVERS = 4096, 512
SENDERS = 2  # one tcpreplay on a veth pair can fall short of the rate
FLOOD_VICTIM = 0xC6120050
FLOOD_GAP_MICROSECONDS = 20
FLOOD_FILES = 20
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


def web_traffic(connections: int, seed: int) -> bytes:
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


def forged_flood(count: int, first: int, hidden_ports: int) -> bytes:
    """A flood from random sources, with SCANNER's scan of another host spread through it."""
    records = syn_flood(count, first)
    records["src_ip"] = np.random.default_rng(first).integers(1 << 24, 126 << 24, count)
    probe = copies(record_of(scan(1)[0]), 1)
    hidden = np.linspace(0, count - 1, hidden_ports, dtype=int)
    for name in ("src_ip", "dest_ip", "src_port"):
        records[name][hidden] = probe[name]
    records["dest_port"][hidden] = 1 + np.arange(hidden_ports)
    return FILE_HEADER + as_rows(records).tobytes()


@contextmanager
def sensor_on(folder: Path, *source: object) -> Iterator[RunningSensor]:
    (folder / "alerts.jsonl").unlink(missing_ok=True)
    with RunningSensor(folder, *source, "--alerts", folder / "alerts.jsonl", files=False) as sensor:
        yield sensor.wait_until_ready()


@contextmanager
def private_network() -> Iterator[Network]:
    with Network() as network, network.sensor.entered():
        network.hosts.ip(f"address add {TEST_HOSTS} dev lo")
        yield network


def replay(network: Network, captures: list[Path], args: argparse.Namespace) -> tuple[int, float]:
    """Sends the captures side by side. Returns the packets sent, and their rate."""
    rate = args.rate // len(captures)
    options = ["--preload-pcap", "--loop=0", f"--pps={rate}", f"--limit={rate * args.seconds}"]
    commands = [network.replay_command(capture, *options) for capture in captures]
    with ThreadPoolExecutor(len(commands)) as pool:
        reports = b"".join(pool.map(subprocess.check_output, commands)).decode()
    totals = re.findall(r"Actual: (\d+) packets \(\d+ bytes\) sent in ([\d.]+) seconds", reports)
    sent = sum(int(packets) for packets, _ in totals)
    return sent, sent / max(float(seconds) for _, seconds in totals)


def measure_rate(folder: Path, args: argparse.Namespace) -> None:
    captures = [folder / f"web-{seed}.pcap" for seed in range(SENDERS)]
    for seed, capture in enumerate(captures):
        capture.write_bytes(web_traffic(args.rate // 4 // SENDERS, seed))
    with private_network() as network:
        with sensor_on(folder, "--interface", "tap0") as sensor:
            cpu_before = sensor.metric("process_cpu_seconds_total")
            sent, rate = replay(network, captures, args)
            time.sleep(2)
            read, dropped = sensor.metric("ids_packets_total"), sensor.metric("ids_packets_dropped_total")
            load = (sensor.metric("process_cpu_seconds_total") - cpu_before) * rate / sent
            memory = sensor.metric("process_resident_memory_bytes") / MEGABYTE
        print(
            f"ids-agent: {sent:,} sent at {rate:,.0f}/s, {read:,.0f} read, {dropped:,.0f} dropped,", end=" "
        )
        print(f"{load:.0%} of a core, {memory:,.0f} MB")
        command = ["tcpdump", "-i", "tap0", "-B", "131072", "-w", "/dev/null"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as peer:
            try:
                time.sleep(2)
                sent, rate = replay(network, captures, args)
            finally:
                peer.terminate()
            (dropped,) = re.findall(r"(\d+) packets? dropped by kernel", peer.communicate()[1])
        print(f"tcpdump:   {sent:,} sent at {rate:,.0f}/s, {int(dropped):,} dropped")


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
            capture.write_bytes(forged_flood(per_file, number * per_file, 200 * (number == FLOOD_FILES // 2)))
            sensor.wait_for("ids_packets_total", (number + 1) * per_file)
            megabytes.append(round(sensor.metric("process_resident_memory_bytes") / MEGABYTE))
            capture.unlink()
        still_open, started = sensor.metric("ids_open_connections"), time.monotonic()
        sensor.stop()
        print(f"MB after each {per_file:,} connections: {megabytes}")
        print(f"SIGTERM with {still_open:,.0f} open connections: {time.monotonic() - started:.2f} s")
        found = any(
            alert["src_ip"] == SCANNER and alert["ids"]["class"] == "probe" for alert in sensor.alerts
        )
        print(f"{len(sensor.alerts)} alerts; the hidden scan was {'reported' if found else 'MISSED'}")


MEASUREMENTS = {"rate": measure_rate, "latency": measure_latency, "memory": measure_memory}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="|".join(MEASUREMENTS), help="default: all")
    parser.add_argument("--rate", type=int, default=500_000, help="packets a second")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--connections", type=int, default=20_000_000)
    args = parser.parse_args()
    if unknown := set(args.names) - MEASUREMENTS.keys():
        parser.error(f"no such measurement: {', '.join(unknown)}")
    for name in args.names or MEASUREMENTS:
        with tempfile.TemporaryDirectory() as folder:
            MEASUREMENTS[name](Path(folder), args)


if __name__ == "__main__":
    main()
