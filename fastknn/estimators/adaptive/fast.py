"""`method="fast"`: the first stage of the default, with nothing fitted by iteration.

Spacings give each column's entropy. Of a few maps in closed form, the one with the lowest bound is
kept, and clipped neighbours subtract the dependence that it leaves. It all runs in compiled code.
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.maps.angles import cut_open
from fastknn.estimators.adaptive.maps.radial import log_radii_of, log_sphere
from fastknn.estimators.adaptive.neighbors import rank_dependence
from fastknn.estimators.adaptive.scaling import correlation_overfit, standardized, whiten
from fastknn.inputs.options import Options
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.algebra import (
    add_multiple,
    affine,
    dot,
    inverse_root,
    moments,
    product,
    squared_lengths,
)
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, sort_columns, spacings
from fastknn.numerics.scores import NORMAL_ENTROPY, normal_scores, scores_resolve
from fastknn.rows.diagnosis import Draws

_NOISE = 0.7  # over √n: the standard deviation of the neighbours' estimate
_ROUNDING = 1e-15  # of columns that were computed from others of about unit scale


class Bound(NamedTuple):
    """An upper bound on the entropy, as the sum of some columns' own entropies."""

    local: Floats
    ranks: Integers  # of those columns; none, if their dependence must not be subtracted


@portable
def fast_entropy(unused: bool, draws: Draws, options: Options) -> tuple[Floats, float]:
    """The local values and their mean; or no values, if ties are in the way."""
    values, bounds = cut_open(draws.x, options.period, options.low, options.high)
    columns = sort_columns(values, options.period[:0])
    marginals, ranks, ties = spacings(columns, bounds, 0.0)
    if ties == len(draws.x) or (ties > harmless_ties(len(draws.x)) and not draws.is_examined):
        return np.empty(0), np.nan
    local = joint_entropies(columns, Bound(column_sums(marginals), ranks), options.k)
    return local, mean_of(local)


@portable
def harmless_ties(n: int) -> float:
    """Windows widen with n, so a large sample may keep its fine rounding, as of float32."""
    return n * min(0.1, n / 1e7)


@portable
def joint_entropies(columns: Columns, plain: Bound, k: int) -> Floats:
    """`plain` is the bound from the columns as they stand."""
    d, n = columns.values.shape
    if d == 1:
        return plain.local
    best = _best_map(columns, plain) if n >= 2 * d + 8 else plain
    if len(best.ranks):
        left = rank_dependence(best.ranks, np.arange(d), k, False)
        if mean_of(left) > _NOISE / np.sqrt(n):
            add_multiple(best.local, -1.0, left)
    return best.local


@portable
def _best_map(columns: Columns, plain: Bound) -> Bound:
    (d, n), best = columns.values.shape, plain
    overfit, scores = correlation_overfit(n, d), normal_scores(plain.ranks)
    # Less than this is chance, or no more than neighbours find unaided.
    least = mean_of(plain.local) - (overfit + 3.0 * d / n + 0.01 * (d == 2))
    matrix = inverse_root(moments(scores, scores, True))
    is_correlated = mean_of(plain.local) + overfit - log_volume(matrix) < least
    if is_correlated:
        white = product(matrix, scores)
        best, is_resolved = _bound(white, 0.0), scores_resolve(thinnest(matrix), n)
        # The white columns are taken to be Gaussian, which is less noisy, unless they clearly are not.
        if not is_resolved or mean_of(best.local) > d * NORMAL_ENTROPY - 1.5 * np.sqrt(d / n):
            best = Bound(_normal_entropies(white), best.ranks[: d * is_resolved])
        add_multiple(best.local, 1.0, plain.local)
        add_multiple(best.local, -1.0, _normal_entropies(scores))
        _shift(best.local, overfit - log_volume(matrix))
        least = mean_of(best.local)

    standard, offset = standardized(columns.values, columns.ordered)
    if offset < np.inf and (is_correlated or d > 2):
        matrix, centre, _ = whiten(standard)
        white, offset = affine(matrix, centre, standard), offset + overfit - log_volume(matrix)
        if is_correlated:
            rival = _bound(white, offset)
            if mean_of(rival.local) < least:
                best, least = rival, mean_of(rival.local)
        if d > 2:
            logs = log_radii_of(white)
            rival = _bound(logs, offset + log_sphere(d) + d / n)
            add_multiple(rival.local, float(d), logs[0])
            if mean_of(rival.local) < least - 0.05 * d:
                best = Bound(rival.local, rival.ranks[:0])
    return best


@portable
def _bound(mapped: Floats, offset: float) -> Bound:
    marginals, ranks, _ = spacings(sort_columns(mapped, np.empty(0)), np.empty((0, 2)), _ROUNDING)
    local = column_sums(marginals)
    _shift(local, offset)
    return Bound(local, ranks)


@kernel
def column_sums(columns: Floats) -> Floats:
    sums = np.zeros(columns.shape[1])
    for column in columns:
        add_multiple(sums, 1.0, column)
    return sums


@kernel
def _normal_entropies(columns: Floats) -> Floats:
    local = squared_lengths(columns)
    for i in range(len(local)):
        local[i] = local[i] / 2 + len(columns) * (NORMAL_ENTROPY - 0.5)
    return local


@kernel
def _shift(values: Floats, offset: float) -> None:
    for i in range(len(values)):
        values[i] += offset


@kernel
def log_volume(matrix: Floats) -> float:
    """The log of the size of its determinant, by Gram and Schmidt."""
    rows, result = matrix.copy(), 0.0
    for i in range(len(rows)):
        square = dot(rows[i], rows[i])
        for j in range(i + 1, len(rows)):
            add_multiple(rows[j], -dot(rows[i], rows[j]) / square, rows[i])
        result += np.log(square) / 2
    return result


@kernel
def thinnest(whitening: Floats) -> float:
    most = 0.0
    for square in squared_lengths(whitening):
        most = max(most, square)
    return most**-0.5
