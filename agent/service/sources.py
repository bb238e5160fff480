"""The two kinds of endless input, each with what the sensor does and exports for it."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from prometheus_client.core import Metric

from agent.cli.settings import Settings
from agent.metrics import counter, gauge
from agent.service.position import SavedPosition, position_path
from agent.service.state_files import SAVE_SECONDS, StateFiles
from featurize.capture.filtering.packet_filter import PacketFilter
from featurize.capture.live.capture import Link, LiveCapture, open_links
from featurize.capture.live.folder import Folder
from featurize.capture.live.follow import FollowedFolder
from featurize.packets import FrameBatch

log = logging.getLogger(__name__)

_MEBIBYTE = 1 << 20


class Stream(Protocol):
    @property
    def dropped(self) -> int:
        """Packets lost before they were read."""

    @property
    def behind(self) -> bool:
        """Whether there is more to read at once."""

    @property
    def quiet_until(self) -> int | None:
        """A time that traffic has reached without a packet to show it."""

    def read(self) -> FrameBatch | None: ...
    def drain(self) -> Iterator[FrameBatch]: ...
    def close(self) -> None: ...


class Source(ABC):
    """Building one finds whatever is wrong with it. Packets flow only from `start` on."""

    description: str
    names: tuple[str, ...] = ()
    packet_filter: PacketFilter | None = None
    can_wait = False
    """Whether nothing is lost if reading pauses for the outputs to catch up."""

    @abstractmethod
    def start(self) -> Stream: ...

    @abstractmethod
    def problems(self) -> list[str]: ...

    @abstractmethod
    def metrics(self) -> Iterator[Metric]: ...

    def watch(self, snapshots: np.ndarray) -> None:  # noqa: B027
        """Sees each batch of snapshots once it is scored."""

    def after_turn(self) -> None:  # noqa: B027
        """Runs on every turn of the capture loop."""

    def after_finish(self) -> None:  # noqa: B027
        """Runs when everything that was read has been reported."""


def prepare_source(settings: Settings, state_files: StateFiles) -> Source:
    return _Folder(settings, settings.follow, state_files) if settings.follow else _Interfaces(settings)


class _Interfaces(Source):
    def __init__(self, settings: Settings) -> None:
        self.names = tuple(dict.fromkeys(settings.interface))
        self.description = f"capturing on {', '.join(self.names)}"
        self._settings = settings
        for link in self._open(_MEBIBYTE):
            link.close()

    def start(self) -> LiveCapture:
        self._capture = LiveCapture(self._open(self._settings.buffer_mib * _MEBIBYTE))
        return self._capture

    def problems(self) -> list[str]:
        return [f"{link.name} is down" for link in self._capture.links if not link.up]

    def metrics(self) -> Iterator[Metric]:
        states = {link.name: link.up for link in self._capture.links}
        yield gauge("link_up", "1 while the interface is up and being captured.", states, "interface")

    def _open(self, buffer_bytes: int) -> list[Link]:
        return open_links(self.names, buffer_bytes, self._settings.filter)


class _Folder(Source):
    can_wait = True

    def __init__(self, settings: Settings, folder: Path, state_files: StateFiles) -> None:
        self.description = f"following {folder}"
        if settings.filter:
            self.packet_filter = PacketFilter(settings.filter, partial(log.warning, "%s"))
        captures = Folder(folder)
        self._position = SavedPosition(position_path(settings, folder))
        self._follower = FollowedFolder(captures, self._position.progress)
        self._next_settling = 0.0
        state_files.keep("position", self._position.save)

    def start(self) -> FollowedFolder:
        return self._follower

    def problems(self) -> list[str]:
        path = self._follower.folder.path
        return [] if path.is_dir() else [f"{path} is gone"]

    def metrics(self) -> Iterator[Metric]:
        waiting, unreadable = len(self._follower.waiting), self._follower.folder.unreadable
        yield gauge("follow_waiting_files", "Captures found but not yet opened.", waiting)
        yield counter("follow_unreadable_files", "Files that could not be read to their end.", unreadable)

    def watch(self, snapshots: np.ndarray) -> None:
        self._position.watch(snapshots)

    def after_turn(self) -> None:
        if time.monotonic() >= self._next_settling:
            self._next_settling = time.monotonic() + SAVE_SECONDS
            self._position.settle(self._follower.last_frame_time)

    def after_finish(self) -> None:
        self._position.settle_all()
