"""The named estimators of information, for Python and for compiled code alike."""

import numpy as np

from fastknn.api.named_entropy import radii_to_entropy
from fastknn.estimators.classical.axes import Axes, subspace
from fastknn.estimators.classical.ksg import add_all_rows, first_ksg, second_ksg
from fastknn.estimators.classical.result import Information, is_saturated, nears_ceiling
from fastknn.estimators.classical.weights import log_weights
from fastknn.inputs.faults import POINT_MASS, TOO_FEW_DISTINCT, Fault, check_sample, no_fault
from fastknn.inputs.options import CLIPPED, KEEP, KSG2, RAISE, SPREAD, WIDENED, Options
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.numerics.algebra import add_multiple
from fastknn.numerics.arrays import deviations
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.special import digamma
from fastknn.rows.grouping import Copies
from fastknn.rows.joint import Joint, sort_and_untie
from fastknn.rows.rounding import point_mass
from fastknn.rows.tallies import tally
from fastknn.rows.ties import first_tie
from fastknn.search.index import build_index, in_row_order, kth_distances

_FEW_COPIES = 0.005  # a share of the rows, too small for their weights to matter
_WEIGHT_NEIGHBORS = 8


@kernel
def value_and_flag(
    x: Floats, edges: Integers, period: Floats, options: Options
) -> tuple[float, bool]:
    """A whole estimate, or NaN for bad data; and whether it is only a lower bound.

    The variables stand side by side in `x`, cut at `edges` as in `Axes`.
    """
    if check(x, options).code:
        return np.nan, False
    sample = sort_and_untie(x, period, options.ties, options.seed)
    if check_untied(sample, options).code:
        return np.nan, False
    axes = scaled_axes(sample, period, edges, options.rescale)
    if not 0 < axes.edges[1] < axes.edges[2]:
        return 0.0, False
    local, lower_bound = named_information(axes, options.method, options.k, options.theiler)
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
    n, d = sample.x.shape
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
def scaled_axes(sample: Joint, period: Floats, edges: Integers, rescale: bool) -> Axes:
    """The columns that are not constant, at unit standard deviation if `rescale`."""
    scales = deviations(sample.x, period) if rescale else np.ones(len(sample.levels))
    return _scale(sample.x, sample.ordered, sample.order, period, edges, scales)


@kernel
def _scale(
    x: Floats, ordered: Floats, order: Integers, period: Floats, edges: Integers, scales: Floats
) -> Axes:
    n, d = x.shape
    axes = Axes(np.empty((d, n)), np.empty((d, n)), order.copy(), period.copy(), edges.copy())
    kept = 0
    for column in range(d):
        if ordered[column, 0] == ordered[column, n - 1]:
            for edge in range(len(edges)):
                axes.edges[edge] -= edges[edge] > column
            continue
        scale = scales[column]
        for i in range(n):
            axes.values[kept, i] = x[i, column] / scale
        for i in range(n):
            axes.ordered[kept, i] = ordered[column, i] / scale
            axes.order[kept, i] = order[column, i]
        if len(period):
            axes.period[kept] = period[column] / scale
        kept += 1
    return Axes(axes[0][:kept], axes[1][:kept], axes[2][:kept], axes[3][:kept], axes.edges)


@portable
def named_information(axes: Axes, method: int, k: int, theiler: int) -> Information:
    """No block is empty. With given columns, both KSG methods are Frenzel and Pompe's."""
    if method >= CLIPPED:
        local = np.zeros(axes.values.shape[1])
        for first, last, sign in _terms(axes):
            add_multiple(local, sign, subspace_entropies(axes, first, last, method, k, theiler))
        return Information(local, nears_ceiling(mean_of(local), len(local), k))
    if method == KSG2 and axes.edges[-1] == len(axes.values):
        counted = second_ksg(axes, k, theiler)
    else:
        counted = first_ksg(axes, k, theiler)
    return Information(counted.local, is_saturated(counted, axes, k, theiler))


@portable
def with_copies(local: Floats, axes: Axes, copies: Copies, theiler: int) -> Floats:
    """From the local values of the distinct rows, those of all rows.

    Each density in the formula is that of the distinct rows, times the number of copies nearby.
    """
    n, local = len(local), local.copy()
    if len(copies.groups) - n > _FEW_COPIES * n:
        k = min(_WEIGHT_NEIGHBORS, n - 1 - 2 * theiler)
        for first, last, sign in _terms(axes):
            points, metric = subspace(axes, first, last, theiler)
            add_multiple(local, -sign, log_weights(points, copies.counts, k, metric))
    return local[copies.groups]


@portable
def subspace_entropies(
    axes: Axes, first: int, last: int, method: int, k: int, theiler: int
) -> Floats:
    """The local entropies of columns `first` to `last` and the given ones, by CLIPPED or KL."""
    points, metric = subspace(axes, first, last, theiler)
    (n, d), period = points.shape, metric.period
    low, high = np.full(d, -np.inf), np.full(d, np.inf)
    options = Options(
        method, k, np.inf, 0, WIDENED, low, high, period, False, KEEP, False, 1, 0, 1.0
    )
    index = build_index(points, metric)
    entropies = kth_distances(index, k, metric)
    radii_to_entropy(entropies, index, options, -digamma(n))
    local: Floats = in_row_order(index, entropies)
    add_all_rows(local, 1.0, theiler)
    return local


@portable
def _terms(axes: Axes) -> list[tuple[int, int, float]]:
    """The subspaces whose entropies sum to the information, each with its factor."""
    blocks, end = len(axes.edges) - 1, axes.edges[-1]
    terms = [(axes.edges[0], end, -1.0)]
    for block in range(blocks):
        terms.append((axes.edges[block], axes.edges[block + 1], 1.0))
    if end < len(axes.values):
        terms.append((end, end, 1.0 - blocks))
    return terms
