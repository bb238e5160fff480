import os
from datetime import UTC, datetime

import numpy as np
import pytest

from agent.outputs import ledger as module
from agent.outputs.ledger import Ledger
from featurize.schema import SECOND, SNAPSHOT


@pytest.fixture
def position(tmp_path):
    (tmp_path / "position").write_text("{}")
    return tmp_path / "position"


def alert(state, start, end, source="198.18.0.1", severity=2, uid="first"):
    times = {
        name: f"{datetime.fromtimestamp(1000 + seconds, UTC):%Y-%m-%dT%H:%M:%S.%f%z}"
        for name, seconds in (("start", start), ("end", end))
    }
    incident = {"id": 1, "uid": uid, "scope": "source", "state": state, **times}
    return {"src_ip": source, "alert": {"severity": severity}, "ids": {"class": "r2l", "incident": incident}}


def after_crash(position, *written):
    ledger = Ledger(position)
    assert all(map(ledger.admit_alert, written))
    ledger.alerts.confirm(len(written))
    return Ledger(position)


def test_an_incident_that_is_reread_in_part_goes_on_under_its_first_name(position):
    ledger = after_crash(position, alert("new", 0, 1), alert("ongoing", 0, 400))
    assert not ledger.admit_alert(alert("new", 100, 101, uid="second"))
    assert ledger.admit_alert(ended := alert("ended", 100, 400, uid="second"))
    assert ended == alert("ended", 0, 400)
    assert ledger.admit_alert(later := alert("new", 399, 402, uid="second"))
    assert later == alert("ongoing", 0, 402)


def test_an_incident_keeps_its_name_through_the_hours_between_its_roll_ups(position):
    ledger = after_crash(position, alert("new", 0, 1), alert("ongoing", 0, 4000))
    assert ledger.admit_alert(resumed := alert("new", 12_000, 12_001, uid="second"))
    assert resumed == alert("ongoing", 0, 12_001)
    assert ledger.admit_alert(ended := alert("ended", 12_000, 12_500, uid="second"))
    assert ended == alert("ended", 0, 12_500)
    assert ledger.admit_alert(another := alert("new", 13_000, 13_001, uid="third"))
    assert another == alert("new", 13_000, 13_001, uid="third")


def test_a_crash_goes_back_for_the_end_of_an_incident_that_has_had_no_line_for_hours(position):
    ledger = Ledger(position)
    ledger.admit_alert(alert("ongoing", 0, 4000))
    assert ledger.open_incidents(13_000 * SECOND) == [(1000 * SECOND, 11_800 * SECOND)]
    assert ledger.open_incidents(20_000 * SECOND) == []


def test_only_what_was_said_is_held_back(position):
    ledger = after_crash(position, alert("new", 0, 1), alert("ended", 0, 10))
    assert not ledger.admit_alert(alert("ended", 0, 10))
    assert ledger.admit_alert(alert("ongoing", 0, 10, severity=1))
    for other in (("new", 0, 1, "198.18.0.2"), ("new", 200, 201), ("new", -500, -499)):
        assert ledger.admit_alert(event := alert(*other, uid="other")) and event == alert(*other, uid="other")


def test_a_line_that_was_only_queued_is_written_by_the_next_run(position):
    Ledger(position).admit_alert(alert("new", 0, 1))
    assert Ledger(position).admit_alert(alert("new", 0, 1))


@pytest.mark.parametrize("event", ["reboot", "fresh start"])
def test_it_is_forgotten_where_its_lines_may_be_gone(position, event):
    after_crash(position, alert("new", 0, 1))
    if event == "reboot":
        os.utime(f"{position}.alerts", (0, 0))
    else:
        position.unlink()
    assert Ledger(position).admit_alert(alert("new", 0, 1))


def test_the_latest_records_are_known_in_either_direction(position, monkeypatch):
    monkeypatch.setattr(module, "_MOST_RECORDS", 4)
    records = np.zeros(8, SNAPSHOT)
    records["final"], records["end"], records["src_port"] = True, 5, np.arange(1, 9)
    ledger = Ledger(position)
    ledger.admit_records(records[:3])
    ledger.admit_records(records[3:])
    for lines in (1, 5):
        ledger.records.confirm(lines)
    records["src_port"], records["dest_port"] = 0, np.arange(1, 9)
    assert Ledger(position).admit_records(records).tolist() == [0, 1, 6, 7]
