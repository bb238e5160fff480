"""A day of web traffic and Internet background noise, with a scan of one port in five minutes hidden in it.

python -m tools.benchmarks.day
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from tests.support.live import scan
from tests.support.network import SCANNER
from tools.benchmarks.live import (
    FILE_HEADER,
    FIRST_SERVER,
    SERVERS,
    as_rows,
    copies,
    record_of,
    shift,
    web_traffic,
)
from tools.benchmarks.timing import AGENT, quoted, time_once

HOUR, HOURS = 3600, 24
CONNECTIONS_AN_HOUR, NOISE_A_SECOND = 100_000, 10
NOISY_PORTS = (22, 23, 80, 443, 445, 1433, 3389, 5900, 6379, 8080)
SCAN_PORTS, SCAN_GAP = 30, 300


def noise(hour: int) -> np.ndarray:
    """Lone SYNs from all over the Internet to the servers."""
    random, count = np.random.default_rng(hour), NOISE_A_SECOND * HOUR
    records = copies(record_of(scan(1)[0]), count)
    records["src_ip"] = random.integers(11 << 24, 100 << 24, count)
    records["dest_ip"] = FIRST_SERVER + random.integers(SERVERS, size=count)
    records["dest_port"] = random.choice(NOISY_PORTS, count)
    shift(records, HOUR * (hour + np.sort(random.random(count))))
    return records


def slow_scan() -> np.ndarray:
    records = copies(record_of(scan(1)[0]), SCAN_PORTS)
    records["dest_ip"], records["dest_port"] = FIRST_SERVER, 1000 + np.arange(SCAN_PORTS)
    shift(records, HOURS / 2 * HOUR + SCAN_GAP * np.arange(SCAN_PORTS))
    return records


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        captures, alerts = Path(name) / "day", Path(name) / "alerts.jsonl"
        captures.mkdir()
        for hour in range(HOURS):
            web = web_traffic(CONNECTIONS_AN_HOUR, hour, hour * HOUR, HOUR / CONNECTIONS_AN_HOUR)
            (captures / f"web-{hour}.pcap").write_bytes(web)
            (captures / f"noise-{hour}.pcap").write_bytes(FILE_HEADER + as_rows(noise(hour)).tobytes())
        (captures / "scan.pcap").write_bytes(FILE_HEADER + as_rows(slow_scan()).tobytes())
        timing = time_once(f"{AGENT} --pcap {quoted(captures)} --alerts {quoted(alerts)}")
        events = [json.loads(line) for line in alerts.read_text().splitlines()]
    about = Counter(
        (event["ids"]["class"], "the slow scan" if event["src_ip"] == SCANNER else "others")
        for event in events
    )
    print(f"{timing.seconds:.1f} s, {timing.megabytes:,.0f} MB. Alert lines: {dict(about)}")


if __name__ == "__main__":
    main()
