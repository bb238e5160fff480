"""How far the clock of the replies is off, as bounds that each timed exchange narrows.

A reply cannot precede its request, and the end of a handshake cannot precede the reply. So the shift that
puts replies right lies between two bounds, as in NTP. It is kept for each server and each client, since on a
real tap its sign depends on the side that asks, and once for the whole tap.
"""

from typing import Any, NamedTuple

import numpy as np

from featurize.addresses import address_digest
from featurize.jit import helper
from featurize.schema import SECOND

LONGEST_SKEW = 10 * SECOND
UNBOUNDED = 2 * LONGEST_SKEW
ENOUGH_VOTES = 3

_SLOWEST_REPLY = 3 * SECOND // 2  # of a kernel, over any real path
_LEAST_DELAY = 1000
_JITTER = SECOND // 10
_MOST_VOTES = 16
_HOSTS = 1 << 12
_MOST_CREDIT = 1 << 16

_OFFSET = np.dtype(
    [("host", "u8"), ("least", "i8"), ("most", "i8"), ("votes", "i4"), ("trusted", "?")], align=True
)
_CREDIT = np.dtype([("server", "u8"), ("prompt_replies", "i8")])
_STATUS = np.dtype(
    [
        ("tap", _OFFSET),
        ("trusted_hosts", "i8"),
        ("sound_exchanges", "i8"),
    ],
    align=True,
)


class Offsets(NamedTuple):
    hosts: np.ndarray
    credits: np.ndarray
    status: np.ndarray


def new_offsets() -> Offsets:
    return Offsets(np.zeros(_HOSTS, _OFFSET), np.zeros(_HOSTS, _CREDIT), np.zeros(1, _STATUS))


@helper
def vote(offsets: Offsets, server: Any, client: Any, least: int, most: int) -> None:
    """Take in one exchange, whose replies must be shifted by `least` at least and by `most` at most."""
    status = offsets.status[0]
    is_late = least < -_SLOWEST_REPLY and most == UNBOUNDED
    skewed = least > 0 or most < 0 or is_late
    credit = offsets.credits[server % np.uint64(_HOSTS)]
    if not skewed:
        earlier = credit.prompt_replies if credit.server == server else 0
        credit.server, credit.prompt_replies = server, min(earlier + 1, _MOST_CREDIT)
    elif is_late and credit.server == server and credit.prompt_replies > 0:
        credit.prompt_replies -= 1  # a server that is mostly prompt is repeating a reply that the tap lost
        return
    status.sound_exchanges += not skewed
    _vote(status.tap, skewed, least, most)
    for host in (server, client):
        offset = offsets.hosts[host % np.uint64(_HOSTS)]
        if skewed and offset.votes <= 1 and not offset.trusted and offset.host != host:
            offset.host, offset.votes = host, 0
        if offset.host == host:
            status.trusted_hosts -= offset.trusted
            _vote(offset, skewed, least, most)
            status.trusted_hosts += offset.trusted


@helper
def narrow(offsets: Offsets, server: Any, client: Any, most: int) -> None:
    """Take in the end of a handshake that has already voted."""
    _narrow(offsets.status[0].tap, most)
    for host in (server, client):
        offset = offsets.hosts[host % np.uint64(_HOSTS)]
        if offset.host == host:
            _narrow(offset, most)


@helper
def _narrow(offset: Any, most: int) -> None:
    if offset.least <= most < offset.most:
        offset.most = most


@helper
def _vote(offset: Any, skewed: bool, least: int, most: int) -> None:
    """Loss and reordering also put a reply first now and then, but are outvoted."""
    if offset.votes == 0:
        offset.least, offset.most = least, most
    agrees = skewed and (least > 0) == (offset.least > 0)
    if agrees and abs(least - offset.least) <= _JITTER + abs(offset.least) // 4:
        offset.votes = min(offset.votes + 1, _MOST_VOTES)
        if least > offset.most or most < offset.least:  # the clocks have drifted
            offset.least, offset.most = least, most
        offset.least, offset.most = max(offset.least, least), min(offset.most, most)
    else:
        offset.votes = max(offset.votes - 1, 0)
    offset.trusted = offset.votes >= (1 if offset.trusted else ENOUGH_VOTES)


@helper(forceinline=True)
def as_server(high: Any, low: Any) -> Any:
    return address_digest(high, low, np.uint64(0))


@helper(forceinline=True)
def as_client(high: Any, low: Any) -> Any:
    return address_digest(high, low, np.uint64(1))


@helper
def host_shift(offsets: Offsets, server: Any, client: Any) -> int:
    """The shift of replies between these hosts, or 0 if none is known."""
    for host in (server, client):
        offset = offsets.hosts[host % np.uint64(_HOSTS)]
        if offset.host == host and offset.trusted:
            return shift_of(offset)
    return 0


@helper
def shift_of(offset: Any) -> int:
    if not offset.trusted:
        return 0
    return offset.least + _LEAST_DELAY if offset.most == UNBOUNDED else (offset.least + offset.most) // 2
