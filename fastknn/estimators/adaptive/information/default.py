"""The default mutual information: the highest of a few estimates, each of which errs downward.

A few columns are estimated as they are. Many are first reduced to those that matter, or to
combinations of them. Where that leaves dependence unresolved, the learned map is tried too.
"""

import math

from fastknn.estimators.adaptive.information.dependence import dependence
from fastknn.estimators.adaptive.information.fitted import LARGE_BIAS, Search
from fastknn.estimators.adaptive.information.learned import ROWS_PER_COLUMN, learned_information
from fastknn.estimators.adaptive.information.narrow import narrow_information
from fastknn.estimators.adaptive.information.reading import (
    Variable,
    Variables,
    as_label,
    merge_indicators,
)
from fastknn.estimators.adaptive.information.reduction import Reduction
from fastknn.estimators.classical.counts import counted_entropy
from fastknn.estimators.classical.result import Information, total
from fastknn.numerics.averaging import mean_of

# Columns in all: never reduced; still of use to a neighbour search; and still quick to fit.
_NARROW, _SEARCHABLE, _WIDEST = 4, 8, 40
_SMALL_BIAS, _PLAINLY_SEEN = 0.05, 0.5  # nats
_HALF_SEEN = 0.5  # what neighbours miss, over what they show


def default_information(x: Variable, y: Variable, z: Variable, k: int, theiler: int) -> Information:
    """I(X; Y | Z), for columns that are not constant."""
    x, y, z = map(merge_indicators, (x, y, z))
    # An order that follows from the content makes the result symmetric to the bit.
    x, y = sorted((x, y), key=lambda side: (len(side), [column.content() for column in side]))
    whole, search = Variables(x, y, z), Search(k, theiler)
    if whole.width <= _NARROW:
        return _estimate(whole, search)
    best = _estimate(whole, search) if whole.width <= _SEARCHABLE else None
    if best and not z and best.bias < _SMALL_BIAS / 2:
        # Among useless columns and too few rows, a weak dependence may not have shown at all.
        is_sharp = search.smoothing_bias(1.0, whole.width, len(best.local)) < _HALF_SEEN
        if is_sharp or mean_of(best.local) > _PLAINLY_SEEN:
            return best

    reduction = Reduction(x, y, z, 1 + theiler)
    selected = reduction.selected()
    canonical = reduction.canonical(selected.z)
    parts = [canonical] if canonical else []
    is_new = not best or (reduction.found and selected.width < whole.width)
    if is_new and (selected.width <= _WIDEST or not canonical):
        parts.insert(0, selected)
    part = whole if best else parts.pop(0)
    best = best or _estimate(part, search)
    for other in parts:
        result = _estimate(other, search)
        if _exceeds(result, best, max(result.bias - best.bias, 0) / 2):
            part, best = other, result

    # Among many columns, neighbours would not even notice what a curved fit has left.
    if is_hidden := reduction.is_curved and _SEARCHABLE < selected.width <= _WIDEST:
        part = selected
    n, value = len(best.local), mean_of(best.local)
    # A label cannot share more than its entropy.
    entropies = [mean_of(counted_entropy(label)[0]) for label in map(as_label, (x, y)) if label]
    room = min(entropies, default=math.inf) - value
    can_learn = part.width >= _NARROW and n >= ROWS_PER_COLUMN * part.width and not theiler
    if room > _SMALL_BIAS and can_learn:
        best = _learned(part, whole, search, best, is_hidden)
    # What may have stayed below the noise: of the selection, and of a search after a curved fit.
    unnoticed = reduction.threshold * (part is not whole)
    if reduction.is_curved:
        unnoticed += min(search.smoothing_bias(3 / math.sqrt(n), part.width, n), value / 4)
    return best._replace(bias=min(max(best.bias, unnoticed), max(room, 0)))


def _learned(
    part: Variables, whole: Variables, search: Search, best: Information, is_hidden: bool
) -> Information:
    """Try the learned map on what the best estimate so far has not resolved."""
    if best.bias <= _SMALL_BIAS and not is_hidden or math.isinf(mean_of(best.local)):
        return best
    if learned := learned_information(part, whole, search):
        # Given Z, a fit may also be too high, though by no more than its bias.
        drop = mean_of(best.local) - mean_of(learned.local)
        is_closer = part.z and drop / 2 < best.bias > learned.bias and not best.lower_bound
        if is_closer or _exceeds(learned, best):
            best = learned
        elif learned.lower_bound and best.bias > _SMALL_BIAS:
            best = best._replace(lower_bound=True)
    # Independent columns tell at least the sum of what each tells. Of their maximum, say, that is
    # more than any smooth map finds.
    one, many = sorted(part[:2], key=len)
    if is_hidden and not part.z and len(one) == 1:
        each = total([_estimate(Variables(one, [column], []), search) for column in many])
        lead = mean_of(each.local) - mean_of(best.local)
        axes = [column.axis for column in many]
        if lead > LARGE_BIAS and mean_of(dependence(axes, search.k).local) < _SMALL_BIAS:
            return Information(each.local, True, each.bias + lead)
    return best


def _exceeds(one: Information, other: Information, margin: float = 0.0) -> bool:
    return mean_of(one.local) > mean_of(other.local) + margin + 1 / math.sqrt(len(one.local))


def _estimate(part: Variables, search: Search) -> Information:
    result = narrow_information(part.x, part.y, part.z, search)
    return result._replace(local=result.local - part.overfit) if part.overfit else result
