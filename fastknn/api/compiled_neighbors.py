"""The search inside users' `@njit` code: serial, with NaN for bad input.

Users' disk caches call the kernels here by name, so keep their names and arguments.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from fastknn.api.jit_arguments import as_matrix, constant, is_valid, or_else, periods
from fastknn.api.neighbors import neighbor_distances
from fastknn.inputs.faults import check_sample
from fastknn.jit.compiling import Floats, kernel
from fastknn.numerics.arrays import wrap
from fastknn.search.index import choose_metric, neighbors_among, radii_of


@overload(neighbor_distances, strict=False)
def _neighbor_distances(x: Any, k: Any = 4, **given: Any) -> Any:
    separate = constant(given.get("queries")) is not None

    def implementation(x, k=4, queries=None, p=np.inf, period=None, theiler=0, workers=None):  # type: ignore[no-untyped-def]
        sample = as_matrix(x)
        asked, period_of = as_matrix(or_else(queries, sample)), periods(period, sample.shape[1])
        return compiled_distances(sample, k, asked, separate, float(p), period_of, theiler)

    return implementation


@kernel
def compiled_distances(
    x: Floats, k: int, queries: Floats, separate: bool, p: float, period: Floats, theiler: int
) -> Floats:
    valid = k >= 1 and p >= 1 and theiler >= 0 and is_valid(period) and x.shape[1] > 0
    if separate:
        valid = valid and not theiler and queries.shape[1] == x.shape[1]
        valid = valid and not check_sample(queries, 1).code
    if not valid or check_sample(x, k if separate else k + 1 + 2 * theiler).code:
        return np.full(len(queries), np.nan)
    points = wrap(x, period)
    metric = choose_metric(points, p, period, theiler)
    if separate:
        return neighbors_among(points, wrap(queries, period), k, metric, False)[0].reshape(-1)
    return radii_of(points, k, metric)
