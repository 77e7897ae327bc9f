"""Measures that compare two samples, of any two sizes, or a sample with a known law."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.driver import Local, Result, report
from fastknn.api.entropy import entropy_estimator, naming_columns
from fastknn.api.sample import read_sample
from fastknn.estimators.classical.cross import classical_divergence, cross_entropies
from fastknn.estimators.two_samples import (
    default_cross_entropy,
    default_divergence,
    pool_samples,
    widen_masses,
)
from fastknn.inputs.data import Data, read_two_samples
from fastknn.inputs.options import AUTO, KSG, SPREAD, Options, density_options
from fastknn.jit.compiling import Floats
from fastknn.rows.diagnosis import Draws
from fastknn.search.index import OPEN

_LEAST_PAIRINGS = 4  # of subsamples of x with those of y, if y has so many
_NOT_IN_Y = "x has values that y never takes, so the result is inf"


def cross_entropy(
    x: ArrayLike,
    y: Any,
    *,
    weights: Any = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    p: float | None = None,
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

    The other parameters are those of `entropy`.

    Parameters
    ----------
    x : array_like, shape (n,), (n, d) or (..., n, d)
    y : array_like, shape (m,), (m, d) or (..., m, d); or a distribution
        Columns are matched by name if both samples have the same names. A distribution is
        anything with a ``logpdf`` method, such as ``scipy.stats.norm(0, 2)``.
    weights : pair of array_like or None, optional
        For the rows of `x`, and for those of `y`.
    method : {"auto", "kl"}
        ``"auto"`` reads the density that `entropy` fits. ``"kl"`` is the classical estimator, which
        a call also gets if it passes `p`, `rescale` or ``ties="keep"``.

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
    samples = read_two_samples(x, y, period, weights)
    d = len(samples[0].is_label)
    options = density_options(d, k, method, p, period, rescale, base, ties, nan_policy, thin, rng)
    return report(_measure(options, False, y, samples), samples, options, workers, full_output)


def kl_divergence(
    x: ArrayLike,
    y: Any,
    *,
    weights: Any = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    p: float | None = None,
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

    It is the cross entropy less the entropy of `x`, and the parameters are `cross_entropy`'s.
    Columns may hold labels and point masses, and units do not matter: for the classical estimator,
    `rescale` is on by default.

    Returns
    -------
    float, ndarray or Estimate

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    >>> round(kl_divergence(x, y + 1), 1)
    0.5
    """
    samples = read_two_samples(x, y, period, weights)
    d = len(samples[0].is_label)
    options = density_options(d, k, method, p, period, rescale, base, ties, nan_policy, thin, rng)
    options = options._replace(rescale=rescale is None or bool(rescale))
    return report(_measure(options, True, y, samples), samples, options, workers, full_output)


def _measure(
    options: Options, relative: bool, y: Any, samples: list[Data]
) -> Callable[..., Result]:
    if options.method != AUTO or len(samples) == 1:
        samples[0].refuse_labels("only the default method takes labels, and only from two samples")
    if len(samples) == 1:
        return partial(_against_law, options, relative, y)
    return partial(_against_sample, options, relative)


def _against_law(options: Options, relative: bool, law: Any, x: Data) -> Result:
    own = entropy_estimator(x, True) if relative else lambda draws, _: Local(np.zeros(len(draws.x)))

    def estimator(draws: Draws, within: Options) -> Local:
        found = own(draws, within)
        if not len(found.values):
            return found
        local = -_log_density(law, draws.tied) - found.values
        warning = _NOT_IN_Y * bool(np.isinf(local).any())
        return found._replace(values=local, mean=None, warning=warning)

    sample, parts = read_sample(x, options if relative else _with_atoms(options), estimator)
    return Result.of(sample, parts)._replace(bias_direction="low")


def _log_density(law: Any, rows: Floats) -> Floats:
    """A law of one variable applies to each column, as if they were independent."""
    values = np.asarray(law.logpdf(rows[:, 0] if rows.shape[1] == 1 else rows), np.float64)
    if values.shape not in (rows.shape, rows.shape[:1]) or np.isnan(values).any():
        raise ValueError(f"y.logpdf must give a number for each row of x, of shape {rows.shape}")
    return values.reshape(len(rows), -1).sum(axis=1)


def _against_sample(options: Options, relative: bool, x: Data, y: Data) -> Result:
    reading = _with_atoms(options) if options.method == AUTO else options
    if options.method != AUTO and relative and options.ties == SPREAD:
        x, y = _without_masses(x, y, options)
    # y gets its own seed, or a tied row in both samples would be spread to the same point.
    second, references = read_sample(y, reading._replace(seed=options.seed ^ 1), _examined)
    first, queries = read_sample(x, reading, _examined)
    # Start halfway through the strands of y, in case both samples come from one series.
    turns = count(len(references) // 2)
    each = min(len(references), -(-_LEAST_PAIRINGS // len(queries)))
    parts = []
    for draws in queries:
        partners = [references[next(turns) % len(references)] for _ in range(each)]
        found = [_compare(x, draws, partner, options, relative) for partner in partners]
        values, warning = np.mean([f.values for f in found], axis=0), max(f.warning for f in found)
        parts.append(found[0]._replace(values=values, warning=warning))
    # Sampling y adds variance, which the spread of the local values over x does not show.
    inflation = (1 + len(queries[0].x) / len(references[0].x)) ** 0.5
    return Result.of(first, parts, inflation)._replace(
        other=second, bias_direction="high or too low"
    )


def _compare(data: Data, x: Draws, y: Draws, options: Options, relative: bool) -> Local:
    if options.method != AUTO:
        return Local((classical_divergence if relative else cross_entropies)(x.x, y.x, options))
    if relative:
        found = default_divergence(x.tied, y.tied, data.is_label, options)
    else:
        pooled = pool_samples(x.tied, y.tied, data.is_label, options)
        data.raise_fault(pooled.fault, None)
        with naming_columns(data):
            found = default_cross_entropy(pooled, len(x.x), data.is_label, options)
    local, name, variance, bias = found
    return Local(local, None, name, variance, bias, _NOT_IN_Y * bool(np.isinf(local[0])))


def _with_atoms(options: Options) -> Options:
    """Read a sample as for a measure of dependence, which refuses no point mass."""
    return options._replace(low=OPEN, high=OPEN, method=AUTO if options.method == AUTO else KSG)


def _examined(draws: Draws, options: Options) -> Draws:
    return draws if draws.is_examined else draws._replace(x=draws.x[:0])


def _without_masses(x: Data, y: Data, options: Options) -> list[Data]:
    """Opening a point mass into an interval, in both samples alike, keeps their divergence."""
    both = np.concatenate([x.values(), y.values()])
    for j, column in enumerate(both.T):
        if len(known := column[np.isfinite(column)]):
            widen_masses(known, options, j)
            column[np.isfinite(column)] = known
    halves = zip((x, y), np.split(both, [len(x.values())]), strict=True)
    return [data._replace(tables=[data.tables[0]._replace(values=own)]) for data, own in halves]
