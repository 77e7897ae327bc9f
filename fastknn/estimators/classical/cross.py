"""Cross entropy: minus the log density of one sample, at the rows of another.

With s the distance from a query to its k-th neighbour among m points, and V the volume of the unit
ball, the local value is psi(m + 1) - psi(k) + log V + d log s.
"""

import numpy as np
from numpy.typing import NDArray

from fastknn.estimators.classical.clipped import Support, radii_to_clipped
from fastknn.estimators.classical.kl import radii_to_kl
from fastknn.jit.compiling import Floats
from fastknn.search.index import choose_metric, neighbors_among


def cross_entropies(
    queries: Floats,
    points: Floats,
    shared: NDArray[np.bool_],
    k: int,
    p: float,
    period: Floats,
) -> Floats:
    """A `shared` query is itself one of the points."""
    d, local = points.shape[1], np.empty(len(queries))
    metric = choose_metric(points, p, period, 0)
    for itself, rows in enumerate((~shared, shared)):
        if not rows.any():
            continue
        asked, others = queries[rows], len(points) - itself
        values = neighbors_among(points, asked, k + itself, metric, False)[0].reshape(-1)
        if len(period):
            support = Support(np.full(d, -np.inf), np.full(d, np.inf), period)
            radii_to_clipped(values, asked, others + 1, k, support, 0.0)
        else:
            radii_to_kl(values, others + 1, d, k, p, 0.0)
        local[rows] = values
    return local
