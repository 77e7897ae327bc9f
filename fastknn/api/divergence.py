"""Measures that compare two samples, of any two sizes."""

from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.driver import Local, Result, report
from fastknn.api.sample import read_sample
from fastknn.estimators.classical.cross import cross_entropies
from fastknn.estimators.classical.entropy import named_entropy
from fastknn.inputs.data import Data, read_numbers
from fastknn.inputs.options import KEEP, SPREAD, Options, entropy_options
from fastknn.jit.compiling import Floats
from fastknn.numerics.arrays import deviations
from fastknn.rows.diagnosis import Draws
from fastknn.rows.grouping import group_rows
from fastknn.rows.rounding import point_mass
from fastknn.rows.tallies import tally
from fastknn.search.index import OPEN

_LEAST_PAIRINGS = 4  # of subsamples of x with those of y, if y has so many


def cross_entropy(
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: Any = None,
    thin: int | None = None,
    k: int = 4,
    p: float = np.inf,
    period: Any = None,
    rescale: bool | None = None,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the mean of -log g over the law of `x`, where g is the density of `y`.

    The other parameters are those of `entropy` with ``method="kl"``.

    Parameters
    ----------
    x : array_like, shape (n,), (n, d) or (..., n, d)
    y : array_like, shape (m,), (m, d) or (..., m, d)
        Columns are matched by name if both samples have the same names.
    weights : pair of array_like or None, optional
        For the rows of `x`, and for those of `y`.

    Returns
    -------
    float, ndarray or Estimate
        Local values belong to the rows of `x`.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    >>> round(cross_entropy(x, y + 1), 1)  # the entropy of x, and 1/2
    1.9
    """
    samples = _read_pair(x, y, period, weights)
    options = entropy_options(
        len(samples[0].is_label),
        k,
        "kl",
        p,
        None,
        period,
        rescale,
        base,
        ties,
        nan_policy,
        thin,
        rng,
    )
    return report(partial(_estimate, options, False), samples, options, workers, full_output)


def kl_divergence(
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: Any = None,
    thin: int | None = None,
    k: int = 4,
    p: float = np.inf,
    period: Any = None,
    rescale: bool | None = None,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the Kullback-Leibler divergence of the law of `x` from that of `y`.

    It is the cross entropy less the entropy of `x`. The parameters are `cross_entropy`'s, but
    `rescale` is on by default, so that units do not matter. A point mass that both samples share,
    as after censoring, is allowed.

    Returns
    -------
    float, ndarray or Estimate

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    >>> round(kl_divergence(x, y + 1), 1)
    0.5
    """
    samples, rescale = _read_pair(x, y, period, weights), rescale is None or rescale
    options = entropy_options(
        len(samples[0].is_label),
        k,
        "kl",
        p,
        None,
        period,
        rescale,
        base,
        ties,
        nan_policy,
        thin,
        rng,
    )
    return report(partial(_estimate, options, True), samples, options, workers, full_output)


def _read_pair(x: ArrayLike, y: ArrayLike, period: Any, weights: Any) -> list[Data]:
    if weights is not None and not (isinstance(weights, tuple | list) and len(weights) == 2):
        raise ValueError("weights must be a pair: those of x and those of y, with None for equal")
    of_x, of_y = weights or (None, None)
    first, second = read_numbers(x, "x", period, of_x), read_numbers(y, "y", None, of_y)
    tables = [second.tables[0].aligned_with(first.tables[0])]
    return [first, second._replace(tables=tables, period=first.period)]


def _estimate(options: Options, relative: bool, x: Data, y: Data) -> Result:
    if relative and options.ties == SPREAD:
        x, y = _widen_shared_masses(x, y, options)
    # Equal rows that were spread alike would seem to be one draw.
    other_seed = options._replace(seed=options.seed ^ 1)
    second, references = read_sample(y, other_seed, _examined)
    first, queries = read_sample(x, options, _examined)
    # Start halfway through the strands of y, in case both samples come from one series.
    turns, each = (
        count(len(references) // 2),
        min(len(references), -(-_LEAST_PAIRINGS // len(queries))),
    )
    parts = []
    for (rows,) in queries:
        partners = [references[next(turns) % len(references)][0] for _ in range(each)]
        parts.append(
            Local(np.mean([_local_values(rows, p, options, relative) for p in partners], 0))
        )
    # The rows of y add noise too, which local values show only while they outnumber those of x.
    inflation = (1 + len(queries[0][0]) / len(references[0][0])) ** 0.5
    return Result.of(first, parts, inflation)._replace(other=second)


def _examined(draws: Draws, options: Options) -> tuple[Floats]:
    return (draws.x if draws.is_examined else draws.x[:0],)


def _widen_shared_masses(x: Data, y: Data, options: Options) -> tuple[Data, Data]:
    """Open each point mass into an interval. Done to both samples, it keeps the divergence."""
    pooled, n = np.concatenate([x.values(), y.values()]), len(x.values())
    for j, column in enumerate(pooled.T):
        known = np.flatnonzero(np.isfinite(column))
        while len(known) and (not len(options.period) or options.period[j] == np.inf):
            values, counts = tally(column[known])
            at = point_mass(values, counts, len(known)) if len(values) > 1 else 0
            if at < 0 or values[at] not in column[:n] or values[at] not in column[n:]:
                break
            width = 3 * counts[at] / len(known) * deviations(column[known, None], OPEN)[0]
            width = max(width, 1e-3 * abs(values[at]))  # room for the noise in float64
            noise = np.random.default_rng([options.seed, j, at]).random(len(column))
            column += width * np.where(column == values[at], noise, column > values[at])
    first, second = (
        data._replace(tables=[data.tables[0]._replace(values=values)])
        for data, values in ((x, pooled[:n]), (y, pooled[n:]))
    )
    return first, second


def _without_far_outliers(x: Floats) -> Floats:
    """One wild value would set its column's scale, and so hide the column from the search."""
    low, high = np.quantile(x[:: max(1, len(x) // 5000)], [0.02, 0.98], axis=0)
    margin = np.where(high > low, high - low, np.inf)
    return np.clip(x, low - margin, high + margin)


def _local_values(x: Floats, y: Floats, options: Options, relative: bool) -> Floats:
    pooled, period, log_scale = np.concatenate([x, y]), options.period, 0.0
    # A row that stands in both samples is one draw, and so no neighbour of itself.
    groups = group_rows(pooled).groups
    shared = np.isin(groups[: len(x)], groups[len(x) :]) & (options.ties == SPREAD)
    if options.rescale:
        scales = deviations(_without_far_outliers(pooled) if relative else pooled, period)
        pooled, log_scale = pooled / scales, np.log(scales).sum()
        period = period / scales if len(period) else period
    queries, points = pooled[: len(x)], pooled[len(x) :]
    local = cross_entropies(queries, points, shared, options.k, options.p, period)
    if not relative:
        return local + log_scale
    plain = options._replace(period=period, rescale=False, ties=KEEP)
    own, value = named_entropy(True, Draws(queries, queries, True), plain)
    if value == -np.inf:
        raise ValueError("x has more than k equal rows, which ties='keep' puts at no distance")
    return local - own
