"""The default total correlation, and the Shannon entropy of discrete columns.

Continuous columns go by the maps of the default entropy, so that the two measures agree. Labels
join them by the chain rule: each adds its information with all the columns before it.
"""

from collections.abc import Sequence

from fastknn.estimators.adaptive.information.default import default_information
from fastknn.estimators.adaptive.information.dependence import dependence
from fastknn.estimators.adaptive.information.reading import Column, Variable
from fastknn.estimators.classical.counts import counted_entropy
from fastknn.estimators.classical.result import Information, total
from fastknn.estimators.classical.strata import Levels, combine, mostly_alone
from fastknn.jit.compiling import Floats
from fastknn.numerics.averaging import mean_of

_WELL_COUNTED = 0.1  # nats of correction for unseen cells


def default_total_correlation(columns: Variable, k: int, theiler: int) -> Information:
    """Σ H(column) − H(all), for at least two columns that are not constant."""
    ordered = sorted(columns, key=Column.content)
    levels = [c.levels for c in ordered if c.levels]
    is_table = len(levels) == len(ordered) and not mostly_alone(combine(levels).sizes())
    numbers = [c for c in ordered if not c.label]
    if is_table or theiler or len(numbers) < 3:
        numbers = ordered[:1]
    parts = [dependence([c.axis for c in numbers], k)] if len(numbers) > 1 else []
    before = list(numbers)
    for column in ordered:
        if not any(column is number for number in numbers):
            parts.append(default_information([column], before, [], k, theiler))
            before = [*before, column]
    # Cap each step's bias at its value, so that independent columns do not add up a bias.
    return total([p._replace(bias=min(p.bias, max(mean_of(p.local), 0))) for p in parts])


def shannon_entropy(columns: Sequence[Levels], k: int) -> tuple[Floats, float]:
    """Local values, and a rough size of their mean's bias.

    If many cells went unseen, this is the columns' entropies less their total correlation.
    """
    local, unseen = counted_entropy(combine(columns))
    varying = [levels for levels in columns if levels.size > 1]
    if unseen <= _WELL_COUNTED or len(varying) < 2:
        return local, unseen
    shared = default_total_correlation([Column(c.axis(0), None, c) for c in varying], k, 0)
    each, biases = zip(*map(counted_entropy, varying), strict=True)
    return sum(each) - shared.local, sum(biases) + shared.bias
