"""Read columns once, then estimate the information between any of them, again and again.

A variable is a list of columns, so `x + y` is the two taken jointly, and `x[:1]` is a part. Nothing
here is changed by an estimate, so variables may be shared among threads, and pickled.
"""

from collections.abc import Sequence

import numpy as np

from fastknn.estimators.adaptive.information.default import Column, default_information
from fastknn.estimators.adaptive.information.scores import score_column
from fastknn.estimators.classical.information import named_information, varying_columns
from fastknn.estimators.classical.result import Information
from fastknn.estimators.classical.strata import find_levels
from fastknn.inputs.options import AUTO, CLIPPED, KL, Options
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns, Shuffle, stack
from fastknn.rows.tallies import Tally, tally

Variable = Sequence[Column]
_LEAST_RECURRING = 0.5  # of a column's values


def read_columns(
    tied: Floats, spread: Columns, levels: Integers, is_label: Sequence[bool], options: Options
) -> list[Column]:
    """One `Column` for each column of a sample.

    `tied` holds the (n, d) values as they came, and `spread` the same with ties spread. Both are
    wrapped into the periods that `spread` carries. `levels` counts each column's values in `tied`.
    """
    n = len(tied)
    if options.method != AUTO:
        scaled = varying_columns(spread, np.zeros(1, np.int64), options.rescale)
        varying = map(scaled.column, range(len(scaled.values)))
    columns: list[Column] = []
    for j, count in enumerate(levels.tolist()):
        as_label = is_label[j] and options.method not in (CLIPPED, KL)
        labels, is_coarse = None, count * 2 * options.k < n
        distinct = tally(tied[:, j]) if count < n or as_label else None
        if distinct and (as_label or (options.method == AUTO and (is_coarse or _recurs(distinct)))):
            # By the tally, since values that only arithmetic set apart are one level.
            places = distinct.values.searchsorted(tied[:, j], "right")
            labels = find_levels(places, np.random.default_rng([options.seed, j]))
        if count == 1:
            columns.append(Column(Columns(spread.ordered[j], spread.ordered[j], spread.order[j])))
        elif options.method != AUTO:
            axis = next(varying)
            columns.append(Column(labels.axis if labels else axis))
        elif labels and as_label:
            columns.append(Column(labels.axis, None, labels))
        else:
            # Values that stand alone were not spread. With many levels, they are most rows.
            step = float(np.diff(distinct.values).min()) if distinct and not is_coarse else 0.0
            scored = score_column(spread.column(j), step)
            columns.append(Column(scored.axis, scored, labels))
    return columns


def information(blocks: Sequence[Variable], given: Variable, options: Options) -> Information:
    """The mutual information of two blocks, or the total correlation of single columns."""
    varying = [columns for block in blocks if (columns := [c for c in block if c.varies])]
    condition = [column for column in given if column.varies]
    if len(varying) < 2:
        return Information(np.zeros(len(blocks[0][0].axis.values)))
    if options.method == AUTO:
        return default_information(varying, condition, options.k, options.theiler)
    stacked = stack([[c.axis for c in block] for block in varying], [c.axis for c in condition])
    return named_information(stacked, options.method, options.k, options.theiler)


def shuffled(variable: Variable, rows: Integers) -> list[Column]:
    """The variable with its rows permuted, without sorting again. Row i is the old `rows[i]`."""
    inverse = np.empty(len(rows), np.int32)
    inverse[rows] = np.arange(len(rows), dtype=np.int32)
    return [column.shuffled(Shuffle(rows, inverse)) for column in variable]


def _recurs(distinct: Tally) -> bool:
    """Whether values repeat enough to be levels. One point mass among single values does not."""
    return bool(np.mean(distinct.counts > 1) >= _LEAST_RECURRING)
