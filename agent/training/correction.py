"""Adapting a trained SVM by the smallest change that gets a site's mistakes right.

This is the adaptive SVM of Yang, Yan and Hauptmann (2007), solved in the primal (Chapelle, 2007). It adds
vectors and leaves the rest, so away from the mistakes the probabilities stay as they were calibrated.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from agent.training.steps import choose_steps
from models.classes import NORMAL
from models.model import Model
from models.svm.encoding import encode
from models.svm.inputs import Input
from models.svm.machine import Machine
from models.training.examples import Examples

_NORMAL_LOG_ODDS, _ATTACK_LOG_ODDS = 8.0, 4.0  # ordinary traffic must stay quiet when misses are dear
_STIFFNESS = 0.05  # the price of the change's squared norm
_RIDGE = 1e-4
_LEAST_ROUNDS, _MOST_ROUNDS, _VECTORS_PER_ROUND, _ANCHORS_PER_ROUND = 4, 8, 48, 1200
_FAR, _FEW = 0.6, 0.01  # more rounds are made while more than this share of the mistakes is so far short
_NEWTON_STEPS = 25
_SLACK = 0.1  # a row that is no further than this from its margin needs no vector
_PROBES, _RIVALS = 384, 1024
_KIND_COLUMNS = ("protocol_type", "service")  # mistakes that differ in these are different behaviours


class Margins(NamedTuple):
    """Examples under one model."""

    rows: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    points: np.ndarray
    signs: np.ndarray
    """(rows, pairs): the side of each pair on which a row belongs, or 0 if its class is neither."""
    shortfalls: np.ndarray
    """(rows, pairs): how much further to that side it should be. Below 0, it has this much to spare."""

    def take(self, chosen: np.ndarray) -> "Margins":
        return Margins(*(array[chosen] for array in self))


def measure_margins(model: Model, examples: Examples) -> Margins:
    machine, points = model.machine, model.encoder.matrix(examples.rows)
    first, second = np.array(machine.pairs).T
    classes = examples.classes[:, None]
    signs = (classes == first).astype(np.float32) - (classes == second)
    ahead = machine.decisions_giving(np.where(first == NORMAL, _NORMAL_LOG_ODDS, _ATTACK_LOG_ODDS))
    behind = machine.decisions_giving(np.full(len(first), -_ATTACK_LOG_ODDS))
    shortfalls = signs * (np.where(signs > 0, ahead, behind) - machine.decisions(points))
    return Margins(examples.rows, examples.classes, examples.weights, points, signs, shortfalls)


def join_margins(*parts: Margins) -> Margins:
    return Margins(*map(np.concatenate, zip(*parts, strict=True)))


def correct(model: Model, mistakes: Margins, anchors: Margins) -> Model:
    """Mistakes must reach their margins. Anchors must not lose theirs, or what they have of them."""
    if not (mistakes.shortfalls > _SLACK).any():
        return model
    random = np.random.default_rng(0)
    anchors = anchors._replace(shortfalls=np.minimum(anchors.shortfalls, 0))
    steps = _steps_between(mistakes, anchors, model.machine.gamma, random)
    model = _widened(model, steps)
    if steps:
        mistakes, anchors = (
            each._replace(points=np.hstack([each.points, encode(steps, each.rows)]))
            for each in (mistakes, anchors)
        )
    change, machine = _fit_change(model.machine, mistakes, anchors, random), model.machine
    vectors = np.vstack([machine.vectors, change.vectors])
    coefficients = np.vstack([machine.coefficients, change.coefficients])
    return replace(model, machine=replace(machine, vectors=vectors, coefficients=coefficients))


def _kernel(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    exponents = left @ (2 * gamma * right.T)
    exponents -= gamma * np.einsum("ij,ij->i", left, left)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", right, right)
    return np.exp(exponents, out=exponents)


def _draw(sizes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Up to `count` positions, none twice. The larger a size, the likelier; 0 is never drawn."""
    held = np.flatnonzero(sizes > 0)
    return held[np.argsort(random.exponential(size=len(held)) / sizes[held])[:count]]


def _steps_between(
    mistakes: Margins, anchors: Margins, gamma: float, random: np.random.Generator
) -> tuple[Input, ...]:
    def likeness(left: Margins, right: Margins, agreeing: bool) -> np.ndarray:
        agree = (left.classes == NORMAL)[:, None] == (right.classes == NORMAL)
        return _kernel(left.points, right.points, 2 * gamma) * (agree == agreeing)

    probes = mistakes.take(
        _draw(mistakes.weights * (mistakes.shortfalls > _SLACK).any(axis=1), _PROBES, random)
    )
    nearness = likeness(probes.take(np.arange(len(probes.rows))[::6]), anchors, False).max(axis=0)
    rivals = anchors.take(_draw(nearness * anchors.weights, _RIVALS, random))
    if not len(rivals.rows):
        return ()
    conflict, kinship = likeness(probes, rivals, False), likeness(probes, probes, True)
    for name in _KIND_COLUMNS:
        kinship *= probes.rows[name][:, None] == probes.rows[name]
    return choose_steps(probes.rows, rivals.rows, conflict, kinship, gamma)


def _widened(model: Model, steps: tuple[Input, ...]) -> Model:
    """The same function of more inputs. Halfway up a step, a vector is equally far from every row."""
    machine, halves = model.machine, np.array([step.weight / 2 for step in steps], np.float32)
    vectors = np.hstack([machine.vectors, np.tile(halves, (len(machine.vectors), 1))])
    coefficients = machine.coefficients * np.exp(machine.gamma * halves @ halves)
    return replace(
        model,
        inputs=model.inputs + steps,
        typical=np.concatenate([model.typical, np.zeros_like(halves)]),
        machine=replace(machine, vectors=vectors, coefficients=coefficients),
    )


def _fit_change(
    machine: Machine, mistakes: Margins, anchors: Margins, random: np.random.Generator
) -> Machine:
    """Each round adds vectors where rows are furthest short, and takes in the anchors that came loose."""
    vectors, coefficients = mistakes.points[:0], np.zeros((0, len(machine.pairs)))
    working, remaining, is_outside = mistakes, mistakes.shortfalls, np.ones(len(anchors.rows), bool)
    for rounds in range(1, _MOST_ROUNDS + 1):
        chosen = _draw(_losses(working, remaining - _SLACK), _VECTORS_PER_ROUND, random)
        vectors = np.vstack([vectors, working.points[chosen]])
        change = _refit(machine, vectors, np.pad(coefficients, ((0, len(chosen)), (0, 0))), working)
        losses = _losses(anchors, _remaining(anchors, change))
        loose = _draw(losses * is_outside, _ANCHORS_PER_ROUND, random)
        is_outside[loose], working = False, join_margins(working, anchors.take(loose))
        coefficients, remaining = change.coefficients, _remaining(working, change)
        is_far = remaining[: len(mistakes.rows)].max(axis=1) > _FAR
        if rounds >= _LEAST_ROUNDS and np.average(is_far, weights=mistakes.weights) < _FEW:
            break
    return _refit(machine, vectors, coefficients, working)


def _refit(machine: Machine, vectors: np.ndarray, coefficients: np.ndarray, margins: Margins) -> Machine:
    """The change alone, as a machine."""
    kernel, wide = _kernel(margins.points, vectors, machine.gamma), vectors.astype(np.float64)
    penalty = _STIFFNESS * _kernel(wide, wide, machine.gamma) + _RIDGE * np.eye(len(vectors))
    solved = [_solve(kernel, penalty, margins, pair, start) for pair, start in enumerate(coefficients.T)]
    nothing = np.zeros_like(machine.intercepts)
    return replace(machine, vectors=vectors, coefficients=np.column_stack(solved), intercepts=nothing)


def _remaining(margins: Margins, change: Machine) -> np.ndarray:
    return margins.shortfalls - margins.signs * change.decisions(margins.points)


def _losses(margins: Margins, shortfalls: np.ndarray) -> np.ndarray:
    return margins.weights * np.maximum(shortfalls.max(axis=1), 0) ** 2


def _solve(
    kernel: np.ndarray, penalty: np.ndarray, margins: Margins, pair: int, coefficients: np.ndarray
) -> np.ndarray:
    """Newton's method on one pair's squared hinge loss, from these coefficients."""
    rows = np.flatnonzero(margins.signs[:, pair])
    roots = np.sqrt(margins.weights[rows])
    terms = kernel[rows] * (margins.signs[rows, pair] * roots)[:, None]
    targets = margins.shortfalls[rows, pair] * roots

    def loss(trial: np.ndarray) -> float:
        return float((np.maximum(targets - terms @ trial, 0) ** 2).sum() + trial @ penalty @ trial)

    for _ in range(_NEWTON_STEPS):
        short = targets > terms @ coefficients
        active, before = terms[short], loss(coefficients)
        step = np.linalg.solve(active.T @ active + penalty, active.T @ targets[short]) - coefficients
        pace = next((pace for pace in 0.5 ** np.arange(10) if loss(coefficients + pace * step) < before), 0)
        coefficients = coefficients + pace * step
        if loss(coefficients) >= 0.995 * before:
            break
    return coefficients
