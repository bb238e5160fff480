import fcntl
import os
import resource
import struct
import termios
import threading
from contextlib import contextmanager

import pytest

from agent.errors import InputError
from agent.outputs import logs
from agent.outputs.line_file import LineFile
from agent.outputs.logs import BackgroundLog, OutputLog
from tests.support.live import eventually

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


def test_a_service_counts_what_a_disk_that_stays_full_loses_and_warns_once(tmp_path, caplog):
    log = BackgroundLog(LineFile(tmp_path / "log"), "the log")
    with disk_full_at(2 * len(EVENT) + 10):
        for _ in range(5):
            log.write(EVENT, topic="dos")
        log.close()
    assert (tmp_path / "log").read_bytes() == EVENT * 2
    assert (log.written, log.lost) == ({"dos": 2}, 3)
    assert caplog.text.count("cannot write") == 1


def test_a_blocked_reader_does_not_hold_up_a_service(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_MAX_WAITING_BYTES", 1 << 17)
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    log = BackgroundLog(LineFile(tmp_path / "pipe"), "the pipe")
    for _ in range(10_000):
        log.write(EVENT)
    log.close()
    written, lost = log.written.total(), log.lost
    assert written + lost == 10_000 and lost > 0
    assert os.read(reader, written * len(EVENT)) == EVENT * written
    os.close(reader)
    log._thread.join()  # so that its warning about the closed pipe falls within this test


@pytest.mark.parametrize("input_waits", [False, True])
def test_a_service_outlasts_a_full_disk_and_can_reopen_meanwhile(tmp_path, monkeypatch, input_waits):
    monkeypatch.setattr(logs, "_RETRY_SECONDS", 0.01)
    log = BackgroundLog(LineFile(tmp_path / "log"), "the log", input_waits=input_waits)
    written = threading.Event()
    with disk_full_at(3 * len(EVENT) + 10):
        for _ in range(5):
            log.write(EVENT)
        log.once_written(written.set)
        assert eventually(lambda: log.problem) == "the log: cannot write: File too large"
        assert log.is_behind and not written.is_set()
        (tmp_path / "log").rename(tmp_path / "rotated")
        log.reopen()
        eventually(written.is_set)
    log.close()
    assert [(tmp_path / name).read_bytes() for name in ("rotated", "log")] == [EVENT * 3, EVENT * 2]
    assert (log.lost, log.waiting_lines, log.is_behind) == (0, 0, False)


def test_a_log_that_is_closed_on_a_full_pipe_leaves_whole_lines_and_knows_how_many(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    log, confirmed = BackgroundLog(LineFile(tmp_path / "pipe"), "the pipe", input_waits=True), []
    log.after_writing = confirmed.append
    log.write(EVENT * 10_000, 10_000)
    log.close()
    written = sum(confirmed)
    assert written + log.waiting_lines == 10_000 and 0 < written < 10_000
    assert struct.unpack("i", fcntl.ioctl(reader, termios.FIONREAD, bytes(4))) == (written * len(EVENT),)
    os.close(reader)
    log._thread.join()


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
