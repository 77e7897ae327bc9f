"""Choose the rows that count, and check them. It works alike from Python and from compiled code."""

import numpy as np

from fastknn.inputs.faults import OUTSIDE_BOUNDS, TIED, Fault, check_sample, no_fault
from fastknn.inputs.options import KNOWN, RAISE, Options
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.arrays import ranges, take_rows
from fastknn.rows.tallies import tally


@portable
def select_rows(x: Floats, weights: Floats, omit: bool) -> tuple[Floats, Floats, Integers]:
    """Without the rows of weight 0, and if `omit`, those with a NaN; their weights; which they are.

    Weights are empty if they are all equal. Without weights or `omit`, so are the row numbers.
    """
    if not omit and not len(weights):
        return x, weights, np.empty(0, np.int64)
    rows, kept = _usable_rows(x, weights, omit)
    return (x if len(rows) == len(x) else take_rows(x, rows)), kept, rows


@kernel
def _usable_rows(x: Floats, weights: Floats, omit: bool) -> tuple[Integers, Floats]:
    rows, kept, count = np.empty(len(x), np.int64), np.empty(len(weights)), 0
    lightest, heaviest = np.inf, 0.0
    for i in range(len(x)):
        is_usable = not len(weights) or weights[i] > 0
        for axis in range(x.shape[1] * omit):
            is_usable &= not np.isnan(x[i, axis])
        rows[count] = i
        count += is_usable
        if is_usable and len(weights):
            lightest, heaviest = min(lightest, weights[i]), max(heaviest, weights[i])
    weighted = count if lightest < heaviest else 0
    for i in range(weighted):
        kept[i] = weights[rows[i]] / heaviest
    return rows[:count], kept[:weighted]


@portable
def check(x: Floats, options: Options) -> Fault:
    fault = check_values(x, options)
    return _first_tie(x) if not fault.code and options.ties == RAISE else fault


@portable
def check_values(x: Floats, options: Options) -> Fault:
    fault = check_sample(x, options.k + 1 + 2 * options.theiler)
    if not fault.code and options.support == KNOWN:
        low, high = ranges(x)
        for column in range(x.shape[1]):
            if low[column] < options.low[column]:
                return Fault(OUTSIDE_BOUNDS, column, low[column])
            if high[column] > options.high[column]:
                return Fault(OUTSIDE_BOUNDS, column, high[column])
    return fault


@portable
def _first_tie(x: Floats) -> Fault:
    for column in range(x.shape[1]):
        distinct = tally(x[:, column])
        if len(distinct.values) < len(x):
            return Fault(TIED, column, distinct.values[distinct.counts.argmax()])
    return no_fault()
