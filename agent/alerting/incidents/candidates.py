"""A fixed-size table of candidates. A candidate is the evidence about one address and one class of attack.

An address can only go in the few rows of its bucket, so no choice of addresses slows the table down. That is
why the hash needs no random key, and why the same capture always gives the same alerts.
"""

from typing import Any, NamedTuple

import numpy as np

from agent.alerting.incidents.observations import PATTERNS
from agent.alerting.incidents.thresholds import FORGET_AFTER, MAX_OPEN_PER_CLASS, RESERVED_SHARE
from featurize.jit import helper
from featurize.jit.intrinsics import CACHE_LINE, fold_multiply, prefetch
from featurize.schema import SECOND, SNAPSHOT
from models.classes import CLASSES, DOS

SOURCE, HOST, NETWORK, OUTSIDE, OVERFLOW = range(5)
"""Whom a candidate is about: an attacker, a host or network under attack, all outside scanners, or all who
found no room."""

GATHERING, OPEN, ANNOUNCED, ENDED = range(4)
"""Its states. The tracker has those that are open or announced."""

SOURCES, HOSTS, PORTS = range(3)
"""What it counts the distinct values of."""

SAMPLES, OPEN_PORTS = 8, 64
NO_ROW = -1

_WAYS = 8
_BUCKETS = np.array([1 << 13, 1 << 11, 1 << 10, 1 << 4, 1 << 4])  # by scope, so that none displaces another
_FIRST_BUCKETS = _BUCKETS.cumsum() - _BUCKETS
_ROWS = int(_BUCKETS.sum()) * _WAYS
_SEEN_BUCKETS, _SEEN_WAYS = 1 << 17, 4
_PINNED = np.iinfo(np.int64).max
_HEAD_START_PER_TRY = 300 * SECOND
_SEED, _FACTOR = np.uint64(0xC2B2AE3D27D4EB4F), np.uint64(0x9E3779B97F4A7C15)
_CLASS_COUNT = len(CLASSES)

_TOTALS = np.dtype(
    [
        ("connections", "i8"),
        ("tries", "i8"),
        ("suspicious_tries", "i8"),  # for a source, also those that were not credible
        ("distinct", "i8", (3,)),
        ("light_sources", "i8"),  # for a host, its sources that have done little and nothing else
        ("fronts", "i8"),  # for a network, the separate attacks on it; see `scopes.is_distributed`
        ("source_ports", "i8"),  # for a host or network, its sources' distinct ports, summed
        ("login_failures", "i8"),
        ("new_users", "i8"),
        ("logins_succeeded", "i8"),
        ("sent", "f8", (2,)),  # packets and bytes
        ("recent", "f8", (2,)),  # the same since `recent_since`
        ("peak", "f8", (2,)),  # the most of `recent`
        ("recent_since", "i8"),
        ("varying_bits", "u8", (2,)),  # those in which its hosts' addresses differ
        ("protocols", "u8", (4,)),  # a bit for each
        ("patterns", "u4", (len(PATTERNS),)),
        ("open_ports", "u1"),
        ("vlan_tags", "u1"),
        ("verified", "?"),
        ("inside", "?"),
    ],
    align=True,
)
_TOTALS_WORDS = _TOTALS.itemsize // 8

CANDIDATE = np.dtype(
    [
        ("totals", _TOTALS),  # these begin again with each incident; first, to be cleared as words
        ("high", "u8"),  # the address
        ("low", "u8"),
        ("number", "i8"),  # never reused
        ("evidence", "f8"),  # the sum of its connections' weights, as of `clock`
        ("passed", "f8"),  # how many more misses there were than expected, if it proves hostile
        ("clock", "i8"),
        ("active_clock", "i8"),  # of its latest credible connection
        ("longest_pause", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("first_flow_id", "i8"),
        ("group_rows", "i8", (3,)),  # by scope, the host and network that it was last filed under
        ("group_numbers", "i8", (3,)),
        ("light_in", "i8"),  # for a source, the number of the host that counts it as light
        ("example_probability", "f8"),
        ("probabilities", "f4", (_CLASS_COUNT,)),
        ("scope", "u1"),
        ("attack", "u1"),
        ("state", "u1"),
        ("suppressed", "?"),
        ("example_verified", "?"),
        ("watched", "?"),  # the tracker wants to hear of its next activity
        ("reported", "?"),  # it has been an incident, now or earlier
        ("samples", "u8", (SAMPLES, 3, 2)),  # the first distinct values, each in two halves
        ("open_port_samples", "u2", (OPEN_PORTS,)),
    ],
    align=True,
)
_FIELDS: Any = CANDIDATE.fields
_BUSY_WORDS = (_FIELDS["samples"][1] + 2 * CACHE_LINE) // 8  # through the first sample
_ENTRY = np.dtype([("tag", "u8"), ("rank", "i8")])  # the lowest rank in a bucket gives way first
_STATUS = np.dtype([("last_number", "i8"), ("hindsight_misses", "f8"), ("open", "i8", (_CLASS_COUNT,))])


class Candidates(NamedTuple):
    rows: np.ndarray
    words: np.ndarray
    """The same rows as plain integers."""
    entries: np.ndarray
    examples: np.ndarray
    """For each open candidate, a recent snapshot of one of its clearest connections."""
    seen: np.ndarray
    """Fingerprints of recent pairs of candidate and value. One that is forgotten counts as distinct again."""
    status: np.ndarray


def new_candidates() -> Candidates:
    rows = np.zeros(_ROWS, CANDIDATE)
    return Candidates(
        rows=rows,
        words=rows.view(np.int64).reshape(_ROWS, -1),
        entries=np.zeros(_ROWS, _ENTRY),
        examples=np.zeros(_ROWS, SNAPSHOT),
        seen=np.zeros((3, _SEEN_BUCKETS, _SEEN_WAYS), np.uint64),
        status=np.zeros(1, _STATUS),
    )


def release(table: Candidates, row: int, state: int) -> None:
    """Let an open candidate give way to others again."""
    candidate = table.rows[row]
    candidate["state"], candidate["watched"] = state, False
    table.status[0]["open"][candidate["attack"]] -= 1
    rank(table, row)


@helper
def is_open(candidate: Any) -> bool:
    return OPEN <= candidate["state"] <= ANNOUNCED


@helper(forceinline=True)
def _hash(high: Any, low: Any, salt: Any) -> Any:
    digest = fold_multiply(fold_multiply(_SEED ^ high, _FACTOR) ^ low, _FACTOR)
    return fold_multiply(digest ^ np.uint64(salt), _FACTOR)


@helper
def _bucket_of(scope: int, high: Any, low: Any, observation: Any) -> tuple[Any, int]:
    """A candidate's tag, and the first row of its bucket."""
    # Insiders are grouped apart from the Internet's noise, except in floods, whose sources may be forged.
    apart = HOST <= scope <= NETWORK and observation.inside and observation.attack != DOS
    tag = _hash(high, low, (observation.attack * 2 + observation.suppressed) * 2 + apart)
    return tag, (_FIRST_BUCKETS[scope] + (np.int64(tag >> np.uint64(1)) & (_BUCKETS[scope] - 1))) * _WAYS


@helper
def prefetch_source_bucket(table: Candidates, observation: Any, group: int) -> None:
    """Also where the source would be counted, if it joins this group."""
    source = observation.src_ip
    first = _bucket_of(SOURCE, source.high, source.low, observation)[1]
    for way in (0, _WAYS // 2, _WAYS - 1):
        prefetch(table.entries, first + way)
    if group != NO_ROW:
        bucket = _hash(source.high, source.low, table.rows[group].number) % np.uint64(_SEEN_BUCKETS)
        prefetch(table.seen[SOURCES, bucket], 0)


@helper
def prefetch_source_row(table: Candidates, observation: Any) -> None:
    """The row that `find` is likely to return."""
    tag, first = _bucket_of(SOURCE, observation.src_ip.high, observation.src_ip.low, observation)
    chosen, lowest = first, _PINNED
    for row in range(first, first + _WAYS):
        place = -1 if table.entries[row].tag == tag else table.entries[row].rank
        chosen, lowest = row if place < lowest else chosen, min(place, lowest)
    for word in range(0, _BUSY_WORDS, CACHE_LINE // 8):
        prefetch(table.words[chosen], word)


@helper
def find(table: Candidates, scope: int, high: Any, low: Any, observation: Any, begin: bool) -> int:
    """The row of a candidate. If there is none, a new one if `begin`, or else NO_ROW."""
    tag, first = _bucket_of(scope, high, low, observation)
    chosen = first
    for row in range(first, first + _WAYS):
        if table.entries[row].tag == tag and table.rows[row].high == high and table.rows[row].low == low:
            if is_open(table.rows[row]) or observation.clock - table.rows[row].clock < FORGET_AFTER:
                return row
            chosen = row
            break
        if table.entries[row].rank < table.entries[chosen].rank:
            chosen = row
    if not begin:
        return NO_ROW
    table.entries[chosen].tag = tag
    candidate = table.rows[chosen]
    candidate.scope, candidate.high, candidate.low = scope, high, low
    candidate.attack, candidate.suppressed = observation.attack, observation.suppressed
    candidate.clock, candidate.reported = observation.clock, False
    candidate.evidence = candidate.passed = 0.0
    candidate.active_clock = candidate.longest_pause = 0
    begin_again(table, chosen)
    return chosen


@helper
def begin_again(table: Candidates, row: int) -> None:
    """Make ready for a new incident. What is known of the attacker's pace and evidence stays."""
    for word in range(_TOTALS_WORDS):
        table.words[row, word] = 0
    candidate, status = table.rows[row], table.status[0]
    status.last_number += 1
    candidate.number, candidate.state, candidate.example_probability = status.last_number, GATHERING, 0.0
    candidate.group_rows[HOST] = candidate.group_rows[NETWORK] = NO_ROW
    candidate.light_in = 0
    rank(table, row)


@helper
def rank(table: Candidates, row: int) -> None:
    """The oldest give way first, but forged sources that each try once displace none that tried twice."""
    candidate = table.rows[row]
    if not is_open(candidate):
        tries = min(candidate["totals"]["suspicious_tries"], FORGET_AFTER // _HEAD_START_PER_TRY)
        table.entries[row]["rank"] = candidate["clock"] + tries * _HEAD_START_PER_TRY


@helper
def try_opening(table: Candidates, row: int, prominent: bool) -> bool:
    """Pin a candidate in its row, unless too many are open or its bucket would have no row for newcomers."""
    candidate, counts = table.rows[row], table.status[0].open
    first, unpinned = row - row % _WAYS, 0
    for other in range(first, first + _WAYS):
        unpinned += table.entries[other].rank != _PINNED
    room = MAX_OPEN_PER_CLASS * (1.0 if prominent else 1 - RESERVED_SHARE)
    if unpinned <= 1 or (candidate.scope <= NETWORK and counts[candidate.attack] >= room):
        return False
    counts[candidate.attack] += 1
    table.entries[row].rank = _PINNED
    candidate.state, candidate.watched, candidate.example_probability = OPEN, True, 0.0
    return True


@helper
def count_distinct(seen: np.ndarray, candidate: Any, kind: int, high: Any, low: Any) -> bool:
    """Count a value if it is new to this candidate, and say whether it was."""
    count, samples = candidate.totals.distinct[kind], candidate.samples
    # The first value is kept apart, so that the candidates of a million forged sources leave `seen` alone.
    if count > 0:
        if samples[0, kind, 0] == high and samples[0, kind, 1] == low:
            return False
        if _seen_before(seen, kind, _hash(high, low, candidate.number)):
            return False
    if count < SAMPLES:
        samples[count, kind, 0], samples[count, kind, 1] = high, low
    candidate.totals.distinct[kind] = count + 1
    return True


@helper
def is_sampled(candidate: Any, kind: int, high: Any, low: Any) -> bool:
    found = False
    samples = candidate["samples"]
    for sample in range(min(candidate["totals"]["distinct"][kind], SAMPLES)):
        found |= samples[sample, kind, 0] == high and samples[sample, kind, 1] == low
    return found


@helper
def _seen_before(seen: np.ndarray, kind: int, fingerprint: Any) -> bool:
    """Move a fingerprint to the front of its bucket, pushing out the least recent if it was not there."""
    bucket = fingerprint % np.uint64(_SEEN_BUCKETS)
    moving = fingerprint
    for way in range(_SEEN_WAYS):
        seen[kind, bucket, way], moving = moving, seen[kind, bucket, way]
        if moving == fingerprint:
            return True
    return False
