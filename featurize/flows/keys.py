"""The key under which a packet finds its connection, the same in both directions."""

from typing import Any

from featurize.jit import helper
from featurize.jit.pool import mix


@helper(forceinline=True)
def endpoint_key(secret: Any, high: Any, low: Any, port: Any) -> Any:
    return mix(secret, mix(secret, high, low), port)


@helper(forceinline=True)
def connection_key(secret: Any, one_end: Any, other_end: Any, protocol: Any) -> Any:
    return mix(secret, one_end + other_end, protocol)
