"""Keeps a service's --state file: copied on the table's thread, and written on one of its own."""

import logging
import time
from collections import deque
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agent.cli.settings import Settings
from agent.errors import InputError
from agent.outputs.state_file import State, restore_state, save_state
from agent.service.saving import Savers, in_state_folder
from agent.service.sources import TrafficSource
from featurize.flows.extractor import Extractor

log = logging.getLogger(__name__)

_SHORTEST_WAIT, _LONGEST_WAIT = 10.0, 180.0
_BYTES_PER_SECOND = 250_000  # a large state is saved less often, to spare the disk
_MOST_WAITING_BYTES = 64 << 20


class _Copy(NamedTuple):
    state: State
    place: int
    size: int


class StateKeeper:
    def __init__(self, settings: Settings, source: TrafficSource, savers: Savers) -> None:
        self._source = source
        self._path = settings.state or _default_path(source)
        # A folder that is read afresh must not be counted on top of itself.
        self._restores = bool(settings.state) or not source.starts_afresh
        self._copies: deque[_Copy] = deque()
        self._next_copy = time.monotonic() + _SHORTEST_WAIT
        savers.keep("state", self._save)

    def restore(self, extractor: Extractor) -> None:
        if self._path and self._restores:
            restore_state(self._path, extractor.import_state, partial(log.warning, "%s"))
        elif self._path and self._path.exists():
            self._path.unlink()

    def copy_if_due(self, extractor: Extractor, place: int) -> None:
        is_due = time.monotonic() >= self._next_copy
        if is_due and sum(copy.size for copy in self._copies.copy()) < _MOST_WAITING_BYTES:
            self.copy(extractor, place)

    def copy(self, extractor: Extractor, place: int) -> None:
        """`place` is how far the source had been read for the table to be as it is."""
        if self._path:
            state = extractor.export_state()
            size = sum(array.nbytes for array in state.values())
            self._copies.append(_Copy(state, place, size))
            wait = min(max(size / _BYTES_PER_SECOND, _SHORTEST_WAIT), _LONGEST_WAIT)
            self._next_copy = time.monotonic() + wait

    def _save(self) -> None:
        """A copy waits until a restart could not read its packets again, and so count them twice."""
        newest = None
        while self._copies and self._source.will_not_reread(self._copies[0].place):
            newest = self._copies.popleft()
        if self._path and newest:
            save_state(self._path, newest.state)


def _default_path(source: TrafficSource) -> Path | None:
    try:
        return in_state_folder(f"{source.identity}.state")
    except InputError as error:
        log.warning("%s; nothing is remembered across restarts unless --state names a file", error)
        return None
