import os
import resource
import threading
from contextlib import contextmanager

import pytest

from agent.errors import InputError
from agent.outputs import logs
from agent.outputs.line_file import LineFile
from agent.outputs.logs import BackgroundLog, OutputLog

OPENING = b'{"timestamp":"'
EVENT = b'{"timestamp":"then","flow_id":1}\n'
HEADER = b"start,end\n"


@contextmanager
def disk_full_at(size):
    former = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, former[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, former)


@pytest.mark.parametrize(
    ("opening", "found", "kept"),
    [
        (OPENING, EVENT, EVENT),
        (OPENING, EVENT + EVENT[:20], EVENT),
        (OPENING, EVENT[:5], b""),
        (OPENING, b"notes\n" + EVENT[:20], b"notes\n"),
        (OPENING, EVENT[:-1], EVENT),
        (OPENING, b"someone else's text", b"someone else's text\n"),
        (HEADER, b"", HEADER),
        (HEADER, HEADER[:4], HEADER),
        (HEADER, HEADER + b"1,2\n3", HEADER + b"1,2\n"),
        (HEADER, b"other,columns\n", b"other,columns\n" + HEADER),
    ],
)
def test_appending_after_a_crash_leaves_only_whole_lines(tmp_path, opening, found, kept):
    path = tmp_path / "log"
    path.write_bytes(found)
    file = LineFile(path, opening)
    file.write(b"new\n")
    file.close()
    assert path.read_bytes() == kept + b"new\n"


def test_a_full_disk_ends_a_run_and_leaves_no_half_line(tmp_path):
    log = OutputLog(LineFile(tmp_path / "log"), "the log")
    log.write(EVENT)
    with pytest.raises(InputError, match="the log: cannot write"), disk_full_at(len(EVENT) + 10):
        log.write(EVENT)
    log.close()
    assert (tmp_path / "log").read_bytes() == EVENT


def test_a_service_counts_what_a_full_disk_loses_and_warns_once(tmp_path, capsys):
    log = BackgroundLog(LineFile(tmp_path / "log"), "the log")
    with disk_full_at(2 * len(EVENT) + 10):
        for _ in range(5):
            log.write(EVENT, topic="dos")
        log.close()
    assert (tmp_path / "log").read_bytes() == EVENT * 2
    assert (log.written, log.lost, log.errors) == ({"dos": 2}, 3, 3)
    assert capsys.readouterr().err.count("cannot write") == 1


@pytest.mark.parametrize("waits_for_room", [False, True])
def test_a_blocked_reader_does_not_hold_up_a_service(tmp_path, monkeypatch, waits_for_room):
    monkeypatch.setattr(logs, "_MAX_WAITING_BYTES", 1 << 17)
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    log = BackgroundLog(LineFile(tmp_path / "pipe"), "the pipe")
    log.waits_for_room = waits_for_room
    for _ in range(10_000):
        log.write(EVENT)
    log.close()
    written, lost = log.written.total(), log.lost
    assert written + lost == 10_000 and lost > 0
    assert os.read(reader, written * len(EVENT)) == EVENT * written
    os.close(reader)
    log._thread.join()  # so that its warning about the closed pipe falls within this test


def test_a_source_that_can_wait_loses_nothing_to_a_slow_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_MAX_WAITING_BYTES", 2 * len(EVENT))
    monkeypatch.setattr(logs, "_STUCK_SECONDS", threading.TIMEOUT_MAX)
    log = BackgroundLog(LineFile(tmp_path / "log"), "the log")
    log.waits_for_room = True
    for _ in range(200):
        log.write(EVENT)
    log.close()
    assert (tmp_path / "log").read_bytes() == EVENT * 200


def test_reopening_follows_a_rotation_and_survives_a_failure(tmp_path):
    path = tmp_path / "logs" / "records"
    path.parent.mkdir()
    log = OutputLog(LineFile(path, HEADER), "records")
    log.write(b"1,2\n")
    path.rename(tmp_path / "rotated")
    log.reopen()
    log.write(b"3,4\n")
    path.parent.rename(tmp_path / "moved")
    with pytest.raises(InputError):
        log.reopen()
    log.write(b"5,6\n")
    log.close()
    assert (tmp_path / "rotated").read_bytes() == HEADER + b"1,2\n"
    assert (tmp_path / "moved" / "records").read_bytes() == HEADER + b"3,4\n5,6\n"
