"""Differential entropy."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.auto_entropy import default_entropy
from fastknn.api.estimate import Estimate, stack, standard_error, tie_notes, with_gaps
from fastknn.api.named_entropy import estimate_frames, is_small, named_entropy, small_entropy
from fastknn.inputs import arguments
from fastknn.inputs.faults import raise_fault
from fastknn.inputs.options import Options, entropy_options
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.parallel import threads, with_team
from fastknn.numerics.arrays import complete_rows, take_rows
from fastknn.numerics.averaging import mean_of

_FEW = 2000  # numbers; threads would spend longer passing them between cores
_LARGEST_FRAME = 100_000  # numbers; beyond, threads are better spent within each frame


def entropy(
    x: ArrayLike,
    *,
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
        Rows are samples. Leading axes are a batch, with an estimate for each frame.
    k : int
        Which neighbour's distance to use.
    method : {"auto", "clipped", "kl"}
        ``"kl"`` is the classical estimator [1]_, and ``"clipped"`` corrects it at the edges of the
        support [2]_. ``"auto"`` does not depend on units, and is by far the most accurate.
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
        For spreading ties. By default, the same call gives the same bits.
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
    table = as_table(x, "x", in_place=method != "auto" and period is None)
    options = entropy_options(
        table.values.shape[-1],
        k,
        method,
        p,
        bounds,
        period,
        rescale,
        base,
        ties,
        nan_policy,
        None,
        rng,
    )
    omit = options.omit
    unit = options.unit
    workers = arguments.check_workers(workers)
    values, plain = table.values, method != "auto" and not full_output
    if plain and values.ndim == 2 and is_small(values, options):
        nats = with_team(small_entropy, workers if values.size > _FEW else 1, values, options)
        if math.isfinite(nats):
            return nats / unit

    def estimate(table: Table) -> Any:
        return _estimate(table, method, options, omit, unit, full_output)

    with threads(workers):
        if values.ndim == 2:
            return estimate(table)
        shape = values.shape[:-2]
        if full_output:
            return stack([estimate(table.frame(at)) for at in np.ndindex(shape)], shape)
        results = np.full(shape, np.nan)
        if plain and math.prod(values.shape[-2:]) <= _LARGEST_FRAME:
            frames = values.reshape(-1, *values.shape[-2:])
            estimate_frames(0, len(frames), frames, options, results.reshape(-1))
            results /= unit
        # Frames that a kernel could not answer need an error, or their missing values left out.
        for at in map(tuple, np.argwhere(np.isnan(results))):
            results[at] = estimate(table.frame(at))
        return results


def _estimate(
    whole: Table, method: str, options: Options, omit: bool, unit: float, full: bool
) -> Any:
    n, table = len(whole.values), whole
    rows = complete_rows(whole.values) if omit else None
    if rows is not None and len(rows) < n:
        table = whole.without_missing(take_rows(whole.values, rows))
    if method == "auto":
        sample, (local, description, variance) = default_entropy(table, options)
        value, method = mean_of(local), f"auto: {description}"
    else:
        (sample, value, local), variance = named_entropy(table.values, options, bool(full)), 0.0
        raise_fault(sample.fault, table)
    if not full:
        return value / unit
    stderr = standard_error(local, sample.copies.groups)
    stderr = math.sqrt(max(stderr**2 + variance, stderr**2 / 3))
    used = int(np.count_nonzero(~np.isnan(local)))
    notes = tuple(tie_notes(whole, len(table.values), sample))
    return Estimate(
        value / unit, stderr / abs(unit), with_gaps(local / unit, rows, n), method, used, notes
    )
