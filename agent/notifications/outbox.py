"""The messages that wait for one receiver, and the thread that sends them."""

import threading
import time
from collections import deque
from collections.abc import Callable

from agent.notifications.messages import Message
from agent.notifications.receivers import Receiver

MOST_WAITING = 1000
RETRY_SECONDS = (1.0, 3.0, 15.0, 60.0)
_CLOSING_RETRY_SECONDS = 0.25


class Outbox:
    """Urgent messages go first and are dropped last. Those about one incident keep their order."""

    def __init__(
        self, receiver: Receiver, count: Callable[[str, int], None], warn: Callable[[str], None]
    ) -> None:
        self.receiver = receiver
        self._count, self._warn = count, warn
        self._urgent: deque[Message] = deque()
        self._routine: deque[Message] = deque()
        self._sending = self._is_failing = self._is_abandoned = False
        self._closing = threading.Event()
        self._lock = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="notify", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._urgent) + len(self._routine) + self._sending

    def put(self, message: Message) -> None:
        with self._lock:
            if message.is_urgent:
                self._urgent.extend(each for each in self._routine if each.uid == message.uid)
                self._routine = deque(each for each in self._routine if each.uid != message.uid)
            (self._urgent if message.is_urgent else self._routine).append(message)
            if len(self) > MOST_WAITING:
                (self._routine or self._urgent).popleft()
                self._count("dropped", 1)
            self._lock.notify()

    def close(self) -> None:
        """Send what is left without long waits, and stop at the first message that fails."""
        with self._lock:
            self._closing.set()
            self._lock.notify()

    def abandon(self, seconds: float) -> None:
        """After `close`: whatever is unsent in this time is counted as dropped."""
        self._thread.join(max(seconds, 0))
        self._drop_all()

    def _drop_all(self) -> None:
        with self._lock:
            self._count("dropped", len(self))
            self._urgent.clear()
            self._routine.clear()
            self._sending, self._is_abandoned = False, True

    def _work(self) -> None:
        while message := self._take():
            was_sent = self._deliver(message)
            with self._lock:
                if self._sending:
                    self._count("sent" if was_sent else "failed", 1)
                self._sending = False
            if not was_sent and self._closing.is_set():
                self._drop_all()

    def _take(self) -> Message | None:
        with self._lock:
            self._lock.wait_for(lambda: self._urgent or self._routine or self._closing.is_set())
            waiting = self._urgent or self._routine
            self._sending = bool(waiting)
            return waiting.popleft() if waiting else None

    def _deliver(self, message: Message) -> bool:
        for pause in (*RETRY_SECONDS, None):
            if self.receiver.send(message):
                self._is_failing = False
                return True
            if pause is None or self._is_abandoned:
                break
            if not self._is_failing:
                self._is_failing = True
                self._warn(
                    f"--notify: {self.receiver.name} took no message; `apprise -vv -b test URL` says why"
                )
            self._count("retried", 1)
            if self._closing.wait(pause):
                time.sleep(_CLOSING_RETRY_SECONDS)
        return False
