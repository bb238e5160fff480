"""The measuring half of the model's build, on the sample captures."""

import numpy as np
import pytest

from agent.datasets import Source
from featurize.packets import TCP
from featurize.schema import FLAGS, SECOND, SNAPSHOT
from models.classes import PROBE, R2L
from models.model_file import load_model
from tests.support.command import SAMPLES
from tools.corpus.model import peers
from tools.corpus.model.__main__ import measure
from tools.corpus.model.captures import Capture


def sample(name, group):
    return Capture(
        Source((str(SAMPLES / f"{name}.pcap"),), labels=SAMPLES / f"{name}.labels.csv", group=group), True
    )


def test_the_tables_count_attacks_and_ordinary_traffic_for_us_and_our_peers():
    captures = [
        sample("ordinary", "public-office"),
        *(sample(name, name) for name in ("scan", "flood", "guessing")),
    ]
    tables = measure(load_model("default"), captures)
    assert {row[""]: row["named"] for row in tables["Attacks"]} == {"all": 3, "dos": 1, "probe": 1, "r2l": 1}
    assert tables["Ordinary traffic"][0] == {
        "": "public-office",
        "connections": 72,
        "flagged": "0 (0.000%)",
        "false incidents": 0,
    }
    named = {row[""]: row["attacks named"] for row in tables["Peers"]}
    assert (named["ids-agent"], named["Zeek"], named["fail2ban"]) == (3, 2, 1)


def tries(count, gap):
    records = np.zeros(count, SNAPSHOT)
    records["start"], records["dest_ip"]["low"] = np.arange(count) * gap * SECOND, np.arange(count)
    records["ip_protocol"], records["flag"] = TCP, FLAGS.index("REJ")
    records["src_packets"] = records["login_failures"] = 1
    return records


@pytest.mark.parametrize(
    ("peer", "gap", "expected"),
    [
        (peers.zeek, 30, [(PROBE, 24)]),
        (peers.zeek, 40, []),
        (peers.fail2ban, 140, [(R2L, 4)]),
        (peers.fail2ban, 160, []),
        (peers.random_walk, 1000, [(PROBE, 3)]),
    ],
)
def test_a_peer_alerts_at_its_published_threshold(peer, gap, expected):
    assert [(label, time // (gap * SECOND)) for _, label, time in peer(tries(60, gap))] == expected


def test_held_out_groups_stay_held_out_through_any_tap():
    groups = ("public-mercury", "public-mercury+lossy", "probe-heldout-zmap", "public-ndpi", "probe-syn")
    assert [Capture(Source(("x",), group=name), True).is_held_out for name in groups] == [1, 1, 1, 0, 0]
