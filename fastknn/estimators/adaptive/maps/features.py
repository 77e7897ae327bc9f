"""The terms on which a chain regresses its columns."""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.sample import Rows
from fastknn.estimators.adaptive.scaling import Scaling
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import log
from fastknn.numerics.algebra import eliminate, moments, product, squared_lengths
from fastknn.numerics.scores import normal_surprise


class Versions(NamedTuple):
    """Columns are regressed twice: as normal scores, and standardised if that is possible.

    The regressions are numbered version by version, from each one's second column on.
    """

    order: Integers  # of the columns
    scaling: Scaling

    def of(self, rows: Rows) -> tuple[Floats, Floats]:
        """The columns in each version, and the local entropies of each regression's own column."""
        values, later = [rows.scores()[self.order]], self.order[1:]
        entropies = [normal_surprise(values[0][1:] ** 2, 1)]
        if self.scaling.usable:
            values.append(self.scaling.standardize(rows.columns)[self.order])
            entropies.append(rows.marginals[later] - np.log(self.scaling.scale[later, None]))
        return np.array(values), np.concatenate(entropies)

    def columns_of(self, regressions: Integers) -> Integers:
        return self.order[regressions % (len(self.order) - 1) + 1]


@kernel
def first_lines(versions: Floats) -> tuple[Floats, Floats]:
    """Weights that keep far rows from leading, and the slopes of all regressions under those."""
    count, d, n = versions.shape
    weights, lines = np.empty((count, n)), np.empty((count, d - 1, d + 1))
    for version in range(count):
        weighted, squares = np.empty((d + 1, n)), squared_lengths(versions[version])
        for i in range(n):
            weights[version, i] = 1 / (10 * d + squares[i])
            weighted[0, i] = np.sqrt(weights[version, i])
        for j in range(d):
            for i in range(n):
                weighted[j + 1, i] = versions[version, j, i] * weighted[0, i]
        rows, _ = eliminate(moments(weighted, weighted, True))
        for j in range(d - 1):
            for term in range(d + 1):
                lines[version, j, term] = rows[j + 2, term]
    return weights, lines


@kernel
def terms_of(versions: Floats, lines: Floats) -> Floats:
    """1, the columns, and from the third on: its line, and the log distance of those before it."""
    count, d, n = versions.shape
    terms, squares = np.empty((count, 3 * d - 3, n)), np.empty(n)
    for version in range(count):
        own = terms[version]
        for i in range(n):
            own[0, i], squares[i] = 1.0, 1 + versions[version, 0, i] ** 2
        for j in range(d):
            for i in range(n):
                own[j + 1, i] = versions[version, j, i]
        for j in range(2, d):
            line = product(lines[version, j - 1, : j + 1].reshape((1, -1)), own)
            for i in range(n):
                squares[i] += own[j, i] ** 2
            for i in range(n):
                own[d + 2 * j - 3, i], own[d + 2 * j - 2, i] = line[0, i], log(squares[i])
    return terms
