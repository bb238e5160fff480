"""Records and scores as polars data frames."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import polars as pl

from agent.outputs.records import SCORE_COLUMNS, address_texts
from featurize.schema import RECORD_COLUMNS, Column, Kind
from models.classes import CLASSES


def record_frame(records: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({column.name: _series(column, records[column.name]) for column in RECORD_COLUMNS})


def score_frame(probabilities: np.ndarray, verdicts: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(
        dict(zip(SCORE_COLUMNS, [_names(CLASSES).gather(verdicts), *probabilities.T], strict=True))
    )


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, rechunk=True)


def _series(column: Column, values: np.ndarray) -> pl.Series:
    if column.kind is Kind.ADDRESS:
        return pl.Series(address_texts(values), dtype=pl.Binary).cast(pl.String)
    series = pl.Series(values.copy())
    if column.kind is Kind.TIME:
        return series.cast(pl.Datetime("ns", "UTC"))
    return _names(column.names).gather(series) if column.kind is Kind.CATEGORY else series


@cache
def _names(names: tuple[str, ...]) -> pl.Series:
    return pl.Series(names, dtype=pl.Enum(names))
