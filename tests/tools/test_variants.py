"""What the extractor makes of the generated traffic, and whether the labels fit it."""

import numpy as np
import pytest

from agent.labels import read_labels
from featurize.schema import PROTOCOLS
from models.costs import CLASSES
from tests.support.reading import read_snapshots
from tools.corpus.labelling import ALL_NORMAL, LABEL_COLUMNS, stage, write_csv
from tools.corpus.traffic import everyday
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.wire import in_order, write_pcap
from tools.corpus.variants import ATTACKS, LARGE, ORDINARY, class_of

EPOCH = 1_700_000_000


@pytest.fixture
def extract(tmp_path):
    def records_and_classes(packets, labels=(ALL_NORMAL,)):
        write_pcap(tmp_path / "scene.pcap", in_order(packets), EPOCH)
        write_csv(tmp_path / "labels.csv", LABEL_COLUMNS, labels)
        records = np.concatenate(
            [snapshots[snapshots["final"]] for snapshots in read_snapshots([tmp_path / "scene.pcap"])]
        )
        return records, np.array(CLASSES)[read_labels(tmp_path / "labels.csv").classes(records)]

    return records_and_classes


def start_and_ports(records):
    return set(zip(*(records[column].tolist() for column in ("start", "src_port", "dest_port")), strict=True))


@pytest.mark.parametrize("name", sorted(set(ATTACKS) - set(LARGE)))
def test_labels_mark_the_attack_and_nothing_else(name, extract):
    scene = Scene(f"test/{name}")
    attack = ATTACKS[name](scene)
    alone, _ = extract(scene.packets)
    records, classes = extract(scene.packets, stage(scene, attack, class_of(name)).labels)
    marked = start_and_ports(records[classes == class_of(name)])
    assert set(classes) == {"normal", class_of(name)}
    assert marked <= start_and_ports(alone)
    # All that is left over is ICMP in reply, and the odd packet whose source port is a server's.
    missed = start_and_ports(alone[alone["protocol_type"] != PROTOCOLS.index("icmp")]) - marked
    assert len(missed) <= 0.02 * len(marked)


@pytest.mark.parametrize("name", ["probe-syn", "dos-syn-forged", "dos-reflection-dns"])
def test_a_host_in_an_attack_keeps_its_own_traffic_normal(name, extract, monkeypatch):
    office = Scene("office", version=4)
    host = office.local()
    everyday.office(office, [host], -5, 5, actions=20)
    scene, residents = Scene(name, version=4, residents=[host.address]), iter([host])
    monkeypatch.setattr(scene, "resident", lambda: next(residents, None))
    attack = ATTACKS[name](scene)
    assert host in (attack.attacker, attack.victim)
    records, classes = extract(scene.packets, stage(scene, attack, class_of(name), office.packets).labels)
    assert start_and_ports(extract(office.packets)[0]) <= start_and_ports(records[classes == "normal"])


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_scenes_repeat_and_show_no_sign_of_attack(name, extract):
    scene, again = Scene(f"test/{name}"), Scene(f"test/{name}")
    ORDINARY[name](scene)
    ORDINARY[name](again)
    assert scene.packets == again.packets
    records, _ = extract(scene.packets)
    assert not records["wrong_fragment"].any()
    assert records["login_failures"].max() <= 4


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
    scene = Scene(f"test/{name}")
    ATTACKS[name](scene)
    records, _ = extract(scene.packets)
    assert records[column].all()
