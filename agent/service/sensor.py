"""The capture loop."""

import time
from collections.abc import Callable

from agent.labels.feedback.confusion import FeedbackCounter
from agent.pipeline import Pipeline
from agent.service.reload import Reloader
from agent.service.sources import Stream
from agent.service.systemd import Notifier

_REST_SECONDS = 0.05  # lets packets gather, since every batch has a fixed cost
_STALLED_SECONDS = 30


class Sensor:
    """Nothing in a turn waits for a disk, a pipe or a client: those all have threads of their own."""

    def __init__(
        self,
        stream: Stream,
        pipeline: Pipeline,
        confusion_counter: FeedbackCounter,
        reloader: Reloader,
        notifier: Notifier,
    ) -> None:
        self._stopping = False
        self._stream = stream
        self._pipeline = pipeline
        self._confusion_counter = confusion_counter
        self._reloader = reloader
        self._notifier = notifier
        self._last_turn = time.monotonic()

    def run(self, after_turn: Callable[[], None]) -> None:
        while not self._stopping:
            self.turn()
            after_turn()
            if not (self._stream.behind or self._confusion_counter.is_revisiting):
                time.sleep(_REST_SECONDS)

    def stop(self) -> None:
        self._stopping = True

    def turn(self) -> None:
        if batch := self._stream.read():
            chosen = self._pipeline.packet_filter
            self._pipeline.feed(chosen.apply(batch) if chosen else batch)
        if (quiet_until := self._stream.quiet_until) is not None:
            self._pipeline.advance(quiet_until)
        self._pipeline.dropped = self._stream.dropped
        self._reloader.attend(self._pipeline)
        self._confusion_counter.revisit()
        self._notifier.alive()
        self._last_turn = time.monotonic()

    def finish(self) -> None:
        """Score everything that was captured."""
        for batch in self._stream.drain():
            self._pipeline.feed(batch)
        self._stream.close()
        self._pipeline.dropped = self._stream.dropped
        self._pipeline.finish()
        self._confusion_counter.finish()

    def problems(self) -> list[str]:
        return (
            ["the capture loop has stalled"] if time.monotonic() - self._last_turn > _STALLED_SECONDS else []
        )
