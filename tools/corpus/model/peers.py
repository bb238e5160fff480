"""The published default thresholds of other detectors, applied to our records."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from featurize.packets import TCP
from featurize.schema import APP_PROTOCOLS, FLAGS, SECOND
from models.classes import PROBE, R2L

Accusation = tuple[Hashable, int, int]
"""A source, a class, and the start of the connection that passed the threshold."""

_MINUTE = 60 * SECOND
_WALK_THRESHOLD = 4
_UNOPENED = [FLAGS.index(name) for name in ("S0", "REJ")]


def zeek(records: np.ndarray) -> Iterator[Accusation]:
    """With bro-simple-scan, and the stock scripts for SSH and FTP guessing."""
    failed = records[(records["ip_protocol"] == TCP) & np.isin(records["flag"], _UNOPENED)]
    targets = zip(
        *_columns(failed, "src_ip", "start"),
        zip(*_columns(failed, "dest_ip", "dest_port"), strict=True),
        strict=True,
    )
    yield from _over_threshold(targets, PROBE, 25, 15 * _MINUTE)
    for protocol, count, span in (("ssh", 30, 30 * _MINUTE), ("ftp", 20, 15 * _MINUTE)):
        logins = records[records["app_protocol"] == APP_PROTOCOLS.index(protocol)]
        yield from _over_threshold(_failed_logins(logins), R2L, count, span)


def fail2ban(records: np.ndarray) -> Iterator[Accusation]:
    """As if it had a jail for every service whose failed logins we can see."""
    return _over_threshold(_failed_logins(records), R2L, 5, 10 * _MINUTE)


def random_walk(records: np.ndarray) -> Iterator[Accusation]:
    """Threshold Random Walk (Jung et al., 2004), over each source's first TCP contact with each host."""
    contacted = set()
    walks: dict[Hashable, int] = defaultdict(int)
    tcp = records[(records["ip_protocol"] == TCP) & (records["src_packets"] > 0)]
    for source, host, start, flag in zip(*_columns(tcp, "src_ip", "dest_ip", "start", "flag"), strict=True):
        if (source, host) not in contacted and abs(walks[source]) < _WALK_THRESHOLD:
            contacted.add((source, host))
            walks[source] += 1 if flag in _UNOPENED else -1
            if walks[source] == _WALK_THRESHOLD:
                yield source, PROBE, start


PEERS: dict[str, Callable[[np.ndarray], Iterator[Accusation]]] = {
    "Zeek": zeek,
    "Random walk": random_walk,
    "fail2ban": fail2ban,
}
"""Each takes records in order of their start."""


def _columns(records: np.ndarray, *names: str) -> list[list]:
    return [records[name].tolist() for name in names]


def _failed_logins(records: np.ndarray) -> Iterator[tuple[Hashable, int, Hashable]]:
    failures = np.repeat(records[["src_ip", "start"]], records["login_failures"]).tolist()
    return ((source, start, number) for number, (source, start) in enumerate(failures))


def _over_threshold(
    events: Iterable[tuple[Hashable, int, Hashable]], attack: int, count: int, span: int
) -> Iterator[Accusation]:
    """Each source, once, that has this many distinct values within a span."""
    recent: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    accused = set()
    for source, time, value in events:
        if source not in accused:
            recent[source] = {each: at for each, at in recent[source].items() if at > time - span} | {
                value: time
            }
            if len(recent[source]) >= count:
                accused.add(source)
                yield source, attack, time
