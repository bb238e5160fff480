"""KDD-99 for users who have no file."""

import numpy as np
import polars as pl

from featurize.schema import KDD_COLUMNS
from models.errors import DataError
from models.kdd.layout import LABEL
from models.kdd.reader import RecordFile, convert_cells, labelled_records


def fetch_kdd99() -> RecordFile:
    """The 10% training file, which scikit-learn downloads once and then keeps."""
    from sklearn.datasets import fetch_kddcup99

    try:
        download = fetch_kddcup99(percent10=True)
    except (OSError, EOFError) as error:
        raise DataError(
            f"kdd99: the download failed ({error}); give --data a copy of kddcup.data_10_percent.gz instead"
        ) from error
    cells = {column.name: _as_text(download.data[:, index]) for index, column in enumerate(KDD_COLUMNS)}
    return labelled_records(*convert_cells(cells | {LABEL: _as_text(download.target)}))


def _as_text(values: np.ndarray) -> pl.Series:
    """scikit-learn gives objects: bytes for names, and Python numbers for the rest."""
    return pl.Series(values.tolist()).cast(pl.String)
