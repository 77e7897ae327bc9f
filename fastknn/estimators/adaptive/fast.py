"""`method="fast"`: the first stage of the default, with nothing fitted by iteration.

Spacings give each column's entropy. Of a few maps in closed form, the one with the lowest bound is
kept, and clipped neighbours subtract the dependence that it leaves. It all runs in compiled code.
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.degenerate import FEWEST_ROWS
from fastknn.estimators.adaptive.maps.angles import cut_open
from fastknn.estimators.adaptive.maps.radial import log_radii_of, log_sphere
from fastknn.estimators.adaptive.neighbors import NOISE, pair_dependence, rank_dependence
from fastknn.estimators.adaptive.scaling import correlation_overfit, standardized, whiten
from fastknn.estimators.adaptive.screen import screen
from fastknn.inputs.options import Options
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.algebra import (
    add_multiple,
    affine,
    inverse_root,
    log_determinant,
    moments,
    product,
    shift,
    squared_lengths,
)
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, sort_columns, spacings
from fastknn.numerics.scores import NORMAL_ENTROPY, normal_scores, scores_resolve
from fastknn.rows.diagnosis import Draws

_FLAT = 1e-6  # of the widest direction: no more than whitening can tell from zero
_FEW_RANKS = 4  # scores cannot tell how much thinner than so many of their steps a direction is
_ROUNDING = 1e-15  # of columns that were computed from others of about unit scale


class Bound(NamedTuple):
    """An upper bound on the entropy, as the sum of some columns' own entropies."""

    local: Floats
    ranks: Integers  # of those columns; none, if their dependence must not be subtracted


@portable
def fast_entropy(draws: Draws, options: Options) -> tuple[Floats, float]:
    """The local values and their mean. None, if ties are in the way; NaN for dependent columns."""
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
    best = plain
    if n >= 2 * d + 8:
        # A map must beat this: a smaller gain is chance, or one that neighbours find anyway.
        least = mean_of(plain.local) - (correlation_overfit(n, d) + 3.0 * d / n + 0.01 * (d == 2))
        best, spread = _copula(plain, least)
        is_mapped = mean_of(best.local) != mean_of(plain.local)
        if is_mapped and len(best.ranks) and screen(best.ranks).is_independent:
            return best.local
        is_correlated = is_mapped or spread < _FEW_RANKS / n
        if is_correlated or d > 2:
            best = _linear_or_radial(columns, best, is_correlated, least, spread)
    lowest = _less_pairs(best, k)
    if len(best.ranks):
        local = _less(
            best.local, rank_dependence(best.ranks, np.arange(d), k, False), NOISE / n**0.5
        )
        lowest = local if mean_of(local) < mean_of(lowest) else lowest
    # A map mixes the columns, and so hides the curves that pairs of them lie on.
    if mean_of(best.local) < mean_of(plain.local):
        local = _less_pairs(plain, k)
        lowest = local if mean_of(local) < mean_of(lowest) else lowest
    return lowest


@portable
def _less_pairs(bound: Bound, k: int) -> Floats:
    if len(bound.ranks) <= 3:
        return bound.local
    return _less(bound.local, *pair_dependence(bound.ranks, screen(bound.ranks).forest, k))


@kernel
def _less(local: Floats, dependence: Floats, noise: float) -> Floats:
    local = local.copy()
    add_multiple(local, -1.0 * (mean_of(dependence) > noise), dependence)
    return local


@portable
def _copula(plain: Bound, least: float) -> tuple[Bound, float]:
    """Whitened normal scores, if correlations bring less than `least`; and their least spread."""
    (d, n), scores = plain.ranks.shape, normal_scores(plain.ranks)
    matrix = inverse_root(moments(scores, scores, True))
    offset, spread = correlation_overfit(n, d) - log_determinant(matrix), thinnest(matrix)
    if mean_of(plain.local) + offset >= least or spread < _FEW_RANKS / n:
        return plain, spread
    white = product(matrix, scores)
    bound, is_resolved = column_bound(white, 0.0), scores_resolve(spread, n)
    # Unless they clearly are not, the white columns are taken as Gaussian, which is less noisy.
    if not is_resolved or mean_of(bound.local) > d * NORMAL_ENTROPY - 1.5 * np.sqrt(d / n):
        bound = Bound(normal_entropies(white), bound.ranks[: d * is_resolved])
    add_multiple(bound.local, 1.0, plain.local)
    add_multiple(bound.local, -1.0, normal_entropies(scores))
    shift(bound.local, offset)
    return bound, spread


@portable
def _linear_or_radial(
    columns: Columns, best: Bound, is_correlated: bool, least: float, score_spread: float
) -> Bound:
    """The whitened values or their radii, if that beats the `best` bound so far."""
    (d, n), least = columns.values.shape, mean_of(best.local) if is_correlated else least
    standard, offset = standardized(columns.values, columns.ordered)
    if offset == np.inf:
        return best
    matrix, centre, _ = whiten(standard)
    in_one_order = score_spread < _FLAT and n >= FEWEST_ROWS
    # The columns determine each other: linearly, or by a monotone curve.
    if thinnest(matrix) < _FLAT or (in_one_order and thinnest(matrix) * n > 1):
        return Bound(np.full(n, np.nan), best.ranks[:0])
    white = affine(matrix, centre, standard)
    offset += correlation_overfit(n, d) - log_determinant(matrix)
    if is_correlated:
        rival = column_bound(white, offset)
        if mean_of(rival.local) < least:
            best, least = rival, mean_of(rival.local)
    if d > 2:
        logs = log_radii_of(white)
        rival = column_bound(logs, offset + log_sphere(d) + d / n)
        add_multiple(rival.local, float(d), logs[0])
        if mean_of(rival.local) < least - 0.05 * d:
            best = Bound(rival.local, rival.ranks[:0])
    return best


@portable
def column_bound(mapped: Floats, offset: float) -> Bound:
    marginals, ranks, _ = spacings(sort_columns(mapped, np.empty(0)), np.empty((0, 2)), _ROUNDING)
    local = column_sums(marginals)
    shift(local, offset)
    return Bound(local, ranks)


@kernel
def column_sums(columns: Floats) -> Floats:
    sums = np.zeros(columns.shape[1])
    for column in columns:
        add_multiple(sums, 1.0, column)
    return sums


@kernel
def normal_entropies(columns: Floats) -> Floats:
    local = squared_lengths(columns)
    for i in range(len(local)):
        local[i] = local[i] / 2 + len(columns) * (NORMAL_ENTROPY - 0.5)
    return local


@kernel
def thinnest(whitening: Floats) -> float:
    """About the least standard deviation in any direction."""
    most = 0.0
    for square in squared_lengths(whitening):
        most = max(most, square)
    return most**-0.5
