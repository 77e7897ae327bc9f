"""Distributions whose entropy is known exactly, to check an estimate against.

>>> from fastknn import distributions
>>> law = distributions.uniform(3, correlation=0.5)
>>> law.sample(1000, rng=0).shape
(1000, 3)
>>> round(law.entropy, 3)
-0.347
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

__all__ = ["GaussianCopula", "beta", "copula", "exponential", "gaussian", "uniform"]


class Marginal(Protocol):
    """What is needed of a continuous SciPy distribution, such as ``scipy.stats.gamma(3)``."""

    def entropy(self) -> Any: ...
    def ppf(self, q: Any, /) -> Any: ...
    def isf(self, q: Any, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class GaussianCopula:
    """Continuous marginals joined by a Gaussian copula. Build one with `copula`.

    Attributes
    ----------
    marginals : tuple
        One SciPy distribution per column.
    correlation : ndarray of shape (d, d)
        Correlations of the columns' normal scores.
    """

    marginals: tuple[Marginal, ...]
    correlation: NDArray[np.float64]

    @property
    def total_correlation(self) -> float:
        """The sum of the columns' entropies minus their joint entropy, in nats."""
        return 0.0 - 0.5 * float(np.linalg.slogdet(self.correlation).logabsdet)

    @property
    def entropy(self) -> float:
        """The joint entropy, in nats."""
        return sum(float(law.entropy()) for law in self.marginals) - self.total_correlation

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> NDArray[np.float64]:
        """Draw independent rows.

        Parameters
        ----------
        n : int
            Number of rows.
        rng : numpy.random.Generator or int, optional
            Source of randomness, or a seed. Fresh randomness by default.

        Returns
        -------
        ndarray of shape (n, d)
        """
        normal = np.random.default_rng(rng).standard_normal((n, len(self.marginals)))
        rows = normal @ np.linalg.cholesky(self.correlation).T
        for column, law in zip(rows.T, self.marginals, strict=True):
            # Each half is read from its own tail, where probabilities keep their precision.
            tail, upper = special.ndtr(-np.abs(column)), column > 0
            column[upper], column[~upper] = law.isf(tail[upper]), law.ppf(tail[~upper])
        return rows


def copula(marginals: Sequence[Marginal], correlation: ArrayLike = 0.0) -> GaussianCopula:
    """Join any continuous SciPy distributions by a Gaussian copula.

    Parameters
    ----------
    marginals : sequence of distributions
        One per column, such as ``[scipy.stats.gamma(3), scipy.stats.t(5)]``.
    correlation : float or array_like of shape (d, d), default 0
        Correlation of the normal scores: one value for all pairs, or a matrix.
        0 makes the columns independent.

    Returns
    -------
    GaussianCopula
        With ``sample(n, rng)``, ``entropy`` and ``total_correlation``.
    """
    d = len(marginals)
    if d == 0:
        raise ValueError("a distribution needs at least one column")
    for column, law in enumerate(marginals):
        if not (hasattr(law, "pdf") and hasattr(law, "ppf")):
            raise TypeError(
                f"marginals[{column}] must be a continuous distribution "
                f"such as scipy.stats.gamma(3), not {law!r}"
            )
    matrix = np.array(correlation, dtype=np.float64)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(d, dtype=bool), 1.0, matrix)
    if matrix.shape != (d, d):
        raise ValueError(f"correlation must be a number or have shape {(d, d)}, not {matrix.shape}")
    if not (np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1.0)):
        raise ValueError("correlation must be finite and symmetric, with ones on the diagonal")
    if not np.linalg.eigvalsh(matrix)[0] > d * np.finfo(np.float64).eps:
        raise ValueError("correlation must be positive definite, or the entropy is not finite")
    return GaussianCopula(tuple(marginals), matrix)


def uniform(d: int = 1, correlation: ArrayLike = 0.0) -> GaussianCopula:
    """`d` columns uniform on (0, 1). See `copula` for `correlation`."""
    return copula([stats.uniform()] * d, correlation)


def beta(d: int = 1, correlation: ArrayLike = 0.0) -> GaussianCopula:
    """`d` Beta(3, 1) columns, with density 3x² on (0, 1). See `copula` for `correlation`."""
    # The same law as stats.beta(3, 1), with quantiles in closed form.
    return copula([stats.powerlaw(3)] * d, correlation)


def gaussian(d: int = 1, correlation: ArrayLike = 0.0) -> GaussianCopula:
    """`d` standard normal columns. See `copula` for `correlation`."""
    return copula([stats.norm()] * d, correlation)


def exponential(d: int = 1, correlation: ArrayLike = 0.0) -> GaussianCopula:
    """`d` exponential columns of mean 1. See `copula` for `correlation`."""
    return copula([stats.expon()] * d, correlation)
