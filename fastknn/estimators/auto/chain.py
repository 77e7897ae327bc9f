"""Curves and funnels: each column's location and scale follow the columns before it.

H(X) = Σ H(Xj | earlier columns), and each term is at most H(residual) + mean log scale.
A column is regressed in two *forms*, as normal scores and as it stands, and the better one is kept.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.estimators.algebra import eliminate, moments, product, squared_lengths, total
from fastknn.estimators.auto.description import Description, variance_of
from fastknn.estimators.auto.links import GUIDES, Links, apply_links, fit_links
from fastknn.estimators.auto.sample import Sample, knot_ranks
from fastknn.estimators.auto.scores import (
    normal_surprise,
    score_table,
    scores_resolve,
)
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import log, unsigned

_AT_ONCE = 8192  # rows of a large sample


class _Chain(NamedTuple):
    order: Integers
    lines: Floats  # the first slopes of the links, for their guides
    links: Links
    chosen: Integers  # the links that lower the bound
    parameters: float


def chain(pilot: Sample) -> Description:
    d, n = pilot.d, pilot.n
    order, guides = _plan(pilot.screen.foretold)
    forms, surprises = _forms(pilot, order, score_table(n), 0, n)
    weights, lines = _first_lines(forms)
    terms = _terms(forms, lines)
    links = Links.unfitted(guides, np.sort(terms).take(knot_ranks(n), axis=2), lines.copy(), n)
    count = len(forms) * (d - 1)
    (residuals, log_scales), parameters = np.empty((2, count, n)), np.empty(count)
    fit_links(0, count, terms, weights, links, residuals, log_scales, parameters)

    left = Sample.of(residuals, derived=True)
    changes = left.marginals + log_scales - surprises
    chosen, charged = _choose(changes, parameters, d)
    fitted = _Chain(order, lines, links, chosen, charged)
    change = np.add.reduce(changes.take(chosen, axis=0))
    return _described(pilot, fitted, change, left.ranks.take(chosen, axis=0))


def _extended(sample: Sample, fitted: _Chain) -> Description:
    order, lines, links, chosen, _ = fitted
    table = score_table(sample.n)
    residuals, change = np.empty((len(chosen), sample.n)), np.empty(sample.n)
    for start in range(0, sample.n, _AT_ONCE):
        rows = slice(start, min(start + _AT_ONCE, sample.n))
        forms, surprises = _forms(sample, order, table, rows.start, rows.stop)
        some, log_scales = np.empty((2, len(chosen), forms.shape[2]))
        apply_links(0, len(chosen), _terms(forms, lines), links, chosen, some, log_scales)
        residuals[:, rows], change[rows] = some, (log_scales - surprises[chosen]).sum(axis=0)
    left = Sample.of(residuals, derived=True)
    return _described(sample, fitted, change + left.independent, left.ranks)


def _described(sample: Sample, fitted: _Chain, change: Floats, new_ranks: Integers) -> Description:
    ranks = sample.ranks.copy()
    ranks[fitted.order[fitted.chosen % (sample.d - 1) + 1]] = new_ranks
    local = sample.independent + change + sample.optimism(fitted.parameters)
    extend, handicap = partial(_extended, fitted=fitted), fitted.parameters / sample.n / 4
    return Description("chain", local, ranks, extend, variance_of(1.5 * handicap), handicap)


def _forms(
    sample: Sample, order: Integers, table: Floats, start: int, stop: int
) -> tuple[Floats, Floats]:
    """Some rows of the ordered columns in each form, and of the local entropy of each link."""
    frame, count = sample.frame, 1 + sample.frame.usable
    forms = np.empty((count, sample.d, stop - start))
    surprises = np.empty((count, sample.d - 1, stop - start))
    _as_scores(sample.ranks, table, order, start, forms[0], surprises[0])
    if frame.usable:
        own = sample.columns, sample.marginals, frame.centre, frame.scale
        _as_they_stand(own, order, start, forms[1], surprises[1])
    return forms, surprises.reshape(-1, stop - start)


@kernel
def _as_scores(
    ranks: Integers, table: Floats, order: Integers, start: int, form: Floats, surprises: Floats
) -> None:
    for j, column in enumerate(order):
        for i in range(form.shape[1]):
            form[j, i] = table[unsigned(ranks[column, unsigned(start + i)])]
        for i in range(form.shape[1] if j else 0):
            surprises[j - 1, i] = normal_surprise(form[j, i] ** 2, 1)


@kernel
def _as_they_stand(
    own: tuple[Floats, ...], order: Integers, start: int, form: Floats, surprises: Floats
) -> None:
    columns, marginals, centres, scales = own
    for j, column in enumerate(order):
        centre, scale, log_scale = centres[column], scales[column], np.log(scales[column])
        for i in range(form.shape[1]):
            form[j, i] = (columns[column, unsigned(start + i)] - centre) / scale
        for i in range(form.shape[1] if j else 0):
            surprises[j - 1, i] = marginals[column, unsigned(start + i)] - log_scale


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


@kernel
def _plan(foretold: Floats) -> tuple[Integers, Integers]:
    """The order of the columns, and the guides of each after the first among the `_terms`."""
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
def _first_lines(forms: Floats) -> tuple[Floats, Floats]:
    """Weights that keep far rows from leading, and the slopes of all links under those."""
    count, d, n = forms.shape
    weights, lines = np.empty((count, n)), np.empty((count, d - 1, d + 1))
    for form in range(count):
        weighted, squares = np.empty((d + 1, n)), squared_lengths(forms[form])
        for i in range(n):
            weights[form, i] = 1 / (10 * d + squares[i])
            weighted[0, i] = np.sqrt(weights[form, i])
        for j in range(d):
            for i in range(n):
                weighted[j + 1, i] = forms[form, j, i] * weighted[0, i]
        rows, _ = eliminate(moments(weighted, weighted, True))
        for j in range(d - 1):
            for term in range(d + 1):
                lines[form, j, term] = rows[j + 2, term]
    return weights, lines


@kernel
def _terms(forms: Floats, lines: Floats) -> Floats:
    """1, the columns, and from the third on: its line, and the log distance of those before it."""
    count, d, n = forms.shape
    terms, squares = np.empty((count, 3 * d - 3, n)), np.empty(n)
    for form in range(count):
        own = terms[form]
        for i in range(n):
            own[0, i], squares[i] = 1.0, 1 + forms[form, 0, i] ** 2
        for j in range(d):
            for i in range(n):
                own[j + 1, i] = forms[form, j, i]
        for j in range(2, d):
            line = product(lines[form, j - 1, : j + 1].reshape((1, -1)), own)
            for i in range(n):
                squares[i] += own[j, i] ** 2
            for i in range(n):
                own[d + 2 * j - 3, i], own[d + 2 * j - 2, i] = line[0, i], log(squares[i])
    return terms
