"""Assets: networks whose connections have costs of their own."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from models.costs import CostMatrix
from models.errors import CostError
from models.prefixes import Network, Prefixes


class Asset(NamedTuple):
    name: str
    networks: tuple[Network, ...]
    costs: CostMatrix


class Assets:
    """A connection belongs to the asset with the longest prefix that holds its target."""

    def __init__(self, assets: Iterable[Asset] = ()) -> None:
        self.assets = tuple(assets)
        self._prefixes = Prefixes(network for asset in self.assets for network in asset.networks)
        self._by_prefix: list[Asset | None] = [None] * (len(self._prefixes) + 1)
        for asset in self.assets:
            for network in asset.networks:
                self._claim(network, asset)
        self.costs = tuple(dict.fromkeys(asset.costs for asset in self.assets))
        """Their distinct matrices."""
        numbers = {costs: number for number, costs in enumerate(self.costs, 1)}
        self._cost_numbers = np.array([numbers[each.costs] if each else 0 for each in self._by_prefix])

    def __len__(self) -> int:
        return len(self.assets)

    def of(self, row: np.ndarray) -> Asset | None:
        """The asset of one record, given in an array of its own."""
        return self._by_prefix[self._longest(row)[0]]

    def cost_numbers(self, rows: np.ndarray) -> np.ndarray:
        """For each record, which of `stacked_costs` is in force."""
        return self._cost_numbers[self._longest(rows)] if self else np.zeros(len(rows), np.int64)

    def _longest(self, rows: np.ndarray) -> np.ndarray:
        found = self._prefixes.longest(rows["dest_ip"])
        if "unsolicited" in (rows.dtype.names or ()):  # such a record's target is its source
            turned = np.flatnonzero(rows["unsolicited"])
            found[turned] = self._prefixes.longest(rows["src_ip"][turned])
        return found

    def _claim(self, network: Network, asset: Asset) -> None:
        number = self._prefixes.numbers[network]
        if (owner := self._by_prefix[number]) and owner is not asset:
            raise CostError(f"{network} is in both the assets {owner.name!r} and {asset.name!r}")
        self._by_prefix[number] = asset


NO_ASSETS = Assets()


@lru_cache(maxsize=4)
def stacked_costs(costs: CostMatrix, assets: Assets) -> np.ndarray:
    """[number, actual, predicted]: first `costs`, for connections to no asset, and then the assets'."""
    return np.stack([each.values for each in (costs, *assets.costs)])
