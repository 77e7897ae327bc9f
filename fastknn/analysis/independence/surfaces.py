"""Fit a column on several others where a sum of curves falls short, as for a maximum or a norm."""

import math

import numpy as np

from fastknn.estimators.adaptive.information.scores import normal_scores
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns
from fastknn.search.index import max_norm, neighbors_of
from fastknn.search.sorting import sort_with_order

_NEIGHBORS = 4
_ALARM = 3.0  # standard errors
_LEAST_ROWS, _MOST_ROWS = 100, 2000
_MOST_RIDGES, _ROWS_PER_WEIGHT = 16, 5
_STEPS = 40
_BEND = 0.01  # rounds the corner of a ridge
_DECAY = 0.3  # the price of a squared weight, in residual variances


def refitted(axis: Columns, values: Floats, given: Floats) -> Columns:
    """`axis` is what a fit on the (n, d) `given` left of `values`. Try to leave less."""
    n = len(values)
    if given.shape[1] < 2 or n < _LEAST_ROWS:
        return axis
    neighbors = neighbors_of(given, _NEIGHBORS, max_norm())[1]
    if (before := _likeness(axis.values, neighbors)) < _ALARM:
        return axis
    target = (values - values.mean()) / values.std()
    left = target - _fit_ridges((given - given.mean(axis=0)) / given.std(axis=0), target)
    other = normal_scores(*sort_with_order(left))[0]
    return other if _likeness(other.values, neighbors) < before else axis


def _likeness(scores: Floats, neighbors: Integers) -> float:
    """How much neighbours resemble each other, in standard errors."""
    return float((scores[neighbors] * scores[:, None]).sum()) / math.sqrt(2 * neighbors.size)


def _fit_ridges(points: Floats, target: Floats) -> Floats:
    """A plane plus a sum of rounded |plane|, by Levenberg and Marquardt's least squares."""
    rng, every = np.random.default_rng(0), np.c_[points, np.ones(len(points))]
    rows = rng.permutation(len(points))[:_MOST_ROWS]
    inputs, target, (n, d) = every[rows], target[rows], (len(rows), every.shape[1])
    count = max(2, min(_MOST_RIDGES, n // (_ROWS_PER_WEIGHT * (d + 1))))

    def evaluate(weights: Floats, at: Floats) -> tuple[Floats, Floats, Floats]:
        planes = at @ weights[d + count :].reshape(count, d).T
        ridges = np.sqrt(planes**2 + _BEND)
        return at @ weights[:d] + ridges @ weights[d : d + count], planes, ridges

    weights = np.r_[np.zeros(d + count), rng.normal(size=count * d) / math.sqrt(d)]
    damping, (fitted, planes, ridges) = 1.0, evaluate(weights, inputs)
    for _ in range(_STEPS):
        slopes = (planes / ridges * weights[d : d + count])[:, :, None] * inputs[:, None]
        jacobian, left = np.hstack([inputs, ridges, slopes.reshape(n, -1)]), target - fitted
        price = _DECAY * (left @ left) / n + 1e-9
        curvature, pull = jacobian.T @ jacobian, left @ jacobian - price * weights
        for _ in range(8):
            ridge = (damping + price) * np.eye(len(weights))
            trial = weights + np.linalg.solve(curvature + ridge, pull)
            outcome = evaluate(trial, inputs)
            cost = np.square(target - outcome[0]).sum() + price * (trial @ trial)
            if cost < left @ left + price * (weights @ weights):
                weights, (fitted, planes, ridges), damping = trial, outcome, damping / 3
                break
            damping *= 4
    return evaluate(weights, every)[0]
