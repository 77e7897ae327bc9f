"""Conditional entropy."""

import math
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from fastknn.api.driver import Result, report
from fastknn.api.entropy import estimate_entropy
from fastknn.api.information import shared_information
from fastknn.api.prepared import Subsample, estimate_information
from fastknn.estimators.classical.result import Information
from fastknn.inputs.data import Data, read_variables
from fastknn.inputs.options import AUTO, Options, entropy_options
from fastknn.search.index import OPEN

_UPPER_BOUND = (
    "given determines x more finely than this many rows can resolve: the conditional entropy is an "
    "upper bound"
)


def conditional_entropy(
    x: ArrayLike,
    given: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    period: Any = None,
    rescale: bool | None = None,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the differential entropy H(X | Z), as H(X) - I(X; Z).

    The options not listed here are `mutual_information`'s.

    Parameters
    ----------
    x : array_like, shape (n,), (n, d) or (..., n, d)
        As for `entropy`.
    given : array_like
        The variable Z. It may hold labels.
    method : {"auto", "fast", "clipped", "kl"}
        With a named method, the result is H(X, Z) - H(Z).
    rescale : bool, optional
        For a named method: search with every column at unit standard deviation. Off by default.

    Returns
    -------
    float, ndarray or Estimate

    Examples
    --------
    >>> z, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    >>> round(conditional_entropy(z + noise, z), 1)  # that of the noise
    1.4
    """
    data = read_variables({"x": x, "given": given}, period, weights)
    width = data.tables[0].values.shape[-1]
    own_period = data.period[:width] if len(data.period) else None
    options = entropy_options(
        width, k, method, math.inf, None, own_period, rescale, base, ties, nan_policy, thin, rng
    )
    if options.method != AUTO:
        data.refuse_labels("pass real numbers, or use the default method", width)
    return report(partial(_estimate, options), [data], options, workers, full_output)


def _estimate(options: Options, data: Data) -> Result:
    width = len(options.low)

    def formula(part: Subsample) -> Information:
        table = data.tables[0]._replace(values=part.draws.tied[:, :width])
        x = Data([table], data.is_label[:width], options.period)
        own = estimate_entropy(options._replace(thin=1), True, x)
        shared = shared_information(part)
        return shared._replace(local=own.mean.local - shared.local, bias=own.bias + shared.bias)

    unbounded = options._replace(low=OPEN, high=OPEN)  # they have a value for the columns of x only
    return estimate_information(formula, unbounded, data, _UPPER_BOUND)._replace(
        bias_direction="high"
    )
