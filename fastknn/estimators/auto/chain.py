"""Curves and funnels: each column's location and scale follow the columns before it.

H(X) = Σ H(Xj | earlier columns), and each term is at most H(residual) + mean log scale.
A column is regressed in two *forms*, as normal scores and as it stands, and the better one is kept.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.estimators.algebra import eliminate, moments, product, squared_lengths
from fastknn.estimators.auto.description import Description, variance_of
from fastknn.estimators.auto.links import GUIDES, Links, apply_links, fit_links
from fastknn.estimators.auto.sample import Sample, knot_ranks
from fastknn.estimators.auto.scores import (
    look_up,
    normal_surprise,
    score_table,
    scores_resolve,
)
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import log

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
    forms, surprises = _forms(pilot, order, score_table(n), slice(None))
    weights, lines = _first_lines(forms)
    terms = _terms(forms, lines)
    links = Links.unfitted(guides, np.sort(terms).take(knot_ranks(n), axis=2), lines.copy(), n)
    count = len(forms) * (d - 1)
    (residuals, log_scales), parameters = np.empty((2, count, n)), np.empty(count)
    fit_links(0, count, terms, weights, links, residuals, log_scales, parameters)

    left = Sample.of(residuals, derived=True)
    changes = left.marginals + log_scales - surprises
    parameters = -n * np.log1p(-np.minimum(parameters / n, 0.999))  # many fit the noise still more
    costs = changes.sum(axis=1) / n
    costs[: d - 1] *= scores_resolve(np.exp(costs[: d - 1]), n)
    costs += 0.75 * parameters / n
    best = costs.reshape(-1, d - 1).argmin(axis=0) * (d - 1) + np.arange(d - 1)
    chosen = best[costs[best] < 0]
    fitted = _Chain(order, lines, links, chosen, float(parameters[chosen].sum()))
    return _described(pilot, fitted, changes[chosen].sum(axis=0), left.ranks[chosen])


def _extended(sample: Sample, fitted: _Chain) -> Description:
    order, lines, links, chosen, _ = fitted
    table = score_table(sample.n)
    residuals, change = np.empty((len(chosen), sample.n)), np.empty(sample.n)
    for start in range(0, sample.n, _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        forms, surprises = _forms(sample, order, table, rows)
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


def _forms(sample: Sample, order: Integers, table: Floats, rows: slice) -> tuple[Floats, Floats]:
    """The ordered columns in each form; and the local entropies of all but the first, in turn."""
    frame, later = sample.frame, order[1:]
    scores = look_up(table, sample.ranks[order, rows])
    forms, surprises = [scores], [normal_surprise(np.square(scores[1:]), 1)]
    if frame.usable:
        forms.append(frame.standardise(sample.columns[:, rows])[order])
        surprises.append(sample.marginals[later, rows] - np.log(frame.scale[later]))
    return np.array(forms), np.concatenate(surprises)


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
            says = foretold[order[earlier], new]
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
