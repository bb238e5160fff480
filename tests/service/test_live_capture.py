import fcntl
import os
import re
import socket
import struct
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from scapy.layers.inet import IP
from scapy.layers.l2 import Dot1Q

from featurize.capture.live.capture import LiveCapture, open_links
from featurize.capture.live.interfaces import Framing
from featurize.capture.live.merge import TimeMerge
from featurize.capture.live.scapy_link import ScapyLink
from featurize.errors import CaptureError, FilterError
from featurize.packets import FRAME, FrameBatch
from tests.support.live import datagram, ethernet, eventually, send

HOUR = 3600 * 10**9


@pytest.fixture
def listen(network):
    with ExitStack() as stack:

        def listen(*names, expression=None, buffer_bytes=8 << 20, **options):
            capture = LiveCapture(open_links(names, buffer_bytes, expression), **options)
            stack.enter_context(closing(capture))
            wait_for_state(capture, up=True)
            return capture

        yield listen


def wait_for_state(capture, up):
    eventually(lambda: capture.read() is None and all(link.up == up for link in capture.links))


def contents(batch):
    return [bytes(batch.data[frame["offset"] :][: frame["captured"]]) for frame in batch.frames]


def collect(capture, count):
    """The descriptions and the bytes of the next frames, which must be exactly `count`."""
    batches = []

    def enough():
        batches.extend(filter(None, [capture.read()]))
        return sum(len(batch.frames) for batch in batches) >= count

    eventually(enough)
    batches += capture.drain()
    assert all(batch.frames.dtype == FRAME and not batch.data.flags.writeable for batch in batches)
    frames = np.concatenate([batch.frames for batch in batches])
    assert len(frames) == count
    return frames, [content for batch in batches for content in contents(batch)]


def numbered(count, size=0):
    template = bytes(datagram(payload=bytes(size)))
    return [template + number.to_bytes(4) for number in range(count)]


def test_frames_arrive_whole_and_stay_valid_while_the_ring_is_reused(network, listen):
    capture = listen("tap0", buffer_bytes=2 << 20)
    sent, batches = numbered(4000, size=1000), []
    for start in range(0, len(sent), 200):
        send(network.hosts, "wire0", sent[start : start + 200])
        batches.append(eventually(capture.read))
    batches += capture.drain()
    assert [content for batch in batches for content in contents(batch)] == sent
    assert capture.dropped == 0


def test_frames_carry_their_time_and_the_interface_is_promiscuous(network, listen):
    capture = listen("tap0")
    before = time.time_ns()
    send(network.hosts, "wire0", [datagram()])
    (frame,), _ = collect(capture, 1)
    assert before <= frame["time"] <= time.time_ns()
    assert (frame["link_type"], frame["wire_bytes"]) == (Framing.ETHERNET, len(datagram()))
    assert "promiscuity 1" in network.sensor.ip("-details link show tap0")


@pytest.mark.parametrize("name", ["tap0", "lo"])
def test_a_full_ring_counts_every_packet_that_it_loses(network, listen, name):
    capture = listen(name, buffer_bytes=512 << 10)
    sender = (network.sensor, "lo") if name == "lo" else (network.hosts, "wire0")
    send(*sender, numbered(3000, size=1000))
    read = sum(len(batch.frames) for batch in capture.drain())
    assert 0 < read < 3000
    assert read + capture.dropped == 3000


@pytest.mark.parametrize("name", ["lo", "any"])
def test_loopback_packets_are_seen_once(listen, name):
    capture = listen(name)
    with socket.socket(type=socket.SOCK_DGRAM) as both_ends:
        both_ends.bind(("127.0.0.1", 0))
        both_ends.sendto(b"hello", both_ends.getsockname())
    _, (content,) = collect(capture, 1)
    assert content.endswith(b"hello")


def test_a_tun_device_gives_cooked_frames(network, listen):
    set_interface, tun_without_prefix = 0x400454CA, 0x1001
    with open("/dev/net/tun", "r+b", buffering=0) as tun:  # noqa: PTH123
        fcntl.ioctl(tun, set_interface, struct.pack("16sH22x", b"tun0", tun_without_prefix))
        network.sensor.ip("link set tun0 up")
        capture = listen("tun0", expression="udp port 53")
        for port in (54, 53):
            os.write(tun.fileno(), bytes(datagram(port)[IP]))
        (frame,), (content,) = collect(capture, 1)
    assert frame["link_type"] == Framing.COOKED
    assert content[14:] == b"\x08\x00" + bytes(datagram(53)[IP])


def test_a_vlan_tag_that_the_kernel_strips_is_kept_and_can_be_filtered_on(network, listen):
    capture = listen("tap0", expression="vlan 7 and udp")
    tagged = [ethernet() / Dot1Q(vlan=vlan, prio=5) / datagram()[IP] for vlan in (6, 7)]
    send(network.hosts, "wire0", [datagram(), *tagged])
    (frame,), (content,) = collect(capture, 1)
    assert (frame["vlan"], frame["wire_bytes"], content) == (7, len(tagged[1]), bytes(datagram()))


@pytest.mark.parametrize("name", ["tap0", "any"])
def test_the_filter_decides_what_is_captured(network, listen, name):
    capture = listen(name, expression="inbound and udp dst port 53 and udp[8] = 0x71")
    send(network.hosts, "wire0", [datagram(54), datagram(53, b"other"), datagram(53, b"query")])
    _, (content,) = collect(capture, 1)
    assert content.endswith(bytes(datagram()[IP]))


@pytest.mark.parametrize(("name", "expression"), [("tap0", "port banana"), ("any", "link[4] = 1")])
def test_a_filter_that_cannot_work_is_refused(listen, name, expression):
    with pytest.raises(FilterError, match=f"cannot be used on {name}"):
        listen(name, expression=expression)


def test_an_unknown_interface_gets_the_list_of_real_ones(listen):
    with pytest.raises(CaptureError, match=r"eth9: no such interface; this host has lo, .*tap0, any"):
        listen("eth9")


def test_two_interfaces_are_merged_in_time_order(network, listen):
    network.plug(1)
    capture = listen("tap0", "tap1", buffer_bytes=32 << 20)  # a block for each frame, since none is read yet
    sent = numbered(40)
    for number, frame in enumerate(sent):
        send(network.hosts, f"wire{number % 2}", [frame])
    frames, received = collect(capture, len(sent))
    assert received == sent
    assert frames["interface"].tolist() == [0, 1] * 20


def test_interfaces_split_the_buffer(network, listen):
    network.plug(1)
    listen("tap0", "tap1", buffer_bytes=8 << 20)
    spans = re.findall(r"^(\w+)-(\w+) .* socket:", Path("/proc/self/maps").read_text(), re.MULTILINE)
    assert [int(end, 16) - int(start, 16) for start, end in spans] == [4 << 20] * 2


@pytest.mark.parametrize("outage", ["down", "removed"])
def test_capture_resumes_after_an_outage(network, listen, outage):
    capture = listen("tap0", expression="port 53")
    network.unplug() if outage == "removed" else network.sensor.ip("link set tap0 down")
    wait_for_state(capture, up=False)
    assert capture.quiet_until is not None
    network.plug() if outage == "removed" else network.sensor.ip("link set tap0 up")
    wait_for_state(capture, up=True)
    eventually(lambda: "state UP" in network.hosts.ip("link show wire0"))
    send(network.hosts, "wire0", [datagram(54), datagram()])
    assert collect(capture, 1)[1] == [bytes(datagram())]


def test_quiet_time_follows_a_clock_that_is_set_back(network, listen):
    step = [0]
    capture = listen("tap0", clock=lambda: time.time_ns() + step[0])
    send(network.hosts, "wire0", [datagram()])
    (frame,), _ = collect(capture, 1)
    eventually(lambda: capture.read() is None and capture.quiet_until)
    assert capture.quiet_until > frame["time"]
    step[0] = -HOUR
    capture.read()
    assert capture.quiet_until < frame["time"] - HOUR // 2


def test_merging_holds_nothing_back_from_before_a_clock_step():
    def batch(*times):
        frames = np.zeros(len(times), FRAME)
        frames["time"] = times
        return FrameBatch(frames, np.zeros(1, np.uint8))

    merge = TimeMerge()
    merge.add(batch(HOUR + 2, 20, 95))
    merge.add(batch(HOUR + 1, 10))
    assert merge.release(until=90, now=100).frames["time"].tolist() == [HOUR + 1, HOUR + 2, 10, 20]
    assert merge.release(until=99, now=109).frames["time"].tolist() == [95]


def test_scapy_serves_where_there_is_no_ring(network, listen):
    from scapy.config import conf

    conf.ifaces.reload()
    with closing(LiveCapture([ScapyLink("tap0", 0, 1 << 20, "udp port 53")])) as capture:
        send(network.hosts, "wire0", [datagram(54), *numbered(3)])
        frames, received = collect(capture, 3)
    assert received == numbered(3)
    assert set(frames["link_type"]) == {Framing.ETHERNET}
    with pytest.raises(FilterError):
        ScapyLink("tap0", 0, 1 << 20, "port banana")
    with pytest.raises(CaptureError, match="no such interface"):
        ScapyLink("eth9", 0, 1 << 20, None)
