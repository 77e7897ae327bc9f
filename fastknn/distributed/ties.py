"""The steps of `samples.ties.untie`, on a sample in blocks."""

import math
from functools import partial

import numpy as np

from fastknn.distributed.blocks import Sample, survey_sample
from fastknn.distributed.tallies import ColumnTally, tally_columns
from fastknn.distributed.tasks import Later, each, fetch, keep, later, shuffle
from fastknn.inputs.faults import CONSTANT, POINT_MASS, TIED, TOO_FEW_DISTINCT, Fault, raise_fault
from fastknn.inputs.options import Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.arrays import wrap
from fastknn.rows.copies import (
    cells_show_copies,
    may_be_copies,
    one_column_shows_copies,
    other_columns_show_copies,
)
from fastknn.rows.grouping import group_rows
from fastknn.rows.rounding import MOST_POINT_MASSES, point_mass, spread_rows, tied_cells
from fastknn.rows.tallies import Tally
from fastknn.rows.ties import heavy_row

_PRIME = 2**31 - 1
_ENOUGH_ROWS = 1000


def refuse_ties(sample: Sample, table: Table) -> None:
    for column, counted in enumerate(tally_columns(sample)):
        if counted.distinct < sample.n:
            raise_fault(Fault(TIED, column, counted.commonest), table)


def untie(sample: Sample, options: Options, table: Table) -> tuple[Sample, list[int]]:
    """Merge copied rows and spread rounded values; refuse point masses. Also, what was spread."""
    tallies = tally_columns(sample)
    for column, counted in enumerate(tallies):
        if counted.distinct == 1:
            raise_fault(Fault(CONSTANT, column, counted.commonest), table)
    finest = int(np.argmax([counted.distinct for counted in tallies]))
    if (distinct := _merge_copies(sample, finest, tallies)) is not None:
        heaviest = np.concatenate(fetch(each(_heaviest, distinct.blocks)))
        if (at := heavy_row(heaviest[:, -1].astype(np.int64), sample.n)) >= 0:
            raise_fault(Fault(POINT_MASS, finest, heaviest[at, finest]), table)
        if distinct.n <= options.k:
            raise_fault(Fault(TOO_FEW_DISTINCT, 0, distinct.n), table)
        sample, tallies = distinct, tally_columns(distinct)

    tied = {j: counted.whole() for j, counted in enumerate(tallies) if counted.distinct < sample.n}
    masses = fetch(each(_point_mass, tied.values(), n=sample.n))
    for column, value in zip(tied, masses, strict=True):
        if value is not None:
            raise_fault(Fault(POINT_MASS, column, value), table)
    cells = keep(each(_cells_of, tied.values(), n=sample.n))
    firsts = (sample.sizes.cumsum() - sample.sizes).tolist()
    blocks = [
        later(_spread, block, *cells, columns=list(tied), first_row=first, options=options)
        for block, first in zip(sample.blocks, firsts, strict=True)
    ]
    return survey_sample(keep(blocks), sample.d, sample.weighted), list(tied)


def _merge_copies(sample: Sample, finest: int, tallies: list[ColumnTally]) -> Sample | None:
    """The distinct rows with their counts, or None if rounding explains all repeats."""
    n, d, counted = sample.n, sample.d, tallies[finest]
    combinations = math.prod(float(column.distinct) for column in tallies)
    at_random = not counted.is_regular
    if counted.distinct == n or not may_be_copies(at_random, n, d, combinations):
        return None
    merged = keep(_distinct_rows(each(_with_counts, sample.blocks), -1, sample.parts))
    distinct = survey_sample(merged, d, True)
    rows = distinct.n
    if rows == n:
        return None
    if one_column_shows_copies(at_random, counted.distinct, rows):
        return distinct
    if d == 1:
        return None
    if at_random or d > 2:
        others = sum(fetch(each(len, _distinct_rows(merged, finest, sample.parts))))
        if other_columns_show_copies(n, rows, others):
            return distinct
    # Adjacent cells are compared within a slab around the median, which one worker can hold.
    half = min(0.5, max(0.5 / sample.parts, _ENOUGH_ROWS / rows))
    low, high = np.quantile(sample.pilot[:, finest], [0.5 - half, 0.5 + half])
    slab = each(_between, merged, column=finest, low=low, high=high)
    return distinct if fetch(later(_cells_show_copies, slab, finest)) else None


def _between(rows: Floats, column: int, low: float, high: float) -> Floats:
    return rows[(low <= rows[:, column]) & (rows[:, column] <= high)]


def _cells_show_copies(slab: list[Floats], finest: int) -> bool:
    rows = np.concatenate(slab)
    return cells_show_copies(rows[:, :-1].copy(), rows[:, -1].astype(np.int64), finest)


def _distinct_rows(blocks: list[Later], ignored: int, parts: int) -> list[Later]:
    """Blocks merge their own copies first, so that a much-copied row cannot swell a part."""
    thinned = each(_add_up_copies, blocks, ignored=ignored)
    dealt = shuffle(thinned, partial(_hash_rows, ignored, parts), parts)
    return each(_add_up_copies, dealt, ignored=ignored)


def _with_counts(block: Floats) -> Floats:
    return np.column_stack([block, np.ones(len(block))])


def _add_up_copies(rows: Floats, ignored: int) -> Floats:
    firsts, _, groups = group_rows(rows[:, :-1].copy(), ignored)
    return np.column_stack([rows[firsts, :-1], np.bincount(groups, rows[:, -1])])


def _hash_rows(ignored: int, parts: int, rows: Floats) -> Integers:
    codes = np.zeros(len(rows), np.int64)
    for column in set(range(rows.shape[1] - 1)) - {ignored}:
        codes += (rows[:, column] + 0.0).view(np.int64) % _PRIME * (2 * column + 1)
    return codes % _PRIME % parts


def _heaviest(rows: Floats) -> Floats:
    """Enough of the most copied rows to tell whether one stands out."""
    return rows[rows[:, -1].argsort()[-MOST_POINT_MASSES - 1 :]]


def _point_mass(distinct: Tally, n: int) -> float | None:
    at = point_mass(distinct.values, distinct.counts, n)
    return distinct.values[at] if at >= 0 else None


def _cells_of(distinct: Tally, n: int) -> tuple[Floats, Floats]:
    return tied_cells(distinct.values, distinct.counts, n)


def _spread(
    block: Floats,
    *cells: tuple[Floats, Floats],
    columns: list[int],
    first_row: int,
    options: Options,
) -> Floats:
    x, d = block.copy(), len(options.low)
    for j, (tied, reach) in zip(columns, cells, strict=True):
        limits = options.low[j], options.high[j]
        spread_rows(0, len(x), x, j, tied, reach, *limits, options.seed, first_row)
    x[:, :d] = wrap(np.ascontiguousarray(x[:, :d]), options.period)
    return x
