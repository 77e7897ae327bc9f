"""The columns of a chain in the *forms* that are regressed: as normal scores, and as they stand.

A *link* is the regression of one column after the first, in one form. Links are numbered form by
form.
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import log, unsigned
from fastknn.numerics.algebra import eliminate, moments, product, squared_lengths
from fastknn.numerics.scores import look_up, normal_surprise


class Forms(NamedTuple):
    order: Integers  # of the columns
    units: tuple[Floats, Floats] | None  # their centres and scales; None for the scores alone

    def of(self, sample: Sample, table: Floats, start: int, stop: int) -> tuple[Floats, Floats]:
        """Some rows in each form, and the local entropy of each link's column in that form."""
        count = 2 if self.units else 1
        values = np.empty((count, sample.d, stop - start))
        surprises = np.empty((count, sample.d - 1, stop - start))
        _as_scores(sample.ranks, table, self.order, start, values[0], surprises[0])
        if self.units:
            own = sample.columns, sample.marginals, *self.units
            _as_they_stand(own, self.order, start, values[1], surprises[1])
        return values, surprises.reshape(-1, stop - start)

    def columns_of(self, links: Integers) -> Integers:
        return self.order[links % (len(self.order) - 1) + 1]


@kernel
def _as_scores(
    ranks: Integers, table: Floats, order: Integers, start: int, form: Floats, surprises: Floats
) -> None:
    for j, column in enumerate(order):
        look_up(0, form.shape[1], table, ranks[column, start:], form[j])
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
def first_lines(forms: Floats) -> tuple[Floats, Floats]:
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
def terms_of(forms: Floats, lines: Floats) -> Floats:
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
