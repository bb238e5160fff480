"""KDD's `dst_host` columns: the last 255 connections to each host, and to each service."""

from typing import Any, NamedTuple

import numpy as np

from featurize.jit import helper
from featurize.schema import SECOND, SERVICES
from featurize.windows.sliding.rates import diversity, share
from featurize.windows.sliding.recency import Recency, new_recency, touch

DEPTH = 255
EXPIRY = 600 * SECOND
"""A host or service with no connection for this long starts afresh."""

_SUMMARY = np.dtype([(name, "i2") for name in ("length", "next", "distinct", "syn_errors", "rejections")])
_SYN_ERROR, _REJECTED = 1, 2


class Histories(NamedTuple):
    known_hosts: Recency
    hosts: np.ndarray
    host_services: np.ndarray  # (host, DEPTH), a ring in each row, as are the other tables of two dimensions
    host_ports: np.ndarray
    host_errors: np.ndarray
    services: np.ndarray
    service_clocks: np.ndarray
    service_hosts: np.ndarray
    service_errors: np.ndarray


def new_histories(hosts: int) -> Histories:
    return Histories(
        known_hosts=new_recency(hosts, EXPIRY),
        hosts=np.zeros(hosts + 1, _SUMMARY),
        host_services=np.zeros((hosts + 1, DEPTH), np.uint8),
        host_ports=np.zeros((hosts + 1, DEPTH), np.uint16),
        host_errors=np.zeros((hosts + 1, DEPTH), np.uint8),
        services=np.zeros(len(SERVICES), _SUMMARY),
        service_clocks=np.zeros(len(SERVICES), np.int64),
        service_hosts=np.zeros((len(SERVICES), DEPTH), np.uint64),
        service_errors=np.zeros((len(SERVICES), DEPTH), np.uint8),
    )


@helper(forceinline=True)
def remember(histories: Histories, host_key: Any, entry: Any, snapshot: Any) -> int:
    """Add a connection and write its columns. Returns how many connections were forgotten to make room."""
    errors = entry.syn_error * _SYN_ERROR | entry.rejected * _REJECTED
    slot, is_new, dropped = touch(histories.known_hosts, host_key, entry.clock)
    host, ports = histories.hosts[slot], histories.host_ports[slot]
    forgotten = host.length if dropped else 0
    if is_new:
        _clear(host)
    ports[host.next] = snapshot.src_port
    same_service = _append(
        host, histories.host_services[slot], histories.host_errors[slot], snapshot.service, errors
    )
    snapshot.dst_host_count = host.length
    snapshot.dst_host_same_srv_rate = share(same_service, host.length)
    snapshot.dst_host_diff_srv_rate = diversity(host.distinct, host.length)
    snapshot.dst_host_same_src_port_rate = share(
        _occurrences(ports, host.length, snapshot.src_port), host.length
    )
    snapshot.dst_host_serror_rate = share(host.syn_errors, host.length)
    snapshot.dst_host_rerror_rate = share(host.rejections, host.length)

    service = histories.services[snapshot.service]
    if entry.clock - histories.service_clocks[snapshot.service] >= EXPIRY:
        _clear(service)
    histories.service_clocks[snapshot.service] = entry.clock
    _append(
        service,
        histories.service_hosts[snapshot.service],
        histories.service_errors[snapshot.service],
        host_key,
        errors,
    )
    snapshot.dst_host_srv_count = service.length
    snapshot.dst_host_srv_diff_host_rate = diversity(service.distinct, service.length)
    snapshot.dst_host_srv_serror_rate = share(service.syn_errors, service.length)
    snapshot.dst_host_srv_rerror_rate = share(service.rejections, service.length)
    return forgotten


@helper(forceinline=True)
def _clear(summary: Any) -> None:
    summary.length = summary.next = summary.distinct = summary.syn_errors = summary.rejections = 0


@helper(forceinline=True)
def _append(summary: Any, members: np.ndarray, error_ring: np.ndarray, member: Any, errors: int) -> int:
    """Add to a ring. Returns how often it now holds this member."""
    at, was_full = summary.next, summary.length == DEPTH
    leaving, leaving_errors = members[at], error_ring[at] if was_full else np.uint8(0)
    members[at], error_ring[at] = member, errors
    summary.next = at + 1 if at + 1 < DEPTH else 0
    summary.length = min(summary.length + 1, DEPTH)
    summary.syn_errors += (errors & _SYN_ERROR != 0) - (leaving_errors & _SYN_ERROR != 0)
    summary.rejections += (errors & _REJECTED != 0) - (leaving_errors & _REJECTED != 0)
    same = _occurrences(members, summary.length, member)
    if not was_full or leaving != member:
        summary.distinct += (same == 1) - (was_full and _occurrences(members, DEPTH, leaving) == 0)
    return same


@helper
def _occurrences(ring: np.ndarray, length: int, value: Any) -> Any:
    # A total as narrow as the values lets one vector instruction compare the most of them.
    total = ring.dtype.type(0)
    for at in range(np.uint64(length)):
        total = ring.dtype.type(total + ring.dtype.type(ring[at] == value))
    return np.int64(total)
