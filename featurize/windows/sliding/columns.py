"""Which counter each window column reads."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.windows.sliding.counters import (
    HOST,
    HOST_SERVICE,
    PAIR,
    SERVICE,
    SOURCE,
    SUBNET,
    SWEEP,
    TARGET,
    VICTIM,
)
from featurize.windows.sliding.rates import capped, diversity, share

KDD_COUNT_LIMIT = 511


@helper(forceinline=True)
def write_traffic_columns(counters: np.ndarray, entry: Any, snapshot: Any) -> None:
    host, service = counters[entry.counters[HOST]], counters[entry.counters[SERVICE]]
    to_host, to_service = host.short.connections, service.short.connections
    snapshot.count, snapshot.srv_count = min(to_host, KDD_COUNT_LIMIT), min(to_service, KDD_COUNT_LIMIT)
    snapshot.serror_rate, snapshot.srv_serror_rate = (
        share(host.syn_errors, to_host),
        share(service.syn_errors, to_service),
    )
    snapshot.rerror_rate, snapshot.srv_rerror_rate = (
        share(host.rejections, to_host),
        share(service.rejections, to_service),
    )
    snapshot.same_srv_rate = share(counters[entry.counters[HOST_SERVICE]].short.connections, to_host)
    snapshot.diff_srv_rate = diversity(host.short.members, to_host)
    snapshot.srv_diff_host_rate = diversity(service.short.members, to_service)


@helper(forceinline=True)
def write_source_columns(counters: np.ndarray, entry: Any, snapshot: Any) -> None:
    target = counters[entry.counters[TARGET]]
    snapshot.target_count_2s, snapshot.target_count_60s = (
        capped(target.short.connections),
        capped(target.long.connections),
    )
    snapshot.target_failed_2s, snapshot.target_failed_60s = (
        capped(target.short.failed),
        capped(target.long.failed),
    )
    snapshot.target_unrewarded_2s = capped(target.unrewarded)
    snapshot.target_open, snapshot.target_stalled = capped(target.open), capped(target.stalled)
    snapshot.new_target = entry.new_target
    pair = counters[entry.counters[PAIR]]
    snapshot.pair_ports_2s, snapshot.pair_ports_60s = capped(pair.short.members), capped(pair.long.members)
    snapshot.pair_failed_ports_60s = capped(pair.long.failed_members)
    sweep = counters[entry.counters[SWEEP]]
    snapshot.sweep_hosts_2s, snapshot.sweep_hosts_60s = (
        capped(sweep.short.members),
        capped(sweep.long.members),
    )
    snapshot.sweep_failed_hosts_60s = capped(sweep.long.failed_members)
    subnet = counters[entry.counters[SUBNET]]
    snapshot.subnet_new_targets_60s = capped(subnet.new_targets)
    snapshot.subnet_closed_targets_60s = capped(subnet.closed_targets)
    snapshot.subnet_substantial_60s = capped(subnet.substantial)
    snapshot.subnet_failed_targets_60s = capped(subnet.long.failed_members)
    source = counters[entry.counters[SOURCE]].long
    snapshot.source_count_60s = capped(source.connections)
    snapshot.source_failed_subnets_60s = capped(source.failed_members)
    snapshot.source_failed_rate_60s = share(source.failed, source.connections)
    service = counters[entry.counters[HOST_SERVICE]]
    snapshot.victim_count_2s = capped(service.short.connections)
    snapshot.victim_newcomers_2s = capped(service.new_targets) * entry.new_target
    victim = counters[entry.counters[VICTIM]].short
    snapshot.victim_sources_2s, snapshot.victim_failed_sources_2s = (
        capped(victim.members),
        capped(victim.failed_members),
    )
    snapshot.victim_futile_packets_2s = capped(counters[entry.counters[VICTIM]].futile_packets)


@helper(forceinline=True)
def write_login_columns(counters: np.ndarray, entry: Any, snapshot: Any) -> None:
    snapshot.target_login_failures_60s = capped(counters[entry.counters[TARGET]].login_failures)
    snapshot.target_brief_logins_60s = capped(counters[entry.counters[TARGET]].brief_logins)
    snapshot.source_login_failures_60s = capped(counters[entry.counters[SOURCE]].login_failures)
