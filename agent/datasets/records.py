"""Records as the sensor's stages take them: as snapshots, and with the columns that an older file lacks."""

from collections.abc import Collection

import numpy as np

from featurize.packets import ICMP, TCP, UDP
from featurize.schema import (
    BASIC_COLUMNS,
    COLUMNS,
    EVIDENCE_NAMES,
    IDENTITY_COLUMNS,
    OUTCOMES,
    PROGRESS_COLUMNS,
    PROTOCOLS,
    SECOND,
    SNAPSHOT,
    SNAPSHOT_INTERVAL,
    row_dtype,
)

_IP_PROTOCOLS = np.array([{"tcp": TCP, "udp": UDP, "icmp": ICMP}.get(name, 0) for name in PROTOCOLS])
_ESTABLISHED = [OUTCOMES.index("served"), OUTCOMES.index("empty")]
_NEEDED_TO_REPLAY = {column.name for column in IDENTITY_COLUMNS + BASIC_COLUMNS + PROGRESS_COLUMNS}
_GROWING = ("src_bytes", "dst_bytes", "src_packets", "dst_packets", "requests", "login_guesses", "trickles")
_OPENING_PACKETS = 3  # a SYN, an ACK and the first data
_USUAL_LABEL_LENGTH = 6
_ROWS_AT_ONCE = 1 << 15


def as_snapshots(records: np.ndarray) -> np.ndarray:
    """Each record as its connection's only snapshot, taken when the first would be."""
    if records.dtype == SNAPSHOT:
        snapshots = records.view(np.uint8).copy().view(SNAPSHOT)
    else:
        snapshots = np.zeros(len(records), SNAPSHOT)
        snapshots["src_packets"] = 1  # unless the file says otherwise, the source was heard from
        if "protocol_type" in (names := records.dtype.names or ()):
            snapshots["ip_protocol"] = _IP_PROTOCOLS[records["protocol_type"]]
        snapshots[list(names)] = records
    for name in ("first", "final", "changed", "evidence_grew"):
        snapshots[name] = True
    snapshots["slot"] = np.arange(len(snapshots))
    snapshots["start_clock"] = snapshots["start"]
    snapshots["snapshot_time"] = snapshots["snapshot_clock"] = snapshots["start"] + SNAPSHOT_INTERVAL
    return snapshots


def order_of_start(records: np.ndarray) -> np.ndarray:
    """The same for a capture and its records file, which keeps times only to the microsecond."""
    return np.lexsort((records["flow_id"], records["start"] // 1000))


def can_fill(records: np.ndarray, wanted: Collection[str]) -> bool:
    """Whether the records lack some of these columns, and tell enough to work them out."""
    names = set(records.dtype.names or ())
    return names >= _NEEDED_TO_REPLAY and not names.issuperset(set(wanted).intersection(EVIDENCE_NAMES))


def fill_columns(records: np.ndarray) -> np.ndarray:
    """Records of release 0.1.0 with the default model's columns, from a replay through the windows.

    What happened when inside a connection is not on record, so the result is an estimate.
    """
    present = [name for name in records.dtype.names or () if name in COLUMNS]
    records = records[present]
    absent = [name for name in (*EVIDENCE_NAMES, "ip_protocol", "unsolicited") if name not in present]
    filled = np.zeros(len(records), row_dtype(tuple(COLUMNS[name] for name in present + absent)))
    filled[present] = records
    order = order_of_start(records)
    lasting = order[records["duration"][order] * SECOND > SNAPSHOT_INTERVAL]
    rows, is_first = np.concatenate([order, lasting]), np.arange(len(order) + len(lasting)) < len(order)
    clocks = np.concatenate([records["start"][order] + SNAPSHOT_INTERVAL, records["end"][lasting]])
    in_time = np.argsort(clocks, kind="stable")
    _replay(records, rows[in_time], is_first[in_time], clocks[in_time], filled[absent])
    return filled


def _replay(
    records: np.ndarray, rows: np.ndarray, is_first: np.ndarray, clocks: np.ndarray, out: np.ndarray
) -> None:
    from featurize.windows.decaying import DecayingWindows

    windows, waiting = DecayingWindows(len(records)), np.zeros(0, SNAPSHOT)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        fresh = _snapshots_at(records.take(rows[part]), is_first[part], clocks[part])
        fresh["slot"] = rows[part]
        snapshots = np.concatenate([waiting.view(np.uint8), fresh.view(np.uint8)]).view(SNAPSHOT)
        complete = windows.fill(snapshots, int(clocks[part][-1]) if part.stop < len(rows) else None)
        finals, waiting = snapshots.compress(snapshots["final"][:complete]), snapshots[complete:]
        out[finals["slot"]] = finals[list(out.dtype.names or ())]


def _snapshots_at(records: np.ndarray, is_first: np.ndarray, clocks: np.ndarray) -> np.ndarray:
    """A lasting connection has a snapshot at either end, and is taken to have kept an even pace."""
    snapshots = as_snapshots(records)
    for name, values in _derived(snapshots).items():
        if name not in (records.dtype.names or ()):
            snapshots[name] = np.minimum(values, np.iinfo(SNAPSHOT[name]).max)
    early = is_first & (snapshots["duration"] * SECOND > SNAPSHOT_INTERVAL)
    shares = SNAPSHOT_INTERVAL / SECOND / snapshots["duration"][early]
    for name in _GROWING:
        snapshots[name][early] = np.ceil(snapshots[name][early] * shares)
    snapshots["duration"][early] *= shares
    is_stream = (snapshots["ip_protocol"] == TCP) & np.isin(snapshots["outcome"], _ESTABLISHED)
    snapshots["still_open"] |= early & is_stream
    snapshots["stalled"] |= (
        early & is_stream & ((snapshots["src_bytes"] == 0) | (snapshots["dst_bytes"] == 0))
    )
    snapshots["first"], snapshots["final"] = is_first, ~early
    snapshots["snapshot_time"] = snapshots["snapshot_clock"] = clocks
    return snapshots


def _derived(snapshots: np.ndarray) -> dict[str, np.ndarray]:
    packets, is_query = snapshots["src_packets"].astype(np.int64), snapshots["dns_query"] > 0
    is_ignored = (
        (snapshots["ip_protocol"] == TCP) & (snapshots["src_bytes"] > 0) & (snapshots["dst_bytes"] == 0)
    )
    intervals = snapshots["duration"] * SECOND // SNAPSHOT_INTERVAL
    return {
        "unsolicited": (packets == 0) & (snapshots["ip_protocol"] != TCP),
        "login_guesses": snapshots["login_failures"],
        "requests": np.where(is_query & (snapshots["ip_protocol"] == UDP), packets, 0),
        "trickles": np.clip(packets - _OPENING_PACKETS, 0, intervals) * is_ignored,
        "dns_label_length": is_query * _USUAL_LABEL_LENGTH,
    }
