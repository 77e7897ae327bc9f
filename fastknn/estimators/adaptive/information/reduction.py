"""Reduce wide variables to what matters, since every useless column blurs a neighbour search.

Functions of X and of Y share no more information than X and Y do, so each reduction gives a lower
bound. Both kinds work on a few features of each column: forward selection finds the columns that
matter, and canonical correlation analysis finds combinations of many.
"""

import math

import numpy as np

from fastknn.estimators.adaptive.information.reading import (
    Column,
    Variable,
    Variables,
    numeric_column,
)
from fastknn.estimators.adaptive.information.residuals import subsample
from fastknn.jit.compiling import Floats, Integers, kernel, summing
from fastknn.numerics.algebra import add_multiple, dot, moments, product, total

_FEATURES, _MOST_INDICATORS, _MOST_PRODUCTS = 8, 32, 16
_COSINES = np.cos(np.pi * np.outer(np.arange(2, _FEATURES - 1), np.arange(0.5, 256) / 256))
_MOST_PRODUCT_COLUMNS = 300
_MOST_WORK = 1e9  # multiplications in one table of correlations
_FEW_GIVEN = 6  # columns, among which neighbours may see a common cause that selection misses
_MOST_TERMS = 256
_FALSE_ALARMS = 0.02  # per selection
_NORMAL_TAILS = math.sqrt(8 / math.pi)  # the mean cubed size of a standard normal
_COLLINEAR = 1e-9
_JITTER = 1e-3  # breaks the ties in a combination of discrete columns


class Reduction:
    """The effective sample size is n / `redundancy`."""

    def __init__(self, x: Variable, y: Variable, z: Variable, redundancy: int) -> None:
        self._columns, self._n = [*x, *y, *z], len(x[0].axis.values)
        self._variable_of = np.repeat(range(3), [len(x), len(y), len(z)])
        self._rows = subsample(self._n, min(self._n, 4096 + 200 * len(self._columns)))
        size = len(x[0].axis.values[self._rows])
        pairs = (len(x) + len(z)) * len(y) + (len(y) + len(z)) * len(x)
        self._count = int(np.clip(math.sqrt(2 * _MOST_WORK / (pairs * size)), 1, _FEATURES))
        each = [_features(column, self._rows, self._count) for column in self._columns]
        self._features, self._size, self._draws = np.concatenate(each), size, size / redundancy
        self._column_of = np.repeat(range(len(each)), list(map(len, each)))
        self._position = np.concatenate([np.arange(len(own)) for own in each])
        self._scales = _standardize(self._features)
        self._used = np.zeros(len(self._features), np.bool_)
        self._kept = np.zeros(len(each), np.bool_)
        self.is_curved = False  # a normal score needs more than linear terms
        self.threshold = 0.0  # the nats that a column must bring to be selected
        self._select(0)
        self._select(1)
        self.found = bool(self._kept[self._variable_of < 2].any())

    def selected(self) -> Variables:
        """The columns that help to predict X or Y. Each keeps one, and a narrow Z keeps all."""
        x, y, z = (self._own(variable, self._kept) for variable in range(3))
        x, y = x or self._own(0)[:1], y or self._own(1)[:1]
        return Variables(x, y, self._condition(z))

    def canonical(self, z: Variable) -> Variables | None:
        """With its canonical variates in place of X, Y or both, where they are fewer."""
        variable_of = self._variable_of[self._column_of]
        is_text = np.array([not column.scored for column in self._columns])[self._column_of]
        is_narrow = np.bincount(self._variable_of)[variable_of] <= 2
        is_skewed = np.array([not (c.scored and c.scored.is_normal) for c in self._columns])
        is_value = (self._position == 2) & is_skewed[self._column_of]
        terms = self._used & (is_narrow | is_value) | (self._position == 0) | is_text
        first, second = (np.flatnonzero(terms & (variable_of == side)) for side in range(2))
        weights = self._correlate(first, second, np.flatnonzero(self._used & (variable_of == 2)))
        rank, sides, parameters = len(weights[0]), [self._own(0), self._own(1)], -1
        for at, features in enumerate((first, second)):
            width = len(sides[at])
            if 0 < 2 * rank <= width or 0 < rank <= width > _FEATURES:
                sides[at] = self._variates(features, weights[at])
                parameters = max(parameters, 0) + rank * (len(features) - rank)
        # As in AIC, a parameter gains half a nat on the fitted rows, and loses as much on others.
        overfit = parameters * (1 / self._n - 0.5 / self._size)
        return Variables(sides[0], sides[1], z, max(overfit, 0)) if parameters >= 0 else None

    def _own(self, variable: int, among: np.ndarray | bool = True) -> list[Column]:
        return [self._columns[j] for j in np.flatnonzero((self._variable_of == variable) & among)]

    def _select(self, target: int) -> None:
        """Mark what predicts one variable."""
        is_response = self._variable_of[self._column_of] == target
        responses, terms = np.flatnonzero(is_response), np.flatnonzero(~is_response)
        linear = terms[self._position[terms] == 0]
        pairs = self._interacting(linear, responses[self._position[responses] < 2])
        products = self._features[pairs[0]] * self._features[pairs[1]]
        _standardize(products)
        tests = (len(terms) + len(linear) ** 2 / 2) * len(responses)
        limit = 2 * math.log(tests / _FALSE_ALARMS) - 3  # about that quantile of χ²(1)
        self.threshold = max(self.threshold, limit / self._draws / 2)
        # Chance correlations of products have heavier tails.
        limits = np.repeat([limit, 2 * limit], [len(terms), len(products)])
        least = 1 - np.exp(-limits / max(self._draws - 3, 1))
        candidates = np.concatenate([self._features[terms], products])
        most = min(_MOST_TERMS, int(self._draws) // 10)
        sources = np.concatenate([[terms, terms], pairs], axis=1)
        for term, response in _forward(candidates, self._features[responses], least, most).tolist():
            features = sources[:, term]
            self._kept[self._column_of[features]] = True
            self._used[features[0]] |= term < len(terms)
            if self._variable_of[self._column_of[features]].min() < 2:
                self._used[responses[response]] = True
                is_linear = term < len(terms) and self._position[features[0]] in (0, 2)
                self.is_curved |= not is_linear and self._position[responses[response]] == 0
                self._kept[self._column_of[responses[response]]] = True

    def _interacting(self, linear: Integers, responses: Integers) -> Integers:
        """(2, pairs): the features whose products go most with some response."""
        if len(linear) > _MOST_PRODUCT_COLUMNS:
            return np.empty((2, 0), np.int64)
        rows = slice(int(2 * _MOST_WORK / (len(linear) ** 2 * len(responses))))
        strengths = _product_moments(self._features[linear, rows], self._features[responses, rows])
        pairs = np.array(np.tril_indices(len(linear), -1))
        return linear[pairs[:, np.argsort(-strengths[tuple(pairs)])[:_MOST_PRODUCTS]]]

    def _condition(self, kept: list[Column]) -> Variable:
        """Columns of Z that are too weak to be selected may still confound together."""
        whole, variable_of = self._own(2), self._variable_of[self._column_of]
        if len(whole) <= _FEW_GIVEN or len(kept) == len(whole):
            return whole
        linear, is_given = self._position == 0, variable_of == 2
        dropped = np.flatnonzero(linear & is_given & ~self._kept[self._column_of])
        others, given = np.flatnonzero(linear & ~is_given), np.flatnonzero(self._used & is_given)
        return kept + self._variates(dropped, self._correlate(dropped, others, given)[0])

    def _correlate(
        self, first: Integers, second: Integers, given: Integers
    ) -> tuple[Floats, Floats]:
        """The weights of the partial canonical variates that correlate beyond chance."""
        p, q, draws = len(first), len(second), self._draws - len(given) - 1
        # Chance correlations end at this edge (Wachter 1980), here with room for its fluctuation.
        a, b = (math.sqrt(p) + 1) ** 2 / max(draws, 1), (math.sqrt(q) + 1) ** 2 / max(draws, 1)
        if a + b >= 1:
            return np.empty((0, p)), np.empty((0, q))
        edge = math.sqrt(a * (1 - b)) + math.sqrt(b * (1 - a))
        features = self._features[np.concatenate([first, second, given])]
        covariance = moments(features, features, True)
        explained = product(_whitening(covariance[p + q :, p + q :]), covariance[p + q :])
        covariance -= explained.T @ explained
        one, other = _whitening(covariance[:p, :p]), _whitening(covariance[p : p + q, p : p + q])
        left, correlations, right = np.linalg.svd(one @ covariance[:p, p : p + q] @ other.T, False)
        rank = np.count_nonzero(correlations > edge)
        return left.T[:rank] @ one, right[:rank] @ other

    def _variates(self, features: Integers, weights: Floats) -> list[Column]:
        """Those combinations of the features, on all the rows."""
        variates, owners = np.zeros((len(weights), self._n)), self._column_of[features]
        for j in np.unique(owners).tolist() if len(weights) else ():
            own, column = features[owners == j], self._columns[j]
            values = _features(column, slice(None), self._count)[self._position[own]]
            variates += product(weights[:, owners == j] / self._scales[own], values)
        if any(not c.scored or c.scored.unspread for c in map(self._columns.__getitem__, owners)):
            variates += _JITTER * np.random.default_rng(features[0]).normal(size=variates.shape)
        return [numeric_column(variate) for variate in variates]


def _features(column: Column, rows: Integers | slice, count: int) -> Floats:
    """Of numbers: the normal score, its size, the value, and cosines of the rank. Or indicators."""
    features: list[Floats] = []
    if column.scored:
        values, scores, ranks = column.scored.as_tied()
        features = [scores[rows], np.abs(scores[rows]), values[rows]][:count]
        bins = (ranks[rows] * (_COSINES.shape[1] / len(ranks))).astype(np.intp)
        features += list(_COSINES[: max(count - 3, 0)].take(bins, axis=1))
    if levels := column.label:
        features = features[: levels.size > 2] + list(levels.indicators(_MOST_INDICATORS, rows))
    return np.array(features, np.float64)


def _whitening(covariance: Floats) -> Floats:
    """Without the directions in which nothing varies."""
    variances, directions = np.linalg.eigh(covariance)
    varies = variances > _COLLINEAR
    return np.ascontiguousarray((directions[:, varies] / np.sqrt(variances[varies])).T)


@kernel
def _standardize(features: Floats) -> Floats:
    """In place. Gives the standard deviations."""
    scales = np.empty(len(features))
    for at in range(len(features)):
        feature = features[at]
        mean = total(feature) / len(feature)
        for i in range(len(feature)):
            feature[i] -= mean
        scales[at] = max(math.sqrt(dot(feature, feature) / len(feature)), _COLLINEAR)
        for i in range(len(feature)):
            feature[i] *= 1 / scales[at]
    return scales


@summing
def _third_moments(features: Floats) -> Floats:
    """The mean cubed size of each."""
    means = np.empty(len(features))
    for at in range(len(features)):
        cubes = 0.0
        for i in range(features.shape[1]):
            cubes += abs(features[at, i]) ** 3
        means[at] = cubes / features.shape[1]
    return means


@kernel
def _product_moments(terms: Floats, responses: Floats) -> Floats:
    """For every two terms, the largest squared mean of their product with a response."""
    (count, n), weighted = terms.shape, np.empty(terms.shape)
    largest = np.zeros((count, count))
    for at in range(len(responses)):
        for j in range(count):
            for i in range(n):
                weighted[j, i] = terms[j, i] * responses[at, i]
        means = moments(weighted, terms, True)
        for j in range(count):
            for other in range(count):
                largest[j, other] = max(largest[j, other], means[j, other] ** 2)
    return largest


@kernel
def _forward(terms: Floats, responses: Floats, least: Floats, most: int) -> Integers:
    """Add the term of highest squared partial correlation with any response, above its `least`.

    Both are standardised. Gives (term, response) for each step.
    """
    cross, steps = moments(terms, responses, False), np.empty((most, 2), np.int64)
    lengths, left = np.ones(len(terms)), np.ones(len(responses))  # variances, given the chosen
    overlaps = np.empty((most, len(terms)))  # with each chosen term, once that is orthonormal
    tails, response_tails = _third_moments(terms), _third_moments(responses)
    for step in range(most):
        best, term, response = 0.0, -1, -1
        for i in range(len(terms)):
            for j in range(len(responses) if lengths[i] > _COLLINEAR else 0):
                if cross[i, j] ** 2 > best * lengths[i] * left[j] and left[j] > _COLLINEAR:
                    squared = cross[i, j] ** 2 / (lengths[i] * left[j])
                    # Rare flags and outliers meet by chance, as Bernstein's inequality allows for.
                    excess = max(tails[i] * response_tails[j] - _NORMAL_TAILS**2, 0.0)
                    squared /= 1 + math.sqrt(squared) * excess / 3
                    if squared > max(best, least[i]):
                        best, term, response = squared, i, j
        if term < 0:
            return steps[:step]
        steps[step, 0], steps[step, 1] = term, response
        overlap, unit, along = overlaps[step], 1 / math.sqrt(lengths[term]), cross[term].copy()
        for i in range(len(terms)):
            overlap[i] = dot(terms[i], terms[term]) / terms.shape[1] * unit
        for earlier in range(step):
            add_multiple(overlap, -overlaps[earlier, term] * unit, overlaps[earlier])
        for i in range(len(terms)):
            add_multiple(cross[i], -overlap[i] * unit, along)
            lengths[i] -= overlap[i] ** 2
        for j in range(len(responses)):
            left[j] -= (along[j] * unit) ** 2
    return steps
