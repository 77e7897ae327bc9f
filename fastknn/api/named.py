"""All methods but the default, wholly in compiled code, for `@njit` callers and for batches.

Bad data gives NaN. Python then takes the frame again, to word the error.
"""

from typing import Any

import numpy as np

from fastknn.estimators.adaptive.fast import fast_entropy
from fastknn.estimators.adaptive.fast_information import fast_information
from fastknn.estimators.classical.entropy import named_entropy
from fastknn.estimators.classical.information import named_information, varying_columns
from fastknn.estimators.classical.result import Information
from fastknn.inputs.faults import no_fault
from fastknn.inputs.options import FAST, RAISE, SPREAD, Options, with_thin
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.deferring import deferred
from fastknn.jit.parallel import parallel
from fastknn.numerics.arrays import wrap
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, count_levels, sort_columns
from fastknn.rows.diagnosis import Draws, as_it_is, is_plainly_tied
from fastknn.rows.selection import check, check_values, select_rows
from fastknn.rows.series import find_memory, serial_lag
from fastknn.rows.strands import Estimator, apply_estimator, pool


@kernel
def entropy_or_nan(x: Floats, weights: Floats, options: Options) -> float:
    is_done, value = _plain_value(_entropy, False, x, weights, options)
    return value if is_done else _any_entropy(x, weights, options)


@kernel
def plain_entropy(x: Floats, options: Options) -> float:
    """NaN unless the rows can be taken as they are."""
    return _plain_value(_entropy, False, x, np.empty(0), options)[1]


@kernel
def information_or_nan(
    x: Floats, weights: Floats, edges: Integers, options: Options, is_bound: Integers
) -> float:
    """The variables stand side by side in `x`, cut at `edges` as in `Columns`.

    `is_bound[0]` is set if the value is only a lower bound.
    """
    is_done, value = _plain_value(_information, (edges, is_bound), x, weights, options)
    return value if is_done else _any_information(x, weights, (edges, is_bound), options)


@parallel(grain=1)
def entropy_frames(start: int, stop: int, frames: Floats, options: Options, out: Floats) -> None:
    """A series is left as NaN too, since it may need a warning."""
    for at in range(start, stop):
        is_series = _may_be_series(frames[at], options)
        out[at] = np.nan if is_series else entropy_or_nan(frames[at], np.empty(0), options)


@parallel(grain=1)
def information_frames(
    start: int, stop: int, frames: Floats, edges: Integers, options: Options, out: Floats
) -> None:
    """A lower bound or a series is left as NaN too, since it may need a warning."""
    for at in range(start, stop):
        is_bound, out[at] = np.zeros(1, np.int64), np.nan
        if not _may_be_series(frames[at], options):
            value = information_or_nan(frames[at], np.empty(0), edges, options, is_bound)
            out[at] = np.nan if is_bound[0] else value


@portable
def sorted_unless_tied(draws: Draws, options: Options) -> Columns:
    """No columns, if there are ties that have not been examined."""
    rows = 2 if not draws.is_examined and is_plainly_tied(draws.x) else len(draws.x)
    columns = sort_columns(draws.x[:rows].T.copy(), options.period)
    kept = len(columns.values)
    for count in count_levels(columns.ordered):
        kept *= draws.is_examined or count == len(draws.x)
    return Columns(
        columns.values[:kept], columns.ordered, columns.order, columns.period, columns.edges
    )


@portable
def _entropy(with_local: bool, draws: Draws, options: Options) -> tuple[Floats, float]:
    if options.method == FAST:
        return _fast_entropy(draws, options)
    return _named_entropy(with_local, draws, options)


@portable
def _information(
    context: tuple[Integers, Integers], draws: Draws, options: Options
) -> tuple[Floats, float]:
    (edges, is_bound), columns = context, sorted_unless_tied(draws, options)
    if not len(columns.values):
        return np.empty(0), np.nan
    columns = varying_columns(columns, edges, options.rescale)
    if not 0 < columns.edges[1] < columns.edges[2]:
        return np.zeros(len(draws.x)), 0.0
    if options.method == FAST:
        found = _fast_information(columns, options.k, options.theiler)
    else:
        found = named_information(columns, options.method, options.k, options.theiler)
    is_bound[0] |= found.lower_bound
    return found.local, mean_of(found.local)


@portable
def _plain_value(
    estimator: Estimator, context: Any, x: Floats, weights: Floats, options: Options
) -> tuple[bool, float]:
    """Whether the rows can be taken as they are, and if so `_value`, which is slow to compile."""
    if len(weights) or options.thin > 1 or options.ties == RAISE:
        return False, np.nan
    if check_values(x, options).code:
        return not options.omit, np.nan
    if _may_be_series(x, options):
        return False, np.nan
    draws = as_it_is(wrap(x, options.period), no_fault(), options.ties != SPREAD).distinct
    local, value = estimator(context, draws, options)
    return len(local) > 0, value


@portable
def _may_be_series(x: Floats, options: Options) -> bool:
    return options.thin == 0 and _serial_lag(x, options.period) > 0


@deferred(like=0)
def _serial_lag(x: Floats, period: Floats) -> int:
    return serial_lag(wrap(x, period))


@deferred(like=0)
def _step(x: Floats, period: Floats) -> int:
    return find_memory(wrap(x, period)).step


@deferred(like=(np.empty(0), 0.0))
def _named_entropy(with_local: bool, draws: Draws, options: Options) -> tuple[Floats, float]:
    return named_entropy(with_local, draws, options)


@deferred(like=(np.empty(0), 0.0))
def _fast_entropy(draws: Draws, options: Options) -> tuple[Floats, float]:
    return fast_entropy(draws, options)


@deferred(like=Information(np.empty(0)))
def _fast_information(columns: Columns, k: int, theiler: int) -> Information:
    return fast_information(columns, k, theiler)


@deferred(like=0.0)
def _any_entropy(x: Floats, weights: Floats, options: Options) -> float:
    return _value(_entropy, False, x, weights, options)


@deferred(like=0.0)
def _any_information(x: Floats, weights: Floats, context: Any, options: Options) -> float:
    return _value(_information, context, x, weights, options)


@portable
def _value(
    estimator: Estimator, context: Any, x: Floats, weights: Floats, options: Options
) -> float:
    x, weights, _ = select_rows(x, weights, options.omit)
    if check(x, options).code:
        return np.nan
    options = with_thin(options, options.thin or _step(x, options.period))
    is_label = np.zeros(x.shape[1], np.bool_)
    reading, results = apply_estimator(estimator, context, x, is_label, weights, options)
    if reading.diagnosis.fault.code:
        return np.nan
    if not len(reading.strands):
        return results[0][1]
    return pool(reading.strands, [result[0] for result in results], len(x))[0]
