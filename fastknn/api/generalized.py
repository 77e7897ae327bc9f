"""Rényi and Tsallis entropies, which both follow from J, the integral of density ** order.

With r the distance to the k-th neighbour and V the volume of the unit ball, the classical
estimate is J = Γ(k) / Γ(k + 1 − order) · mean(((n − 1) V r^d) ** (1 − order)).
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.driver import Local, Result, report
from fastknn.api.entropy import estimate_entropy, naming_columns
from fastknn.api.pooling import Mean
from fastknn.api.sample import read_sample
from fastknn.estimators.adaptive.renyi import log_moment_terms
from fastknn.estimators.classical.entropy import named_entropy
from fastknn.estimators.mixed import fit_density, fully_spread
from fastknn.inputs.arguments import real_number
from fastknn.inputs.data import Data, read_numbers
from fastknn.inputs.options import AUTO, Options, density_options
from fastknn.jit.compiling import Floats
from fastknn.numerics.special import digamma
from fastknn.rows.diagnosis import Draws

_AS_SHANNON = 1e-8  # this near order 1, the limit is more exact than the formula


def renyi_entropy(
    x: ArrayLike,
    alpha: float,
    *,
    weights: ArrayLike | None = None,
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
    """Estimate the Rényi entropy, log(J) / (1 - alpha), where J is the integral of f ** alpha.

    The other parameters are those of `entropy`, which is the case alpha = 1.

    Parameters
    ----------
    alpha : float
        The order: at least 0, and less than k + 1.
    method : {"auto", "kl"}
        ``"auto"`` reads the density that `entropy` fits. ``"kl"`` is the classical estimator, which
        a call also gets if it passes `p`, `rescale` or ``ties="keep"``.

    Returns
    -------
    float, ndarray or Estimate
        The entropy is no mean over rows, so a local value is the row's first-order share of it.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(renyi_entropy(x, 2), 1)  # log(4 pi) / 2
    1.3
    """
    data = read_numbers(x, "x", period, weights)
    d = len(data.is_label)
    options = density_options(d, k, method, p, period, rescale, base, ties, nan_policy, thin, rng)
    measure = partial(_estimate, options, 1 - _check_order(alpha, "alpha", options.k), True)
    return report(measure, [data], options, workers, full_output)


def tsallis_entropy(
    x: ArrayLike,
    q: float,
    *,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    p: float | None = None,
    period: Any = None,
    rescale: bool | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the Tsallis entropy, (1 - J) / (q - 1), where J is the integral of f ** q.

    The other parameters are those of `entropy`, which is the case q = 1. There
    is no logarithm, and so no `base`.

    Parameters
    ----------
    q : float
        The order: at least 0, and less than k + 1.
    method : {"auto", "kl"}
        ``"auto"`` reads the density that `entropy` fits. ``"kl"`` is the classical estimator, which
        a call also gets if it passes `p`, `rescale` or ``ties="keep"``.

    Returns
    -------
    float, ndarray or Estimate

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(tsallis_entropy(x, 2), 1)  # 1 - 1 / sqrt(4 pi)
    0.7
    """
    data = read_numbers(x, "x", period, weights)
    d = len(data.is_label)
    options = density_options(d, k, method, p, period, rescale, None, ties, nan_policy, thin, rng)
    measure = partial(_estimate, options, 1 - _check_order(q, "q", options.k), False)
    return report(measure, [data], options, workers, full_output)


def _check_order(order: Any, name: str, k: int) -> float:
    if not 0 <= real_number(order, name) < k + 1:
        raise ValueError(f"{name} must be at least 0 and less than k + 1 = {k + 1}, not {order!r}")
    return float(order)


def _estimate(options: Options, power: float, is_renyi: bool, data: Data) -> Result:
    if abs(power) < _AS_SHANNON:
        return estimate_entropy(options, True, data)

    def log_terms(draws: Draws, within: Options) -> Local:
        if within.method != AUTO:
            return Local(_classical_terms(draws, within, power))
        if not draws.is_examined:
            return Local(np.empty(0))
        with naming_columns(data):
            x = fully_spread(draws, data.is_label, within)
            terms, name, variance, bias = log_moment_terms(partial(fit_density, within), x, power)
        return Local(terms, None, name, variance * is_renyi, bias)

    sample, parts = read_sample(data, options, log_terms)
    # Capping the weights biases these entropies to first order (Shannon's only to second).
    for part, log_ratio in zip(parts, sample.pooling.log_ratios(), strict=False):
        part.values[:] -= power * log_ratio
    if not is_renyi:
        mean = sample.pooling.mean([np.expm1(part.values) / power for part in parts])
        return Result(sample, parts, mean)
    largest = max(part.values.max() for part in parts)  # taken out, so that no term overflows
    terms = sample.pooling.mean([np.exp(part.values - largest) for part in parts])
    value, slope = float(largest + math.log(terms.value)) / power, 1 / (terms.value * power)
    mean = Mean(value, value + slope * (terms.local - terms.value), slope * terms.shares())
    return Result(sample, parts, mean)


def _classical_terms(draws: Draws, options: Options, power: float) -> Floats:
    """The log of each row's estimate of J."""
    (local, value), k = named_entropy(True, draws, options), options.k
    if not len(local):
        return local
    if value == -np.inf:
        raise ValueError("x has more than k equal rows, which ties='keep' puts at no distance")
    log_volumes = local - digamma(len(local)) + digamma(k) + np.log(len(local) - 1)
    return math.lgamma(k) - math.lgamma(k + power) + power * log_volumes
