"""An index over label rows, whose work for a record grows only with the logarithm of their number.

The rows form a tree with one level for each column. A record follows every branch that it fits: the one
for an empty cell, and one for each value or network that holds it. The leaves hold the time spans.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from agent.labels.spans import EARLIEST, LATEST, NO_ROW, Spans
from featurize.schema import COLUMNS, Kind

_ANY = 0  # the code of an empty cell
_ABSENT = -1
_ADDRESS_BYTES = 16
_RECORDS_AT_ONCE = 1 << 16


class Range(NamedTuple):
    """From `first` to just before `stop`. The ranges of one column are nested or apart, as networks are."""

    first: int
    stop: int


Cells = Sequence[Range | None]


def microseconds(nanoseconds: np.ndarray) -> np.ndarray:
    """Times are compared as alerts print them, so that one copied from an alert matches its connection."""
    return nanoseconds // 1000


def unsolicited_rows(records: np.ndarray) -> np.ndarray:
    """The positions of the records whose actor is their `dest_ip`: it answered what nobody asked."""
    return np.flatnonzero(records["unsolicited"] if "unsolicited" in (records.dtype.names or ()) else [])


def turned_round(records: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy of these rows, with their ends swapped."""
    turned = records.take(rows)
    for one, other in (("src_ip", "dest_ip"), ("src_port", "dest_port")):
        if {one, other}.issubset(records.dtype.names or ()):
            turned[one], turned[other] = records[other][rows], records[one][rows]
    return turned


def as_acted(records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `address_keys` of each record's actor, and of its target."""
    actors, targets = address_keys(records["src_ip"]), address_keys(records["dest_ip"])
    rows = unsolicited_rows(records)
    actors[rows], targets[rows] = targets[rows], actors[rows]
    return actors, targets


def address_keys(addresses: np.ndarray) -> np.ndarray:
    """NumPy has no 128-bit integer, but big-endian bytes sort the same way."""
    halves = np.stack([addresses["high"], addresses["low"]], axis=1).astype(">u8")
    return halves.view(f"S{_ADDRESS_BYTES}").ravel()


class RowIndex:
    def __init__(self, cells: Mapping[str, Cells], starts: np.ndarray, ends: np.ndarray) -> None:
        """`cells` has each row's range for the columns in use; times are in microseconds."""
        nodes = [np.zeros(len(starts), np.int64)]
        self._levels = []
        for name, ranges in cells.items():
            self._levels.append(_Level(name, ranges, nodes[-1]))
            nodes.append(self._levels[-1].node_of_row)
        timed = (starts > EARLIEST) | (ends < LATEST)
        self._spans = Spans(np.flatnonzero(timed), nodes[-1][timed], starts[timed], ends[timed])
        asks_more = timed
        self._prospects = [_Prospects(nodes[-1], asks_more)]
        for level, parents in zip(self._levels[::-1], nodes[-2::-1], strict=True):
            asks_more = asks_more | level.is_filled
            self._prospects.insert(0, _Prospects(parents, asks_more))

    def last_rows(self, records: np.ndarray) -> np.ndarray:
        found = np.full(len(records), NO_ROW, np.int32)
        for start in range(0, len(records), _RECORDS_AT_ONCE):
            part = slice(start, start + _RECORDS_AT_ONCE)
            self._match(records[part], found[part])
        return found

    def _match(self, records: np.ndarray, found: np.ndarray) -> None:
        at_root = np.arange(len(records)), np.zeros(len(records), np.int64)
        positions, nodes = self._prospects[0].settle(found, *at_root)
        for level, prospects in zip(self._levels, self._prospects[1:], strict=True):
            positions, nodes = prospects.settle(found, *level.descend(records, positions, nodes))
        if len(positions):
            starts, ends = (microseconds(records[name][positions]) for name in ("start", "end"))
            np.maximum.at(found, positions, self._spans.last_rows(nodes, starts, ends))


class _Prospects:
    """For the nodes at one depth: the last row sure to match there, and the last that still might."""

    def __init__(self, node_of_row: np.ndarray, asks_more: np.ndarray) -> None:
        rows = np.arange(len(node_of_row), dtype=np.int32)
        self._certain, self._possible = np.full((2, node_of_row.max(initial=0) + 1), NO_ROW, np.int32)
        np.maximum.at(self._certain, node_of_row[~asks_more], rows[~asks_more])
        np.maximum.at(self._possible, node_of_row[asks_more], rows[asks_more])

    def settle(self, found: np.ndarray, positions: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Note the sure matches in `found`, and keep the pairs that could still beat them."""
        np.maximum.at(found, positions, self._certain[nodes])
        promising = np.flatnonzero(self._possible[nodes] > found[positions])
        return positions[promising], nodes[promising]


class _Level:
    """The branches for one column."""

    def __init__(self, name: str, ranges: Cells, parents: np.ndarray) -> None:
        self._name = name
        self._ranges = _NestedRanges(set(filter(None, ranges)), COLUMNS[name].kind is Kind.ADDRESS)
        self._width = len(self._ranges.codes)
        codes = np.array([self._ranges.codes[cell] for cell in ranges])
        self._branches, self.node_of_row = np.unique(parents * self._width + codes, return_inverse=True)
        self.is_filled = codes != _ANY
        empty = ~self.is_filled
        self._any_child = np.full(parents.max() + 1, _ABSENT)
        self._any_child[parents[empty]] = self.node_of_row[empty]
        self._has_other_children = np.bincount(parents, self.is_filled) > 0

    def descend(
        self, records: np.ndarray, positions: np.ndarray, nodes: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """From pairs of a record's position and a node that it fits, the pairs one level down."""
        children = self._any_child[nodes]
        reached = [(positions[children != _ABSENT], children[children != _ABSENT])]
        codes = self._ranges.innermost(records[self._name])[positions]
        while len(going := np.flatnonzero((codes != _ANY) & self._has_other_children[nodes])):
            positions, nodes, codes = positions[going], nodes[going], codes[going]
            wanted = nodes * self._width + codes
            children = self._branches[:-1].searchsorted(wanted)
            exists = self._branches[children] == wanted
            reached.append((positions[exists], children[exists]))
            codes = self._ranges.enclosing[codes]
        return tuple(np.concatenate(parts) for parts in zip(*reached, strict=True))


class _NestedRanges:
    """Numbers a column's ranges, and finds those that hold a value from the innermost outwards."""

    def __init__(self, ranges: set[Range], of_addresses: bool) -> None:
        self._of_addresses = of_addresses
        self.codes: dict[Range | None, int] = {None: _ANY}
        self.enclosing = np.full(len(ranges) + 1, _ANY)
        everything = Range(0, 1 << 8 * _ADDRESS_BYTES)
        code_from = {everything.first: _ANY}
        open_ranges = [(everything.stop, _ANY)]
        for code, cell in enumerate(sorted(ranges, key=lambda cell: (cell.first, -cell.stop)), start=1):
            while open_ranges[-1][0] <= cell.first:
                open_ranges.pop()
            outer = open_ranges[-1][1]
            self.codes[cell], self.enclosing[code], code_from[cell.first] = code, outer, code
            code_from[cell.stop] = next((held for stop, held in open_ranges[::-1] if stop > cell.stop), _ANY)
            open_ranges.append((cell.stop, code))
        bounds = sorted(code_from.keys() - {everything.stop})
        self._code_from_bound = np.array([code_from[bound] for bound in bounds])
        self._bounds = np.array(
            [bound.to_bytes(_ADDRESS_BYTES) for bound in bounds] if of_addresses else bounds
        )

    def innermost(self, values: np.ndarray) -> np.ndarray:
        values = address_keys(values) if self._of_addresses else values
        return self._code_from_bound[self._bounds.searchsorted(values, "right") - 1]
