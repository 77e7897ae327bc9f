"""The named entropy estimators from end to end, for Python and for compiled code alike."""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.classical.radii import box_of, radii_to_entropy, some_radii_to_entropy
from fastknn.estimators.classical.weights import weigh_copies
from fastknn.inputs.faults import (
    ALL_TRIMMED,
    INSEPARABLE,
    NONE,
    OUTSIDE_BOUNDS,
    TOO_FEW_DISTINCT,
    Fault,
    check_sample,
)
from fastknn.inputs.options import KNOWN, RAISE, SPREAD, TRIMMED, Options
from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.team import Team
from fastknn.numerics.arrays import (
    deviations,
    divide_columns,
    put_rows,
    ranges,
    rows_inside,
    take_rows,
    wrap,
)
from fastknn.numerics.averaging import mean_of
from fastknn.rows.grouping import Copies
from fastknn.rows.ties import Untied, as_it_is, first_tie, looks_tied, untie
from fastknn.search.grid import build_small_grid
from fastknn.search.index import (
    build_index,
    choose_metric,
    distances_by_lanes,
    in_row_order,
    kth_distances,
    radii_of,
    suits_lanes,
)
from fastknn.search.metric import Metric


class Outcome(NamedTuple):
    sample: Untied  # what was searched, and the fault if there is no value
    value: float
    local: Floats  # in row order, if asked for


@portable
def named_entropy(x: Floats, options: Options, with_local: bool) -> Outcome:
    sample = as_it_is(x, check(x, options))
    if sample.fault.code:
        return Outcome(sample, np.nan, np.empty(0))
    x = wrap(x, options.period)
    # Ties mostly show in the index, so the sample is tried as it is before any column is sorted.
    wary = options.ties == SPREAD
    while True:
        value, local = _estimate(x, sample.copies, options, wary, with_local)
        if not wary or len(local) and value != -np.inf:
            break
        sample, wary = without_ties(x, options), False
        if sample.fault.code:
            return Outcome(sample, np.nan, np.empty(0))
        x = sample.x
    if np.isnan(value) or value == -np.inf and options.ties == SPREAD:
        fault = Fault(ALL_TRIMMED if np.isnan(value) else INSEPARABLE, 0, 0.0)
        return Outcome(as_it_is(x, fault), np.nan, np.empty(0))
    return Outcome(sample, value, local)


@kernel
def value_or_nan(x: Floats, options: Options) -> float:
    return named_entropy(x, options, False).value


@parallel(grain=1)
def estimate_frames(
    start: int, stop: int, frames: Floats, options: Options, values: Floats
) -> None:
    for frame in range(start, stop):
        values[frame] = value_or_nan(frames[frame], options)


def is_small(x: Floats, options: Options) -> bool:
    """Whether the steps of `named_entropy` would cost Python about as much as the search."""
    plain = not options.rescale and options.ties != RAISE and options.support != TRIMMED
    return plain and x.shape[1] > 1 and suits_lanes(*x.shape)


@kernel
def small_entropy(team: Team, x: Floats, options: Options) -> float:
    """The usual way through `named_entropy`, in one call. Not finite if more has to be done.

    It leaves out whatever is rarely needed, which would double the wait for a first result.
    """
    if _check_values(x, options).code:
        return np.nan
    points = wrap(x, options.period)
    grid = build_small_grid(points)
    if options.ties == SPREAD and looks_tied(grid):
        return np.nan
    metric = choose_metric(points, options.p, options.period, 0)
    local = distances_by_lanes(team, grid, options.k, metric, 1).reshape(-1)
    radii_to_entropy(local, grid, options, 0.0)
    return mean_of(local)


@portable
def check(x: Floats, options: Options) -> Fault:
    fault = _check_values(x, options)
    return first_tie(x) if fault.code == NONE and options.ties == RAISE else fault


@portable
def _check_values(x: Floats, options: Options) -> Fault:
    fault = check_sample(x, options.k + 1)
    if fault.code == NONE and options.support == KNOWN:
        low, high = ranges(x)
        for column in range(x.shape[1]):
            if low[column] < options.low[column]:
                return Fault(OUTSIDE_BOUNDS, column, low[column])
            if high[column] > options.high[column]:
                return Fault(OUTSIDE_BOUNDS, column, high[column])
    return fault


@portable
def without_ties(x: Floats, options: Options) -> Untied:
    sample = untie(x, options.low, options.high, options.seed)
    if len(sample.x) <= options.k:
        return as_it_is(x, Fault(TOO_FEW_DISTINCT, 0, float(len(sample.x))))
    return Untied(sample.fault, wrap(sample.x, options.period), sample.copies, sample.spread)


@portable
def _estimate(
    x: Floats, copies: Copies, options: Options, wary: bool, with_local: bool
) -> tuple[float, Floats]:
    """The value and the local values; which are empty if `wary` and the sample looks tied."""
    log_scale = 0.0
    if options.rescale:
        scales = deviations(x, options.period)
        x, (options, log_scale) = divide_columns(x, scales), rescaled(options, scales)
    metric = choose_metric(x, options.p, options.period, 0)
    index = build_index(x, metric, with_local or len(copies.counts) > 0)
    if wary and looks_tied(index):
        return np.nan, np.empty(0)
    if options.support == TRIMMED:
        local = _trimmed(x, box_of(index), options, metric, log_scale)
        value = mean_of(local)
    else:
        local = kth_distances(index, options.k, metric)
        radii_to_entropy(local, index, options, log_scale)
        value = mean_of(local)
        local = in_row_order(index, local) if with_local or len(copies.counts) else local
    if len(copies.counts):
        local = weigh_copies(local, x, copies.counts, copies.groups, options.k, metric)
        value = mean_of(local)
    return value, local


@portable
def _trimmed(x: Floats, box: Floats, options: Options, metric: Metric, offset: float) -> Floats:
    """The rows that define the box are no fair draws from it: they leave the sample, as NaN."""
    rows = rows_inside(x, box, options.period)
    if len(rows) <= options.k:
        return np.full(len(x), np.nan)
    inside = take_rows(x, rows)
    local = radii_of(inside, options.k, metric)
    some_radii_to_entropy(local, inside, len(rows), box, options, offset)
    return put_rows(local, rows, len(x))


@kernel
def rescaled(options: Options, scales: Floats) -> tuple[Options, float]:
    low, high, period = options.low.copy(), options.high.copy(), options.period.copy()
    log_scale = 0.0
    for column in range(len(scales)):
        low[column] /= scales[column]
        high[column] /= scales[column]
        if len(period):
            period[column] /= scales[column]
        log_scale += np.log(scales[column])
    return Options(*(options[:5] + (low, high, period) + options[8:])), log_scale
