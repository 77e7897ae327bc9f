"""A named estimate of information from end to end, for Python and for compiled code alike."""

import numpy as np

from fastknn.estimators.classical.information import (
    entropy_terms,
    named_information,
    varying_columns,
)
from fastknn.estimators.classical.weights import log_weights
from fastknn.inputs.faults import POINT_MASS, TOO_FEW_DISTINCT, Fault, check_sample, no_fault
from fastknn.inputs.options import CLIPPED, RAISE, SPREAD, Options
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.numerics.algebra import add_multiple
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, subspace
from fastknn.rows.grouping import Copies
from fastknn.rows.joint import Joint, sort_and_untie
from fastknn.rows.rounding import point_mass
from fastknn.rows.tallies import tally
from fastknn.rows.ties import first_tie

_FEW_COPIES = 0.005  # a share of the rows, too small for their weights to matter
_WEIGHT_NEIGHBORS = 8


@kernel
def value_and_flag(
    x: Floats, edges: Integers, period: Floats, options: Options
) -> tuple[float, bool]:
    """A whole estimate, or NaN for bad data; and whether it is only a lower bound.

    The variables stand side by side in `x`, cut at `edges` as in `Columns`.
    """
    if check(x, options).code:
        return np.nan, False
    sample = sort_and_untie(x, period, options.ties, options.seed)
    if check_untied(sample, options).code:
        return np.nan, False
    axes = varying_columns(sample.columns, edges, options.rescale)
    if not 0 < axes.edges[1] < axes.edges[2]:
        return 0.0, False
    local, lower_bound, _ = named_information(axes, options.method, options.k, options.theiler)
    if len(sample.copies.firsts):
        local = with_copies(local, axes, sample.copies, options.theiler)
    return mean_of(local), lower_bound


@parallel(grain=1)
def estimate_frames(
    start: int,
    stop: int,
    frames: Floats,
    edges: Integers,
    period: Floats,
    options: Options,
    results: Floats,
) -> None:
    for at in range(start, stop):
        results[at, 0], results[at, 1] = value_and_flag(frames[at], edges, period, options)


@portable
def check(x: Floats, options: Options) -> Fault:
    fault = check_sample(x, options.k + 1 + 2 * options.theiler)
    return first_tie(x) if not fault.code and options.ties == RAISE else fault


@portable
def check_untied(sample: Joint, options: Options) -> Fault:
    n, d = sample.tied.shape
    if n <= options.k + 2 * options.theiler:
        return Fault(TOO_FEW_DISTINCT, 0, float(n))
    if options.method >= CLIPPED and options.ties == SPREAD:
        for column in range(d):  # these methods need every entropy to be finite
            if sample.levels[column] < n:
                distinct = tally(sample.tied[:, column])
                at = point_mass(distinct.values, distinct.counts, n)
                if at >= 0:
                    return Fault(POINT_MASS, column, distinct.values[at])
    return no_fault()


@portable
def with_copies(local: Floats, axes: Columns, copies: Copies, theiler: int) -> Floats:
    """From the local values of the distinct rows, those of all rows.

    Each density in the formula is that of the distinct rows, times the number of copies nearby.
    """
    n, local = len(local), local.copy()
    if len(copies.groups) - n > _FEW_COPIES * n:
        k = min(_WEIGHT_NEIGHBORS, n - 1 - 2 * theiler)
        for first, last, sign in entropy_terms(axes):
            points, metric = subspace(axes, first, last, theiler)
            add_multiple(local, -sign, log_weights(points, copies.counts, k, metric))
    return local[copies.groups]
