"""Residual confounding: what an additive model of Z misses in both X and Y looks like dependence.

That happens if both follow the maximum of Z's columns, say. The network then fits them again. What
it misses too is masked by added noise, which keeps the test's level at some cost in power.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.reading import Block
from fastknn.estimators.adaptive.information.scores import normal_scores
from fastknn.estimators.adaptive.network.model import fit_network
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns
from fastknn.search.index import max_norm, neighbors_of
from fastknn.search.sorting import sort_with_order

POOR_FIT = (
    "x and y follow given more closely than this many rows can fit, so the p-value is unreliable: "
    "what the fit misses can hide a dependence, or pass for one"
)
UNFITTED = (
    "x and y follow given in a way that a sum of curves misses, so the p-value may be too low: "
    "independence_test with the default method fits more"
)
_NEIGHBORS = 4
_CRITICAL_Z = 2.5  # standard errors, on both sides
_LEAST_ROWS, _MOST_LEVELS = 50, 64
_EFFORT = 8000  # over the number of rows, up to 4: on few rows a longer fit is cheap, and closer
# Two fits agree on much of their error, which is up to this many times their disagreement.
_SHARED_ERROR = 2.5
_UNSEEN = 0.7  # over the fourth root of n: a correlation that KSG does not notice


class Misfit(NamedTuple):
    neighbors: Integers  # of each row, in Z
    columns: list[tuple[int, int]]  # each side, and position, whose residual still follows Z


def find_misfit(left: Sequence[dict[int, Columns]], given: Block) -> Misfit | None:
    """`left` has the residuals of X and of Y. One good fit is enough for a valid test."""
    if not given.continuous or not all(left) or len(given.continuous[0].ranks) < _LEAST_ROWS:
        return None
    axes = given.axes([column.score_axis for column in given.continuous])
    points = np.stack([axis.values for axis in axes], axis=1)
    neighbors = neighbors_of(points, _NEIGHBORS, max_norm())[1]
    limit = _CRITICAL_Z * math.sqrt(2 / neighbors.size)
    columns = [
        (side, at)
        for side, axes_left in enumerate(left)
        for at, axis in axes_left.items()
        if _neighbor_correlation(axis.values, neighbors) > limit
    ]
    return Misfit(neighbors, columns) if len({side for side, _ in columns}) == 2 else None


def refitted(
    axis: Columns, values: Floats, given: Block, neighbors: Integers, seed: int
) -> tuple[Columns, float]:
    """A better residual of `values` than `axis`; and the variance of the noise that it needed."""
    rows = [column.as_tied()[0] for column in given.continuous]
    conditions = np.vstack(rows + [levels.indicators(_MOST_LEVELS) for levels in given.labels])
    n, targets = len(values), values[None]
    effort = min(max(_EFFORT / n, 1), 4)
    networks = [
        fit_network(targets, conditions, members=2, effort=effort, seed=2 * seed + at)
        for at in range(2)
    ]
    scores, twin = (_scores(each.transform(targets, conditions)[0][0]).values for each in networks)
    # The fit's error, as a share of the residual's variance, is the largest of three estimates.
    disagreement = _SHARED_ERROR * (1 - float(np.mean(scores * twin)))
    if _neighbor_correlation(axis.values, neighbors) < _neighbor_correlation(scores, neighbors):
        scores, disagreement = axis.values, 0.0
    error = max(disagreement, _neighbor_correlation(scores, neighbors), networks[0].overfit / 2)
    variance = max(min(error, 1) * n**0.25 / _UNSEEN - 1, 0.0)
    noise = math.sqrt(variance) * np.random.default_rng(seed).standard_normal(n)
    return _scores(scores + noise), variance


def _scores(values: Floats) -> Columns:
    return normal_scores(*sort_with_order(values))[0]


def _neighbor_correlation(scores: Floats, neighbors: Integers) -> float:
    """Moran's I of normal scores: their correlation between neighbours in Z."""
    return float(np.mean(scores[neighbors] * scores[:, None]))
