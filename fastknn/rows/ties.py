"""Decide what the ties in a sample mean for its entropy, and give a sample without them."""

from typing import NamedTuple

import numpy as np

from fastknn.inputs.faults import CONSTANT, POINT_MASS, TIED, Fault, no_fault
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.scalars import unsigned
from fastknn.numerics.arrays import take_rows
from fastknn.rows.copies import find_copies
from fastknn.rows.grouping import Copies, no_copies
from fastknn.rows.rounding import MOST_POINT_MASSES, is_spike, point_mass, spread_column
from fastknn.rows.tallies import tally
from fastknn.search.grid import Grid

_HARMLESS_SHARE = 1 / 500  # of neighbouring points that may share a coordinate


class Untied(NamedTuple):
    fault: Fault
    x: Floats  # the distinct rows, with rounding spread
    copies: Copies
    spread: Integers  # for each column, 1 if ties in it were spread


@portable
def as_it_is(x: Floats, fault: Fault) -> Untied:
    return Untied(fault, x, no_copies(), np.zeros(x.shape[1], np.int64))


@portable
def looks_tied(index: Grid) -> bool:
    """Whether ties show at the scale of the neighbours. Finer rounding does no harm.

    Points that follow each other in an index are close, so no column has to be sorted.
    """
    return repeats_matter(count_repeats(index.points[: index.size]), index.size)


@portable
def repeats_matter(repeats: int, n: int) -> bool:
    return repeats > _HARMLESS_SHARE * n


@kernel
def count_repeats(points: Floats) -> int:
    """How often a coordinate stays the same from one point to the next."""
    values, lag, repeats = points.reshape(-1), points.shape[1], 0
    for i in range(unsigned(len(values) - lag)):
        repeats += values[i] == values[i + unsigned(lag)]
    return repeats


@portable
def first_tie(x: Floats) -> Fault:
    for column in range(x.shape[1]):
        distinct = tally(x[:, column])
        if len(distinct.values) < len(x):
            return Fault(TIED, column, distinct.values[distinct.counts.argmax()])
    return no_fault()


@portable
def untie(x: Floats, low: Floats, high: Floats, seed: int) -> Untied:
    """Merge copied rows and spread rounded values within the bounds; refuse point masses."""
    d = x.shape[1]
    tallies = [tally(x[:, column]) for column in range(d)]
    finest = coarsest = 0
    combinations = 1.0
    for column in range(d):
        size = len(tallies[column].values)
        combinations *= size
        finest = column if size > len(tallies[finest].values) else finest
        coarsest = column if size < len(tallies[coarsest].values) else coarsest
    if len(tallies[coarsest].values) == len(x):
        return as_it_is(x, no_fault())
    if len(tallies[coarsest].values) == 1:
        return as_it_is(x, Fault(CONSTANT, coarsest, float(x[0, coarsest])))

    copies = find_copies(x, finest, tallies[finest], combinations)
    if len(copies.firsts):
        heavy = heavy_row(copies.counts, len(x))
        if heavy >= 0:
            return as_it_is(x, Fault(POINT_MASS, finest, float(x[copies.firsts[heavy], finest])))
        untied = take_rows(x, copies.firsts)
        tallies = [tally(untied[:, column]) for column in range(d)]
    else:
        untied = x.astype(np.float64)

    spread = np.zeros(d, np.int64)
    for column in range(d):
        distinct = tallies[column]
        if len(distinct.values) < len(untied):
            at = point_mass(distinct.values, distinct.counts, len(untied))
            if at >= 0:
                return as_it_is(x, Fault(POINT_MASS, column, distinct.values[at]))
            spread_column(untied, column, distinct, low[column], high[column], seed)
            spread[column] = 1
    return Untied(no_fault(), untied, copies, spread)


@kernel
def heavy_row(counts: Integers, n: int) -> int:
    """The most copied row, if at most a few others come near it; or -1."""
    heaviest = rivals = 0
    for i in range(len(counts)):
        heaviest = i if counts[i] > counts[heaviest] else heaviest
    for count in counts:
        rivals += not is_spike(counts[heaviest], count, n)
    return heaviest if rivals <= MOST_POINT_MASSES else -1
