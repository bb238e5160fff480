"""One interface through scapy's sockets, for systems without AF_PACKET."""

import threading
import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np
import scapy.all as scapy
from scapy.error import Scapy_Exception

from featurize.capture.live.errors import not_permitted, unknown_interface
from featurize.errors import CaptureError, FilterError
from featurize.packets import FRAME, FrameBatch

_WAIT_SECONDS = 0.2
_TYPICAL_FRAME_BYTES = 1024
_UNKNOWN_LINK_TYPE = 0xFFFF


class _Frame(NamedTuple):
    time: int
    link_type: int
    data: bytes


class ScapyLink:
    """A thread keeps the socket empty, since the system's own buffer is small."""

    def __init__(self, name: str, position: int, buffer_bytes: int, expression: str | None) -> None:
        self.name = name
        self.dropped = 0
        self._position = position
        self._expression = expression
        self._waiting: deque[_Frame] = deque()
        self._most_waiting = buffer_bytes // _TYPICAL_FRAME_BYTES
        self._closing = threading.Event()
        if name not in scapy.get_if_list():
            raise unknown_interface(name, scapy.get_if_list())
        self._start()

    @property
    def up(self) -> bool:
        return self._thread.is_alive()

    @property
    def has_frames(self) -> bool:
        return bool(self._waiting)

    def read(self) -> FrameBatch | None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not taken:
            return None
        frames = np.zeros(len(taken), FRAME)
        frames["time"], frames["link_type"], contents = zip(*taken, strict=True)
        frames["captured"] = frames["wire_bytes"] = [len(content) for content in contents]
        frames["offset"] = np.cumsum(frames["captured"]) - frames["captured"]
        frames["interface"] = self._position
        return FrameBatch(frames, np.frombuffer(b"".join(contents), np.uint8))

    def check(self) -> None:
        if not self.up:
            try:
                self._start()
            except (CaptureError, FilterError):
                return  # still gone, as `up` shows

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self.dropped += len(self._waiting)

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._receive, args=[self._listen()], daemon=True)
        self._thread.start()

    def _listen(self) -> Any:
        try:
            return scapy.conf.L2listen(iface=self.name, filter=self._expression, promisc=True)
        except (OSError, ValueError, Scapy_Exception) as error:
            # Scapy has one exception for everything, so only its wording tells the causes apart.
            if isinstance(error, PermissionError) or "permission" in str(error).lower():
                raise not_permitted(self.name) from None
            if "filter" in str(error).lower():
                raise FilterError(f"{self.name}: {error}") from error
            raise CaptureError(f"{self.name}: cannot capture: {error}") from error

    def _receive(self, listener: Any) -> None:
        with listener:
            while not self._closing.is_set():
                try:
                    if listener.select([listener], _WAIT_SECONDS):
                        self._keep(*listener.recv_raw())
                except OSError:
                    return

    def _keep(self, layer: Any, data: bytes | None, seconds: float | None) -> None:
        if not data:
            return
        if len(self._waiting) >= self._most_waiting:
            self.dropped += 1
            return
        link_type = scapy.conf.l2types.layer2num.get(layer, _UNKNOWN_LINK_TYPE)
        self._waiting.append(_Frame(int(seconds * 1e9) if seconds else time.time_ns(), link_type, data))
