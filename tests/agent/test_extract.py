import gzip
import subprocess

import pytest
from scapy.layers.inet import GRE, ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import ICMPv6DestUnreach, IPv6
from scapy.layers.l2 import Dot1Q
from scapy.layers.vxlan import VXLAN
from scapy.utils import RawPcapNgReader, rdpcap, wrpcap

from tests.support.command import ROOT, SAMPLES, SCAN, run_command
from tests.support.events import ATTACKER, NEW_YEAR, TARGET, event, write_log
from tests.support.live import ethernet, require

GUESSING = event("abcd1234", "r2l", start=100, end=110, ports=1, first_ports=[22])
OTHER, ROUTER = "10.0.0.50", "10.0.0.254"


def out(port=22, src=ATTACKER, dst=TARGET, sport=5000):
    return IP(src=src, dst=dst) / TCP(sport=sport, dport=port) / b"odd"


def back(port=22):
    return out(5000, TARGET, ATTACKER, port)


def frames_of(path):
    with RawPcapNgReader(str(path)) as reader:
        return [frame for frame, _ in reader]


@pytest.fixture
def check(tmp_path, capfd):
    """Takes an alert and rows of (seconds, whether it is the incident's, packet)."""

    def check(alert, *rows):
        frames = [ethernet() / packet for _, _, packet in rows]
        for frame, (seconds, _, _) in zip(frames, rows, strict=True):
            frame.time = NEW_YEAR + seconds
        wrpcap(str(tmp_path / "in.pcap"), frames)
        files = (
            "--pcap",
            tmp_path / "in.pcap",
            "--alerts",
            write_log(tmp_path / "log", alert),
            "--out",
            tmp_path / "out",
        )
        result = run_command(capfd, "extract", "--incident", "abcd", *files)
        assert result.status == 0, result.err
        wanted = [frame for frame, (_, is_ours, _) in zip(frames, rows, strict=True) if is_ours]
        written = rdpcap(str(tmp_path / "out"))
        assert [(each.time, each.original) for each in written] == [
            (each.time, bytes(each)) for each in wanted
        ]

    return check


def test_first_tries_replies_and_the_rest_of_a_session_are_taken_and_no_bystander(check):
    check(
        GUESSING,
        (10, False, out()),
        (70, True, out(sport=4000)),
        (100, True, out()),
        (101, True, back()),
        (102, False, out(80)),
        (102, False, out(src=OTHER)),
        (102, False, out(dst=OTHER)),
        (102, False, out(src=TARGET, dst=ATTACKER)),
        (150, False, out(sport=6000)),
        (160, True, back()),
        (220, True, out()),
        (400, False, out()),
    )


def test_after_a_won_login_the_intruders_other_connections_are_taken_too(check):
    won = event("abcd", "r2l", start=100, end=110, ports=1, first_ports=[22], logins_succeeded=1)
    check(
        won,
        (90, False, out(80)),
        (109, True, out(40000)),
        (150, True, back(20)),
        (150, False, out(dst=OTHER)),
    )


def test_a_slow_attacks_first_tries_lie_further_back(check):
    slow = event("abcd", start=3000, end=6000)
    check(slow, (2000, True, out(1)), (3000, True, out(2)), (6060, True, out(3)), (7000, False, out(4)))


def test_tagged_tunnelled_and_fragmented_frames_are_taken_whole(check):
    outer = IP(src=OTHER, dst=ROUTER)
    vxlan = outer / UDP(dport=4789) / VXLAN() / ethernet()
    ours, theirs = (fragment(vxlan / each / bytes(300), 128) for each in (out(), out(src=OTHER)))
    for piece in theirs:
        piece.id = 2
    check(
        GUESSING,
        (100, True, Dot1Q(vlan=5) / Dot1Q(vlan=6) / out()),
        (100, True, vxlan / back()),
        (100, False, vxlan / out(80)),
        (100, True, outer / GRE() / out()),
        *((101, True, piece) for piece in fragment(out() / bytes(100), 32)),
        *((102, True, piece) for piece in reversed(ours)),
        *((102, False, piece) for piece in theirs),
    )


def test_a_routers_error_goes_with_the_packet_that_it_quotes(check):
    error = IP(src=ROUTER, dst=ATTACKER) / ICMP(type=3, code=13)
    check(GUESSING, (100, True, error / bytes(out())[:28]), (100, False, error / bytes(out(80))[:28]))
    probe = IPv6(src="2001:db8::9", dst="2001:db8::1") / UDP(sport=9, dport=9)
    error = IPv6(src="2001:db8::fe", dst=probe.src) / ICMPv6DestUnreach()
    scan = event("abcd", source=probe.src, target=probe.dst)
    check(
        scan,
        (1, True, probe),
        (1, True, error / probe),
        (2, False, IPv6(src="2001:db9::9", dst=probe.dst) / UDP()),
    )


def test_a_flood_from_many_sources_is_taken_by_its_victim_and_a_sweep_by_its_port(check):
    flood = event("abcd", "dos", scope="victim", sources=99, ports=1, first_ports=[22])
    check(
        flood, (1, True, out(src=OTHER)), (1, True, back()), (1, False, out(443)), (1, False, out(dst=OTHER))
    )
    spread = event("abcd", "dos", scope="victim", sources=99, targets=99, target_network="10.0.0.0/25")
    check(spread, (1, True, out(src="192.0.2.1", dst=OTHER)), (1, False, out(src="192.0.2.1", dst=ROUTER)))
    sweep = event("abcd", targets=99, ports=1, first_ports=[22])
    check(sweep, (1, True, out(dst=OTHER)), (1, False, out(443, dst=OTHER)), (1, False, out(src=OTHER)))


def test_several_link_types_and_containers_give_one_file_that_wireshark_reads(tmp_path, capfd):
    require("tshark")
    raw, framed = out(), ethernet() / back()
    raw.time, framed.time, framed.wirelen = NEW_YEAR + 100.5, NEW_YEAR + 101, 1500
    wrpcap(str(tmp_path / "raw.pcap"), [raw], linktype=101)
    wrpcap(str(tmp_path / "framed.pcap.gz"), [framed], gz=True)
    log, written = write_log(tmp_path / "log", GUESSING), tmp_path / "out"
    run_command(
        capfd,
        "extract",
        "--pcap",
        *tmp_path.glob("*.pcap*"),
        "--alerts",
        log,
        "--incident",
        "abcd",
        "--out",
        written,
    )
    fields = [f"-e{name}" for name in ("frame.time_epoch", "frame.len", "frame.cap_len", "ip.src")]
    assert subprocess.check_output(
        ["tshark", "-n", "-r", written, "-Tfields", *fields], text=True
    ).split() == [
        *(f"{NEW_YEAR + 100}.500000000", "43", "43", ATTACKER),
        *(f"{NEW_YEAR + 101}.000000000", "1500", "57", TARGET),
    ]


def test_scoring_again_and_a_log_of_either_release_give_all_of_the_scan(tmp_path, capfd):
    alerts = run_command(capfd, "--pcap", SCAN).alerts
    uid, scanner = alerts[0]["ids"]["incident"]["uid"], alerts[0]["src_ip"]
    pair = {scanner, alerts[0]["dest_ip"]}
    wanted = [each.original for each in rdpcap(str(SCAN)) if {each[IP].src, each[IP].dst} == pair]
    (tmp_path / "scan.gz").write_bytes(gzip.compress(SCAN.read_bytes()))
    for arguments in (
        ["--incident", uid[:6]],
        ["--incident", uid, "--alerts", write_log(tmp_path / "log", *alerts)],
        ["--incident", 69603271603177, "--alerts", ROOT / "tests/released/0.1.0/alerts.jsonl"],
    ):
        result = run_command(
            capfd, "extract", "--pcap", tmp_path / "scan.gz", "--out", tmp_path / "out", *arguments
        )
        assert result.status == 0, result.err
        assert frames_of(tmp_path / "out") == wanted and len(wanted) >= 1000


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (
            f"--pcap {SCAN} --incident abcd --alerts log",
            1,
            "no packet of incident abcd1234, which began at 2026-01-01 00:01:40",
        ),
        (f"--pcap {SCAN} --incident ffff --alerts log", 2, "summary of many sources"),
        (f"--pcap {SAMPLES / 'ordinary.pcap'} --incident abcd", 2, "no alert has the uid or flow_id 'abcd'"),
        ("--pcap out --incident abcd", 2, "also an input"),
        ("--pcap - --incident abcd", 2, "a pipe can be read only once"),
    ],
)
def test_a_mistake_is_named_and_the_old_file_stays(tmp_path, capfd, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "log", GUESSING, event("ffff", scope="outside", sources=50, targets=50))
    (tmp_path / "out").write_text("old")
    result = run_command(capfd, "extract", "--out", "out", *arguments.split())
    assert result.status == status and cause in result.err
    assert (tmp_path / "out").read_text() == "old"
