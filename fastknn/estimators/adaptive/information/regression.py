"""Smooth additive fits of one column on others, with only the terms that the data support."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.scores import Scored
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.numerics.algebra import add_multiple, dot, total

# A column offers its value, its normal score and that squared, polynomials in its rank, and what
# was left of it after its own fit. The last reveals differences between nearly equal columns.
_VALUE, _SCORE, _SQUARE, _POLYNOMIALS = range(4)
_DEGREE = 9
_LEFTOVER = _POLYNOMIALS + _DEGREE
_TERMS = _LEFTOVER + 1

# A fit need not be the best, since neighbours measure what it misses.
_ROWS_PER_COLUMN, _MOST_ROWS = 1024, 4096
_ROWS_PER_TERM = 10
_MOST_TERMS = 64
_BLOCK = 256
EXACT = 1e-22  # a share of the variance that only rounding leaves


class Fit(NamedTuple):
    weights: Floats  # (predictors, terms of each)
    terms: int
    variance: float  # of the target
    unexplained: float  # share of that variance


class Design:
    """The candidate terms of some columns, on a subsample of the rows.

    With `strata`, every fit has a mean of its own in each stratum. `redundancy` is the number of
    rows that are worth one independent draw.
    """

    def __init__(self, columns: Sequence[Scored], strata: Integers | None, redundancy: int) -> None:
        self.columns, self.strata, self._redundancy = columns, strata, redundancy
        n = len(columns[0].ranks)
        size = min(n, _ROWS_PER_COLUMN * len(columns), _MOST_ROWS)
        self.rows = subsample(n, size) if size < n else slice(None)
        self._leftovers: dict[int, Floats] = {}
        self._terms = np.empty((len(columns), _TERMS, size))
        self._norms = np.empty((len(columns), _TERMS))
        for terms, norms, column in zip(self._terms, self._norms, columns, strict=True):
            values, scores, ranks = column.predictor()
            _fill_terms(values[self.rows], scores[self.rows], ranks[self.rows], n, terms)
            self._center(terms, norms)

    def add_leftover(self, column: int, leftover: Floats) -> None:
        self._leftovers[column] = leftover
        self._terms[column, _LEFTOVER] = leftover[self.rows]
        self._center(self._terms[column, _LEFTOVER:], self._norms[column, _LEFTOVER:])

    def fit(self, target: Floats, predictors: Integers) -> Fit:
        """`target` holds a value for each of `rows`."""
        residual, norm = target[None].copy(), np.empty(1)
        self._center(residual, norm)
        weights = np.zeros((len(predictors), _TERMS))
        # A useless term gains half a χ²(1) in log likelihood: all stay below this 19 times in 20.
        # In a small sample it gains more, and a false term does more harm.
        price = (math.log(weights.size + 1) + 2) * (1 + 20 / len(target)) * self._redundancy
        terms, left = _select(self._terms, self._norms, predictors, residual[0], price, weights)
        return Fit(weights, terms, norm[0] / len(target), left)

    def predict(self, fit: Fit, predictors: Integers) -> Floats:
        """The fitted values on all rows, up to a constant in each stratum."""
        fitted = np.zeros(len(self.columns[0].ranks))
        for index, weights in zip(predictors.tolist(), fit.weights, strict=True):
            values, scores, ranks = self.columns[index].predictor()
            _add_terms(values, scores, ranks, weights, fitted)
            if weights[_LEFTOVER]:
                fitted += weights[_LEFTOVER] * self._leftovers[index]
        return fitted

    def _center(self, terms: Floats, norms: Floats) -> None:
        if self.strata is not None:
            for term in terms:
                term -= stratum_means(term, self.strata[self.rows])
        _subtract_means(terms, norms)


def stratum_means(values: Floats, strata: Integers) -> Floats:
    return (np.bincount(strata, values) / np.bincount(strata).clip(1))[strata]


@lru_cache(maxsize=8)
def subsample(n: int, size: int) -> Integers:
    """Golden-ratio steps, since a plain stride would take one slab of a grid or a Sobol design."""
    step = next(s for s in range(int(n * (5**0.5 - 1) / 2), n) if math.gcd(s, n) == 1)
    return np.sort(np.arange(size) * step % n)


@kernel
def _fill_terms(values: Floats, scores: Floats, ranks: Integers, n: int, terms: Floats) -> None:
    position, second = terms[_POLYNOMIALS], terms[_POLYNOMIALS + 1]
    for i in range(len(values)):
        terms[_VALUE, i], terms[_SCORE, i], terms[_SQUARE, i] = values[i], scores[i], scores[i] ** 2
    for i in range(len(values)):
        position[i] = (2.0 * ranks[i] + 1) * (1 / n) - 1
        second[i] = 2 * position[i] ** 2 - 1
        terms[_LEFTOVER, i] = 0.0
    for term in range(_POLYNOMIALS + 2, _LEFTOVER):  # Chebyshev's recurrence
        new, last, before = terms[term], terms[term - 1], terms[term - 2]
        for i in range(len(values)):
            new[i] = 2 * position[i] * last[i] - before[i]


@kernel
def _add_terms(
    values: Floats, scores: Floats, ranks: Integers, weights: Floats, out: Floats
) -> None:
    terms = np.empty((_TERMS, _BLOCK))
    for start in range(0, len(out), _BLOCK):
        stop, filled = start + _BLOCK, False
        for term in range(_LEFTOVER):
            if weights[term]:
                if not filled:
                    parts = values[start:stop], scores[start:stop], ranks[start:stop]
                    _fill_terms(*parts, len(out), terms)
                    filled = True
                add_multiple(out[start:stop], weights[term], terms[term])


@kernel
def _subtract_means(terms: Floats, norms: Floats) -> None:
    for index in range(len(terms)):
        term = terms[index]
        mean = total(term) / len(term)
        for i in range(len(term)):
            term[i] -= mean
        norms[index] = dot(term, term)


@kernel
def _select(
    terms: Floats,
    norms: Floats,
    predictors: Integers,
    residual: Floats,
    price: float,
    weights: Floats,
) -> tuple[int, float]:
    """Forward selection by Gram–Schmidt: add the best term while it gains more than its price.

    Fills `weights`, and gives `Fit`'s `terms` and `unexplained`.
    """
    rows, candidates = len(residual), weights.size
    most = min(candidates, rows // _ROWS_PER_TERM, _MOST_TERMS)
    # For each candidate: its product with the residual, and its squared length off the basis.
    products, lengths = np.empty(candidates), np.empty(candidates)
    basis, overlaps = np.empty((most, rows)), np.empty((most, candidates))
    chosen, amounts = np.empty(most, np.int64), np.empty(most)
    for c in range(candidates):
        products[c] = dot(terms[predictors[c // _TERMS], c % _TERMS], residual)
        lengths[c] = norms[predictors[c // _TERMS], c % _TERMS]
    left = whole = dot(residual, residual)
    count = 0
    while count < most and left > EXACT * whole:
        best, most_explained = -1, left * (1 - math.exp(-2 * price / rows))
        for c in range(candidates):
            distinct = lengths[c] > 1e-10 * norms[predictors[c // _TERMS], c % _TERMS]
            if distinct and products[c] ** 2 > most_explained * lengths[c]:
                best, most_explained = c, products[c] ** 2 / lengths[c]
        if best < 0:
            break
        direction, term = basis[count], terms[predictors[best // _TERMS], best % _TERMS]
        unit = 1 / math.sqrt(lengths[best])
        for i in range(rows):
            direction[i] = term[i] * unit
        for earlier in range(count):
            add_multiple(direction, -overlaps[earlier, best] * unit, basis[earlier])
        chosen[count], amounts[count] = best, dot(direction, residual) / dot(direction, direction)
        add_multiple(residual, -amounts[count], direction)
        left = dot(residual, residual)
        for c in range(candidates):
            overlap = dot(terms[predictors[c // _TERMS], c % _TERMS], direction)
            overlaps[count, c] = overlap
            products[c] -= overlap * amounts[count]
            lengths[c] -= overlap**2
        overlaps[count, best], lengths[best] = 1 / unit, 0.0
        count += 1
    for step in range(count - 1, -1, -1):
        for later in range(step + 1, count):
            amounts[step] -= overlaps[step, chosen[later]] * amounts[later]
        amounts[step] /= overlaps[step, chosen[step]]
        weights[chosen[step] // _TERMS, chosen[step] % _TERMS] = amounts[step]
    return count, left / whole
