"""Mutual information, and the measures that are sums of it."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.driver import batch_shape, broadcast, report
from fastknn.api.named import information_frames
from fastknn.api.prepared import Subsample, estimate_information
from fastknn.estimators.classical.result import Information, total
from fastknn.estimators.variables import information
from fastknn.inputs.arguments import check_workers
from fastknn.inputs.data import Data, read_variables
from fastknn.inputs.options import AUTO, Options, information_options
from fastknn.jit.compiling import Floats
from fastknn.jit.workers import threads

_LEAST_FRAMES = 32  # fewer are not worth the wait for a kernel of their own
_LARGEST_FRAME = 4096  # rows; a larger frame keeps the threads busy by itself


def mutual_information(
    x: ArrayLike,
    y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    period: Any = None,
    rescale: bool | None = None,
    theiler: int = 0,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the mutual information I(X; Y), or I(X; Y | Z).

    Columns may be continuous, rounded, censored, binary, or labels such as text and pandas
    categoricals. None of that has to be declared.

    Parameters
    ----------
    x, y : array_like, shape (n,), (n, d) or (..., n, d)
        Rows are samples, paired by position. Leading axes are a batch, and broadcast.
    given : array_like, optional
        The variable Z to condition on.
    weights : array_like, shape (n,), optional
        One number for each row, not negative, as from importance sampling. Their scale does not
        matter.
    thin : int, optional
        The rows between independent draws of a series. ``"auto"`` and ``"fast"`` find it from the
        rows; for a named method it is 1.
    k : int
        Which neighbour's distance to use.
    method : {"auto", "fast", "ksg", "ksg2", "clipped", "kl"}
        ``"auto"`` fits the smooth part of the dependence and counts neighbours for the rest. It
        does not depend on units, and is by far the most accurate. ``"fast"`` fits only a line, for
        loops and compiled code. ``"ksg"`` and ``"ksg2"`` are the two estimators of [1]_; with
        `given`, both are that of [2]_. ``"clipped"`` and ``"kl"`` are
        H(X) + H(Y) - H(X, Y) by those methods of `entropy`.
    period : float or sequence, optional
        The length after which an axis wraps around: one for all, or one for each column of `x`,
        `y` and `given` in turn, with None where open.
    rescale : bool, optional
        For a named method: search with every column at unit standard deviation. On by default.
    theiler : int
        Rows i and j with ``abs(i - j) <= theiler`` are not neighbours.
    base : float, optional
        The base of the logarithm. By default e, for nats.
    ties : {"spread", "keep", "raise"}
        ``"spread"`` takes copied rows as weights and spreads tied values over their cells.
        ``"keep"`` applies a named formula as it is. ``"raise"`` refuses any value that repeats.
    nan_policy : {"raise", "omit"}
        ``"omit"`` leaves out the rows with a missing value in any variable.
    rng : int or numpy.random.Generator, optional
        For spreading ties and drawing by weight. By default, the same call gives the same bits.
    workers : int, optional
        The most threads to use. By default, Numba's thread count.
    full_output : bool
        Return an `Estimate`, with the standard error and the local values.

    Returns
    -------
    float, ndarray or Estimate
        Near 0, sampling noise can make it negative. It is exactly 0 if a variable is constant. The
        default method gives inf if a column is an exact linear function of the other variable.

    Warns
    -----
    UserWarning
        If the value nears the most that the rows can show, so that it is only a lower bound;
        or if the rows are a series that does not settle.

    References
    ----------
    .. [1] Kraskov, Stögbauer and Grassberger (2004).
    .. [2] Frenzel and Pompe (2007).

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    >>> round(mutual_information(x, x + noise, base=2), 1)
    0.5
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)
    variables = {"x": x, "y": y} if given is None else {"x": x, "y": y, "given": given}
    data = read_variables(variables, period, weights)
    known = None if full_output else _frames_in_parallel(data, options, workers)
    measure = partial(estimate_information, shared_information, options)
    return report(measure, [data], options, workers, full_output, known=known)


def shared_information(part: Subsample) -> Information:
    """Between the first two variables, given any others."""
    x, y, *given = part.variables
    return information([x, y], [column for z in given for column in z], part.options)


def _frames_in_parallel(data: Data, options: Options, workers: Any) -> Floats | None:
    """None if the frames are better taken one by one."""
    if options.method == AUTO or any(data.is_label) or data.weights:
        return None
    shape, n = batch_shape([data]), data.tables[0].values.shape[-2]
    if math.prod(shape) < _LEAST_FRAMES or n > _LARGEST_FRAME:
        return None
    joined = np.concatenate([broadcast(table, shape).values for table in data.tables], axis=-1)
    frames = np.ascontiguousarray(joined).reshape(-1, *joined.shape[-2:])
    edges, values = np.array([0, *(span.stop for span in data.spans()[:2])]), np.empty(len(frames))
    options = options._replace(period=data.period)
    with threads(check_workers(workers)):
        information_frames(0, len(frames), frames, edges, options, values)
    return values


def interaction_information(
    x1: ArrayLike,
    x2: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    period: Any = None,
    rescale: bool | None = None,
    theiler: int = 0,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate I(X1; Y) + I(X2; Y) - I(X1, X2; Y). The options are `mutual_information`'s.

    Returns
    -------
    float, ndarray or Estimate
        Negative if the pair says more about `y` together than apart, and positive if they overlap.

    Examples
    --------
    >>> a, b = np.random.default_rng(0).integers(2, size=(2, 10_000))
    >>> round(interaction_information(a, b, a ^ b, base=2), 2)
    -1.0
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)

    def formula(part: Subsample) -> Information:
        first, second, target = part.variables
        one, other, both = [
            information([inputs, target], [], part.options)
            for inputs in (first, second, first + second)
        ]
        if np.isinf(both.local[0]) and np.isinf(one.local[0]) != np.isinf(other.local[0]):
            # Once one input has determined y, the other adds nothing to it.
            return other if np.isinf(one.local[0]) else one
        if np.isinf(one.local[0]):
            return one
        return total([one, other, both._replace(local=-both.local)])

    data = read_variables({"x1": x1, "x2": x2, "y": y}, period, weights)
    measure = partial(estimate_information, formula, options)
    return report(measure, [data], options, workers, full_output)


def total_correlation(
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    period: Any = None,
    rescale: bool | None = None,
    theiler: int = 0,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
) -> Any:
    """Estimate the sum of the columns' entropies less their joint entropy.

    It is 0 if the columns are independent, and for two columns it is their mutual information. The
    options are `mutual_information`'s.

    Returns
    -------
    float, ndarray or Estimate

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(100_000, 3)).cumsum(axis=1)
    >>> round(total_correlation(x), 1)  # log(6) / 2
    0.9
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)

    def formula(part: Subsample) -> Information:
        blocks = [[column] for column in part.variables[0]]
        return information(blocks, [], part.options)

    data = read_variables({"x": x}, period, weights)
    measure = partial(estimate_information, formula, options)
    return report(measure, [data], options, workers, full_output)
