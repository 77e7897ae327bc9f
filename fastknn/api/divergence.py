"""Measures that compare two samples, of any two sizes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.estimate import Estimate, standard_error, tie_notes, with_gaps
from fastknn.api.named_entropy import check, named_entropy, without_ties
from fastknn.api.reporting import each_frame
from fastknn.estimators.classical.cross import cross_entropies
from fastknn.estimators.classical.weights import weigh_copies
from fastknn.inputs.faults import raise_fault
from fastknn.inputs.options import KEEP, SPREAD, Options, entropy_options
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats
from fastknn.numerics.arrays import complete_rows, deviations, take_rows, wrap
from fastknn.numerics.averaging import mean_of
from fastknn.rows.grouping import group_rows
from fastknn.rows.rounding import point_mass
from fastknn.rows.tallies import tally
from fastknn.rows.ties import Untied, as_it_is
from fastknn.search.index import choose_metric


def cross_entropy(
    x: ArrayLike,
    y: ArrayLike,
    *,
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
    first, second = _tables(x, y)
    options = entropy_options(
        first.values.shape[-1], k, "kl", p, None, period, rescale, base, ties, nan_policy, None, rng
    )
    return _report([first, second], options, False, base, nan_policy, workers, full_output)


def kl_divergence(
    x: ArrayLike,
    y: ArrayLike,
    *,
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
    first, second = _tables(x, y)
    rescale = rescale is None or rescale
    options = entropy_options(
        first.values.shape[-1], k, "kl", p, None, period, rescale, base, ties, nan_policy, None, rng
    )
    return _report([first, second], options, True, base, nan_policy, workers, full_output)


def _tables(x: ArrayLike, y: ArrayLike) -> tuple[Table, Table]:
    first = as_table(x, "x")
    return first, as_table(y, "y").aligned_with(first)


def _report(
    tables: list[Table],
    options: Options,
    relative: bool,
    base: Any,
    nan_policy: Any,
    workers: Any,
    full_output: bool,
) -> Any:
    omit = options.omit
    unit = options.unit

    def estimate(frame: list[Table]) -> Any:
        arrays = [np.array(table.values, order="C") for table in frame]
        rows = [complete_rows(array) if omit else np.arange(len(array)) for array in arrays]
        kept = [
            table._replace(values=array)
            if len(at) == len(array)
            else table.without_missing(take_rows(array, at))
            for table, array, at in zip(frame, arrays, rows, strict=True)
        ]
        x, y = samples = _untied(kept, options, relative)
        local = _local_values(x, y, options, relative)
        if not full_output:
            return mean_of(local) / unit
        # The rows of y add noise too, which local values show only while they outnumber those of x.
        stderr = standard_error(local, x.copies.groups) * np.sqrt(1 + len(x.x) / len(y.x))
        notes: tuple[str, ...] = ()
        for table, at, sample in zip(frame, rows, samples, strict=True):
            notes += (*tie_notes(table, len(at), sample, f"rows of {table.argument}"),)
        spaced = with_gaps(local / unit, rows[0], len(arrays[0]))
        return Estimate(
            mean_of(local) / unit, float(stderr / abs(unit)), spaced, "kl", len(local), notes
        )

    return each_frame(tables, estimate, workers)


def _untied(tables: list[Table], options: Options, relative: bool) -> list[Untied]:
    for table in tables:
        raise_fault(fault := check(table.values, options), table)
    arrays = [wrap(table.values, options.period) for table in tables]
    if options.ties != SPREAD:
        return [as_it_is(array, fault) for array in arrays]
    if relative:
        _widen_shared_masses(arrays, options)
    samples = []
    for stream, (table, array) in enumerate(zip(tables, arrays, strict=True)):
        samples.append(without_ties(array, options._replace(seed=options.seed ^ stream)))
        raise_fault(samples[-1].fault, table)
    return samples


def _widen_shared_masses(arrays: list[Floats], options: Options) -> None:
    """Open each point mass into an interval, in place. Done to both, it keeps the divergence."""
    x, y = arrays
    for j in range(x.shape[1]):
        while not len(options.period) or options.period[j] == np.inf:
            pooled = np.concatenate([x[:, j], y[:, j]])
            values, counts = tally(pooled)
            at = point_mass(values, counts, len(pooled)) if len(values) > 1 else 0
            if at < 0 or values[at] not in x[:, j] or values[at] not in y[:, j]:
                break
            width = 3 * counts[at] / len(pooled) * deviations(pooled[:, None], np.empty(0))[0]
            width = max(width, 1e-3 * abs(values[at]))  # room for the noise in float64
            noise = np.random.default_rng([options.seed, j, at]).random(len(pooled))
            pooled += width * np.where(pooled == values[at], noise, pooled > values[at])
            x[:, j], y[:, j] = pooled[: len(x)], pooled[len(x) :]


def _without_far_outliers(x: Floats) -> Floats:
    """One wild value would set its column's scale, and so hide the column from the search."""
    low, high = np.quantile(x[:: max(1, len(x) // 5000)], [0.02, 0.98], axis=0)
    margin = np.where(high > low, high - low, np.inf)
    return np.clip(x, low - margin, high + margin)


def _local_values(x: Untied, y: Untied, options: Options, relative: bool) -> Floats:
    pooled, period, log_scale = np.concatenate([x.x, y.x]), options.period, 0.0
    # A row that stands in both samples is one draw, and so no neighbour of itself.
    groups = group_rows(pooled, -1).groups
    shared = np.isin(groups[: len(x.x)], groups[len(x.x) :]) & (options.ties == SPREAD)
    if options.rescale:
        scales = deviations(_without_far_outliers(pooled) if relative else pooled, period)
        pooled, log_scale = pooled / scales, np.log(scales).sum()
        period = period / scales if len(period) else period
    queries, points = pooled[: len(x.x)], pooled[len(x.x) :]
    local = cross_entropies(queries, points, y.copies.counts, shared, options.k, options.p, period)
    local = local[x.copies.groups] if len(x.copies.groups) else local
    if not relative:
        return local + log_scale
    plain = options._replace(period=period, rescale=False, ties=KEEP)
    own = named_entropy(queries, plain, True).local
    if len(x.copies.groups):
        metric = choose_metric(queries, options.p, period, 0)
        own = weigh_copies(own, queries, x.copies.counts, x.copies.groups, options.k, metric)
    if np.isinf(own).any():
        raise ValueError("x has more than k equal rows, which ties='keep' puts at no distance")
    return local - own
