"""The mean of local values, to the same bits from Python and from compiled code."""

import numpy as np

from fastknn.jit.compiling import Floats, kernel
from fastknn.jit.memory import load, store
from fastknn.jit.vectors import LANES, full_vector, where


@kernel
def mean_of(local: Floats) -> float:
    """Leaves NaN out, and gives NaN if nothing is left."""
    whole = len(local) // LANES * LANES
    totals, counts = full_vector(0.0), full_vector(0.0)
    for i in range(0, whole, LANES):
        values = load(local, i)
        known = values == values
        totals, counts = where(known, totals + values, totals), where(known, counts + 1.0, counts)
    lanes = np.empty(2 * LANES)
    store(lanes, 0, totals)
    store(lanes, LANES, counts)
    total = count = 0.0
    for lane in range(LANES):
        total, count = total + lanes[lane], count + lanes[LANES + lane]
    for i in range(whole, len(local)):
        if not np.isnan(local[i]):
            total, count = total + local[i], count + 1
    return total / count
