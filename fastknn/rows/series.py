"""Find how far apart the rows of a time series must be, to count as independent draws.

On a trajectory, a row's nearest neighbours are the rows just before and after it. The step that
we seek is the least at which they no longer are. Rows that are only sorted or grouped also lie
near each other, but they are a fair sample as they stand, so they are ruled out first.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.scalars import bit_count, scramble, unsigned
from fastknn.numerics.arrays import take_rows
from fastknn.rows.rounding import column_stream
from fastknn.search.index import OPEN, choose_metric, neighbors_among
from fastknn.search.sorting import sort_with_order

_FEWEST_ROWS = 25  # in a strand
_MOST_ROWS = 4096  # that any one test reads; also the most chains that may be interleaved
_MOST_CUTS = 64
_WORDS = 8  # of 64 rows, on which an autocorrelation is measured
_CRITICAL_Z, _CONFIRMED = 3.5, 2.7  # standard errors: for a first test, and for one that follows it
_NEIGHBORS = 4
_QUERIES = 1024
_HARMLESS_EXCESS = 0.03  # neighbours per row that are near in time only
_SLIGHT = 0.2  # an autocorrelation
_SETTLED = 20  # a random walk seldom seems to hold more independent rows than this


class Memory(NamedTuple):
    step: int  # rows between draws
    lag: int  # from a row to the next of its chain, even if no step is needed; 0 without memory
    settles: bool


@portable
def find_memory(x: Floats) -> Memory:
    """For a finite (n, d) sample, whose angles are wrapped."""
    lag = serial_lag(x)
    if not lag or _is_sorted(x[: 2 * _MOST_ROWS], lag):
        return Memory(1, 0, True)
    x = _without_ramps(x)
    drifts = _drifts(x, lag)
    if not _is_significant(drifts):
        return Memory(1, 0, True)
    ranks = _uniform_ranks(x)
    step = 1
    while _neighbors_follow_time(ranks, step, lag):
        longer = max(step + 1, int(1.25 * step))
        # A strand has to visit every interleaved chain, and every phase of a cycle.
        while len(x) // longer >= _FEWEST_ROWS and (
            np.gcd(longer, lag) > 1 or _strands_differ(ranks, longer)
        ):
            longer += 1
        if len(x) // longer < _FEWEST_ROWS:
            return Memory(step, lag, _correlation(ranks, step, lag) < 0.5)
        step = longer
    return Memory(step, lag, lag > 1 or not _has_unit_root(ranks, drifts))


@kernel
def serial_lag(x: Floats) -> int:
    """The lag at which the columns are clearly autocorrelated, or 0. It is w for w chains.

    Each value is reduced to one bit, above or below a median, so that a lag costs a few popcounts.
    """
    n, d = x.shape
    lags = min(n // 8, _MOST_ROWS)
    pairs = min(n - lags, 64 * _WORDS)
    first, words = (n - lags - pairs) // 2, np.zeros((lags + pairs) // 64 + 2, np.uint64)
    totals, strongest, many_lags = np.zeros(lags + 1), 0.0, 3 * np.log(lags + 1)
    for column in range(d if n >= 2 * _FEWEST_ROWS else 0):
        _pack_signs(x[first : first + lags + pairs, column], pairs, words)
        ones = later_ones = _both_set(words, 0, pairs)
        scale = 1 / (np.sqrt(pairs) * max(ones / pairs * (1 - ones / pairs), 0.05))
        for lag in range(1, lags + 1):
            later_ones += _bit(words, lag + pairs - 1) - _bit(words, lag - 1)
            score = max(_both_set(words, lag, pairs) - ones / pairs * later_ones, 0.0) * scale
            totals[lag] += score**2
            strongest = max(strongest, score**2 - (lag > 1) * many_lags)
    if strongest < _CRITICAL_Z**2 + 2 * np.log(d):
        return 0
    lag, highest = 1, totals.max()
    while totals[lag] < highest / 3:
        lag += 1
    return lag


@inlined
def _pack_signs(values: Floats, head: int, words: Integers) -> None:
    """Set a bit for each value above the median of nine from the `head`."""
    gap, median, most = head // 9, 0.0, 0
    for i in range(9):
        below = 0
        for j in range(9):
            below += values[j * gap] < values[i * gap]
        if most <= below <= 4:
            median, most = values[i * gap], below
    for word in range(len(words)):
        bits = unsigned(0)
        for i in range(unsigned(64 * word), unsigned(min(64 * word + 64, len(values)))):
            bits |= unsigned(values[i] > median) << (i & unsigned(63))
        words[word] = bits


@inlined
def _bit(words: Integers, at: int) -> int:
    return np.int64(words[unsigned(at >> 6)]) >> (at & 63) & 1  # type: ignore[return-value]


@inlined
def _both_set(words: Integers, lag: int, pairs: int) -> int:
    count, skip, shift = 0, unsigned(lag >> 6), unsigned(lag & 63)
    for word in range(unsigned((pairs + 63) >> 6)):
        above = words[word + skip + unsigned(1)] << unsigned(1) << (unsigned(63) - shift)
        spare = unsigned(max(64 * (np.int64(word) + 1) - pairs, 0))
        count += bit_count((words[word] & (words[word + skip] >> shift | above)) << spare)
    return count


@kernel
def _is_sorted(x: Floats, lag: int) -> bool:
    """Cut the rows wherever a column separates those before from those after, again and again.

    Sorting by columns, labels or cells leaves parts with no order in them. A series does not.
    """
    edges, room = np.zeros(_MOST_CUTS + 2, np.int64), np.empty(len(x))
    edges[0], top = len(x), 1  # a stack: the next part runs from edges[top] to edges[top - 1]
    rows = closeness = 0.0
    for _ in range(_MOST_CUTS):
        part = x[edges[top] : edges[top - 1]]
        cut = _most_central_cut(part, room)
        if cut:
            edges[top + 1] = edges[top]
            edges[top] += cut
        else:
            most, mean = _closeness(part, lag)
            if len(part) >= _FEWEST_ROWS + lag and most * np.sqrt(len(part) - lag) > _CRITICAL_Z:
                return False
            rows, closeness = rows + len(part), closeness + len(part) * mean
        top += 1 if cut else -1
        if not top:
            break
    # A walk in many columns has cuts everywhere, but in its short parts all columns move smoothly.
    return x.shape[1] <= 3 or closeness <= 0.35 * rows


@kernel
def _most_central_cut(x: Floats, least_after: Floats) -> int:
    n, cut, smaller = len(x), 0, 0
    for column in range(x.shape[1] if n >= _FEWEST_ROWS else 0):
        for sign in -1, 1:
            least, most = np.inf, -np.inf
            for i in range(n - 1, 0, -1):
                least = least_after[i] = min(least, sign * x[i, column])
            for i in range(1, n):
                most, part = max(most, sign * x[i - 1, column]), min(i, n - i)
                if most < least_after[i] and (part, i) > (smaller, cut):
                    cut, smaller = i, part
    return cut


@kernel
def _closeness(x: Floats, lag: int) -> tuple[float, float]:
    """The log of how much less rows differ at the lag than at random: the most, and the mean.

    Both are over the columns that are no ramps. The mean is 0 if one is, since that is a key.
    """
    (n, d), most, total, has_ramp = x.shape, 0.0, 0.0, False
    for column in range(d if n > 8 + lag else 0):
        near = far = 0.0
        for i in range(lag, n):
            near += abs(x[i, column] - x[i - lag, column])
            far += abs(x[i, column] - x[scramble(i) % n, column])
        if near and _is_ramp(x[:, column]):
            has_ramp = True
        elif near and far:
            most, total = max(most, np.log(far / near)), total + np.log(far / near)
    return most, 0.0 if has_ramp else total / d


@inlined
def _is_ramp(values: Floats) -> bool:
    """Whether they nearly always rise, or fall, as they do if sorted within groups."""
    rises = falls = 0
    for i in range(1, len(values)):
        rises, falls = rises + (values[i] > values[i - 1]), falls + (values[i] < values[i - 1])
    return 10 * min(rises, falls) <= max(rises, falls)


@kernel
def _without_ramps(x: Floats) -> Floats:
    columns, kept = np.empty(x.shape[1], np.int64), 0
    for column in range(x.shape[1]):
        columns[kept] = column
        kept += not _is_ramp(x[:, column])
    out = np.empty((len(x), kept))
    for i in range(len(x)):
        for at in range(kept):
            out[i, at] = x[i, columns[at]]
    return out


@kernel
def _drifts(x: Floats, lag: int) -> Floats:
    """(3 spacings, d, 2): of three rows, how often the outer two are farthest, and second farthest.

    The two counts agree if the rows are exchangeable within groups, whatever the groups' sizes.
    """
    n, d = x.shape
    counts = np.zeros((3, d, 2))
    for level in range(3):
        gap = lag * 4**level
        starts = n - 2 * gap if level == 0 or 200 * gap <= n * lag else 0
        for i in range(0, starts, 1 + starts // (2 * _MOST_ROWS)):
            for column in range(d):
                a, b, c = x[i, column], x[i + gap, column], x[i + 2 * gap, column]
                near, far = min(abs(b - a), abs(c - b)), max(abs(b - a), abs(c - b))
                counts[level, column, 0] += (a < b < c) | (a > b > c)
                counts[level, column, 1] += (near < abs(c - a) < far) & (near > 0)
    return counts


@kernel
def _is_significant(drifts: Floats) -> bool:
    """In one column, or in all together."""
    d = drifts.shape[1]
    for counts in drifts:
        together = 0.0
        for column in range(d):
            farthest, second = counts[column]
            score = (farthest - second) / np.sqrt(farthest + second + 1)
            together += score / np.sqrt(d)
            if score > np.sqrt(_CONFIRMED**2 + 2 * np.log(d)):
                return True
        if together > 1.5 * _CONFIRMED:
            return True
    return False


@portable
def _uniform_ranks(x: Floats) -> Floats:
    ranks = np.empty(x.shape)
    for column in range(x.shape[1]):
        values = x[:, column].astype(np.float64)
        ordered, order = sort_with_order(values)
        _fill_ranks(ordered, order, column_stream(values, ordered[:0]), ranks, column)
    return ranks


@kernel
def _fill_ranks(ordered: Floats, order: Integers, stream: int, ranks: Floats, column: int) -> None:
    """From 0 to 1. Ties are broken at random, since their order in time would pass for memory."""
    first = stop = 0
    for i in range(len(ordered)):
        if i == stop:
            first = i
            while stop < len(ordered) and ordered[stop] == ordered[i]:
                stop += 1
        place = first + (stop - first) * (scramble(stream + order[i]) * 2.0**-63)
        ranks[order[i], column] = place / len(ordered)


@portable
def _neighbors_follow_time(ranks: Floats, step: int, lag: int) -> bool:
    """Whether, in a strand, rows a few places apart are neighbours more often than later ones.

    Later ones are the baseline, and not all rows, so that slow changes and clusters do not count.
    """
    size = min(len(ranks) // step, _MOST_ROWS * lag)
    strands, stride = min(step, 1 + _QUERIES // size), 1 + size // _QUERIES
    counts, asked = np.zeros(12), np.arange(0, size, stride)
    for strand in range(strands):
        points = take_rows(ranks, strand * step // strands + step * np.arange(size))
        metric = choose_metric(points, 2.0, OPEN, 0)
        found = neighbors_among(points, take_rows(points, asked), _NEIGHBORS + 1, metric, True)[1]
        _count_lags(asked, found, lag, size, counts)
    near, later = counts[1:4].max(), counts[4:].mean()
    excess = (near - later - 2 * np.sqrt(2 * later)) / (strands * len(asked))
    # In a short strand even a slight correlation gives some excess, but little bias.
    is_slight = _correlation(ranks, step, lag) < min(_SLIGHT, 0.8 / np.sqrt(ranks.shape[1]))
    return excess > _HARMLESS_EXCESS * (10 if is_slight else 1)


@kernel
def _correlation(ranks: Floats, step: int, lag: int) -> float:
    """The columns' mean autocorrelation within a strand, at the worst of three lags."""
    (n, d), worst = ranks.shape, 0.0
    for apart in range(step * lag, min(3 * step * lag + 1, n), step * lag):
        rows, products = range(apart, n, 1 + n // (4 * _MOST_ROWS)), 0.0
        for i in rows:
            for column in range(d):
                products += (ranks[i, column] - 0.5) * (ranks[i - apart, column] - 0.5)
        worst = max(worst, 12 * products / (len(rows) * d))
    return worst


@kernel
def _strands_differ(ranks: Floats, step: int) -> bool:
    """Whether in some column their means vary far more than those of random subsamples would."""
    size = min(len(ranks) // step, _MOST_ROWS)
    sums = np.zeros((step, ranks.shape[1]))
    for i in range(size * step):
        for column in range(ranks.shape[1]):
            sums[i % step, column] += ranks[i, column]
    for column in range(ranks.shape[1]):
        if 12 * sums[:, column].var() / size > 2 + _CRITICAL_Z**2 / step:
            return True
    return False


@kernel
def _count_lags(asked: Integers, found: Integers, lag: int, size: int, counts: Floats) -> None:
    """A long lag has fewer pairs of rows, so each counts for more."""
    for i in range(len(asked)):
        for row in found[i]:
            apart = abs(row - asked[i])
            if apart % lag == 0 and apart // lag < len(counts):
                counts[apart // lag] += size / (size - apart)


@kernel
def _has_unit_root(ranks: Floats, drifts: Floats) -> bool:
    """Whether a column moves in small steps that cross its range only a few times in all.

    That is von Neumann's ratio, between rows about a hundredth of the series apart.
    """
    n, steps = len(ranks), max(4, len(ranks) // 100)
    for column in range(ranks.shape[1]):
        moves = False
        for counts in drifts:
            moves |= counts[column, 0] > 1.4 * counts[column, 1] + _CRITICAL_Z**2
        squares = 0.0
        for i in range(2 * steps, n):  # a fixed distance might be the length of a cycle
            squares += (ranks[i, column] - ranks[i - steps // 2 - i % (steps + 1), column]) ** 2
        if moves and 6 * squares < _SETTLED * steps:
            return True
    return False
