"""A followed folder as a sensor's source. Its input is on disk, so it waits sooner than lose any output."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from prometheus_client.core import Metric

from agent.cli.messages import counted
from agent.cli.settings import Settings
from agent.errors import InputError
from agent.metrics import counter, gauge
from agent.outputs import Outputs
from agent.outputs.ledger import Ledger
from agent.outputs.logs import BackgroundLog
from agent.service.position import OpenConnections, Reported, SavedPosition
from agent.service.saving import SAVE_SECONDS, Savers, in_state_folder
from agent.service.sources import Place, TrafficSource, identity
from featurize.capture.filtering.packet_filter import PacketFilter
from featurize.capture.live.folder import Folder
from featurize.capture.live.follow import FollowedFolder
from featurize.capture.quiet import filtered_in_time
from featurize.flow_meter import Traffic

log = logging.getLogger(__name__)


class Following(TrafficSource):
    ledger: Ledger

    def __init__(self, settings: Settings, folder: Path, savers: Savers) -> None:
        self.description = f"following {folder}"
        if settings.filter:
            self.packet_filter = PacketFilter(settings.filter, partial(log.warning, "%s"))
        captures = Folder(folder)
        self.identity = identity("follow", str(folder.resolve()))
        path = settings.position_file or _default_position(self.identity)
        self.starts_afresh = not path.exists()
        self._position = SavedPosition(path)
        self.ledger = Ledger(path)
        self._follower = FollowedFolder(captures, self._position.progress)
        self.file_names = self._follower.file_names
        self._open_connections = OpenConnections()
        self._reported: deque[Reported] = deque(maxlen=1)
        self._next_report = 0.0
        self._logs: dict[str, BackgroundLog] = {}
        savers.keep("position", self._save_position)

    def start(self, outputs: Outputs) -> None:
        self._position.save()  # one that can never be written is a mistake
        self._logs = outputs.background_logs
        for name, each in self._logs.items():
            each.after_writing = (self.ledger.alerts if name == "alerts" else self.ledger.records).confirm

    def read(self) -> Iterator[Traffic]:
        if self._reported:
            self._position.settle(self._reported.pop())
        if self._is_held_up:
            return
        if batch := self._follower.read():
            yield from filtered_in_time(batch, self.packet_filter) if self.packet_filter else [batch]
        if self._follower.quiet_until is not None:
            yield self._follower.quiet_until

    def drain(self) -> Iterator[Traffic]:
        """Nothing, since what is unread stays on disk for the next run."""
        self._follower.close()
        return iter(())

    @property
    def behind(self) -> bool:
        return self._follower.behind and not self._is_held_up

    @property
    def place(self) -> Place:
        return Place(self._position.progress.steps, self._follower.last_frame_time)

    def will_not_reread(self, steps: int) -> bool:
        return self._position.saved_steps >= steps

    def problems(self) -> list[str]:
        path = self._follower.folder.path
        return [] if path.is_dir() else [f"{path} is gone"]

    def metrics(self) -> Iterator[Metric]:
        waiting, unreadable = len(self._follower.waiting), self._follower.folder.unreadable
        yield gauge("follow_waiting_files", "Captures found but not yet opened.", waiting)
        yield counter("follow_unreadable_files", "Files that could not be read to their end.", unreadable)

    def watch(self, snapshots: np.ndarray) -> None:
        self._open_connections.watch(snapshots)

    def scored_until(self, place: Place) -> None:
        if time.monotonic() < self._next_report or any(each.problem for each in self._logs.values()):
            return
        self._next_report = time.monotonic() + SAVE_SECONDS
        needed_from = self._open_connections.needed_from(place.time, self.ledger.open_incidents(place.time))
        action = partial(self._reported.append, Reported(*place, needed_from))
        for each in self._logs.values():
            action = partial(each.once_written, action)
        action()

    def finish(self, savers: Savers) -> None:
        if unwritten := sum(each.waiting_lines for each in self._logs.values()):
            lines = counted(unwritten, "line")
            log.warning("%s could not be written yet, so the next run goes back for them", lines)
        else:
            self._position.settle_all()
        savers.close()
        if self.will_not_reread(self.place.steps):
            self.ledger.close(self._follower.last_frame_time)

    @property
    def _is_held_up(self) -> bool:
        return any(each.is_behind for each in self._logs.values())

    def _save_position(self) -> None:
        if self._position.has_moved:
            for each in self._logs.values():
                each.file.sync()  # or a power cut could keep the position and lose the lines
            self._position.save()


def _default_position(name: str) -> Path:
    try:
        return in_state_folder(f"{name}.json")
    except InputError as error:
        raise InputError(f"{error}; name another place with --position-file") from None
