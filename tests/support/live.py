"""Helpers for tests that use real programs, real sockets and real time."""

import io
import os
import shutil
import socket
import time

import pytest
from scapy.data import DLT_EN10MB
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import PcapWriter

from tests.support.network import CLIENT, CLIENT_MAC, SCANNER, SERVER, SERVER_MAC

PATIENCE_SECONDS = 60
EPOCH = 1_700_000_000


def require(*programs, root=False):
    """Skip the test for want of these."""
    missing = [program for program in programs if not shutil.which(program)]
    if root and os.geteuid() != 0:
        missing.append("root")
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")


def eventually(condition, seconds=PATIENCE_SECONDS):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def send(namespace, interface, frames):
    with namespace.entered(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
        sender.bind((interface, 0))
        for frame in frames:
            sender.send(bytes(frame))


def ethernet():
    return Ether(src=CLIENT_MAC, dst=SERVER_MAC)


def datagram(port=53, payload=b"query"):
    return ethernet() / IP(src=CLIENT, dst=SERVER) / UDP(sport=40000, dport=port) / payload


def visit(port, start=EPOCH, client=CLIENT):
    """One whole HTTP connection from this source port."""
    request, reply = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 500
    sent, received = 101 + len(request), 501 + len(reply)

    def out(flags, sequence, acknowledged, payload=b""):
        header = TCP(sport=port, dport=80, flags=flags, seq=sequence, ack=acknowledged)
        return ethernet() / IP(src=client, dst=SERVER) / header / payload

    def back(flags, sequence, acknowledged, payload=b""):
        header = TCP(sport=80, dport=port, flags=flags, seq=sequence, ack=acknowledged)
        return ethernet() / IP(src=SERVER, dst=client) / header / payload

    packets = [out("S", 100, 0), back("SA", 500, 101), out("A", 101, 501), out("PA", 101, 501, request)]
    packets += [back("PA", 501, sent, reply), out("FA", sent, received), back("FA", received, sent + 1)]
    return _timed([*packets, out("A", sent + 1, received + 1)], start)


def scan(ports=200, start=EPOCH, source=SCANNER):
    """A SYN scan that the server refuses."""
    packets = []
    for port in range(1, ports + 1):
        probe = TCP(sport=50000, dport=port, flags="S", seq=7)
        refusal = TCP(sport=port, dport=50000, flags="RA", ack=8)
        packets.append(ethernet() / IP(src=source, dst=SERVER) / probe)
        packets.append(ethernet() / IP(src=SERVER, dst=source) / refusal)
    return _timed(packets, start)


def pcap_bytes(packets):
    file = io.BytesIO()
    writer = PcapWriter(file, linktype=DLT_EN10MB)
    writer.write_header(None)
    writer.write(packets)
    return file.getvalue()


def _timed(packets, start):
    for position, packet in enumerate(packets):
        packet.time = start + position / 2000
    return packets
