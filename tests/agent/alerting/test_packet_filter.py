"""An incident's filter, as tcpdump applies it."""

import shutil
import subprocess

import numpy as np
import pytest
from scapy.layers.inet import GRE, ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import Dot1Q, Ether
from scapy.utils import wrpcap

from tests.support.flagged import (
    ATTACKER,
    VICTIM,
    alerts_for,
    connections,
    forged_flood,
    guesses,
    incident,
    scan,
    spread,
)

pytestmark = pytest.mark.skipif(not shutil.which("tcpdump"), reason="needs tcpdump")

OTHER, ATTACKER_6, VICTIM_6 = "203.0.113.9", "2001:db8::66", "2001:db8:1::1"
TIMES = spread(50, 1)
OUT, BACK = IP(src=ATTACKER, dst=VICTIM), IP(src=VICTIM, dst=ATTACKER)
OUT_6, BACK_6 = IPv6(src=ATTACKER_6, dst=VICTIM_6), IPv6(src=VICTIM_6, dst=ATTACKER_6)
LARGE = UDP(sport=5, dport=80) / bytes(3000)
SSH, SSH_REPLY = TCP(sport=5, dport=22), TCP(sport=22, dport=5)

CASES = {
    "guessing": (
        guesses(TIMES),
        [OUT / SSH, BACK / SSH_REPLY],
        [OUT / TCP(dport=80), IP(src=OTHER, dst=VICTIM) / SSH],
    ),
    "scan": (scan(), [OUT / TCP(dport=9999), BACK / ICMP(type=3)], [IP(src=ATTACKER, dst=OTHER) / SSH]),
    "sweep": (
        connections(TIMES, "probe", host=(VICTIM, np.arange(50))),
        [IP(src=ATTACKER, dst="198.18.1.0") / SSH],
        [IP(src=OTHER, dst=VICTIM) / SSH],
    ),
    "fragments": (
        connections(TIMES, "dos", ip_protocol=17),
        [*fragment(OUT / LARGE), BACK / ICMP(type=3)],
        [OUT / UDP(sport=5, dport=81), OUT / ICMP()],
    ),
    "ipv6": (
        connections(TIMES, "dos", ATTACKER_6, VICTIM_6, ip_protocol=17),
        [
            *fragment6(OUT_6 / IPv6ExtHdrFragment() / LARGE, 1280),
            OUT_6 / IPv6ExtHdrDestOpt() / LARGE,
            BACK_6 / UDP(sport=80),
        ],
        [OUT_6 / SSH, OUT / LARGE],
    ),
    "gre": (connections(TIMES, "dos", ip_protocol=47, port=0), [OUT / GRE(), BACK / GRE()], [OUT / SSH]),
    "carpet": (
        forged_flood(500, 1, 1 << 20, host=("198.18.1.0", np.arange(500) % 256)),
        [IP(src=OTHER, dst="198.18.1.200") / TCP(dport=80), BACK / TCP(sport=80)],
        [IP(src=OTHER, dst="198.18.2.1") / TCP(dport=80), OUT / SSH],
    ),
    "vlans": (
        guesses(TIMES, outer_vlan=5, inner_vlan=6),
        [Dot1Q() / Dot1Q() / OUT / SSH, Dot1Q() / BACK / SSH_REPLY, BACK / SSH_REPLY],
        [Dot1Q() / OUT / TCP(dport=80)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_filter_matches_the_incidents_packets_and_not_others(tmp_path, case):
    attack, own, others = CASES[case]
    expression = incident(alerts_for(attack)[-1])["filter"]

    def matched(packets):
        link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
        wrpcap(str(tmp_path / "packets.pcap"), [link / packet for packet in packets])
        with (tmp_path / "packets.pcap").open("rb") as file:
            listing = subprocess.run(
                ["tcpdump", "-nqr", "-", expression], stdin=file, capture_output=True, check=True
            )
        return sum(line[:1].isdigit() for line in listing.stdout.splitlines())

    assert (matched(own), matched(others)) == (len(own), 0)
