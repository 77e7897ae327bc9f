"""A whole search of a kept grid in one kernel, with NaN and −1 for bad input.

Compiled code always uses these, and Python does when its overhead would exceed the search. There
are `m` answers: one for each query, or with no queries, for each row of the sample.
"""

import numpy as np

from fastknn.inputs.faults import check_sample
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.arrays import wrap
from fastknn.search.kept import Kept, find_counts, find_neighbors


@kernel
def neighbors_or_nan(
    kept: Kept, queries: Floats, m: int, k: int, p: float, theiler: int, every: bool
) -> tuple[Floats, Integers]:
    n = kept.grid.size
    enough = 1 <= k <= n and (len(queries) > 0 or theiler <= (n - k - 1) // 2)
    if enough and p >= 1 and _can_ask(kept, queries, m, theiler):
        return find_neighbors(kept, wrap(queries, kept.period), k, p, theiler, every)
    shape = m, max(k, 0) if every else 1
    return np.full(shape, np.nan), np.full(shape, -1)


@kernel
def counts_or_minus_one(
    kept: Kept, queries: Floats, m: int, radii: Floats, strict: bool, theiler: int
) -> Integers:
    valid = len(radii) == m and _can_ask(kept, queries, m, theiler)
    for radius in radii:
        valid = valid and radius >= 0
    if not valid:
        return np.full(m, -1)
    window = min(theiler, kept.grid.size)
    return find_counts(kept, wrap(queries, kept.period), radii, strict, window)


@portable
def _can_ask(kept: Kept, queries: Floats, m: int, theiler: int) -> bool:
    if not m or np.isnan(kept.safe_power) or theiler < 0:
        return False
    fitting = queries.shape[1] == kept.grid.points.shape[1] and not theiler
    return not len(queries) or fitting and not check_sample(queries, 1).code
