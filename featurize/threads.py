"""Running the stages of a pipeline side by side."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")

_DEPTH = 2
POLLS_PER_SECOND = 10
_END = object()


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Iterate on another thread, a little ahead of the caller, who also gets any exception."""
    return (item for item in polled(items) if item is not None)


def polled(items: Iterable[Item]) -> Iterator[Item | None]:
    """As `ahead`, but yields None several times a second while no item is ready."""
    ready: queue.Queue = queue.Queue(_DEPTH)
    abandoned = threading.Event()
    threading.Thread(target=_produce, args=(items, ready, abandoned), daemon=True).start()
    try:
        while True:
            item = None
            with suppress(queue.Empty):
                item = ready.get(timeout=1 / POLLS_PER_SECOND)
            if item is _END:
                return
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        abandoned.set()
        with suppress(queue.Empty):
            while True:
                ready.get_nowait()


def _produce(items: Iterable[object], ready: queue.Queue, abandoned: threading.Event) -> None:
    try:
        for item in items:
            ready.put(item)
            if abandoned.is_set():
                return
        ready.put(_END)
    except BaseException as error:
        ready.put(error)
