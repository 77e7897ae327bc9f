"""One column's location and scale given any others, by the regression that a chain uses."""

import numpy as np

from fastknn.estimators.adaptive.maps.curves import locate
from fastknn.estimators.adaptive.maps.features import first_lines
from fastknn.estimators.adaptive.maps.regression import (
    ROWS_PER_PIECE,
    apply_curves,
    curve_parameters,
    fit_curves,
)
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.numerics.algebra import dot, product

_EXACT = 1e-22  # a share of the variance that only rounding leaves
_ROWS_PER_SQUARE = 40


@kernel
def standardized_residuals(
    columns: Floats, knots: Floats, rows: Integers, residuals: Floats, log_scales: Floats
) -> int:
    """Regress the last column on the others, whose quantiles are `knots`. All are of unit scale.

    It is fitted on `rows` and applied to all. Gives the number of parameters, or 0 if the
    column is an exact linear function of the others.
    """
    (count, fewest), size = knots.shape, len(rows)
    squared = 0
    while True:
        terms = _terms(columns, rows, squared)
        weights, lines = first_lines(terms[1:].reshape((1, -1, size)))
        slopes, places = lines[0, -1], _places(terms, knots)
        left = product(slopes.reshape((1, -1)), terms)[0]
        if dot(left, left) <= _EXACT * size:
            return 0
        counts = np.zeros((2, count), np.int64)
        heights = np.zeros((2, count, max(fewest, size // ROWS_PER_PIECE)))
        curves = places, counts, heights, fewest
        fit_curves(terms, weights[0], slopes, curves, residuals[:size], log_scales[:size])
        # Backfitting is slow to share a bend among related columns, which the line does at once.
        if squared or not 1 < count < size / _ROWS_PER_SQUARE or not curve_parameters(counts):
            break
        squared = count
    if size < len(residuals):
        terms = _terms(columns, np.arange(len(residuals)), squared)
        places = _places(terms, knots) if curve_parameters(counts) else places
        apply_curves(terms, slopes, (places, counts, heights, fewest), residuals, log_scales)
    return count + squared + curve_parameters(counts)


@kernel
def _terms(columns: Floats, rows: Integers, squared: int) -> Floats:
    """1, the predictors, the squares of so many of them, and the target."""
    count = len(columns) - 1
    terms = np.ones((count + squared + 2, len(rows)))
    for j in range(count + 1):
        term = terms[1 + j + squared * (j == count)]
        for i in range(len(rows)):
            term[i] = columns[j, rows[i]]
    for j in range(squared):
        for i in range(len(rows)):
            terms[1 + count + j, i] = terms[1 + j, i] ** 2
    return terms


@kernel
def _places(terms: Floats, knots: Floats) -> Floats:
    places = np.empty((len(knots), terms.shape[1]))
    for j in range(len(knots)):
        locate(terms[1 + j], knots[j], places[j])
    return places
