"""The most recent connections, kept so that a label which comes later can still reach them."""

import numpy as np

from featurize.schema import COLUMNS, row_dtype

LABELLED_BY = ("start", "end", "flow_id", "src_ip", "src_port", "dest_ip", "dest_port")

PAST_CONNECTION = row_dtype(
    tuple(COLUMNS[name] for name in LABELLED_BY),
    (("verdict", "u1"), ("label", "i1"), ("counted", "?"), ("unsolicited", "?")),
)


class History:
    """A ring of connections, numbered from 0 in the order in which they were added."""

    def __init__(self, capacity: int) -> None:
        self._ring = np.zeros(capacity, PAST_CONNECTION)
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, len(self._ring))

    @property
    def first_number(self) -> int:
        return self.added - len(self)

    @property
    def reach(self) -> int:
        """When the oldest connection ended, in nanoseconds since the epoch; 0 while there is none."""
        return int(self._ring["end"][self.first_number % len(self._ring)])

    def add(self, connections: np.ndarray) -> None:
        while len(connections):
            place = self._ring[self.added % len(self._ring) :][: len(connections)]
            place[:] = connections[: len(place)]
            self.added += len(place)
            connections = connections[len(place) :]

    def view(self, number: int, most: int) -> np.ndarray:
        """Connections from this number on, to change in place; fewer than `most` where the ring wraps."""
        return self._ring[number % len(self._ring) :][: min(most, self.added - number)]
