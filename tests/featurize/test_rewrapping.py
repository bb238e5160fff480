"""From a file to its records: nothing about how the traffic was carried or saved may show."""

import gzip
from itertools import pairwise

import numpy as np
import pytest

from featurize.schema import RECORD_COLUMNS
from tests.support.reading import read_snapshots
from tools.fuzz.containers import CONTAINERS, pcap
from tools.fuzz.traffic import mixed_traffic
from tools.fuzz.wrappings import WRAPPINGS, wrap

# The id tells apart connections that differ only in VLAN or tunnel.
COLUMNS = [column.name for column in RECORD_COLUMNS if column.name != "flow_id"]


def records(folder, *contents):
    paths = [folder / str(-number) for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    snapshots = np.concatenate(list(read_snapshots(paths[::-1])))
    return snapshots[snapshots["final"]][COLUMNS].tolist()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    found = records(tmp_path_factory.mktemp("plain"), pcap(mixed_traffic()))
    assert len(found) == 8
    return found


@pytest.mark.parametrize(("number", "name"), list(enumerate(WRAPPINGS)))
def test_records_survive_any_link_type_tunnel_and_container(tmp_path, expected, number, name):
    write = list(CONTAINERS.values())[number % len(CONTAINERS)]
    assert records(tmp_path, write(wrap(mixed_traffic(), name))) == expected


def test_records_survive_rotation_inside_connections_and_datagrams(tmp_path, expected):
    frames = mixed_traffic()
    pieces = [frames[start:end] for start, end in pairwise([*range(0, len(frames), 2), None])]
    assert records(tmp_path, *(gzip.compress(pcap(piece)) for piece in pieces)) == expected


def test_records_survive_a_tap_that_saves_packets_to_two_files(tmp_path, expected):
    assert records(tmp_path, pcap(mixed_traffic()[::2]), pcap(mixed_traffic()[1::2])) == expected
