"""The keys under which a connection's events are counted."""

from typing import Any

import numpy as np

from featurize.addresses import subnet_low
from featurize.jit import helper
from featurize.jit.pool import mix
from featurize.packets import ICMP, ICMPV6, UDP
from featurize.windows.terms import Key

KEYS = len(Key)
_TRACEROUTE_FIRST, _TRACEROUTE_LAST = 33434, 33534


@helper(forceinline=True)
def target_port(snapshot: Any, turned: bool) -> int:
    """The protocol and the port or, for ICMP, the type."""
    is_icmp = snapshot.ip_protocol == ICMP or snapshot.ip_protocol == ICMPV6
    port = snapshot.src_port if is_icmp or turned else snapshot.dest_port
    if snapshot.ip_protocol == UDP and _TRACEROUTE_FIRST <= port <= _TRACEROUTE_LAST:
        port = _TRACEROUTE_FIRST  # it takes a new port for each probe, but asks about one thing
    return snapshot.ip_protocol << 16 | port


@helper(forceinline=True)
def sender_of(snapshot: Any, turned: bool) -> Any:
    """A connection is `turned` if only its responder was heard, which is then the one that acts."""
    return snapshot.dest_ip if turned else snapshot.src_ip


@helper
def write_keys(secret: Any, snapshot: Any, turned: bool, keys: np.ndarray) -> None:
    sender, receiver = sender_of(snapshot, turned), sender_of(snapshot, not turned)
    source, host = mix(secret, sender.high, sender.low), mix(secret, receiver.high, receiver.low)
    subnet, port = mix(secret, receiver.high, subnet_low(receiver)), target_port(snapshot, turned)
    keys[Key.PAIR.value] = pair = mix(secret, source, host)
    keys[Key.TARGET.value] = mix(secret, pair, port)
    keys[Key.SWEEP.value] = mix(secret, source, port)
    keys[Key.REACH.value] = mix(secret, source, subnet)
    keys[Key.SOURCE.value] = source
    keys[Key.NEIGHBOURS.value] = mix(secret, mix(secret, sender.high, subnet_low(sender)), subnet)
    keys[Key.SERVICE.value] = mix(secret, host, port)
    keys[Key.HOST.value] = host
    keys[Key.SUBNET_PORT.value] = mix(secret, subnet, port)
    keys[Key.SUBNET.value] = subnet
    keys[Key.TAP.value] = 0
    for kind in range(KEYS):
        keys[kind] += np.uint64(kind)  # a host and a source with one address are two rows
