"""Curves and funnels: each column's location and scale follow the columns before it.

H(X) = Σ H(Xj | earlier columns), and each term is at most H(residual) + mean log scale.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.description import Description, variance_of
from fastknn.estimators.adaptive.maps.features import Forms, first_lines, terms_of
from fastknn.estimators.adaptive.maps.regression import GUIDES, Links, apply_links, fit_links
from fastknn.estimators.adaptive.sample import Sample, knot_ranks
from fastknn.estimators.adaptive.scaling import Frame
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.numerics.algebra import total
from fastknn.numerics.scores import score_table, scores_resolve

_AT_ONCE = 8192  # rows of a large sample
_QUICK_TO_FIT = 50_000  # rows in all parts together
_MOST_FITTED = 2**20  # numbers


class _Chain(NamedTuple):
    forms: Forms
    lines: Floats  # the first slopes of the links, for their guides
    links: Links
    chosen: Integers  # the links that lower the bound
    parameters: float
    rows: int  # on which it was fitted


def chain(pilot: Sample, frame: Frame) -> Description | None:
    """`frame` is the whole sample's."""
    order, guides = _plan(pilot.screen.foretold)
    return _fit(pilot, Forms(order, (frame.centre, frame.scale) if frame.usable else None), guides)


def _fit(sample: Sample, forms: Forms, guides: Integers) -> Description | None:
    n = sample.n
    values, surprises = forms.of(sample, score_table(n), 0, n)
    weights, lines = first_lines(values)
    terms, count = terms_of(values, lines), len(surprises)
    links = Links.unfitted(guides, np.sort(terms).take(knot_ranks(n), axis=2), lines.copy(), n)
    (residuals, log_scales), parameters = np.empty((2, count, n)), np.empty(count)
    fit_links(0, count, terms, weights, links, residuals, log_scales, parameters)

    left = Sample.of(residuals, derived=True)
    changes = left.marginals + log_scales - surprises
    chosen, charged = _choose(changes, parameters, sample.d)
    if not len(chosen):
        return None
    fitted = _Chain(forms, lines, links, chosen, charged, n)
    change = np.add.reduce(changes.take(chosen, axis=0))
    return _described(sample, fitted, change, left.ranks.take(chosen, axis=0))


def _extended(sample: Sample, fitted: _Chain) -> Description | None:
    """Apply the pilot's fit; or fit again on more rows, if that is quick or curves need them."""
    forms, lines, links, chosen, _, rows = fitted
    most = min(sample.n, _MOST_FITTED / sample.d)
    if 2 * rows < most and (sample.n <= _QUICK_TO_FIT * sample.share or links.lack_knots(chosen)):
        larger = sample if most == sample.n else sample.subsample(most)
        finer = _fit(larger, forms, links.guides)
        return finer if larger is sample else finer and finer.extend(sample)
    table = score_table(sample.n)
    residuals, change = np.empty((len(chosen), sample.n)), np.empty(sample.n)
    for start in range(0, sample.n, _AT_ONCE):
        stop = min(start + _AT_ONCE, sample.n)
        values, surprises = forms.of(sample, table, start, stop)
        some, log_scales = np.empty((2, len(chosen), stop - start))
        apply_links(0, len(chosen), terms_of(values, lines), links, chosen, some, log_scales)
        residuals[:, start:stop] = some
        change[start:stop] = np.add.reduce(log_scales - surprises[chosen])
    left = Sample.of(residuals, derived=True)
    return _described(sample, fitted, change + left.independent, left.ranks)


def _described(sample: Sample, fitted: _Chain, change: Floats, new_ranks: Integers) -> Description:
    ranks = sample.ranks.copy()
    ranks[fitted.forms.columns_of(fitted.chosen)] = new_ranks
    # On new rows the fit is as much too high as it was too low. Neighbours find about half of that.
    optimism = fitted.parameters * (0.75 / sample.n - 0.25 / fitted.rows)
    local, handicap = sample.independent + change + optimism, fitted.parameters / sample.n / 4
    extend = partial(_extended, fitted=fitted)
    variance = variance_of(1.5 * handicap) + sample.fit_variance(fitted.parameters, fitted.rows)
    return Description("chain", local, ranks, extend, variance, handicap)


@kernel
def _plan(foretold: Floats) -> tuple[Integers, Integers]:
    """The order of the columns, and the guides of each after the first among `terms_of` them."""
    d = len(foretold)
    order, guides = np.empty(d, np.int64), np.zeros((d, GUIDES), np.int64)
    told = np.zeros(d)  # the most that a placed column says of each other one; −1 once it is placed
    for place in range(d):
        # Next comes a column that the earlier ones foretell, and that no later one leads.
        new, most = 0, -np.inf
        for j in range(d):
            lead = tie_break = 0.0
            for i in range(d):
                lead = max(lead, (foretold[i, j] - foretold[j, i]) * (told[i] >= 0))
                tie_break += 1e-3 * foretold[j, i]
            if told[j] >= 0 and told[j] - 2 * lead + tie_break > most:
                new, most = j, told[j] - 2 * lead + tie_break
        order[place], best, second = new, -1.0, -1.0
        for earlier in range(place):
            # Of two that say about as much, one that drives many others is the likelier cause.
            says = foretold[order[earlier], new] * total(foretold[order[earlier]])
            if says > best:
                guides[place, 0], guides[place, 2] = 1 + earlier, guides[place, 0]
                best, second = says, best
            elif says > second:
                guides[place, 2], second = 1 + earlier, says
        if place > 1:
            guides[place, 1], guides[place, 3] = d + 2 * place - 3, d + 2 * place - 2
        for j in range(d):
            told[j] = -1.0 if j == new or told[j] < 0 else max(told[j], foretold[new, j])
    return order, guides[1:]


@kernel
def _choose(changes: Floats, parameters: Floats, d: int) -> tuple[Integers, float]:
    """The link that lowers each column's entropy most, if any; and the parameters to charge."""
    n, chosen, count, charged = changes.shape[1], np.empty(d - 1, np.int64), 0, 0.0
    for j in range(d - 1):
        least = charge = 0.0
        for link in range(j, len(changes), d - 1):
            change = total(changes[link]) / n
            optimism = -np.log(1 - min(parameters[link] / n, 0.999))  # many flatter still more
            is_sound = link > j or scores_resolve(np.exp(change), n)
            if is_sound and change + 0.75 * optimism < least:
                chosen[count], least, charge = link, change + 0.75 * optimism, n * optimism
        count, charged = count + (least < 0), charged + charge
    return chosen[:count], charged
