import subprocess

import pytest

from featurize.capture import CaptureReader
from featurize.capture.filtering.packet_filter import PacketFilter
from featurize.capture.quiet import filtered_in_time
from featurize.errors import FilterError
from tests.support.command import SAMPLES, read_metrics, run_command
from tests.support.frames import read
from tests.support.live import require
from tools.fuzz.containers import SECOND, Frame, frame_batch, frames_of, pcap
from tools.fuzz.traffic import START, mixed_traffic
from tools.fuzz.wrappings import wrap

EXPRESSIONS = [
    "udp",
    "ip6 and not udp",
    "tcp port 80 or icmp",
    "portrange 50-100",
    "tcp[tcpflags] & (tcp-syn|tcp-ack) == tcp-syn",
    "ip[2:2] - ((ip[0] & 0xf) << 2) - ((tcp[12] & 0xf0) >> 2) != 0",
    "(ip[2:2] * 77777777 + ip[9]) % 7 > 2",
    "(ip[2:2] ^ ip[9] | 1) / (ip[9] - 6) >= 3",
    "tcp and -ip[2:2] & 7 = 0",
    "(ip[2:2] - 9999) >> ip[9] > 32767",
    "ip[9] << ip[3] != 0",
    "greater 100",
    "ip6 protochain 17",
    "vlan 7 and tcp",
    "not ether[90] = 1",
]


def accepted(expression, frames):
    return frames_of([PacketFilter(expression).apply(frame_batch(frames))])


def by_tcpdump(capture, expression, out):
    require("tcpdump")
    out.write_bytes(subprocess.check_output(["tcpdump", "-r", capture, "-w", "-", expression]))
    return out


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    frames = wrap(mixed_traffic(), "ethernet") + wrap(mixed_traffic(), "vlan")
    path = tmp_path_factory.mktemp("filter") / "mixed.pcap"
    path.write_bytes(pcap(frames + [frame.snapped(length) for length in (3, 23, 36) for frame in frames]))
    return path


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_it_accepts_what_tcpdump_does(capture, tmp_path, expression):
    frames, expected = read(capture)[0], read(by_tcpdump(capture, expression, tmp_path / "out"))[0]
    assert 0 < len(expected) < len(frames)
    assert accepted(expression, frames) == expected


def test_every_link_type_is_filtered_alike_also_within_one_batch():
    names = ["raw", "null", "loop", "cooked v1", "cooked v2", "ppp in hdlc", "cisco hdlc", "wifi", "radiotap"]
    names += ["nflog", "nflog big-endian", "pflog", "pktap", "ppi"]
    frames = [frame for name in names for frame in wrap(mixed_traffic(), name)]
    packet_filter = PacketFilter("udp or ip6")
    over_ethernet = packet_filter.accepts(frame_batch(wrap(mixed_traffic(), "ethernet"))).tolist()
    assert packet_filter.accepts(frame_batch(frames)).tolist() == over_ethernet * len(names)
    assert len(set(over_ethernet)) == 2 and not packet_filter.errors


def test_a_wrong_expression_is_refused_and_an_unsuited_one_is_named():
    with pytest.raises(FilterError, match=r"'tcp and' cannot be used.*syntax error"):
        PacketFilter("tcp and")
    packet_filter, batch = PacketFilter("ether src 02:00:00:00:00:01"), frame_batch(mixed_traffic())
    assert not len(packet_filter.apply(batch).frames) and not len(packet_filter.apply(batch).frames)
    (error,) = packet_filter.errors
    assert "link type 101" in error and packet_filter.rejected == 2 * len(batch.frames)


def test_rejected_frames_still_move_time_on_but_one_wild_time_does_not():
    frames = [Frame(START + seconds * SECOND, bytes(60)) for seconds in (10, 11, 10**6)]
    batch, time = filtered_in_time(frame_batch(frames), PacketFilter("tcp"))
    assert (len(batch.frames), time) == (0, START + 8 * SECOND)


def test_a_filtered_run_equals_a_run_on_the_filtered_file_and_counts_the_rest(tmp_path, capfd):
    whole, expression = SAMPLES / "ordinary.pcap", "not udp"
    part = by_tcpdump(whole, expression, tmp_path / "part.pcap")
    run_command(capfd, "--pcap", part, "--records", tmp_path / "expected")
    outputs = ("--records", tmp_path / "found", "--metrics-file", tmp_path / "metrics")
    result = run_command(capfd, "--pcap", whole, "--filter", expression, *outputs)
    assert (tmp_path / "found").read_bytes() == (tmp_path / "expected").read_bytes()
    total, kept = (len(frames_of(CaptureReader([path]))) for path in (whole, part))
    metrics = read_metrics((tmp_path / "metrics").read_text())
    assert metrics["ids_packets_total"] == total
    assert metrics["ids_packets_skipped_total", "filtered"] == total - kept > 0
    assert f"{total - kept:,} filtered" in result.err
    assert run_command(capfd, "--pcap", whole, "--filter", "tcp and").status == 2
