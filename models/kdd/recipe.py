"""The recipe of the `kdd99` model, and of any model trained on rows that have only KDD's 41 columns.

tools/benchmarks/kdd99_selection.py chose the settings, from the training file alone.
"""

from dataclasses import dataclass

from featurize.schema import CONTENT_COLUMNS, KDD_COLUMNS, Column, Kind
from models.svm.inputs import Input, Linear, Log, one_hot
from models.training.trainer import Recipe

_SIZES = {"duration": 60_000, "src_bytes": 10**7, "dst_bytes": 10**7}
_WINDOWS = {"count": 511, "srv_count": 511, "dst_host_count": 255, "dst_host_srv_count": 255}
_MOST_EVENTS = 3  # the other counts are of rare events, where the first matters most


@dataclass(frozen=True)
class Scaling:
    """The weight of each family of columns."""

    service: float
    protocol_and_flag: float
    size: float  # duration and bytes
    content: float
    recent: float  # the two-second windows
    host: float  # the dst_host windows

    def inputs(self) -> tuple[Input, ...]:
        return tuple(each for column in KDD_COLUMNS for each in self._inputs(column))

    def _weight(self, column: Column) -> float:
        if column.kind is Kind.CATEGORY:
            return self.service if column.name == "service" else self.protocol_and_flag
        if column.name in _SIZES:
            return self.size
        if column in CONTENT_COLUMNS or column.name in ("land", "wrong_fragment", "urgent"):
            return self.content
        return self.host if column.name.startswith("dst_host") else self.recent

    def _inputs(self, column: Column) -> tuple[Input, ...]:
        name, weight = column.name, self._weight(column)
        if column.kind is Kind.CATEGORY:
            return one_hot(name, weight)
        if column.kind is Kind.RATE or column.unit == "0 or 1":
            return (Linear(name, 1, weight),)
        return (Log(name, (_SIZES | _WINDOWS).get(name, _MOST_EVENTS), weight),)


RECIPE = Recipe(
    inputs=Scaling(service=0.7, protocol_and_flag=1.4, size=6.0, content=1.0, recent=0.5, host=0.5).inputs(),
    C=0.3,
    gamma=0.3,
    priors={"normal": 0.2559, "dos": 0.2791, "probe": 0.2791, "u2r": 0.093, "r2l": 0.093},
    repeats=0,
    balance=0.5,
    folds=3,
    rows_per_class=4000,
)
