"""SIGHUP ends a program unless it is handled, so it waits until a command knows whether it is a service."""

import signal
import sys


def hold_hangups() -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])


def release_hangups() -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
