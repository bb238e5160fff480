"""What a model reads: schema columns, each turned into a number on a scale that suits the kernel."""

from dataclasses import dataclass

from featurize.schema import FEATURE_COLUMNS, KDD_PROTOCOLS, Column, Kind

LARGEST_VALUE = 1e15
_FEATURES = {column.name: column for column in FEATURE_COLUMNS}


@dataclass(frozen=True)
class Linear:
    """The column clipped to [low, high], with that range mapped onto [0, weight].

    `when` names a column of 0s and 1s. Where that is 0, so is the input: a flood's counts then say nothing
    about a connection that the victim served.
    """

    column: str
    high: float = 1.0
    weight: float = 1.0
    low: float = 0.0
    when: str = ""

    def __post_init__(self) -> None:
        if _feature(self.column, self.weight).kind is Kind.CATEGORY:
            raise ValueError(f"{self.column} holds names, not numbers")
        if not (self.low >= 0 and self.low * 1.001 + 0.001 <= self.high <= LARGEST_VALUE):
            raise ValueError(f"{self.column} cannot be scaled from {self.low} to {self.high}")
        if self.when and not _feature(self.when, self.weight).is_bit:
            raise ValueError(f"{self.when} holds more than 0 and 1, so it cannot switch an input")


@dataclass(frozen=True)
class Log(Linear):
    """As `Linear`, on the scale of ln(1 + value)."""


@dataclass(frozen=True)
class OneOf:
    """`weight` where a category column has one of these names, else 0."""

    column: str
    names: tuple[str, ...]
    weight: float = 1.0

    def __post_init__(self) -> None:
        known = _feature(self.column, self.weight).names
        if not self.names:
            raise ValueError(f"{self.column} is given no names")
        for name in self.names:
            if name not in known:
                raise ValueError(f"{self.column} has no category {name!r}")


Input = Linear | OneOf


def one_hot(column: str, weight: float = 1.0) -> tuple[OneOf, ...]:
    """An input for each of the column's names. Protocols that KDD-99 lacks get none."""
    names = KDD_PROTOCOLS if column == "protocol_type" else _feature(column, weight).names
    return tuple(OneOf(column, (name,), weight) for name in names)


def columns_of(inputs: tuple[Input, ...]) -> tuple[str, ...]:
    switches = [each.when for each in inputs if isinstance(each, Linear) and each.when]
    return tuple(dict.fromkeys([each.column for each in inputs] + switches))


def _feature(name: str, weight: float) -> Column:
    if name not in _FEATURES:
        raise ValueError(f"{name!r} is not a feature column")
    if not 0 < weight <= LARGEST_VALUE:
        raise ValueError(f"{name} cannot have the weight {weight}")
    return _FEATURES[name]
