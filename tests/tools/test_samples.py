from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
from scapy.layers.inet import IP
from scapy.utils import rdpcap

from pcaps import make

FOLDER = Path(make.__file__).parent


def test_the_committed_samples_are_what_the_code_makes(tmp_path):
    make.make(tmp_path)
    made = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    committed = {
        path.name: path.read_bytes() for path in FOLDER.iterdir() if path.suffix in (".pcap", ".csv")
    }
    assert made.keys() == committed.keys()
    assert [name for name in made if made[name] != committed[name]] == [], "run python -m pcaps.make"


@pytest.mark.parametrize("name", make.SAMPLES)
def test_samples_are_small_whole_and_use_benchmark_addresses(name):
    path = FOLDER / f"{name}.pcap"
    frames = rdpcap(str(path))
    assert path.stat().st_size < 300_000
    assert all(len(frame.original) == frame.wirelen for frame in frames)
    addresses = {address for frame in frames for address in (frame[IP].src, frame[IP].dst)}
    assert all(ip_address(address) in ip_network("198.18.0.0/15") for address in addresses)
