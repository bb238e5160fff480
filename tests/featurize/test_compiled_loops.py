"""Machine code checks nothing, so each call must reach the code that was made for its arguments."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from featurize.jit import compiled, helper
from featurize.jit.loop import _kinds


class Pair(NamedTuple):
    left: object
    right: object


class Swapped(NamedTuple):
    right: object
    left: object


@helper(boundscheck=True)
def _item(values, index):
    return values[index]


@compiled
def item(values, index=1):
    return _item(values, index)


@compiled
def twice_the_item(values):
    return 2 * item(values, 1)


def test_values_of_one_kind_have_one_numba_type():
    grid = np.zeros((4, 4))
    records = [np.zeros(2, fields) for fields in ([("a", "u4")], [("b", "u4")], [("a", "f4")])]
    unaligned, read_only = np.zeros(17, np.uint8)[1:].view(np.float64), np.frombuffer(bytes(16))
    arrays = [
        grid,
        grid.T,
        grid[::2],
        grid[0],
        grid[:, 0],
        grid.astype("f4"),
        unaligned,
        read_only,
        *records,
        np.zeros(1, "i2").view(np.memmap),
    ]
    scalars = [0, -1, 2**63, True, 0.0, None, b"", np.uint8(0), np.float64(0), *(row[0] for row in records)]
    values = [*arrays, *scalars, (0, 0), (0, 0.0), Pair(0, 0), Swapped(0, 0), Pair(grid, 0), Pair(grid.T, 0)]
    types = {}
    for value in values:
        assert types.setdefault(_kinds((value,)), numba.typeof(value)) == numba.typeof(value)
    assert len(types) == len(values) - 1  # only 0 and -1 share their code


def test_each_kind_of_argument_gets_its_own_code():
    values = np.arange(4)
    assert [item(values), item(values[::2]), item(values / 2), item(index=3, values=values)] == [1, 2, 0.5, 3]


def test_a_loop_can_call_another():
    assert twice_the_item(np.arange(4)) == 2


def test_a_helpers_exception_reaches_python():
    with pytest.raises(IndexError):
        item(np.arange(4), 4)


def test_other_arguments_are_refused():
    with pytest.raises(TypeError, match="not list"):
        item([1, 2])


def test_a_programs_own_numba_code_still_compiles():
    compiled(lambda values: max(values.sum(), 1))(np.arange(4))
    assert numba.njit(lambda count: max(np.arange(count).sum(), 1))(4) == 6
