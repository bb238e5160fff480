"""Hands news of incidents to every receiver, without ever waiting for one."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from agent.cli.messages import counted
from agent.notifications.messages import News
from agent.notifications.outbox import Outbox
from agent.notifications.receivers import Receiver
from agent.pipeline import Pipeline

RESULTS = ("sent", "failed", "dropped")
_CLOSE_SECONDS = 5.0


@contextmanager
def notifying(pipeline: Pipeline, warn: Callable[[str], None]) -> Iterator["Dispatcher"]:
    with closing(Dispatcher(lambda: pipeline.policy.notify, warn)) as dispatcher:
        pipeline.alerter.listeners.append(dispatcher.add_event)
        yield dispatcher


class Dispatcher:
    def __init__(self, receivers: Callable[[], Sequence[Receiver]], warn: Callable[[str], None]) -> None:
        """`receivers` gives those in force, which a reload may change."""
        self.counts = Counter(dict.fromkeys((*RESULTS, "retried"), 0))
        self._receivers, self._warn = receivers, warn
        self._news = News()
        self._outboxes: dict[str, Outbox] = {}
        self._lock = threading.Lock()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._outboxes.values()))

    def add_event(self, event: dict[str, Any]) -> None:
        self._follow_reload()
        if self._outboxes and (message := self._news.of(event)):
            for outbox in self._outboxes.values():
                outbox.put(message)

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        for outbox in self._outboxes.values():
            outbox.close()
        for outbox in self._outboxes.values():
            outbox.abandon(deadline - time.monotonic())
        if lost := self.counts["failed"] + self.counts["dropped"]:
            self._warn(f"{counted(lost, 'notification')} could not be sent")

    def _follow_reload(self) -> None:
        former = dict(self._outboxes)
        outboxes = {}
        for receiver in self._receivers():
            outbox = (
                former.pop(receiver.url)
                if receiver.url in former
                else Outbox(receiver, self._count, self._warn)
            )
            outbox.receiver, outboxes[receiver.url] = receiver, outbox
        self._outboxes = outboxes  # replaced whole, since a scrape may be reading it
        for outbox in former.values():
            outbox.close()

    def _count(self, result: str, messages: int) -> None:
        with self._lock:
            self.counts[result] += messages
