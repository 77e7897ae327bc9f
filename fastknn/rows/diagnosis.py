"""Decide what the ties in a sample mean, and give a sample without them.

Most samples have none, so an estimator first gets the rows as they are. Its own sorting or search
shows whether the ties need a look, which it signals by returning no local values.
"""

from typing import NamedTuple

import numpy as np

from fastknn.inputs.faults import CONSTANT, POINT_MASS, Fault, no_fault
from fastknn.inputs.options import CLIPPED, Options, measures_dependence
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.memory import load_half
from fastknn.jit.reductions import bits
from fastknn.jit.scalars import bit_count, scramble, unsigned
from fastknn.jit.vectors import HALF, LANES, full_half, where
from fastknn.numerics.arrays import take_rows, wrap
from fastknn.rows.copies import Flags, find_copies
from fastknn.rows.rounding import column_stream, point_mass, random_stream, spread_rows, tied_cells
from fastknn.rows.tallies import Tally, tally
from fastknn.search.grid import Grid

_HARMLESS_SHARE = 1 / 500  # of neighbouring points that may share a coordinate
_RECENT = 12  # points that each is compared with, as an index leaves nearby ones unsorted
_MOST_WATCHED, _RUN = 8192, HALF * LANES  # numbers: in all, and at a time


class Draws(NamedTuple):
    """Rows to estimate from: independent, and of equal weight. Angles are wrapped."""

    x: Floats  # with ties spread
    tied: Floats  # as they came
    is_examined: bool  # if not, the estimator has to watch for ties


class Diagnosis(NamedTuple):
    fault: Fault
    distinct: Draws  # each copied row once
    groups: Integers  # for each row, which of those it is; empty without copies
    levels: Integers  # how many values each column had among those; empty if not examined


@portable
def as_it_is(x: Floats, fault: Fault, is_examined: bool) -> Diagnosis:
    return Diagnosis(fault, Draws(x, x, is_examined), np.empty(0, np.int64), np.empty(0, np.int64))


@portable
def subsample(draws: Draws, rows: Integers) -> Draws:
    return Draws(take_rows(draws.x, rows), take_rows(draws.tied, rows), True)


@portable
def looks_tied(index: Grid) -> bool:
    """Whether ties show at the scale of the neighbours. Finer rounding does no harm.

    Points that follow each other in an index are close, so no column has to be sorted.
    """
    return repeats_matter(count_repeats(index.points[: index.size]), index.size)


@kernel
def is_plainly_tied(x: Floats) -> bool:
    """Whether even rows far apart share coordinates, so that no index is needed to tell."""
    pairs, repeats = min(len(x) // 2, 1024), 0
    for i in range(pairs):
        for axis in range(x.shape[1]):
            repeats += x[i, axis] == x[len(x) - pairs + i, axis]
    return repeats_matter(repeats // 8, pairs)


@portable
def repeats_matter(repeats: int, n: int) -> bool:
    return repeats > _HARMLESS_SHARE * n


@kernel
def count_repeats(points: Floats) -> int:
    """How often a coordinate equals that of a point shortly before. Among many, an estimate."""
    values, d, repeats = points.reshape(-1), points.shape[1], 0
    stride, start, stop = 1 + len(values) // _MOST_WATCHED, _RECENT * d, len(values) - _RUN + 1
    for first in range(start, stop, stride * _RUN):
        at = min(first + scramble(first) % stride * _RUN, stop - 1)  # even steps could miss columns
        own, same = load_half(values, at), full_half(0)
        for lag in range(1, _RECENT + 1):
            same = where(load_half(values, at - lag * d) == own, -1, same)
        repeats += stride * bit_count(bits(same < 0))
    # The ends, which are all of a tiny sample.
    for first, end in (
        (d, min(start, len(values))),
        (start + max(len(values) - start, 0) // _RUN * _RUN, len(values)),
    ):
        for i in range(first, end):
            is_repeat = False
            for before in range(i - d, max(i - start, 0) - 1, -d):
                is_repeat |= values[unsigned(before)] == values[unsigned(i)]
            repeats += is_repeat
    return repeats


@portable
def diagnose(x: Floats, is_label: Flags, options: Options, merge_copies: bool) -> Diagnosis:
    """Merge copied rows, and spread tied values over their cells, within any bounds."""
    d, wrapped = x.shape[1], wrap(x, options.period)
    x = _lattices_intact(x, wrapped) if len(options.period) else x
    tallies = [tally(x[:, column]) for column in range(d)]
    levels = np.array([len(distinct.values) for distinct in tallies])
    groups: Integers = np.empty(0, np.int64)
    if merge_copies and levels.max() < len(x):
        firsts, _, groups = find_copies(x, tallies, is_label)
        if len(firsts):
            x, wrapped = take_rows(x, firsts), take_rows(wrapped, firsts)
            tallies = [tally(x[:, column]) for column in range(d)]

    spread, streams = x.astype(np.float64), np.arange(d)
    for column in range(d):
        distinct = tallies[column]
        levels[column] = len(distinct.values)
        fault = infinite_density(distinct, len(x), column, options)
        if fault.code and not is_label[column]:
            return as_it_is(wrapped, fault, True)
        if not 1 < levels[column] < len(x):
            continue
        low, high = -np.inf, np.inf
        if measures_dependence(options):  # its variables may come in any order
            own = column_stream(spread[:, column].copy(), distinct.values)
            streams[column] = _unused(own, streams[:column])
        else:
            low, high = options.low[column], options.high[column]
        # Cells that do not overlap can be undone, which leaves an information as it is.
        tied, reach = tied_cells(distinct.values, distinct.counts, not measures_dependence(options))
        stream = random_stream(options.seed, streams[column])
        spread_rows(0, len(x), spread, column, tied, reach, low, high, stream)
    return Diagnosis(no_fault(), Draws(wrap(spread, options.period), wrapped, True), groups, levels)


@portable
def infinite_density(distinct: Tally, n: int, column: int, options: Options) -> Fault:
    """A constant has no entropy, and neither has a point mass. Information is finite with both."""
    values, is_entropy = distinct.values, not measures_dependence(options)
    if is_entropy and len(values) == 1:
        return Fault(CONSTANT, column, values[0])
    at = point_mass(values, distinct.counts, n) if is_entropy or options.method >= CLIPPED else -1
    return no_fault() if at < 0 else Fault(POINT_MASS, column, values[at])


@portable
def _lattices_intact(x: Floats, wrapped: Floats) -> Floats:
    """Angles are wrapped only where whole turns meet. Elsewhere that would interleave lattices."""
    chosen = wrapped.copy()
    for column in range(x.shape[1]):
        if len(tally(x[:, column]).values) <= len(tally(wrapped[:, column]).values):
            _copy_column(x, column, chosen)
    return chosen


@kernel
def _copy_column(x: Floats, column: int, out: Floats) -> None:
    for row in range(len(x)):
        out[row, column] = x[row, column]


@kernel
def _unused(stream: int, taken: Integers) -> int:
    """A random stream not yet taken: equal columns with equal noise would share information."""
    for other in taken:
        stream += other == stream
    return stream
