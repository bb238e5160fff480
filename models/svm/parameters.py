"""A machine's arrays as the scorer takes them.

Most of a vector's inputs are 0, so a squared distance is taken as |x|^2 + |v|^2 - 2 x.v, with a term for each
input that is not. In a column with large values that would cancel too many digits, so there it is (x - v)^2.
"""

from typing import NamedTuple

import numpy as np

KNOTS = (-1.0, 0.0, 1.0)
"""The decision values where a calibration curve may bend: the boundary and both margins."""

VECTORS_PER_STEP = 4
_WIDE = 4.0  # gamma v^2, which is how many roundings a column can add to the kernel's relative error


class Parameters(NamedTuple):
    narrow_columns: np.ndarray
    norms: np.ndarray  # (steps, VECTORS_PER_STEP), over the narrow columns
    term_starts: np.ndarray  # (steps + 1,)
    term_columns: np.ndarray  # (terms, VECTORS_PER_STEP), as is the next
    term_factors: np.ndarray
    wide_columns: np.ndarray
    wide_values: np.ndarray  # (steps, wide columns, VECTORS_PER_STEP)
    coefficients: np.ndarray  # (vectors, pairs)
    intercepts: np.ndarray  # (pairs,), as are the next two
    slopes: np.ndarray
    offsets: np.ndarray
    bends: np.ndarray
    gamma: float
    classes: np.ndarray  # the output column of each class


def arrange(
    classes: tuple[int, ...],
    gamma: float,
    vectors: np.ndarray,
    coefficients: np.ndarray,
    intercepts: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    bends: np.ndarray,
) -> Parameters:
    padding = ((0, -len(vectors) % VECTORS_PER_STEP), (0, 0))
    vectors = np.pad(_floats(vectors), padding).astype(np.float64)
    is_wide = gamma * (vectors**2).max(axis=0) > _WIDE
    # A step has as many terms as its fullest vector, so like goes with like.
    order = np.argsort(np.count_nonzero(vectors[:, ~is_wide], axis=1), kind="stable")
    by_step = vectors[order].reshape(-1, VECTORS_PER_STEP, vectors.shape[1]).swapaxes(1, 2)
    narrow = np.where(is_wide[:, None], 0, by_step)
    columns = np.argsort(narrow == 0, axis=1, kind="stable")
    factors = -2 * np.take_along_axis(narrow, columns, axis=1)
    is_term = factors.any(axis=2)
    return Parameters(
        narrow_columns=np.flatnonzero(~is_wide),
        norms=_floats((narrow**2).sum(axis=1)),
        term_starts=np.cumsum([0, *is_term.sum(axis=1)], dtype=np.uint64),
        term_columns=np.ascontiguousarray(columns[is_term]),
        term_factors=_floats(factors[is_term]),
        wide_columns=np.flatnonzero(is_wide),
        wide_values=_floats(by_step[:, is_wide]),
        coefficients=_floats(np.pad(coefficients, padding)[order]),
        intercepts=_floats(intercepts),
        slopes=_floats(slopes),
        offsets=_floats(offsets),
        bends=_floats(bends),
        gamma=float(gamma),
        classes=np.array(classes, np.int64),
    )


def _floats(array: np.ndarray) -> np.ndarray:
    return np.array(array, np.float32, order="C")
