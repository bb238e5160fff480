import ipaddress
import random

import numpy as np
import pytest

from agent.labels import read_labels
from featurize.schema import SNAPSHOT
from models.classes import CLASSES
from models.tables.addresses import address_halves

COLUMNS = ("flow_id", "src_ip", "dest_ip", "dest_port", "start", "end")
ADDRESSES = [f"10.{b}.{c}.{d}" for b in (0, 1) for c in (0, 255) for d in (0, 1, 2, 255)]
ADDRESSES += ["::", "2001:db8::", "2001:db8::1", "2001:db8:1::100", "255.255.255.255", "ffff:" * 7 + "ffff"]


def random_network(generator):
    address = ipaddress.ip_address(generator.choice(ADDRESSES))
    lengths = (0, 8, 16, 24, 31, 32) if address.version == 4 else (1, 32, 64, 127, 128)
    return f"{address}/{generator.choice(lengths)}"


def random_row(generator, filled_share):
    start = generator.randrange(100)
    row = {
        "flow_id": generator.randrange(20),
        "src_ip": random_network(generator),
        "dest_ip": random_network(generator),
        "dest_port": generator.choice((0, 22, 23, 65535)),
        "start": start,
        "end": start + generator.choice((0, 1, 5, 60)),
    }
    return {name: value for name, value in row.items() if generator.random() < filled_share}


def random_connection(generator):
    addresses = {name: generator.choice(ADDRESSES) for name in ("src_ip", "dest_ip")}
    return random_row(generator, 1) | addresses


def holds(network, address):
    address, network = ipaddress.ip_address(address), ipaddress.ip_network(network, strict=False)
    if address.version == 4 and network.version == 6:
        address = ipaddress.ip_address(f"::ffff:{address}")
    return address in network


def matches(row, connection):
    return (
        all(row.get(name, connection[name]) == connection[name] for name in ("flow_id", "dest_port"))
        and row.get("start", 0) <= connection["end"]
        and row.get("end", 1000) >= connection["start"]
        and all(holds(row[name], connection[name]) for name in ("src_ip", "dest_ip") if name in row)
    )


def as_snapshots(connections):
    snapshots = np.zeros(len(connections), SNAPSHOT)
    for snapshot, connection in zip(snapshots, connections, strict=True):
        for name, value in connection.items():
            if name.endswith("_ip"):
                snapshot[name] = address_halves(ipaddress.ip_address(value))
            else:
                snapshot[name] = value * 10**9 if name in ("start", "end") else value
    return snapshots


@pytest.mark.parametrize("seed", range(24))
def test_the_index_finds_the_row_that_a_plain_search_finds(tmp_path, seed):
    generator = random.Random(seed)
    used = generator.sample(COLUMNS, 1 + seed % len(COLUMNS))
    rows = [random_row(generator, (0.6, 0.85, 1)[seed % 3]) for _ in range(generator.choice((1, 8, 80)))]
    rows = [{name: value for name, value in row.items() if name in used} for row in rows]
    lines = [",".join(["class", *COLUMNS])]
    lines += [
        ",".join([generator.choice(CLASSES), *(str(row.get(name, "")) for name in COLUMNS)]) for row in rows
    ]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    connections = [random_connection(generator) for _ in range(150)]

    found = read_labels(tmp_path / "labels.csv").rows(as_snapshots(connections))

    expected = [
        max((n for n, row in enumerate(rows) if matches(row, each)), default=-1) for each in connections
    ]
    assert found.tolist() == expected
