"""Quick tests on ranks for which pairs of columns depend on each other, and how."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable, summing
from fastknn.jit.scalars import unsigned
from fastknn.numerics.algebra import dot, eliminate, moments, total
from fastknn.numerics.scores import look_up, score_table, upper_quantile

_MOST_BINS = 16
_TESTS = 4
# Correlations of score with score, score with magnitude, and both magnitudes; Pearson's χ².
_CORRELATED, _COSKEWED, _COKURTIC, _CONTINGENCY = range(_TESTS)


class Screen(NamedTuple):
    correlations: Floats  # of the normal scores; then of their magnitudes, as further columns
    predictability: Floats  # what column i says of column j's location and scale: nats, under 0.7
    nonlinearity: float  # the most of any column's variance that a curve explains and no line does
    forest: Integers  # (pairs, 2): the maximum spanning forest of the dependent pairs (Chow–Liu)
    labels: Integers  # the same for any two columns that the forest joins
    is_correlated: bool  # by Bartlett's test on all the normal scores
    is_diffuse: bool  # the pairs that the forest does not join are dependent when taken together
    # Sharp edges that lie off the axes show only as negative correlations between magnitudes.
    has_tilted_edges: bool
    is_independent: bool  # no test has found anything

    @property
    def groups(self) -> list[list[int]]:
        """The columns of each label."""
        groups: dict[int, list[int]] = {}
        for column, label in enumerate(self.labels.tolist()):
            groups.setdefault(label, []).append(column)
        return list(groups.values())

    @property
    def has_groups(self) -> bool:
        """Whether there are several groups, and no sign of dependence between them."""
        return len(self.forest) < len(self.labels) - 1 and not self.is_diffuse


@portable
def screen(ranks: Integers) -> Screen:
    d, n = ranks.shape
    bins = min(max(round(0.75 * n**0.38), 2), _MOST_BINS)
    correlations = _correlations(ranks, score_table(n))
    tests, predictability, nonlinearity = _test_pairs(ranks, correlations, _shapes(bins))
    forest, labels = _spanning_forest(tests, bins, critical_value(n, d * (d - 1) // 2))
    correlated, diffuse, tilted = _pooled_tests(
        labels, tests, correlations, bins, n, critical_value(n)
    )
    verdicts = correlated, diffuse, tilted, not (len(forest) or diffuse or tilted)
    return Screen(correlations, predictability, nonlinearity, forest, labels, *verdicts)


@portable
def critical_value(n: int, tests: int = 1) -> float:
    """The normal deviate beyond which one of so many tests shows dependence.

    Small samples get a higher significance level, since a miss costs more there.
    """
    return upper_quantile(max(2 / (n + 20), 0.002) / tests)


@kernel
def _shapes(bins: int) -> Floats:
    """The position of each bin and its distance from the middle, with mean 0 and variance 1."""
    shapes, middle = np.empty((2, bins)), (bins - 1) / 2
    for at in range(bins):
        shapes[0, at], shapes[1, at] = at - middle, abs(at - middle) - bins * bins // 4 / bins
    for shape in shapes:
        deviation = max(np.sqrt(dot(shape, shape) / bins), 1e-9)
        for at in range(bins):
            shape[at] /= deviation
    return shapes


@inlined
def _freedom(test: int, bins: int) -> int:
    return (bins - 1) ** 2 if test == _CONTINGENCY else 2 if test == _COSKEWED else 1


@inlined
def _chi_squared(freedom: int, deviate: float) -> float:
    """The χ² that is as rare as a normal deviate, by Wilson and Hilferty's cube."""
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance + deviate * np.sqrt(variance)) ** 3


@kernel
def _correlations(ranks: Integers, table: Floats) -> Floats:
    d, n = ranks.shape
    both, mean_size = np.empty((2 * d, n)), -2 * total(table[: n // 2]) / n
    for j in range(d):
        look_up(0, n, table, ranks[j], both[j])
        for i in range(n):
            both[d + j, i] = abs(both[j, i]) - mean_size
    return moments(both, both, True)


@summing
def _test_pairs(
    ranks: Integers, correlations: Floats, shapes: Floats
) -> tuple[Floats, Floats, float]:
    """Four statistics for each pair, χ² if it is independent; and two fields of `Screen`."""
    (d, n), bins = ranks.shape, shapes.shape[1]
    tests, predictability = np.zeros((d, d, _TESTS)), np.zeros((d, d))
    cells, codes = np.empty((d, n), np.uint8), np.empty(n, np.uint8)
    table = np.empty(_MOST_BINS**2, np.int32)
    size_variance, nonlinearity = correlations[d, d] + 1e-300, 0.0
    for i in range(d):
        for row in range(n):
            cells[i, row] = np.int32(ranks[i, row] * (bins / n))
        for j in range(i):
            for cell in range(_MOST_BINS**2):
                table[cell] = 0
            for row in range(n):
                codes[row] = _MOST_BINS * cells[i, row] + cells[j, row]
            for row in range(n):
                table[codes[row]] += 1
            squares = 0.0
            for cell in range(_MOST_BINS**2):
                squares += float(table[cell]) ** 2
            predictability[i, j], one_way = _predictability(table, _MOST_BINS, 1, shapes, n)
            predictability[j, i], other_way = _predictability(table, 1, _MOST_BINS, shapes, n)
            nonlinearity = max(nonlinearity, one_way, other_way)
            coskewness = correlations[i, d + j] ** 2 + correlations[j, d + i] ** 2
            # Counts can tie, and then the order of the columns would decide.
            predictability[i, j] += 1e-6 * correlations[i, d + j] ** 2
            predictability[j, i] += 1e-6 * correlations[j, d + i] ** 2
            tests[i, j, _CORRELATED] = (n - 1) * correlations[i, j] ** 2
            tests[i, j, _COSKEWED] = (n - 1) * coskewness / size_variance
            tests[i, j, _COKURTIC] = (n - 1) * (correlations[d + i, d + j] / size_variance) ** 2
            tests[i, j, _CONTINGENCY] = squares * bins**2 / n - n + 1e-6 * coskewness
    return tests, predictability, nonlinearity


@inlined
def _predictability(
    table: Integers, step: int, other_step: int, shapes: Floats, n: int
) -> tuple[float, float]:
    """That and the nonlinearity, from correlation ratios of the position and the magnitude."""
    bins, location, scale, slope = shapes.shape[1], 0.0, 0.0, 0.0
    for p in range(bins):
        mean = size = 0.0
        for q in range(bins):
            count = table[unsigned(p * step + q * other_step)]
            mean, size = mean + count * shapes[0, q], size + count * shapes[1, q]
        location, scale, slope = location + mean**2, scale + size**2, slope + mean * shapes[0, p]
    return (0.5 * location + 0.2 * scale) * bins / n**2, (location * bins - slope**2) / n**2


@kernel
def _spanning_forest(tests: Floats, bins: int, deviate: float) -> tuple[Integers, Integers]:
    """`Screen.forest` and `Screen.labels`, by Prim's algorithm."""
    d = len(tests)
    forest, labels, size = np.empty((d, 2), np.int64), np.empty(d, np.int64), 0
    # For each column that is not yet placed: its strongest pair with one that is.
    strengths, partners = np.zeros(d), np.empty(d, np.int64)
    for _ in range(d):
        new = 0
        for j in range(d):
            new = j if strengths[j] > strengths[new] else new
        labels[new] = new
        if strengths[new] > 0:
            labels[new] = labels[partners[new]]
            forest[size, 0], forest[size, 1] = partners[new], new
            size += 1
        strengths[new] = -1.0
        for j in range(d):
            excess, is_clear = 0.0, False
            for test in range(_TESTS if strengths[j] >= 0 else 0):
                value, freedom = tests[max(j, new), min(j, new), test], _freedom(test, bins)
                excess = max(excess, value - freedom)
                is_clear |= value > _chi_squared(freedom, deviate)
            if is_clear and excess > strengths[j]:
                strengths[j], partners[j] = excess, new
    return forest[:size], labels


@kernel
def _pooled_tests(
    labels: Integers, tests: Floats, correlations: Floats, bins: int, n: int, deviate: float
) -> tuple[bool, bool, bool]:
    """`Screen.is_correlated`, `is_diffuse` and `has_tilted_edges`."""
    d, pairs, cokurtosis, inner = len(labels), 0, 0.0, 0.0
    sums, whole, within = np.zeros(_TESTS), np.empty((d, d)), np.empty((d, d))
    for i in range(d):
        for j in range(d):
            whole[i, j] = correlations[i, j]
            within[i, j] = correlations[i, j] * (labels[i] == labels[j])
            if j < i and labels[i] == labels[j]:
                inner = min(inner, correlations[d + i, d + j])
            elif j < i:
                pairs, cokurtosis = pairs + 1, cokurtosis + correlations[d + i, d + j]
                for test in range(_TESTS):
                    sums[test] += tests[i, j, test]
    # Bartlett's test: a column may follow the sum of many others, and none of them alone.
    in_all = in_groups = 0.0
    if n >= d + 4:
        together, apart, rows = eliminate(whole)[1], eliminate(within)[1], n - 1 - (2 * d + 5) / 6
        for j in range(d):
            in_all -= rows * np.log(together[j])
            in_groups -= rows * np.log(apart[j])
    correlated = in_all > _chi_squared(d * (d - 1) // 2, min(deviate, 2.0))
    per_deviate = np.sqrt(n - 1) / (correlations[d, d] + 1e-300)
    tilted, cokurtosis = inner * per_deviate < -3, cokurtosis * per_deviate / np.sqrt(max(pairs, 1))
    tilted |= pairs > 0 and cokurtosis < 0.4 - deviate
    if not pairs or d == 2:
        return correlated, False, tilted
    diffuse = cokurtosis**2 > _chi_squared(1, deviate)
    diffuse |= in_all - in_groups > _chi_squared(pairs, deviate)
    for test in range(_TESTS):
        diffuse |= sums[test] > _chi_squared(pairs * _freedom(test, bins), deviate)
    return correlated, diffuse, tilted
