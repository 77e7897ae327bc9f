"""Read columns once, then estimate the information between any of them, again and again.

A variable is a list of columns, so `x + y` is the two taken jointly, and `x[:1]` is a part. Nothing
here is changed by an estimate, so variables may be shared among threads, and pickled.
"""

from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from fastknn.estimators.adaptive.fast_information import fast_information
from fastknn.estimators.adaptive.information.correlation import (
    default_total_correlation,
    shannon_entropy,
)
from fastknn.estimators.adaptive.information.default import default_information
from fastknn.estimators.adaptive.information.reading import FEW_LEVELS, Column
from fastknn.estimators.adaptive.information.scores import score_column, with_ties
from fastknn.estimators.classical.information import named_information, varying_columns
from fastknn.estimators.classical.result import Information
from fastknn.estimators.classical.strata import find_levels
from fastknn.inputs.options import AUTO, CLIPPED, FAST, KL, KSG, Options
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns, Shuffle, stack
from fastknn.rows.tallies import tally

Variable = Sequence[Column]
_MOST_SINGLE = 1 / 3  # of the rows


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
    seen: Counter[int] = Counter()
    for j, count in enumerate(levels.tolist()):
        if count == 1:
            columns.append(Column(Columns(spread.ordered[j], spread.ordered[j], spread.order[j])))
            continue
        axis = spread.column(j) if options.method == AUTO else next(varying)
        if is_label[j] and options.method not in (CLIPPED, KL):
            labels = find_levels(tied[:, j].astype(np.int64))
            content = crc32(labels.codes.tobytes(), options.seed % 2**32)
            seen[content] += 1  # equal columns must not share their noise
            axis = labels.axis(content + seen[content])
            columns.append(Column(axis, None, labels))
        elif options.method != AUTO:
            columns.append(Column(axis))
        else:
            columns.append(_read_numbers(axis, tied[:, j] if count < n else None, options.k))
    return columns


def information(blocks: Sequence[Variable], given: Variable, options: Options) -> Information:
    """The mutual information of two blocks, or the total correlation of single columns."""
    varying = [columns for block in blocks if (columns := [c for c in block if c.varies])]
    condition = [column for column in given if column.varies]
    if len(varying) < 2:
        return Information(np.zeros(len(blocks[0][0].axis.values)))
    if options.method == AUTO and len(varying) == 2:
        return default_information(varying[0], varying[1], condition, options.k, options.theiler)
    if options.method == AUTO:
        return default_total_correlation(sum(varying, []), options.k, options.theiler)
    stacked = stack([[c.axis for c in block] for block in varying], [c.axis for c in condition])
    has_labels = any(column.levels for block in (*varying, condition) for column in block)
    if options.method == FAST and not has_labels:
        return fast_information(stacked, options.k, options.theiler)
    method = KSG if options.method == FAST else options.method  # labels have no line to fit
    return named_information(stacked, method, options.k, options.theiler)


def discrete_entropy(values: Floats, options: Options) -> tuple[Floats, float]:
    """The local Shannon entropies of (n, d) labels or numbers, and the rough size of the bias."""
    levels = [find_levels(np.unique(column, return_inverse=True)[1]) for column in values.T]
    return shannon_entropy(levels, options.k)


def shuffled(variable: Variable, rows: Integers) -> list[Column]:
    """The variable with its rows permuted, without sorting again. Row i is the old `rows[i]`."""
    inverse = np.empty(len(rows), np.int32)
    inverse[rows] = np.arange(len(rows), dtype=np.int32)
    return [column.shuffled(Shuffle(rows, inverse)) for column in variable]


def _read_numbers(spread: Columns, tied: Floats | None, k: int) -> Column:
    """A column has levels if most of its rows are tied, leaving aside a few point masses."""
    if tied is None:
        scored = score_column(spread)
        return Column(scored.axis, scored)
    distinct, counts = tally(tied)  # which takes values that only arithmetic set apart for one
    places = distinct.searchsorted(tied, "right") - 1
    # Values that stand alone were not spread. With many levels, they are most rows.
    step = float(np.diff(distinct).min()) if len(counts) * 2 * k >= len(tied) else 0.0
    scored = with_ties(score_column(spread, step), spread.ordered, distinct, places)
    rest = np.sort(counts)[:-FEW_LEVELS]
    recurs = np.count_nonzero(rest == 1) <= _MOST_SINGLE * rest.sum()
    has_levels = recurs and len(counts) <= (1 + _MOST_SINGLE) / 2 * len(tied)
    return Column(scored.axis, scored, find_levels(places) if has_levels else None)
