"""How a source's targets are told apart."""

from typing import Any

from featurize.jit import helper
from featurize.jit.pool import mix
from featurize.packets import ICMP, ICMPV6, UDP

_TRACEROUTE_FIRST, _TRACEROUTE_LAST = 33434, 33534


@helper(forceinline=True)
def target_port(snapshot: Any) -> int:
    """The protocol and the port or, for ICMP, the type."""
    port = snapshot.src_port if snapshot.ip_protocol in (ICMP, ICMPV6) else snapshot.dest_port
    if snapshot.ip_protocol == UDP and _TRACEROUTE_FIRST <= port <= _TRACEROUTE_LAST:
        port = _TRACEROUTE_FIRST  # it takes a new port for each probe, but asks about one thing
    return snapshot.ip_protocol << 16 | port


@helper(forceinline=True)
def target_key(secret: Any, snapshot: Any) -> Any:
    """Stands for the source, the host and the port."""
    source = mix(secret, snapshot.src_ip.high, snapshot.src_ip.low)
    host = mix(secret, snapshot.dest_ip.high, snapshot.dest_ip.low)
    return mix(secret, mix(secret, source, host), target_port(snapshot))
