"""The sd_notify protocol. Outside systemd it does nothing."""

import logging
import os
import socket
import time

log = logging.getLogger(__name__)

_PINGS_PER_PERIOD = 4


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        period = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 if is_ours else 0
        self._ping_seconds = period / _PINGS_PER_PERIOD
        self._next_ping = 0.0

    def ready(self, status: str) -> None:
        self._send("READY=1", f"STATUS={status}")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def alive(self) -> None:
        """Call whenever every stage has moved; it pings the watchdog as often as needed."""
        if self._ping_seconds and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self._ping_seconds
            self._send("WATCHDOG=1")

    def _send(self, *assignments: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, self._address)
        except OSError as error:
            log.warning("cannot notify systemd: %s", error.strerror)
