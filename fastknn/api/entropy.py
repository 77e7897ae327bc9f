"""Differential entropy."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.driver import Local, Result, report
from fastknn.api.named import entropy_frames, plain_entropy
from fastknn.api.sample import read_sample
from fastknn.estimators.adaptive.degenerate import DependentColumns
from fastknn.estimators.adaptive.fast import fast_entropy
from fastknn.estimators.classical.entropy import is_small, named_entropy, small_entropy
from fastknn.estimators.mixed import default_entropy
from fastknn.inputs.arguments import check_workers
from fastknn.inputs.containers import check_alignment
from fastknn.inputs.data import Data, read_weights
from fastknn.inputs.faults import ALL_TRIMMED, Fault
from fastknn.inputs.labels import as_labelled_table
from fastknn.inputs.options import FAST, Options, entropy_options, is_adaptive
from fastknn.inputs.tables import as_table
from fastknn.jit.parallel import with_team
from fastknn.jit.workers import threads
from fastknn.rows.diagnosis import Draws

_FEW = 3500  # numbers; threads would spend longer passing them between cores
_FEW_FOR_FAST = 10_000  # likewise, and Python would spend longer between the steps
_LARGEST_FRAME = 100_000  # numbers; beyond, threads are better spent within each frame
_PEAK_COPIES = 10  # of the sample, for the default method


def entropy(
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    p: float = np.inf,
    bounds: Any = None,
    period: Any = None,
    rescale: bool | None = None,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the differential entropy of the law that the rows of `x` were drawn from.

    Parameters
    ----------
    x : array_like, shape (n,), (n, d) or (..., n, d)
        Rows are samples. Leading axes are a batch, with an estimate for each frame. The default
        method also takes labels, such as text, and gives their Shannon entropy.
    weights : array_like, shape (n,), optional
        One number for each row, not negative, as from importance sampling. Their scale does not
        matter.
    thin : int, optional
        The rows between independent draws of a series. ``"auto"`` and ``"fast"`` find it from the
        rows; for a named method it is 1.
    k : int
        Which neighbour's distance to use.
    method : {"auto", "fast", "clipped", "kl"}
        ``"kl"`` is the classical estimator [1]_, and ``"clipped"`` corrects it at the edges of the
        support [2]_. ``"auto"`` does not depend on units, and is by far the most accurate.
        ``"fast"`` is its first stage alone, for loops and compiled code.
    p : float
        The Minkowski norm, for ``"kl"`` only.
    bounds : None, "trim" or (low, high)
        The support. By default, the sample's box, slightly widened. ``"trim"`` takes the box as it
        is and leaves out the rows on its surface. Known limits are numbers or one per column,
        infinite where open.
    period : float or sequence, optional
        The length after which an axis wraps around: one for all, or one each with None where open.
    rescale : bool, optional
        For a named method: search with every column at unit standard deviation. The result is
        still in the units of `x`.
    base : float, optional
        The base of the logarithm. By default e, for nats.
    ties : {"spread", "keep", "raise"}
        ``"spread"`` takes copied rows as weights, spreads rounded values over their cells, and
        refuses point masses. ``"keep"`` applies a named formula as it is. ``"raise"`` refuses any
        value that repeats in its column.
    nan_policy : {"raise", "omit"}
        ``"omit"`` leaves out the rows with a missing value.
    rng : int or numpy.random.Generator, optional
        For spreading ties and drawing by weight. By default, the same call gives the same bits.
    workers : int, optional
        The most threads to use. By default, Numba's thread count.
    full_output : bool
        Return an `Estimate`, with the standard error and the local values.

    Returns
    -------
    float, ndarray or Estimate

    References
    ----------
    .. [1] Kozachenko and Leonenko (1987), in the form of Kraskov et al. (2004).
    .. [2] Charzyńska and Gambin (2016), Entropy 18(1):13.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(100_000, 2))
    >>> round(entropy(x), 1)  # log(2 pi e)
    2.8
    """
    if method == "auto":
        table, is_label = as_labelled_table(x, "x")
    else:
        table, is_label = as_table(x, "x", in_place=period is None), []
    values, d = table.values, table.values.shape[-1]
    options = entropy_options(
        d, k, method, p, bounds, period, rescale, base, ties, nan_policy, thin, rng
    )
    workers, known = check_workers(workers), None
    if method != "auto" and not full_output and weights is None:
        if values.ndim == 2 and options.method == FAST and values.size <= _FEW_FOR_FAST:
            with threads(workers):
                nats = plain_entropy(values, options)
            if math.isfinite(nats):
                return nats / options.unit
        elif values.ndim == 2 and is_small(values, options):
            nats = with_team(
                small_entropy, workers if values.size > _FEW else 1, values, options[:]
            )
            if math.isfinite(nats):
                return nats / options.unit
        elif values.ndim > 2 and math.prod(values.shape[-2:]) <= _LARGEST_FRAME:
            frames = values.reshape(-1, *values.shape[-2:])
            with threads(workers):
                entropy_frames(0, len(frames), frames, options, known := np.empty(len(frames)))
    if weights is not None:
        check_alignment({"x": x, "weights": weights})
    data = Data([table], is_label or [False] * d, options.period, read_weights(weights, table))
    measure = partial(estimate_entropy, options, bool(full_output))
    return report(measure, [data], options, workers, full_output, known=known)


def estimate_entropy(options: Options, with_local: bool, data: Data) -> Result:
    """The entropy of one frame."""
    peak = _PEAK_COPIES * is_adaptive(options.method)
    estimator = entropy_estimator(data, with_local)
    result = Result.of(*read_sample(data, options, estimator, peak_copies=peak))
    if math.isnan(result.mean.value):
        data.raise_fault(Fault(ALL_TRIMMED, 0, 0.0), None)
    return result


def entropy_estimator(data: Data, with_local: bool) -> Callable[[Draws, Options], Local]:
    def estimator(draws: Draws, options: Options) -> Local:
        if not is_adaptive(options.method):
            return Local(*named_entropy(with_local, draws, options))
        if options.method == FAST:
            local, mean = fast_entropy(draws, options)
            if not len(local) or not math.isnan(mean):  # else the default names the columns
                return Local(local, mean)
        with naming_columns(data):
            local, name, variance, bias = default_entropy(draws, data.is_label, options)
        return Local(local, None, name, variance, bias)

    return estimator


@contextmanager
def naming_columns(data: Data) -> Iterator[None]:
    """Word the error for columns that determine each other."""
    try:
        yield
    except DependentColumns as error:
        *others, last = map(data.describe, error.columns)
        raise ValueError(
            f"{', '.join(others)} and {last} determine each other, so the entropy is -inf: "
            "leave one of them out"
        ) from None
