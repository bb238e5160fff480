import ipaddress
import random
from collections import Counter

import numpy as np
import pytest

from agent.labels import read_labels
from agent.labels.feedback.confusion import FeedbackCounter
from featurize.schema import SECOND, SNAPSHOT
from models.classes import CLASSES, DOS, NORMAL, PROBE
from models.tables.addresses import address_halves


@pytest.fixture
def labels(tmp_path):
    def labels(*rows, header="src_ip,class"):
        (tmp_path / "labels.csv").write_text("\n".join([header, *rows]))
        return read_labels(tmp_path / "labels.csv")

    return labels


def add(confusion_counter, hosts, verdict):
    records = np.zeros(len(hosts), SNAPSHOT)
    records["src_ip"] = [address_halves(ipaddress.ip_address(f"10.0.0.{host}")) for host in hosts]
    records["end"] = (confusion_counter.history.added + 1 + np.arange(len(hosts))) * SECOND
    confusion_counter.add(records, np.full(len(hosts), verdict, np.uint8))


def apply(confusion_counter, labels):
    confusion_counter.relabel(labels)
    while confusion_counter.is_revisiting:
        confusion_counter.revisit()


def test_a_label_reaches_past_and_later_connections(labels):
    confusion_counter = FeedbackCounter(100)
    add(confusion_counter, [1, 1, 2], PROBE)
    apply(confusion_counter, labels("10.0.0.1,normal"))
    assert confusion_counter.confusion[NORMAL, PROBE] == confusion_counter.confusion.sum() == 2
    add(confusion_counter, [1, 2], PROBE)
    assert (
        confusion_counter.confusion[NORMAL, PROBE]
        == confusion_counter.confusion.sum()
        == confusion_counter.cost
        == 3
    )


def test_repeating_a_label_changes_nothing_and_changing_it_is_a_correction(labels):
    confusion_counter = FeedbackCounter(100)
    add(confusion_counter, [1, 1], NORMAL)
    apply(confusion_counter, labels("10.0.0.1,dos"))
    apply(confusion_counter, labels("10.0.0.1,dos", "10.0.0.1,dos"))
    assert (confusion_counter.corrections, confusion_counter.unmatched_rows) == (0, 0)
    apply(confusion_counter, labels("10.0.0.1,dos", "10.0.0.1,probe"))
    assert (confusion_counter.corrections, confusion_counter.unmatched_rows) == (2, 0)
    assert confusion_counter.confusion[DOS, NORMAL] == confusion_counter.confusion.sum() == 2


def test_a_row_beyond_the_reach_is_reported_once_and_stays_in_force(labels, caplog):
    confusion_counter = FeedbackCounter(3)
    add(confusion_counter, [1, 2, 2, 2, 2], NORMAL)
    assert (len(confusion_counter.history), confusion_counter.history.reach) == (3, 3 * SECOND)
    apply(confusion_counter, labels("10.0.0.2,normal", "10.0.0.1,dos"))
    apply(confusion_counter, labels("10.0.0.2,normal,", "10.0.0.1,dos,", header="src_ip,class,note"))
    assert caplog.text.count("no match for 1 row (line 3) among the last 3 finished connections") == 1
    assert confusion_counter.unmatched_rows == 1
    add(confusion_counter, [1], NORMAL)
    assert (confusion_counter.unmatched_rows, confusion_counter.confusion[DOS, NORMAL]) == (0, 1)


def test_rows_from_before_the_start_are_reported_only_at_the_end(labels, caplog):
    confusion_counter = FeedbackCounter(10, labels("10.0.0.1,dos", "10.0.0.2,dos"))
    confusion_counter.revisit()
    assert not caplog.text
    add(confusion_counter, [1], DOS)
    confusion_counter.finish()
    assert "no match for 1 row (line 3) in this run" in caplog.text


@pytest.mark.parametrize("seed", range(10))
def test_the_counts_match_a_plain_recount(labels, monkeypatch, seed):
    monkeypatch.setattr("agent.labels.feedback.confusion._REVISITED_AT_ONCE", 4)
    chance, confusion_counter = random.Random(seed), FeedbackCounter(17)
    class_of_host, connections = {}, []
    for _ in range(60):
        if chance.random() < 0.3:
            class_of_host = {host: chance.randrange(len(CLASSES)) for host in chance.sample(range(6), 2)}
            apply(
                confusion_counter,
                labels(*(f"10.0.0.{host},{CLASSES[actual]}" for host, actual in class_of_host.items())),
            )
            reached = connections[-17:]
        else:
            hosts, verdict = chance.choices(range(6), k=chance.randint(1, 25)), chance.randrange(len(CLASSES))
            add(confusion_counter, hosts, verdict)
            reached = [(host, verdict, []) for host in hosts]
            connections += reached
        for host, _, seen in reached:
            if (seen or host in class_of_host) and seen[-1:] != [class_of_host.get(host)]:
                seen.append(class_of_host.get(host))
    expected = Counter((seen[0], verdict) for _, verdict, seen in connections if seen)
    assert {cell: count for cell, count in np.ndenumerate(confusion_counter.confusion) if count} == expected
    assert confusion_counter.corrections == sum(len(seen) - 1 for _, _, seen in connections if seen)
