"""How good the capture was, and so how far a quiet report can be trusted."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from agent.cli.messages import counted
from agent.outputs.summary import MOSTLY_ONE_WAY, Totals
from featurize.flow_meter import Traffic
from featurize.packets import NO_TIME, FrameBatch

_NOTABLE_SHARE = 0.05
_HARMLESS_SKIPS = ("link_control", "duplicate", "filtered")


class Check(NamedTuple):
    name: str
    value: str
    detail: str = ""
    is_poor: bool = False


class FrameCounts:
    """What only the frames themselves show: their span of time, and how many a snap length cut."""

    def __init__(self) -> None:
        self.start, self.end, self.cut = 1 << 62, 0, 0

    def watch(self, traffic: Iterable[Traffic]) -> Iterator[Traffic]:
        for item in traffic:
            if isinstance(item, FrameBatch):
                times = item.frames["time"]
                self.start = int(times.min(where=times != NO_TIME, initial=self.start))
                self.end = int(times.max(initial=self.end))
                self.cut += int(np.count_nonzero(item.frames["captured"] < item.frames["wire_bytes"]))
            yield item


def capture_checks(totals: Totals, frames: FrameCounts) -> list[Check]:
    packets, skipped = totals.packets, +totals.skipped
    reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.most_common())
    unread = sum(count for reason, count in skipped.items() if reason not in _HARMLESS_SKIPS)
    one_way = totals.one_way_share
    checks = [
        Check(
            "Packets read",
            f"{packets:,}",
            f"in {counted(totals.connections.total(), 'connection')}",
            not packets,
        ),
        Check("Skipped", _share(skipped.total(), packets), reasons, unread > _NOTABLE_SHARE * packets),
        Check(
            "Cut short",
            _share(frames.cut, packets),
            "A snap length can hide logins and requests." * bool(frames.cut),
            frames.cut > _NOTABLE_SHARE * packets,
        ),
        Check(
            "Seen in one direction",
            f"{one_way:.0%}",
            "Without replies, open ports and won logins cannot be seen." * (one_way > MOSTLY_ONE_WAY),
            one_way > MOSTLY_ONE_WAY,
        ),
        Check(
            "Dropped",
            f"{totals.dropped:,}" if totals.dropped else "None recorded",
            "by the program that captured them" if totals.dropped else "Only a pcapng file records this.",
            totals.dropped > 0,
        ),
    ]
    if totals.evictions or totals.forgotten:
        detail = "connections, because the table or the windows were full"
        checks.append(
            Check("Ended or forgotten early", f"{totals.evictions + totals.forgotten:,}", detail, True)
        )
    if totals.suppressed:
        checks.append(Check("Suppressed alerts", f"{totals.suppressed:,}", "Their incidents are not shown."))
    return checks


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if count else "0"
