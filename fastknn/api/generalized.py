"""Rényi and Tsallis entropies, which both follow from J, the integral of density ** order.

With r the distance to the k-th neighbour and V the volume of the unit ball,
J = Γ(k) / Γ(k + 1 − order) · mean(((n − 1) V r^d) ** (1 − order)).
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.entropy import entropy
from fastknn.api.estimate import Estimate
from fastknn.inputs import arguments
from fastknn.jit.compiling import Floats
from fastknn.numerics.special import digamma

_AS_SHANNON = 1e-8  # this near order 1, the limit is more exact than the formula


def renyi_entropy(
    x: ArrayLike,
    alpha: float,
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
    """Estimate the Rényi entropy, log(J) / (1 - alpha), where J is the integral of f ** alpha.

    The other parameters are those of `entropy` with ``method="kl"``, which is the case alpha = 1.

    Parameters
    ----------
    alpha : float
        The order: at least 0, and less than k + 1.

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
    power, unit = 1 - _check_order(alpha, "alpha", k), arguments.nats_per_unit(base)
    shared = {"ties": ties, "nan_policy": nan_policy, "rng": rng, "workers": workers}
    shannon = _shannon(x, k=k, p=p, period=period, rescale=rescale, **shared)
    if abs(power) < _AS_SHANNON:
        return _result(shannon, shannon.local / unit, full_output)
    logs = _log_terms(shannon, power, k)
    largest = np.nanmax(logs, axis=-1, keepdims=True)  # taken out, so that no term overflows
    terms = np.exp(logs - largest)
    mean = np.nanmean(terms, axis=-1, keepdims=True)
    return _result(shannon, (largest + np.log(mean) + terms / mean - 1) / power / unit, full_output)


def tsallis_entropy(
    x: ArrayLike,
    q: float,
    *,
    k: int = 4,
    p: float = np.inf,
    period: Any = None,
    rescale: bool | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the Tsallis entropy, (1 - J) / (q - 1), where J is the integral of f ** q.

    The other parameters are those of `entropy` with ``method="kl"``, which is the case q = 1. There
    is no logarithm, and so no `base`.

    Parameters
    ----------
    q : float
        The order: at least 0, and less than k + 1.

    Returns
    -------
    float, ndarray or Estimate

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(tsallis_entropy(x, 2), 1)  # 1 - 1 / sqrt(4 pi)
    0.7
    """
    power = 1 - _check_order(q, "q", k)
    shared = {"ties": ties, "nan_policy": nan_policy, "rng": rng, "workers": workers}
    shannon = _shannon(x, k=k, p=p, period=period, rescale=rescale, **shared)
    if abs(power) < _AS_SHANNON:
        return _result(shannon, shannon.local, full_output)
    return _result(shannon, np.expm1(_log_terms(shannon, power, k)) / power, full_output)


def _check_order(order: Any, name: str, k: Any) -> float:
    if not 0 <= arguments.real_number(order, name) < arguments.whole_number(k, "k") + 1:
        raise ValueError(f"{name} must be at least 0 and less than k + 1 = {k + 1}, not {order!r}")
    return float(order)


def _shannon(x: ArrayLike, **settings: Any) -> Estimate:
    estimate: Estimate = entropy(x, method="kl", full_output=True, **settings)
    if np.isinf(estimate.local).any():
        raise ValueError("x has more than k equal rows, which ties='keep' puts at no distance")
    return estimate


def _log_terms(shannon: Estimate, power: float, k: int) -> Floats:
    """The log of each row's estimate of J."""
    n = np.asarray(shannon.n)[..., None]
    log_volumes = shannon.local - np.vectorize(digamma)(n) + digamma(k) + np.log(n - 1)
    return math.lgamma(k) - math.lgamma(k + power) + power * log_volumes


def _result(shannon: Estimate, local: Floats, full_output: bool) -> Any:
    value = np.nanmean(local, axis=-1)
    if not full_output:
        return value if value.ndim else float(value)
    # Scaling Shannon's error keeps its allowance for copied rows.
    with np.errstate(invalid="ignore", divide="ignore"):
        stderr = shannon.stderr * np.nanstd(local, axis=-1) / np.nanstd(shannon.local, axis=-1)
    if not value.ndim:
        value, stderr = float(value), float(stderr)
    return replace(shannon, value=value, stderr=stderr, local=local)
