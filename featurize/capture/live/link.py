"""One interface on Linux, captured by name through going down, vanishing and returning."""

import logging

from featurize.capture.live.errors import not_permitted, unknown_interface
from featurize.capture.live.interfaces import Interface, find_interface, interface_names
from featurize.capture.live.ring import Ring
from featurize.errors import CaptureError, FilterError
from featurize.packets import FrameBatch

log = logging.getLogger(__name__)


class RingLink:
    def __init__(self, name: str, position: int, buffer_bytes: int, expression: str | None) -> None:
        self.name = name
        self.dropped = 0
        self._ring_settings = (position, buffer_bytes, expression)
        interface = find_interface(name)
        if interface is None:
            raise unknown_interface(name, interface_names())
        self._ring = self._open(interface)
        self.up = interface.running
        self._last_failure = ""

    @property
    def has_frames(self) -> bool:
        return self._ring.has_frames

    def read(self) -> FrameBatch | None:
        self.dropped += self._ring.take_drops()
        return self._ring.read()

    def check(self) -> None:
        """Update `up`. The kernel resumes a link that was only down; a new device needs a new ring."""
        interface = find_interface(self.name)
        try:
            self.up = interface is not None and self._follow(interface)
        except (CaptureError, FilterError) as error:
            self.up = False
            if str(error) != self._last_failure:
                log.warning("%s", error)
            self._last_failure = str(error)

    def close(self) -> None:
        self.dropped += self._ring.close()

    def _follow(self, interface: Interface) -> bool:
        if not self._ring.is_bound:
            if self._ring.has_frames:
                return False  # the old device's packets come first
            replacement = self._open(interface)
            self.close()
            self._ring = replacement
        elif interface.running and not self.up:
            self._ring.apply_filter()  # compiled while the link was down, it would miss VLAN tags
        return interface.running

    def _open(self, interface: Interface) -> Ring:
        try:
            return Ring(interface, *self._ring_settings)
        except PermissionError:
            raise not_permitted(self.name) from None
        except OSError as error:
            raise CaptureError(f"{self.name}: cannot capture: {error.strerror}") from error
