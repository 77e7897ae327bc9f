"""Conditional entropy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.entropy import entropy
from fastknn.api.prepared import Prepared, information, read_variables
from fastknn.api.reporting import report
from fastknn.estimators.classical.result import Information
from fastknn.inputs.arguments import one_of
from fastknn.inputs.options import ENTROPY_METHODS, information_options

_UPPER_BOUND = (
    "given determines x more finely than this many rows can resolve: the conditional entropy is an "
    "upper bound"
)


def conditional_entropy(
    x: ArrayLike,
    given: ArrayLike,
    *,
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
        Numbers, as for `entropy`.
    given : array_like
        The variable Z. It may hold labels.
    method : {"auto", "clipped", "kl"}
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
    one_of(method, "method", ENTROPY_METHODS)
    rescale = method == "auto" if rescale is None else rescale
    options = information_options(k, method, rescale, 0, base, ties, nan_policy, None, rng)
    data = read_variables({"x": x, "given": given}, period)
    width = data.tables[0].values.shape[-1]
    if any(data.is_label[:width]):
        raise TypeError(
            f"{data.describe(data.is_label.index(True))} holds labels, which have no differential "
            "entropy: pass real numbers"
        )

    def formula(sample: Prepared) -> Information:
        values, _, names = sample.data.tables[0]
        values = values if sample.rows is None else values[sample.rows]
        named = names is not None and len(set(names)) == width
        own = entropy(
            dict(zip(names or (), values.T, strict=True)) if named else values,  # type: ignore[arg-type]
            k=k,
            method=method,
            period=data.period[:width] if len(data.period) else None,
            rescale=rescale,
            ties=ties,
            rng=options.seed,
            full_output=True,
        )
        shared = information(sample.variables, [], options, sample.copies)
        return shared._replace(local=np.asarray(own.local - shared.local))

    return report(data, formula, options, base, nan_policy, workers, full_output, _UPPER_BOUND)
