"""The information of a few columns: count what is discrete, and fit and search the rest."""

import math

from fastknn.estimators.adaptive.information.fitted import LARGE_BIAS, Search, fitted_information
from fastknn.estimators.adaptive.information.reading import FEW_LEVELS, Block, Variable, read_blocks
from fastknn.estimators.classical.counts import best_part, count_information
from fastknn.estimators.classical.ksg import first_ksg
from fastknn.estimators.classical.result import Information
from fastknn.estimators.classical.strata import cell_sizes, mostly_above, mostly_alone
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import stack

_CLEAR = 3.0  # over √n: a difference between two estimates that is hardly noise
_LEAST_CELL = 3  # rows, on average: resampling alone puts a row in a cell of two


def narrow_information(x: Variable, y: Variable, z: Variable, search: Search) -> Information:
    first, second, strata = ([c.levels for c in columns if c.levels] for columns in (x, y, z))
    # Counting cannot keep rows that are close in time apart, so it then needs well-filled cells.
    if search.theiler or not first or not second or len(strata) < len(z):
        return _searched(x, y, z, search)
    is_discrete = len(first + second) == len(x) + len(y)
    count = count_information(first, second, strata) if is_discrete else None
    if count and count.is_resolved:
        return count.information()

    best = _searched(x, y, z, search)
    margin = _CLEAR / math.sqrt(len(best.local))
    if count and (lead := mean_of(count.local) - mean_of(best.local)) > margin:
        if cell_sizes(first + second + strata).mean() > _LEAST_CELL:
            best = count.information()
        elif lead > LARGE_BIAS:
            best = best._replace(lower_bound=True, bias=lead)
    part = best_part(first, second, strata)
    if part is not None and mean_of(part) > mean_of(best.local) + margin:
        return Information(part)
    return best


def _searched(x: Variable, y: Variable, z: Variable, search: Search) -> Information:
    read = read_blocks([x, y, z], search.k, 2, math.inf)
    result = _as_read(read, search)
    if any(c.scored and c.levels and c.levels.size > FEW_LEVELS for c in (*x, *y)):
        # Many levels may be codes or a rounded measurement. The wrong reading sees less.
        ordered = read_blocks([x, y, z], search.k, 2, FEW_LEVELS)
        if [len(b.continuous) for b in ordered] == [len(b.continuous) for b in read]:
            return result
        other = _as_read(ordered, search)
        if mean_of(other.local) > mean_of(result.local) + 1 / math.sqrt(len(result.local)):
            return other
    return result


def _as_read(blocks: list[Block], search: Search) -> Information:
    (x, y, z), k, theiler = blocks, search.k, search.theiler
    if not (labels := x.labels + y.labels + z.labels):
        return fitted_information(x, y, z, search)
    if not any(block.continuous for block in blocks):
        count = count_information(x.labels, y.labels, z.labels)
        if not theiler or count.is_resolved:
            return count.information()
        columns = stack([x.strata, y.strata], z.strata)
        return count.information()._replace(local=first_ksg(columns, k, theiler).local)
    sizes = cell_sizes(labels)
    while k > 1 and not mostly_above(sizes, k):
        k -= 1
    result = fitted_information(x, y, z, search._replace(k=k))
    # Rows alone in their cells add nothing, which is no loss if the others show no dependence.
    is_low = not mostly_above(sizes, k) and mean_of(result.local) > _CLEAR / math.sqrt(len(sizes))
    return result._replace(lower_bound=result.lower_bound or is_low or mostly_alone(sizes))
