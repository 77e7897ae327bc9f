"""Cross entropy: minus the log density of one sample, at the rows of another.

With s the distance from a query to its k-th neighbour among m points, and V the volume of the unit
ball, the local value is psi(m + 1) - psi(k) + log V + d log s.
"""

import numpy as np

from fastknn.estimators.classical.clipped import Support, radii_to_clipped
from fastknn.estimators.classical.entropy import named_entropy
from fastknn.estimators.classical.kl import radii_to_kl
from fastknn.inputs.options import KEEP, SPREAD, Options
from fastknn.jit.compiling import Floats
from fastknn.numerics.arrays import deviations
from fastknn.rows.diagnosis import Draws
from fastknn.rows.grouping import group_rows
from fastknn.search.index import choose_metric, neighbors_among


def cross_entropies(x: Floats, y: Floats, options: Options) -> Floats:
    if options.rescale:
        scales = deviations(np.concatenate([x, y]), options.period)
        scaled = cross_entropies(x / scales, y / scales, _in_units(options, scales))
        return scaled + np.log(scales).sum()
    (m, d), k, p, period = y.shape, options.k, options.p, options.period
    # A row that stands in both samples is one draw, and so no neighbour of itself.
    groups = group_rows(np.concatenate([x, y])).groups
    shared = np.isin(groups[: len(x)], groups[len(x) :]) & (options.ties == SPREAD)
    local, metric = np.empty(len(x)), choose_metric(y, p, period, 0)
    for itself, rows in enumerate((~shared, shared)):
        if not rows.any():
            continue
        values = neighbors_among(y, x[rows], k + itself, metric, False)[0].reshape(-1)
        if len(period):
            support = Support(np.full(d, -np.inf), np.full(d, np.inf), period)
            radii_to_clipped(values, x[rows], m - itself + 1, k, support, 0.0)
        else:
            radii_to_kl(values, m - itself + 1, d, k, p, 0.0)
        local[rows] = values
    return local


def classical_divergence(x: Floats, y: Floats, options: Options) -> Floats:
    """The local cross entropies less the local entropies, after one common rescaling."""
    if options.rescale:
        scales = deviations(_without_far_outliers(np.concatenate([x, y])), options.period)
        x, y, options = x / scales, y / scales, _in_units(options, scales)
    own, value = named_entropy(True, Draws(x, x, True), options._replace(ties=KEEP))
    if value == -np.inf:
        raise ValueError("x has more than k equal rows, which ties='keep' puts at no distance")
    return cross_entropies(x, y, options) - own


def _in_units(options: Options, scales: Floats) -> Options:
    period = options.period / scales if len(options.period) else options.period
    return options._replace(period=period, rescale=False)


def _without_far_outliers(x: Floats) -> Floats:
    """One wild value would set its column's scale, and so hide the column from the search."""
    low, high = np.quantile(x[:: max(1, len(x) // 5000)], [0.02, 0.98], axis=0)
    margin = np.where(high > low, high - low, np.inf)
    return np.clip(x, low - margin, high + margin)
