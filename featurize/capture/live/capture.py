"""Live capture from one or more interfaces, as a single stream of frames."""

import logging
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Protocol

from featurize.capture.live.merge import TimeMerge
from featurize.packets import FrameBatch

log = logging.getLogger(__name__)

DELIVERY_NANOSECONDS = 200_000_000
"""Every packet is readable within this long of its timestamp."""

_DRAIN_SECONDS = 1.0


class Link(Protocol):
    name: str
    dropped: int

    @property
    def up(self) -> bool: ...
    @property
    def has_frames(self) -> bool: ...
    def read(self) -> FrameBatch | None: ...
    def check(self) -> None: ...
    def close(self) -> None: ...


def open_links(names: Sequence[str], buffer_bytes: int, expression: str | None) -> list[Link]:
    """Start capturing, with an equal part of the buffer for each. Raises CaptureError or FilterError."""
    link_type: Callable[[str, int, int, str | None], Link]
    if hasattr(socket, "AF_PACKET"):
        from featurize.capture.live.link import RingLink as link_type
    else:
        from featurize.capture.live.scapy_link import ScapyLink as link_type

    links = []
    with ExitStack() as on_failure:
        for position, name in enumerate(names):
            links.append(link_type(name, position, buffer_bytes // len(names), expression))
            on_failure.callback(links[-1].close)
        on_failure.pop_all()
    return links


class LiveCapture:
    """After each `read`, `quiet_until` is a time that traffic has reached without a packet to show it."""

    def __init__(self, links: Sequence[Link], clock: Callable[[], int] = time.time_ns) -> None:
        self.links = links
        self.quiet_until: int | None = None
        self._clock = clock
        self._merge = TimeMerge()
        self._last_frame_time = 0
        for link in links:
            if not link.up:
                log.warning("%s is down; capture starts when it comes up", link.name)

    @property
    def dropped(self) -> int:
        return sum(link.dropped for link in self.links)

    @property
    def behind(self) -> bool:
        """Whether another `read` would return frames at once."""
        return any(link.has_frames for link in self.links)

    def read(self) -> FrameBatch | None:
        """What has arrived, without waiting."""
        self._check_links()
        complete_until = self._clock() - DELIVERY_NANOSECONDS
        batch = None
        for link in self.links:
            batch = link.read()
            if batch is None or not len(batch.frames):
                continue
            if link.has_frames:
                complete_until = min(complete_until, int(batch.frames["time"][-1]))
            if len(self.links) > 1:
                self._merge.add(batch)
        now = self._clock()
        if len(self.links) > 1:
            batch = self._merge.release(complete_until, now)
        if batch is not None and len(batch.frames):
            self._last_frame_time = int(batch.frames["time"][-1])
        # A last frame from after `now` means that the clock was set back.
        self.quiet_until = None if complete_until <= self._last_frame_time <= now else complete_until
        return batch

    def traffic(self) -> Iterator[FrameBatch | int]:
        """One `read`, and then the time until which the links were quiet."""
        if batch := self.read():
            yield batch
        if self.quiet_until is not None:
            yield self.quiet_until

    def drain(self) -> Iterator[FrameBatch]:
        """What arrived before now and has not been read, as far as a second allows."""
        time.sleep(DELIVERY_NANOSECONDS / 1e9)
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self.behind and time.monotonic() < deadline:
            if batch := self.read():
                yield batch
        now = self._clock()
        if batch := self._merge.release(now, now):
            yield batch

    def close(self) -> None:
        for link in self.links:
            link.close()

    def _check_links(self) -> None:
        for link in self.links:
            was_up = link.up
            link.check()
            if link.up != was_up:
                log.warning("%s is %s", link.name, "up" if link.up else "down or gone; waiting for it")
