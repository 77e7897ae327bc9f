"""The published estimators of entropy, for Python and for compiled code alike."""

from typing import Any

import numpy as np

from fastknn.estimators.classical.radii import box_of, radii_to_entropy, some_radii_to_entropy
from fastknn.inputs.options import RAISE, SPREAD, TRIMMED, Options
from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.jit.deferring import deferred
from fastknn.jit.team import Team
from fastknn.numerics.arrays import (
    deviations,
    divide_columns,
    put_rows,
    rows_inside,
    take_rows,
    wrap,
)
from fastknn.numerics.averaging import mean_of
from fastknn.rows.diagnosis import Draws, is_plainly_tied, looks_tied
from fastknn.rows.selection import check_values
from fastknn.search.index import (
    build_index,
    choose_metric,
    distances_by_walks,
    grid_for,
    in_row_order,
    kth_distances,
    radii_of,
    suits_one_call,
)
from fastknn.search.metric import Metric


@portable
def named_entropy(in_order: bool, draws: Draws, options: Options) -> tuple[Floats, float]:
    """The local values and their mean; or no values, if ties are in the way.

    Unless the values are wanted `in_order` of the rows, they come as the search leaves them.
    """
    x, log_scale = draws.x, 0.0
    if not draws.is_examined and is_plainly_tied(x):
        return np.empty(0), np.nan
    if options.rescale:
        scales = deviations(x, options.period)
        x, (options, log_scale) = divide_columns(x, scales), rescaled(options, scales)
    metric = choose_metric(x, options.p, options.period, 0)
    in_order = in_order or draws.is_examined  # it may be one of several subsamples
    index = build_index(x, metric, options.k, in_order)
    if not draws.is_examined and looks_tied(index):
        return np.empty(0), np.nan
    if options.support == TRIMMED:
        local = _trimmed(x, box_of(index), options, metric, log_scale)
        value = mean_of(local)
    else:
        local = kth_distances(index, options.k, metric)
        radii_to_entropy(local, index, options, log_scale)
        value = mean_of(local)
        local = in_row_order(index, local) if in_order else local
    return (local[:0] if value == -np.inf and options.ties == SPREAD else local), value


def is_small(x: Floats, options: Options) -> bool:
    """Whether the steps of an estimate would cost Python about as much as the search."""
    plain = not options.rescale and options.ties != RAISE and options.support != TRIMMED
    return plain and options.thin == 1 and x.shape[1] > 1 and suits_one_call(*x.shape)


@kernel
def small_entropy(team: Team, x: Floats, fields: Any) -> float:
    """The usual way from a sample to its entropy, in one call. Not finite if more has to be done.

    It leaves out whatever is rarely needed, which would double the wait for a first result.
    The options come as plain `fields`, which Numba recognises sooner.
    """
    options = Options(*fields)
    if check_values(x, options).code:
        return np.nan
    points = wrap(x, options.period)
    metric = choose_metric(points, options.p, options.period, 0)
    grid = grid_for(points, metric, options.k, team)
    if options.ties == SPREAD and looks_tied(grid):
        return np.nan
    local = distances_by_walks(team, grid, options.k, metric, 1).reshape(-1)
    radii_to_entropy(local, grid, options, 0.0)
    return mean_of(local)


@deferred(like=np.empty(0))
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
