"""A trained model: rows in, probabilities and verdicts out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from featurize.schema import EVIDENCE_NAMES, SLIDING_NAMES
from models.classes import CLASSES
from models.costs import CUP_COSTS, CostMatrix
from models.decision import B_SVM, decide
from models.errors import CostError
from models.repeats import Repeats
from models.svm.encoding import Encoder
from models.svm.inputs import Input, columns_of
from models.svm.machine import Machine

_ROWS_PER_PASS = 16_384  # keeps the encoded rows in the processor's cache


@dataclass(frozen=True, eq=False)
class Model:
    inputs: tuple[Input, ...]
    machine: Machine
    typical: np.ndarray  # each input's median over normal rows, which explanations compare with
    method: str = B_SVM
    fixed_costs: CostMatrix | None = None  # those that an MC-SVM was trained with
    card: dict[str, Any] = field(default_factory=dict)
    name: str = "unsaved"

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.inputs)

    @cached_property
    def reads_sliding_windows(self) -> bool:
        return not SLIDING_NAMES.isdisjoint(self.columns)

    def needs_scoring(self, snapshots: np.ndarray) -> np.ndarray:
        """Which snapshots may score differently from their connection's previous one."""
        if set(self.columns).issubset(EVIDENCE_NAMES):
            return snapshots["evidence_grew"] | snapshots["first"]
        return snapshots["evidence_grew"] | snapshots["first"] | snapshots["changed"]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.inputs)

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats(self.inputs)

    def probabilities(self, rows: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """float32 (rows, 5), for any structured array with the model's columns, or those indices of it."""
        rows = self.encoder.readable(rows)
        chosen = np.arange(len(rows)) if chosen is None else chosen
        out = np.zeros((len(chosen), len(CLASSES)), np.float32)
        for start in range(0, len(chosen), _ROWS_PER_PASS):
            part = slice(start, start + _ROWS_PER_PASS)
            self.machine.score(self.encoder.tiles(rows, chosen[part]), out[part])
        return out

    def decide(self, probabilities: np.ndarray, costs: CostMatrix | None = None) -> np.ndarray:
        """(rows, 5) -> uint8 indices into CLASSES, by the model's method."""
        return decide(self.method, probabilities, self.costs_in_force(costs).values).astype(np.uint8)

    def costs_in_force(self, costs: CostMatrix | None) -> CostMatrix:
        """The costs that verdicts will follow when these, or none, are asked for."""
        if self.fixed_costs is None:
            return costs or CUP_COSTS
        if costs is None or costs == self.fixed_costs:
            return self.fixed_costs
        raise CostError(
            f"{costs.name}: {self.name} is an MC-SVM, whose costs are fixed at training and differ from "
            "these; train it again with them, or use a B-SVM"
        )
