"""`batch` on a real Dask scheduler and worker processes, on loopback."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from agent.cli.main import run

distributed = pytest.importorskip("distributed")

SCAN = Path(__file__).parents[2] / "pcaps" / "scan.pcap"
PATIENCE_SECONDS = 100


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Cluster:
    def __init__(self, folder, stack):
        self._stack, self._folder = stack, folder
        announcement = folder / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port=0", f"--scheduler-file={announcement}")
        self.address = json.loads(wait_for(lambda: announcement.exists() and announcement.read_text()))[
            "address"
        ]
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))

    def add_workers(self, count):
        names = [str(number) for number in range(count)]
        options = [self.address, "--nthreads=1", "--no-nanny"]
        self.workers = {name: self._dask("worker", *options, f"--name={name}") for name in names}
        self.client.wait_for_workers(count, timeout=PATIENCE_SECONDS)

    def busy_workers(self):
        about = self.client.scheduler_info()["workers"]
        return [
            self.workers[str(about[address]["name"])]
            for address, keys in self.client.processing().items()
            if keys
        ]

    def batch(self, *arguments):
        flags = ["batch", "--model=kdd99", f"--scheduler={self.address}", *arguments]
        return self._start("agent", *flags, stderr=subprocess.PIPE, text=True)

    def _dask(self, *arguments):
        private = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        return self._start("dask", *arguments, *private, cwd=self._folder)

    def _start(self, *arguments, **options):
        process = self._stack.enter_context(subprocess.Popen([sys.executable, "-m", *arguments], **options))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path / "dask"))
    (tmp_path / "dask").mkdir()
    with ExitStack() as stack:
        yield Cluster(tmp_path / "dask", stack)


def writer_once_read(pipe):
    """A capture that is a pipe holds its worker in mid-job for as long as the test likes."""

    def try_opening():
        try:
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            assert error.errno == errno.ENXIO

    descriptor = wait_for(try_opening)
    os.set_blocking(descriptor, True)
    return os.fdopen(descriptor, "wb")


def alerts_in(path):
    return [json.loads(line) | {"capture_file": None} for line in Path(path).read_text().splitlines()]


def test_the_work_of_a_killed_worker_is_done_by_the_other(cluster):
    assert run(["--pcap", str(SCAN), "--model=kdd99", "--alerts=alerts", "--records=records"]) == 0
    names = [shutil.copy(SCAN, f"{number}.pcap") for number in range(6)]
    os.mkfifo("held.pcap")
    cluster.add_workers(2)

    batch = cluster.batch(*names[:3], "held.pcap", *names[3:], "--out=out", "--records", "--jobs=1")
    with writer_once_read("held.pcap"):
        (victim,) = cluster.busy_workers()
        (survivor,) = set(cluster.workers.values()) - {victim}
        survivor.send_signal(signal.SIGSTOP)  # or it might reach the pipe before this end is closed
        victim.kill()
        victim.wait()
    survivor.send_signal(signal.SIGCONT)
    with writer_once_read("held.pcap") as pipe:
        pipe.write(SCAN.read_bytes())
    _, summary = batch.communicate(timeout=PATIENCE_SECONDS)

    assert batch.returncode == 0, summary
    assert "7 scored" in summary
    for name in (*names, "held.pcap"):
        assert alerts_in(f"out/{name}.alerts.jsonl") == alerts_in("alerts")
        assert Path(f"out/{name}.records.csv").read_bytes() == Path("records").read_bytes()
    assert not list(Path("out").rglob("*draft*"))


def test_a_job_that_dask_gives_up_on_is_reported(cluster):
    cluster.client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    os.mkfifo("held.pcap")
    cluster.add_workers(1)
    batch = cluster.batch("held.pcap", "--out=out")
    with writer_once_read("held.pcap"):
        cluster.workers["0"].kill()
        _, summary = batch.communicate(timeout=PATIENCE_SECONDS)
    assert batch.returncode == 1
    assert "held.pcap: not scored" in summary and "Traceback" not in summary


def test_a_lost_scheduler_ends_the_run(cluster):
    os.mkfifo("held.pcap")
    cluster.add_workers(1)
    batch = cluster.batch("held.pcap", "--out=out")
    with writer_once_read("held.pcap"):
        cluster.client.close()
        cluster.scheduler.kill()
        _, summary = batch.communicate(timeout=PATIENCE_SECONDS)
    assert batch.returncode == 1
    assert "lost the Dask scheduler" in summary and "Traceback" not in summary


def test_a_cluster_with_no_workers_is_waited_for_aloud_and_not_for_ever(cluster, capfd, monkeypatch):
    monkeypatch.setattr("agent.batch.cluster.WORKER_WAIT_SECONDS", 0)
    assert run(["batch", str(SCAN), "--out=out", f"--scheduler={cluster.address}"]) == 1
    messages = capfd.readouterr().err
    assert "has no workers; waiting" in messages and "no worker joined" in messages


def test_a_worker_that_joins_late_does_the_work(cluster):
    batch = cluster.batch(str(SCAN), "--out=out")
    assert "has no workers; waiting" in batch.stderr.readline()
    cluster.add_workers(1)
    _, summary = batch.communicate(timeout=PATIENCE_SECONDS)
    assert batch.returncode == 0 and "1 scored" in summary
