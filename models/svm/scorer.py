"""The batch scorer: kernel values, pairwise decisions, sigmoids and coupling, a tile of rows at a time.

A tile, and each table of working space, is a float32 array with one row of LANES numbers per quantity.
"""

from typing import Any

import numpy as np

from featurize.jit import compiled, helper
from featurize.jit.elementary import LN_2, exp2
from featurize.jit.lanes import LANES, at_least, at_most, load, spread, store
from models.svm.parameters import KNOTS, VECTORS_PER_STEP, Parameters

LOG_ODDS_LIMIT = 16.0  # no pair of classes is told apart more surely than 1 in 9 million
_ROUNDING = 2.0**-22  # more than float32 can lose from a pivot, as a share of it, for each class


@compiled
def score_tiles(
    machine: Parameters, tiles: np.ndarray, decisions: np.ndarray, system: np.ndarray, out: np.ndarray
) -> None:
    """Fill in `decisions`, as tiles, and the machine's columns of `out`, which is (rows, all classes)."""
    classes = len(machine.classes)
    for index in range(len(tiles)):
        _decide_pairs(machine, tiles[index], decisions[index])
        _build_system(machine, decisions[index], system)
        _solve(system, classes)
        first_row = index * LANES
        for own in range(classes):
            shares, column = system[_cell(own, classes, classes)], machine.classes[own]
            for lane in range(min(LANES, len(out) - first_row)):
                out[first_row + lane, column] = shares[lane]


@helper
def _decide_pairs(machine: Parameters, tile: np.ndarray, decisions: np.ndarray) -> None:
    coefficients, decay = machine.coefficients, spread(-machine.gamma / LN_2)
    for pair in range(len(decisions)):
        store(decisions, pair, spread(machine.intercepts[pair]))
    row_norms = spread(0)
    for column in machine.narrow_columns:
        row_norms = row_norms + load(tile, column) * load(tile, column)
    for step in range(len(machine.norms)):
        first = step * VECTORS_PER_STEP
        a, b, c, d = _squared_distances(machine, tile, row_norms, step)
        a, b, c, d = exp2(a * decay), exp2(b * decay), exp2(c * decay), exp2(d * decay)
        for pair in range(len(decisions)):
            total = load(decisions, pair) + a * coefficients[first, pair] + b * coefficients[first + 1, pair]
            store(
                decisions, pair, total + c * coefficients[first + 2, pair] + d * coefficients[first + 3, pair]
            )


@helper(forceinline=True)
def _squared_distances(machine: Parameters, tile: np.ndarray, row_norms: Any, step: int) -> Any:
    """To four vectors at once, which gives the processor independent sums to overlap."""
    norms, columns, factors = machine.norms[step], machine.term_columns, machine.term_factors
    a, b, c, d = row_norms + norms[0], row_norms + norms[1], row_norms + norms[2], row_norms + norms[3]
    for term in range(machine.term_starts[step], machine.term_starts[step + 1]):
        a = a + load(tile, columns[term, 0]) * factors[term, 0]
        b = b + load(tile, columns[term, 1]) * factors[term, 1]
        c = c + load(tile, columns[term, 2]) * factors[term, 2]
        d = d + load(tile, columns[term, 3]) * factors[term, 3]
    for index in range(len(machine.wide_columns)):
        value, to = load(tile, machine.wide_columns[index]), machine.wide_values[step, index]
        to_a, to_b, to_c, to_d = value - to[0], value - to[1], value - to[2], value - to[3]
        a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
    return a, b, c, d


@helper(forceinline=True)
def _cell(row: int, column: int, classes: int) -> int:
    """Where the system keeps Q[row, column]. Column `classes` is the right-hand side, then the solution."""
    return row * (classes + 1) + column


@helper
def _build_system(machine: Parameters, decisions: np.ndarray, system: np.ndarray) -> None:
    """The upper triangle of Q p = 1, whose solution, scaled to sum to 1, is Wu, Lin and Weng's coupling."""
    classes = len(machine.classes)
    for own in range(classes):
        store(system, _cell(own, own, classes), spread(0))
        store(system, _cell(own, classes, classes), spread(1))
    pair = 0
    for first in range(classes):
        for second in range(first + 1, classes):
            decision = load(decisions, pair)
            log_odds = decision * machine.slopes[pair] + machine.offsets[pair]
            for knot in range(len(KNOTS)):
                log_odds = log_odds + at_least(decision - KNOTS[knot], 0) * machine.bends[pair, knot]
            odds = exp2(at_most(at_least(log_odds, -LOG_ODDS_LIMIT), LOG_ODDS_LIMIT) * (1 / LN_2))
            second_wins = 1 / (1 + odds)
            first_wins = odds * second_wins
            at_first, at_second = _cell(first, first, classes), _cell(second, second, classes)
            store(system, at_first, load(system, at_first) + second_wins * second_wins)
            store(system, at_second, load(system, at_second) + first_wins * first_wins)
            store(system, _cell(first, second, classes), 0 - first_wins * second_wins)
            pair += 1


@helper
def _solve(system: np.ndarray, classes: int) -> None:
    """Gaussian elimination, a row at a time.

    Q is singular when the pairs agree exactly, and its null vector is then the answer. Raising the diagonal
    by more than rounding can take away finds that vector, and keeps every pivot positive. Nothing off the
    diagonal is positive, so tiny probabilities suffer no cancellation.
    """
    for row in range(classes):
        diagonal = _cell(row, row, classes)
        store(system, diagonal, at_least(load(system, diagonal) * (1 + classes * _ROUNDING), 1e-30))
        for above in range(row):
            factor = load(system, _cell(above, row, classes)) / load(system, _cell(above, above, classes))
            for column in range(row, classes + 1):
                cell = _cell(row, column, classes)
                store(system, cell, load(system, cell) - factor * load(system, _cell(above, column, classes)))
    total = spread(0)
    for row in range(classes - 1, -1, -1):
        share = load(system, _cell(row, classes, classes))
        for below in range(row + 1, classes):
            solved = load(system, _cell(below, classes, classes))
            share = share - load(system, _cell(row, below, classes)) * solved
        share = share / load(system, _cell(row, row, classes))
        store(system, _cell(row, classes, classes), share)
        total = total + share
    for row in range(classes):
        cell = _cell(row, classes, classes)
        store(system, cell, load(system, cell) / total)
