"""The published estimators of information, for Python and for compiled code alike."""

import numpy as np

from fastknn.estimators.classical.ksg import add_all_rows, first_ksg, second_ksg
from fastknn.estimators.classical.radii import radii_to_entropy
from fastknn.estimators.classical.result import Information, is_saturated, nears_ceiling
from fastknn.inputs.options import CLIPPED, KEEP, KSG2, WIDENED, Options
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.algebra import add_multiple
from fastknn.numerics.arrays import deviations
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, subspace
from fastknn.numerics.special import digamma
from fastknn.search.index import build_index, in_row_order, kth_distances


@portable
def named_information(columns: Columns, method: int, k: int, theiler: int) -> Information:
    """No block is empty. With given columns, both KSG methods are Frenzel and Pompe's."""
    if method >= CLIPPED:
        local = np.zeros(columns.values.shape[1])
        for first, last, sign in entropy_terms(columns):
            add_multiple(local, sign, subspace_entropies(columns, first, last, method, k, theiler))
        return Information(local, nears_ceiling(mean_of(local), len(local), k), 0.0)
    if method == KSG2 and columns.edges[-1] == len(columns.values):
        counted = second_ksg(columns, k, theiler)
    else:
        counted = first_ksg(columns, k, theiler)
    return Information(counted.local, is_saturated(counted, columns, k, theiler), 0.0)


@portable
def subspace_entropies(
    columns: Columns, first: int, last: int, method: int, k: int, theiler: int
) -> Floats:
    """The local entropies of columns `first` to `last` and the given ones, by CLIPPED or KL."""
    points, metric = subspace(columns, first, last, theiler)
    (n, d), period = points.shape, metric.period
    low, high = np.full(d, -np.inf), np.full(d, np.inf)
    options = Options(
        method, k, np.inf, 0, WIDENED, low, high, period, False, KEEP, False, 1, 0, 1.0
    )
    index = build_index(points, metric, k)
    entropies = kth_distances(index, k, metric)
    radii_to_entropy(entropies, index, options, -digamma(n))
    local: Floats = in_row_order(index, entropies)
    add_all_rows(local, 1.0, theiler)
    return local


@portable
def entropy_terms(columns: Columns) -> list[tuple[int, int, float]]:
    """The subspaces whose entropies sum to the information, each with its factor."""
    blocks, end = len(columns.edges) - 1, columns.edges[-1]
    terms = [(columns.edges[0], end, -1.0)]
    for block in range(blocks):
        terms.append((columns.edges[block], columns.edges[block + 1], 1.0))
    if end < len(columns.values):
        terms.append((end, end, 1.0 - blocks))
    return terms


@portable
def varying_columns(columns: Columns, edges: Integers, rescale: bool) -> Columns:
    """The columns that are not constant, at unit standard deviation if `rescale`."""
    values = columns.values
    scales = deviations(values.T, columns.period) if rescale else np.ones(len(values))
    return _scale(values, columns.ordered, columns.order, columns.period, edges, scales)


@kernel
def _scale(
    values: Floats,
    ordered: Floats,
    order: Integers,
    period: Floats,
    edges: Integers,
    scales: Floats,
) -> Columns:
    d, n = values.shape
    columns = Columns(np.empty((d, n)), np.empty((d, n)), order.copy(), period.copy(), edges.copy())
    kept = 0
    for column in range(d):
        if ordered[column, 0] == ordered[column, n - 1]:
            for edge in range(len(edges)):
                columns.edges[edge] -= edges[edge] > column
            continue
        scale = scales[column]
        for i in range(n):
            columns.values[kept, i] = values[column, i] / scale
        for i in range(n):
            columns.ordered[kept, i] = ordered[column, i] / scale
            columns.order[kept, i] = order[column, i]
        if len(period):
            columns.period[kept] = period[column] / scale
        kept += 1
    return Columns(
        columns[0][:kept], columns[1][:kept], columns[2][:kept], columns[3][:kept], columns.edges
    )
