"""Longest-prefix match of many addresses against many networks."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network

import numpy as np

from featurize.jit import compiled
from featurize.schema import ADDRESS
from models.tables.addresses import address_number

Network = IPv4Network | IPv6Network

NO_PREFIX = 0

_ADDRESSES = 1 << 128


class Prefixes:
    """Numbers the distinct networks from 1. Each lookup is one binary search, however they nest."""

    def __init__(self, networks: Iterable[Network]) -> None:
        spans = {network: _span(network) for network in networks}
        ordered = sorted(set(spans.values()), key=lambda span: (span[0], -span[1]))
        numbers = {span: number for number, span in enumerate(ordered, 1)}
        self.numbers = {network: numbers[span] for network, span in spans.items()}
        self.enclosing = np.zeros(len(ordered) + 1, np.int64)
        """By number, the next wider network, or NO_PREFIX."""
        owners = {0: NO_PREFIX}  # from each address on, in rising order
        nest = [(_ADDRESSES + 1, NO_PREFIX)]
        for number, (first, stop) in enumerate([*ordered, (_ADDRESSES, _ADDRESSES)], 1):
            while nest[-1][0] <= first:
                left_at, _ = nest.pop()
                owners[left_at] = nest[-1][1]
            if first < stop:
                owners[first], self.enclosing[number] = number, nest[-1][1]
                nest.append((stop, number))
        owners.pop(_ADDRESSES, None)
        self._starts = np.array([divmod(start, 1 << 64) for start in owners], ADDRESS)
        self._owners = np.array(list(owners.values()), np.int64)

    def __len__(self) -> int:
        return len(self.enclosing) - 1

    def longest(self, addresses: np.ndarray) -> np.ndarray:
        """For each address, the number of the narrowest network that holds it, or NO_PREFIX."""
        found = np.zeros(len(addresses), np.int64)
        if len(self):
            _search(self._starts, self._owners, addresses["high"].copy(), addresses["low"].copy(), found)
        return found


def _span(network: Network) -> tuple[int, int]:
    first = address_number(network.network_address)
    return first, first + (1 << network.max_prefixlen - network.prefixlen)


@compiled
def _search(
    starts: np.ndarray, owners: np.ndarray, highs: np.ndarray, lows: np.ndarray, found: np.ndarray
) -> None:
    """All addresses take each step together, so that no load from memory waits for another."""
    size = len(starts)
    while size > 1:
        half = size >> 1
        for index in range(len(found)):
            start, high, low = starts[found[index] + half], highs[index], lows[index]
            found[index] += half * ((start.high < high) | ((start.high == high) & (start.low <= low)))
        size -= half
    for index in range(len(found)):
        found[index] = owners[found[index]]
