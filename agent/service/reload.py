"""Reads changed settings and labels on a thread, and swaps them in between two batches."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from agent.cli.messages import counted
from agent.cli.settings import OPTIONS, Settings, flag
from agent.labels import read_labels
from agent.pipeline import Pipeline
from agent.policy import Policy, load_policy
from agent.service.systemd import Notifier

log = logging.getLogger(__name__)

_RELOADABLE = {field.name for field in fields(Policy)}
_SETTLE_SECONDS = 0.25


class FileWatch:
    """Reports a change once the file has stopped changing, since half a row of labels matches too much."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._reported = self._seen = self._state()
        self._next_snapshot = 0.0

    def has_changed(self) -> bool:
        if time.monotonic() < self._next_snapshot:
            return False
        self._next_snapshot = time.monotonic() + _SETTLE_SECONDS
        before, self._seen = self._seen, self._state()
        if self._seen != before or self._seen == self._reported:
            return False
        self._reported = self._seen
        return True

    def _state(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat() if self.path else None
        except OSError:
            return None
        return (status.st_ino, status.st_size, status.st_ctime_ns) if status and status.st_size else None


class Reloader:
    def __init__(self, settings: Settings, read_settings: Callable[[], Settings], notifier: Notifier) -> None:
        """Build this before the labels are first read, so that no change to them goes unnoticed."""
        self._requested = False
        self.results: Counter[str] = Counter(applied=0, rejected=0)
        self.succeeded = self.labels_succeeded = True
        self.last_success = time.time()
        self._first_settings = settings
        self._read_settings = read_settings
        self._notifier = notifier
        self._labels = FileWatch(settings.labels)
        self._job: tuple[Future, Callable[[Pipeline, Future], None]] | None = None

    def request(self) -> None:
        self._requested = True

    def attend(self, pipeline: Pipeline) -> None:
        """Call often, on the scoring thread. It never waits."""
        if self._job:
            future, conclude = self._job
            if future.done():
                self._job = None
                conclude(pipeline, future)
        elif self._requested:
            self._requested = False
            self._notifier.reloading()
            pipeline.outputs.reopen()
            self._job = _in_background(self._load), self._conclude_reload
        elif self._labels.path and self._labels.has_changed():
            self._job = _in_background(partial(read_labels, self._labels.path)), self._conclude_labels

    def _load(self) -> tuple[Settings, FileWatch, Policy]:
        settings = self._read_settings()
        return settings, FileWatch(settings.labels), load_policy(settings)

    def _conclude_reload(self, pipeline: Pipeline, future: Future) -> None:
        if error := future.exception():
            log.warning("reload rejected, so the old settings stay in force: %s", error)
        else:
            settings, self._labels, policy = future.result()
            pipeline.reconfigure(policy)
            self.labels_succeeded, self.last_success = True, time.time()
            log.info("reloaded: model %s, costs %s", policy.model.name, policy.costs.name)
            self._warn_of_fixed_settings(settings)
        self.succeeded = error is None
        self.results["rejected" if error else "applied"] += 1
        self._notifier.ready("reload rejected; see the log" if error else "reloaded")

    def _conclude_labels(self, pipeline: Pipeline, future: Future) -> None:
        if error := future.exception():
            log.warning("labels rejected, so the old ones stay in force: %s", error)
        else:
            pipeline.reconfigure(replace(pipeline.policy, labels=future.result()))
            log.info("%s: read %s", self._labels.path, counted(len(future.result()), "row"))
        self.labels_succeeded = error is None

    def _warn_of_fixed_settings(self, settings: Settings) -> None:
        for name in OPTIONS:
            if name not in _RELOADABLE and getattr(settings, name) != getattr(self._first_settings, name):
                log.warning("the change to %s needs a restart", flag(name))


def _in_background(load: Callable[[], Any]) -> Future:
    """Unlike an executor's, this thread cannot delay the exit by hanging on a file."""
    future: Future = Future()

    def work() -> None:
        try:
            future.set_result(load())
        except Exception as error:  # whatever is wrong with the new files, capture must go on
            future.set_exception(error)

    threading.Thread(target=work, name="reload", daemon=True).start()
    return future
