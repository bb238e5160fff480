"""Why a live capture cannot start, in the same words on every system."""

import sys
from collections.abc import Iterable

from featurize.errors import CaptureError


def unknown_interface(name: str, known: Iterable[str]) -> CaptureError:
    return CaptureError(f"{name}: no such interface; this host has {', '.join(known)}")


def not_permitted(name: str) -> CaptureError:
    if sys.platform != "linux":
        return CaptureError(f"{name}: not permitted to capture; run as a user who may read /dev/bpf*")
    return CaptureError(
        f"{name}: capturing needs CAP_NET_RAW; run with sudo, "
        "or grant it with AmbientCapabilities=CAP_NET_RAW in a systemd unit"
    )
