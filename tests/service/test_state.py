from types import SimpleNamespace

import numpy as np
import pytest

from agent.cli.settings import Settings
from agent.outputs import state_file
from agent.outputs.state_file import restore_state, save_state
from agent.service.saving import Savers
from agent.service.state import StateKeeper
from tests.support.command import SCAN, read_csv, run_command
from tests.support.live import EPOCH, pcap_bytes, scan


def stored(path):
    found = {}
    restore_state(path, found.update, pytest.fail)
    return found


def slow_scan(start):
    return pcap_bytes(scan(3, EPOCH + start))


def hourly(record):
    return {name: value for name, value in record.items() if name.startswith("src_") and name.endswith("_1h")}


def last_record(capfd, folder, *arguments):
    assert run_command(capfd, *arguments, "--records", folder / "out.csv").status == 0
    return read_csv(folder / "out.csv")[-1]


def test_a_second_run_goes_on_from_what_the_first_remembered(tmp_path, capfd):
    first, second, state = (tmp_path / name for name in ("1.pcap", "2.pcap", "state"))
    first.write_bytes(slow_scan(0))
    second.write_bytes(slow_scan(900))
    last_record(capfd, tmp_path, "--pcap", first, "--state", state)
    assert state.stat().st_mode & 0o777 == 0o600
    resumed = last_record(capfd, tmp_path, "--pcap", second, "--state", state)
    together = last_record(capfd, tmp_path, "--pcap", first, second)
    alone = last_record(capfd, tmp_path, "--pcap", second)
    assert hourly(resumed) == hourly(together) != hourly(alone)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b""), "not a state file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "checksum"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"\1\0\0\0", b"\7\0\0\0", 1)), "checksum"),
        (lambda path: save_state(path, {"other": np.zeros(3)}), ""),
    ],
)
def test_a_damaged_or_unfit_file_is_named_and_set_aside(tmp_path, capfd, spoil, cause):
    state = tmp_path / "state"
    clean = run_command(capfd, "--pcap", SCAN, "--state", state)
    spoil(state)
    spoilt = state.read_bytes()
    result = run_command(capfd, "--pcap", SCAN, "--state", state)
    (aside,) = tmp_path.glob("state.unusable-*")
    assert (result.status, result.out, aside.read_bytes()) == (0, clean.out, spoilt)
    assert f"warning: {state}: " in result.err and cause in result.err and aside.name in result.err
    assert stored(state)


def test_a_newer_file_and_an_input_are_refused_and_left_alone(tmp_path, capfd, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state_file, "VERSION", state_file.VERSION + 1)
        save_state(tmp_path / "newer", {"other": np.zeros(3)})
    (tmp_path / "a.pcap").write_bytes(slow_scan(0))
    for name, cause in (("newer", "written by a newer ids-agent"), ("a.pcap", "also an input")):
        before = (tmp_path / name).read_bytes()
        result = run_command(capfd, "--pcap", tmp_path / "a.pcap", "--state", tmp_path / name)
        assert result.status == 2 and cause in result.err and (tmp_path / name).read_bytes() == before


def test_the_newest_copy_is_saved_whose_packets_a_crash_would_not_have_read_again(tmp_path, monkeypatch):
    class Stub:
        starts_afresh, saved_steps, counted = False, 4, 0

        def will_not_reread(self, steps):
            return self.saved_steps >= steps

        def export_state(self):
            return {"counted": np.array([self.counted])}

    stub, path = Stub(), tmp_path / "state"
    monkeypatch.setattr("agent.service.state.time", SimpleNamespace(monotonic=lambda: 10 * stub.counted))
    keeper = StateKeeper(Settings(state=path), stub, Savers())
    for stub.counted in (5, 6, 7):
        keeper.copy_if_due(stub, stub.counted)
    keeper._save()
    assert not path.exists()
    stub.saved_steps = 6
    keeper._save()
    assert stored(path)["counted"] == [6]


def test_a_followed_folder_is_counted_once_through_stops_crashes_and_a_fresh_start(start, spool, tmp_path):
    def follow(packets, end):
        sensor = start("--follow", spool)
        sensor.wait_for("ids_packets_total", packets)
        getattr(sensor, end)()
        return sensor

    (spool / "1.pcap").write_bytes(slow_scan(0))
    follow(6, "stop")
    (spool / "2.pcap").write_bytes(slow_scan(900))
    follow(6, "kill")
    in_parts = follow(6, "stop").records[-1]
    (position,) = (tmp_path / "state").glob("follow-*.json")
    position.unlink()
    at_once = follow(12, "stop").records[-1]
    assert hourly(in_parts) == hourly(at_once)
    assert len(list((tmp_path / "state").glob("follow-*.state"))) == 1
