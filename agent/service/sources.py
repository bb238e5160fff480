"""What a sensor needs of an endless input, and live interfaces as one."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from prometheus_client.core import Metric

from agent.cli.settings import Settings
from agent.metrics import gauge
from agent.outputs import Outputs
from agent.outputs.ledger import Ledger
from agent.service.saving import Savers
from featurize.capture.filtering.packet_filter import PacketFilter
from featurize.capture.live.capture import Link, LiveCapture, open_links
from featurize.flow_meter import Traffic
from featurize.packets import NO_TIME

_MEBIBYTE = 1 << 20


class Place(NamedTuple):
    """How far a source that could be read again has been read."""

    steps: int = 0
    time: int = NO_TIME


class TrafficSource(ABC):
    """Building one finds whatever is wrong with it. Packets flow only from `start` on."""

    description: str
    identity: str
    """Names its files in the state folder."""
    names: tuple[str, ...] = ()
    file_names: dict[int, str] | None = None
    packet_filter: PacketFilter | None = None
    ledger: Ledger | None = None
    starts_afresh = False
    """Whether it may give packets that an earlier run counted."""

    @abstractmethod
    def start(self, outputs: Outputs) -> None: ...

    @abstractmethod
    def read(self) -> Iterator[Traffic]:
        """What has arrived, without waiting."""

    @abstractmethod
    def drain(self) -> Iterator[Traffic]:
        """Whatever would be lost if it were left unread. Then the source is closed."""

    @property
    @abstractmethod
    def behind(self) -> bool:
        """Whether there is more to read at once."""

    @abstractmethod
    def problems(self) -> list[str]: ...

    @abstractmethod
    def metrics(self) -> Iterator[Metric]: ...

    @property
    def dropped(self) -> int:
        """Packets lost before they were read."""
        return 0

    @property
    def place(self) -> Place:
        return Place()

    def will_not_reread(self, steps: int) -> bool:
        """Whether even a crash now would not lead back before this place."""
        return True

    def watch(self, snapshots: np.ndarray) -> None:  # noqa: B027
        """Sees each batch of snapshots once it is scored."""

    def scored_until(self, place: Place) -> None:  # noqa: B027
        """Runs on the scoring thread, when all that was read up to `place` has passed through."""

    def finish(self, savers: Savers) -> None:
        """Save for the last time, once the outputs are closed."""
        savers.close()


def identity(kind: str, name: str) -> str:
    return f"{kind}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"


class Interfaces(TrafficSource):
    def __init__(self, settings: Settings) -> None:
        self.names = tuple(dict.fromkeys(settings.interface))
        self.description = f"capturing on {', '.join(self.names)}"
        self.identity = identity("interface", " ".join(sorted(self.names)))
        self._settings = settings
        for link in self._open(_MEBIBYTE):
            link.close()

    def start(self, outputs: Outputs) -> None:
        self._capture = LiveCapture(self._open(self._settings.buffer_mib * _MEBIBYTE))

    def read(self) -> Iterator[Traffic]:
        return self._capture.traffic()

    def drain(self) -> Iterator[Traffic]:
        yield from self._capture.drain()
        self._capture.close()

    @property
    def behind(self) -> bool:
        return self._capture.behind

    @property
    def dropped(self) -> int:
        return self._capture.dropped

    def problems(self) -> list[str]:
        return [f"{link.name} is down" for link in self._capture.links if not link.up]

    def metrics(self) -> Iterator[Metric]:
        states = {link.name: link.up for link in self._capture.links}
        yield gauge("link_up", "1 while the interface is up and being captured.", states, "interface")

    def _open(self, buffer_bytes: int) -> list[Link]:
        return open_links(self.names, buffer_bytes, self._settings.filter)
