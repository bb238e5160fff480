"""What the extractor makes of the generated traffic, and whether the labels fit it."""

from ipaddress import ip_address

import numpy as np
import pytest

from agent.labels import read_labels
from featurize.schema import PROTOCOLS, SNAPSHOT
from models.costs import CLASSES
from tests.support.reading import read_snapshots
from tools.corpus.captures import attack_capture, ordinary_capture
from tools.corpus.labelling import ALL_NORMAL, write_labels
from tools.corpus.traffic import everyday
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.wire import in_order, write_pcap
from tools.corpus.transforms import KEEPING_ATTACKS
from tools.corpus.variants import ATTACKS, LARGE, NOISY, ORDINARY

EPOCH = 1_700_000_000
ICMP = PROTOCOLS.index("icmp")


@pytest.fixture
def extract(tmp_path):
    def records_and_classes(packets, labels=(ALL_NORMAL,)):
        write_pcap(tmp_path / "scene.pcap", in_order(packets), EPOCH)
        write_labels(tmp_path / "labels.csv", labels, EPOCH)
        parts = [snapshots[snapshots["final"]] for snapshots in read_snapshots([tmp_path / "scene.pcap"])]
        records = np.concatenate([np.empty(0, SNAPSHOT), *parts])
        return records, np.array([*CLASSES, "unlabelled"])[
            read_labels(tmp_path / "labels.csv").classes(records)
        ]

    return records_and_classes


def start_and_ports(records):
    """The ports are sorted, since the traffic around a connection may decide which end is its source."""
    ports = np.sort([records["src_port"], records["dest_port"]], axis=0).tolist()
    return set(zip(records["start"].tolist(), *ports, strict=True))


@pytest.mark.parametrize("name", sorted(set(ATTACKS) - set(LARGE)))
def test_labels_mark_each_attack_and_nothing_else(name, extract):
    capture = attack_capture(name, f"test/{name}")
    records, classes = extract(capture.packets, capture.labels)
    assert set(classes) - {"normal"} == {act.kind for act in capture.acts} | (
        {"unlabelled"} if name in NOISY else set()
    )
    for act in capture.acts:
        alone, _ = extract(act.packets)
        marked = start_and_ports(records[classes == act.kind])
        assert marked <= start_and_ports(alone)
        # All that is left over is ICMP in reply.
        assert start_and_ports(alone[alone["protocol_type"] != ICMP]) <= marked


@pytest.mark.parametrize("tap", KEEPING_ATTACKS)
@pytest.mark.parametrize("name", ["probe-then-r2l", "probe-during-own-dos"])
def test_two_attacks_from_one_source_stay_apart_through_any_tap(name, tap, extract):
    capture = attack_capture(name, f"test/{name}/{tap}", tap)
    records, classes = extract(capture.packets, capture.labels)
    _, other = capture.acts
    assert set(records["dest_port"][classes == other.kind]) == {other.attack.port}
    probed_ports = records["dest_port"][classes == "probe"]
    assert len(set(probed_ports)) >= 8
    assert (probed_ports == other.attack.port).sum() <= 3  # one probe and its retries


@pytest.mark.parametrize("name", ["probe-syn", "dos-syn-forged", "dos-reflection-dns"])
def test_a_host_in_an_attack_keeps_its_own_traffic_normal(name, extract, monkeypatch):
    office = Scene("office", version=4)
    host = office.local()
    everyday.office(office, [host], -5, 5, actions=20)
    residents = iter([host])
    monkeypatch.setattr(Scene, "resident", lambda scene: next(residents, None))
    capture = attack_capture(name, f"resident/{name}", background=office.packets)
    assert str(ip_address(host.address)) in (capture.acts[0].attacker, capture.acts[0].victim)
    records, classes = extract(capture.packets, capture.labels)
    assert start_and_ports(extract(office.packets)[0]) <= start_and_ports(records[classes == "normal"])


@pytest.mark.parametrize("tap", ["", "mid-stream"])
@pytest.mark.parametrize("name", ["normal-rounds-tcp", "normal-rounds-snmp", "normal-health-check"])
def test_only_a_monitors_later_rounds_are_labelled(name, tap, extract):
    records, classes = extract(*ordinary_capture(name, f"test/{name}", tap)[:2])
    order = np.argsort(records["start"])
    _, first_visits = np.unique(
        [records["dest_ip"]["low"][order], records["dest_port"][order]], axis=1, return_index=True
    )
    assert set(classes[order][first_visits]) == {"unlabelled"}
    assert (classes == "normal").mean() > 0.4


@pytest.mark.parametrize("name", sorted(set(ORDINARY) - set(LARGE)))
def test_ordinary_scenes_show_no_sign_of_attack(name, extract):
    capture = ordinary_capture(name, f"test/{name}")
    records, classes = extract(capture.packets, capture.labels)
    assert set(classes) <= {"normal", "unlabelled"}
    assert not records["wrong_fragment"].any()
    assert records["login_failures"].max(initial=0) <= 4


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("dos-land", "land"),
        ("dos-teardrop", "wrong_fragment"),
        ("dos-ping-of-death", "wrong_fragment"),
        ("u2r-telnet", "root_shell"),
        ("u2r-rlogin", "root_shell"),
        *[
            (f"r2l-{service}", "login_failures")
            for service in ("ftp", "telnet", "pop3", "imap", "smtp", "ssh")
        ],
    ],
)
def test_the_extractor_sees_what_an_attack_is_known_by(name, column, extract):
    (act,) = ATTACKS[name](Scene(f"test/{name}"))
    records, _ = extract(act.packets)
    assert records[column].all()
