"""Keeps a service's --state file: copied on the table's thread, and written on one of its own."""

import logging
import time
from functools import partial
from pathlib import Path

from agent.cli.settings import Settings
from agent.errors import InputError
from agent.outputs.state_file import State, restore_state, save_state
from agent.service.saving import Savers, in_state_folder
from agent.service.sources import Source
from featurize.flows.extractor import Extractor

log = logging.getLogger(__name__)

STATE_SECONDS = 180.0


class StateKeeper:
    def __init__(self, settings: Settings, source: Source, savers: Savers) -> None:
        self._source = source
        self._path = settings.state or _default_path(source)
        # A folder that is read afresh must not be counted on top of itself.
        self._restores = bool(settings.state) or not source.starts_afresh
        self._copy: tuple[State, int] | None = None
        self._next_copy = time.monotonic() + STATE_SECONDS
        savers.keep("state", self._save)

    def restore(self, extractor: Extractor) -> None:
        if self._path and self._restores:
            restore_state(self._path, extractor.import_state, partial(log.warning, "%s"))
        elif self._path and self._path.exists():
            self._path.unlink()

    def copy_if_due(self, extractor: Extractor, place: int) -> None:
        if self._copy is None and time.monotonic() >= self._next_copy:
            self.copy(extractor, place)

    def copy(self, extractor: Extractor, place: int) -> None:
        """`place` is how far the source had been read for the table to be as it is."""
        self._next_copy = time.monotonic() + STATE_SECONDS
        if self._path:
            self._copy = extractor.export_state(), place

    def _save(self) -> None:
        """A copy waits until a restart could not read its packets again, and so count them twice."""
        if self._path and (copy := self._copy) and self._source.will_not_reread(copy[1]):
            try:
                save_state(self._path, copy[0])
            finally:
                if self._copy is copy:
                    self._copy = None


def _default_path(source: Source) -> Path | None:
    try:
        return in_state_folder(f"{source.identity}.state")
    except InputError as error:
        log.warning("%s; nothing is remembered across restarts unless --state names a file", error)
        return None
