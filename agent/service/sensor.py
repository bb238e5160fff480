"""The capture loop, and what is attended to between its batches."""

import time
from collections.abc import Iterator
from functools import partial

from agent.labels.feedback.confusion import FeedbackCounter
from agent.pipeline import Pipeline
from agent.service.reload import Reloader
from agent.service.sources import Place, TrafficSource
from agent.service.state import StateKeeper
from agent.service.systemd import Notifier
from featurize.flow_meter import Checkpoint, Traffic

_REST_SECONDS = 0.05  # lets packets gather, since every batch has a fixed cost
_STALLED_SECONDS = 30


class Sensor:
    """Runs on a file's three threads: capture and decoding, table and windows, scoring and output.

    None of them waits for a disk, a pipe or a client. Checkpoints go down the stages among the batches, and
    the watchdog hears only of those that arrive, so it notices whichever stage stalls.
    """

    def __init__(
        self,
        source: TrafficSource,
        pipeline: Pipeline,
        confusion_counter: FeedbackCounter,
        reloader: Reloader,
        notifier: Notifier,
        state: StateKeeper,
    ) -> None:
        self._stopping = False
        self._source = source
        self._pipeline = pipeline
        self._confusion_counter = confusion_counter
        self._reloader = reloader
        self._notifier = notifier
        self._state = state
        self._last_arrival = time.monotonic()

    def run(self) -> None:
        """Until `stop`, and then until everything that was captured is scored."""
        self._pipeline.run(self._traffic(), live=True)
        self._state.copy(self._pipeline.extractor, self._source.place.steps)
        self._confusion_counter.finish()

    def stop(self) -> None:
        self._stopping = True

    def problems(self) -> list[str]:
        is_stalled = time.monotonic() - self._last_arrival > _STALLED_SECONDS
        blocked = list(self._pipeline.outputs.problems.values())
        return ["the capture loop has stalled"] * is_stalled + self._source.problems() + blocked

    def _traffic(self) -> Iterator[Traffic]:
        next_checkpoint = 0.0
        while not self._stopping:
            yield from self._source.read()
            self._pipeline.dropped = self._source.dropped
            if time.monotonic() >= next_checkpoint:
                next_checkpoint = time.monotonic() + _REST_SECONDS
                place = self._source.place
                copy_state = partial(self._state.copy_if_due, self._pipeline.extractor, place.steps)
                yield Checkpoint(at_table=copy_state, when_scored=partial(self._attend, place))
            if not self._source.behind:
                time.sleep(_REST_SECONDS)
        self._notifier.stopping()
        self._pipeline.outputs.lift_limits()
        yield from self._source.drain()
        self._pipeline.dropped = self._source.dropped

    def _attend(self, place: Place) -> None:
        self._source.scored_until(place)
        self._reloader.attend(self._pipeline)
        self._confusion_counter.revisit()
        self._notifier.alive()
        self._last_arrival = time.monotonic()
