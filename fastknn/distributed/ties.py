"""The steps of `rows.diagnosis.diagnose`, on a sample in blocks."""

from functools import partial

import numpy as np

from fastknn.distributed.blocks import Sample, part_by_values, survey_sample, wrapped
from fastknn.distributed.tallies import tally_columns
from fastknn.distributed.tasks import each, fetch, keep, later, shuffle
from fastknn.inputs.faults import POINT_MASS, TIED, Fault, raise_fault
from fastknn.inputs.options import Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.rows.copies import find_copies
from fastknn.rows.diagnosis import infinite_density
from fastknn.rows.grouping import group_rows
from fastknn.rows.rounding import (
    MOST_POINT_MASSES,
    least_dominant_count,
    random_stream,
    spread_rows,
    tied_cells,
)
from fastknn.rows.tallies import Tally, tally

_ENOUGH_ROWS = 1000
_WEIGHT, _COUNT, _FIRST = -3, -2, -1  # the last columns, while copies are merged


def refuse_ties(sample: Sample, table: Table) -> None:
    for column, counted in enumerate(tally_columns(sample)):
        if counted.distinct < sample.n:
            raise_fault(Fault(TIED, column, counted.commonest), table)


def untie(
    sample: Sample, weighted: bool, options: Options, table: Table
) -> tuple[Sample, list[int]]:
    """Merge copied rows and spread rounded values; refuse point masses. Also, what was spread.

    The sample is the same as on one machine, in the same order, with any weights in a last column.
    """
    tallies = tally_columns(sample)
    if len(options.period):  # as in `diagnose`, angles are wrapped only where whole turns meet
        turned = tally_columns(wrapped(sample, options.period))
        meet = [new.distinct < old.distinct for new, old in zip(turned, tallies, strict=True)]
        sample = wrapped(sample, np.where(meet, options.period, np.inf))
        tallies = [pair[is_met] for *pair, is_met in zip(tallies, turned, meet, strict=True)]
    levels = [counted.distinct for counted in tallies]
    if max(levels) < sample.n:
        distinct = _merge_copies(sample, weighted, int(np.argmax(levels)), table)
        if distinct is not None:
            sample, tallies = distinct, tally_columns(distinct)

    tied = {j: counted.whole() for j, counted in enumerate(tallies) if counted.distinct < sample.n}
    faults = [later(infinite_density, tied[j], n=sample.n, column=j, options=options) for j in tied]
    for fault in fetch(faults):
        raise_fault(fault, table)
    cells = keep(each(_cells_of, tied.values()))
    blocks = [
        later(_spread, block, *cells, columns=list(tied), first_row=first, options=options)
        for block, first in zip(sample.blocks, sample.firsts, strict=True)
    ]
    return survey_sample(keep(blocks), sample.d), list(tied)


def _merge_copies(sample: Sample, weighted: bool, finest: int, table: Table) -> Sample | None:
    """The distinct rows with their weights, or None if chance explains all repeats."""
    n, parts = sample.n, sample.parts
    # Blocks merge their own copies first, so that a much-copied row cannot swell a part.
    counted = [
        later(_add_up_copies, later(_counted, block, first=first, weighted=weighted))
        for block, first in zip(sample.blocks, sample.firsts, strict=True)
    ]
    merged = keep(
        each(_add_up_copies, shuffle(counted, partial(part_by_values, _WEIGHT, parts), parts))
    )
    rows = sum(fetch(each(len, merged)))
    # The verdict comes from a slab around the median, which one worker can hold.
    half = min(0.5, max(0.5 / parts, _ENOUGH_ROWS / rows))
    low, high = np.quantile(sample.pilot[:, finest], [0.5 - half, 0.5 + half])
    slab = each(_between, merged, column=finest, low=low, high=high)
    if rows == n or not fetch(later(_has_copies, slab)):
        return None
    heaviest = np.concatenate(fetch(each(_heaviest, merged)))
    top = heaviest[heaviest[:, _COUNT].argmax()]
    if top[_COUNT] >= least_dominant_count(heaviest[:, _COUNT].astype(np.int64), n):
        raise_fault(Fault(POINT_MASS, 0, top[0]), table)
    in_order = each(_in_order, shuffle(merged, partial(_stretch_of, n, parts), parts))
    return survey_sample(keep(in_order), sample.d)


def _counted(block: Floats, first: int, weighted: bool) -> Floats:
    ones = [np.ones(len(block))] * (1 if weighted else 2)
    return np.column_stack([block, *ones, first + np.arange(len(block))])


def _add_up_copies(rows: Floats) -> Floats:
    """Earlier rows come first, so each keeps the number of its first copy."""
    firsts, _, groups = group_rows(rows[:, :_WEIGHT].copy())
    merged = rows[firsts]
    for column in _WEIGHT, _COUNT:
        merged[:, column] = np.bincount(groups, rows[:, column])
    return merged


def _between(rows: Floats, column: int, low: float, high: float) -> Floats:
    return rows[(low <= rows[:, column]) & (rows[:, column] <= high)]


def _has_copies(slab: list[Floats]) -> bool:
    rows = np.concatenate(slab)
    x = rows[:, :_WEIGHT].repeat(rows[:, _COUNT].astype(np.int64), axis=0)
    return len(find_copies(x, list(map(tally, x.T)), np.zeros(x.shape[1], bool)).firsts) > 0


def _heaviest(rows: Floats) -> Floats:
    """Enough of the most copied rows to tell whether one stands out."""
    return rows[rows[:, _COUNT].argsort()[-MOST_POINT_MASSES - 1 :]]


def _stretch_of(n: int, parts: int, rows: Floats) -> Integers:
    return (rows[:, _FIRST] * parts // n).astype(np.int64)


def _in_order(rows: Floats) -> Floats:
    return rows[rows[:, _FIRST].argsort(), :_COUNT]


def _cells_of(distinct: Tally) -> tuple[Floats, Floats]:
    return tied_cells(distinct.values, distinct.counts, True)


def _spread(
    block: Floats,
    *cells: tuple[Floats, Floats],
    columns: list[int],
    first_row: int,
    options: Options,
) -> Floats:
    x = block.copy()
    for j, (tied, reach) in zip(columns, cells, strict=True):
        stream = random_stream(options.seed, j) + first_row
        spread_rows(0, len(x), x, j, tied, reach, options.low[j], options.high[j], stream)
    return x
