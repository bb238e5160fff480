"""Reading captures for a person who is watching: a progress bar, Ctrl-C, and what went wrong."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path

from agent.cli.messages import on_terminal, say
from agent.errors import EXIT_INTERRUPTED, EXIT_UNREADABLE, InputError
from featurize.capture import CaptureReader
from featurize.capture.filtering.packet_filter import PacketFilter
from featurize.capture.quiet import QUIET_SPELL, filtered_in_time
from featurize.flow_meter import Traffic
from featurize.packets import FrameBatch
from featurize.schema import SECOND
from featurize.threads import POLLS_PER_SECOND, polled

_STALLED_LIVE = 3 * SECOND
_STALLED_RECORDING = 6 * SECOND  # longer, since a mere pause in delivery should not change its records
_LIVE_WITHIN = 60 * SECOND


class Reading:
    """One pass over the captures. Building it fails if none of them can be read."""

    def __init__(self, paths: Sequence[Path], expression: str | None = None) -> None:
        self.packet_filter = PacketFilter(expression) if expression else None
        self._reader = CaptureReader(paths)
        self.file_names = self._reader.file_names
        self._interrupted = threading.Event()
        batches = iter(self._reader)
        first = list(islice(batches, 1))
        if self._reader.errors and not first:
            *others, last = self._reader.errors
            for error in others:
                say(f"error: {error}")
            raise InputError(last)
        self._batches = chain(iter(first), batches)

    @property
    def is_pipe(self) -> bool:
        return self._reader.total_bytes is None

    @contextmanager
    def frames(self, *, show_progress: bool = True) -> Iterator[Iterator[Traffic]]:
        """The batches, which end early at Ctrl-C so that what was read is still reported."""
        source: Iterator[FrameBatch | None] = polled(self._batches) if self.is_pipe else self._batches
        batches = takewhile(lambda _: not self._interrupted.is_set(), source)
        with ExitStack() as stack:
            stack.enter_context(_first_interrupt_calls(self._interrupted.set))
            traffic = with_quiet_spells(batches)
            if self.packet_filter:
                traffic = _filtered(traffic, self.packet_filter, self.is_pipe)
            if show_progress and on_terminal():
                traffic = stack.enter_context(progress_bar(traffic, self._reader))
            yield traffic

    @property
    def dropped(self) -> int:
        return self._reader.dropped

    @property
    def was_interrupted(self) -> bool:
        return self._interrupted.is_set()

    @property
    def problems(self) -> list[str]:
        lines = [f"warning: {warning}" for warning in self._reader.warnings]
        lines += [f"error: {error}" for error in self._errors]
        return lines + ["interrupted: the results cover only the packets read"] * self.was_interrupted

    @property
    def _errors(self) -> list[str]:
        return self._reader.errors + (self.packet_filter.errors if self.packet_filter else [])

    def conclude(self, summary: list[str]) -> int:
        """Print the problems and the summary, and return the exit status."""
        for line in (*self.problems, *summary):
            say(line)
        if self.was_interrupted:
            return EXIT_INTERRUPTED
        return EXIT_UNREADABLE if self._errors else 0


def _filtered(traffic: Iterator[Traffic], packet_filter: PacketFilter, is_pipe: bool) -> Iterator[Traffic]:
    for item in traffic:
        if not isinstance(item, FrameBatch):
            yield item
        elif is_pipe:
            yield from filtered_in_time(item, packet_filter)
        else:
            yield packet_filter.apply(item)


def with_quiet_spells(batches: Iterator[FrameBatch | None]) -> Iterator[Traffic]:
    """When a pipe falls silent, let just enough time pass to report what is waiting. None is an idle poll."""
    newest = idle_polls = patience = 0
    warned = False
    for batch in batches:
        if batch is None:
            idle_polls += 1
            if idle_polls == patience:
                yield newest + QUIET_SPELL
        elif len(times := batch.frames["time"]):
            if idle_polls >= patience > 0 and times[0] < newest + QUIET_SPELL and not warned:
                warned = True
                say("warning: the pipe stalled and waiting connections were scored, so records may differ")
            newest, idle_polls = int(times.max()), 0
            is_live = abs(time.time_ns() - newest) < _LIVE_WITHIN
            patience = (_STALLED_LIVE if is_live else _STALLED_RECORDING) * POLLS_PER_SECOND // SECOND
            yield batch


@contextmanager
def _first_interrupt_calls(action: Callable[[], None]) -> Iterator[None]:
    """A second Ctrl-C stops the program at once."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.default_int_handler)
        action()

    former = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


@contextmanager
def progress_bar(batches: Iterator[Traffic], reader: CaptureReader) -> Iterator[Iterator[Traffic]]:
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("reading", total=reader.total_bytes)

        def tracked() -> Iterator[Traffic]:
            for batch in batches:
                progress.update(task, completed=reader.bytes_read)
                yield batch

        yield tracked()
