"""A capture gives the same incidents through an imperfect tap as through a clean one."""

from functools import cache

import pytest

from tests.support.command import SAMPLES, read_metrics, run_command
from tests.support.taps import TAPS, clean, requests_only
from tools.corpus.captures import attack_capture, ordinary_capture
from tools.corpus.public import read_packets
from tools.corpus.traffic import datagrams, wire
from tools.corpus.traffic.scene import Scene
from tools.fuzz.containers import pcap

SCENES = {
    "scan.pcap": "probe",
    "flood.pcap": "dos",
    "guessing.pcap": "r2l",
    "ordinary.pcap": None,
    "probe-syn": "probe",
    "dos-icmp": "dos",
    "dos-ack": "dos",
    "r2l-ftp": "r2l",
    "r2l-http-basic": "r2l",
    "normal-office": None,
    "normal-ping": None,
    "normal-backup": None,
}
WARNING = "seen in one direction only"


@cache
def packets_of(name):
    if name.endswith(".pcap"):
        packets = read_packets(SAMPLES / name)
        return [packet._replace(time=packet.time - packets[0].time) for packet in packets]
    if SCENES[name]:
        return attack_capture(name, f"taps/{name}").packets
    return ordinary_capture(name, f"taps1/{name}").packets


@pytest.fixture
def run(capfd, tmp_path):
    def result_and_ratio(frames):
        (tmp_path / "tapped.pcap").write_bytes(pcap(frames))
        result = run_command(
            capfd, "--pcap", tmp_path / "tapped.pcap", "--metrics-file", tmp_path / "metrics"
        )
        assert result.status == 0
        return result, read_metrics((tmp_path / "metrics").read_text())["ids_one_way_ratio"]

    return result_and_ratio


def incidents(result):
    return {(alert["ids"]["class"], alert.get("src_ip")) for alert in result.alerts}


@pytest.mark.parametrize("name", SCENES)
def test_every_tap_shows_the_same_incidents_and_only_a_one_way_tap_is_called_so(run, name):
    packets = packets_of(name)
    expected = incidents(run(clean(packets))[0])
    assert [attack for attack, _ in expected] == ([SCENES[name]] if SCENES[name] else [])
    taps = dict(TAPS)
    if name == "r2l-http-basic":
        del taps["snap 96"]  # over IPv6, that leaves ten bytes of each reply: less than its status
    results = {tap: run(frames_through(packets)) for tap, frames_through in taps.items()}
    assert {tap: incidents(result) for tap, (result, _) in results.items()} == dict.fromkeys(taps, expected)
    called_one_way = {tap for tap, (result, ratio) in results.items() if WARNING in result.err or ratio > 0.5}
    assert called_one_way <= {"requests only"}


def test_a_tap_that_shows_no_replies_is_reported(run):
    result, ratio = run(requests_only(packets_of("ordinary.pcap")))
    assert f"100% of TCP streams were {WARNING}" in result.err and ratio > 0.5


@pytest.mark.parametrize(("tap", "expected"), [(clean, 0), (requests_only, 1)])
@pytest.mark.parametrize("protocol", ["udp", "icmp"])
def test_it_is_also_reported_where_there_is_no_tcp(run, protocol, tap, expected):
    scene = Scene("no tcp", version=4)
    client, server = scene.local(), scene.local()
    for second in range(30):
        if protocol == "icmp":
            datagrams.pong(
                scene, server, datagrams.ping(scene, second, client.address, server.address, second, 56)
            )
        else:
            ends = (client.address, 40000 + second), (server.address, 5683)
            scene.packets += [
                wire.udp(second, *ends, b"ask"),
                wire.udp(second + 0.01, *ends[::-1], b"answer"),
            ]
    result, ratio = run(tap(wire.in_order(scene.packets)))
    assert (WARNING in result.err, ratio) == (expected, expected)
