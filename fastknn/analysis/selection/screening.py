"""Score tests of what a column, or a pair, tells about the target beyond the selected columns.

To second order, a conditional information is half the sum of the squared partial correlations
between orthonormal features of the two sides. Summing only up to some degree keeps the power that
a neighbour search loses among many conditions, and gives a χ² law under the null hypothesis.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fastknn.analysis.autocorrelation import is_series, redundancy
from fastknn.analysis.projection import gram_schmidt, orthonormal, residual
from fastknn.analysis.selection.features import Binned, Candidate
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.algebra import moments
from fastknn.rows.series import find_memory

# The degrees of the column and of the target in each test, and its share of the level.
_TESTS = (1, 1, 0.4), (2, 2, 0.1), (8, 1, 0.1), (8, 4, 0.1), (32, 8, 0.1)
_PAIRS_SHARE = 0.2
_MOST_TERMS, _ROWS_PER_TERM = 400, 5
_PRODUCT_DEGREE = 4
_MOST_PAIRED_FEATURES = 4  # of a label
MOST_PAIRED = 300  # columns


class Evidence(NamedTuple):
    columns: tuple[int, ...]
    pvalue: float  # for one candidate, or for all pairs together; it may exceed 1
    information: float
    redundancy: float = 1.0


class Model(NamedTuple):
    """The target, given the selected columns."""

    basis: Floats
    responses: Floats  # features of the target, orthogonal to the basis
    degrees: Integers
    order: Floats | None  # its bins, if the responses are a series
    seed: int


def fit_model(targets: Sequence[Candidate], selected: Sequence[Candidate], seed: int) -> Model:
    n = len(targets[0].missing)
    each = [column.terms() for column in selected]
    products = [(_PRODUCT_DEGREE, a[0][1] * b[0][1]) for a, b in combinations(each, 2)]
    terms = sorted(sum(each, []) + products, key=lambda term: term[0])
    kept = [values for _, values in terms[: min(_MOST_TERMS, n // _ROWS_PER_TERM)]]
    basis = orthonormal(np.reshape(kept, (-1, n)))
    if selected:  # a curve of the fitted sum, as the probability of a label is
        trends = np.vstack([target.binned.features(1) for target in targets])[:3]
        fitted = trends - residual(trends, basis)
        fitted /= fitted.std(axis=1, keepdims=True).clip(1e-9)
        curves = gram_schmidt(np.vstack([fitted**2, np.tanh(fitted), np.tanh(3 * fitted)]), basis)
        basis = np.vstack([basis, curves])
    left = [target.unexplained(basis, [seed, 0, at]) for at, target in enumerate(targets)]
    most = _TESTS[-1][1]
    degrees = np.concatenate([own.degrees[own.degrees <= most] for own in left])
    order = degrees.argsort(kind="stable")
    responses = gram_schmidt(np.vstack([own.features(most) for own in left])[order], basis)
    varies = responses.any(axis=1)
    responses, degrees = responses[varies], degrees[order][varies]
    bins = np.array([target.binned.bins for target in targets], np.float64)
    is_serial = is_series(responses[degrees <= 2])
    return Model(basis, responses, degrees, bins if is_serial else None, seed)


def score_column(model: Model, j: int, candidate: Candidate) -> Evidence:
    left, n = _unexplained(model, j, candidate), len(candidate.missing)
    features = left.features(len(left.table))
    squares = n * moments(features, model.responses, False) ** 2
    # Where two rare levels meet, the spread of the products shows that they are far from normal.
    robust = squares / moments(features**2, model.responses**2, False).clip(1)
    inflation = 1.0
    if model.order is not None:
        rows = np.column_stack([candidate.binned.bins, *model.order])
        if find_memory(rows).lag:  # and not just sorted
            inflation = redundancy(left.features(2), model.responses[model.degrees <= 2])
    robust *= (1 - len(model.basis) / n) / inflation
    pvalue, information = np.inf, 0.0
    for own, other, share in _TESTS:
        block = np.ix_(left.degrees <= own, model.degrees <= other)
        if freedom := squares[block].size:
            pvalue = min(pvalue, chdtrc(freedom, robust[block].sum()) / share)
            information = max(information, (squares[block].sum() - 2 * freedom) / (2 * n))
    return Evidence((j,), pvalue, information, inflation)


def score_pairs(
    model: Model,
    candidates: Mapping[int, Candidate],
    selected: Sequence[int],
    singles: Sequence[Evidence],
) -> Evidence:
    """The best product of two columns, of which at least one is among the `singles`."""
    inflations = {one.columns[0]: one.redundancy for one in singles}
    binned = {j: _unexplained(model, j, candidates[j]) for j in inflations}
    binned |= {j: candidates[j].binned for j in selected}
    each = [own.features(2)[:_MOST_PAIRED_FEATURES] for own in binned.values()]
    features, owners = np.vstack(each), np.repeat(list(binned), list(map(len, each)))
    is_new, n = np.isin(owners, list(inflations)), features.shape[1]
    inflation = np.array([inflations.get(j, 1.0) for j in owners.tolist()])
    is_tested = (owners[:, None] < owners) & (is_new[:, None] | is_new)
    responses = model.responses[model.degrees == 1][:_MOST_PAIRED_FEATURES]
    if not is_tested.any() or not len(responses):
        return Evidence((), np.inf, 0.0)
    squares = np.zeros(is_tested.shape)
    for response in responses:
        weighted = features * response
        spread = moments(weighted**2, features**2, True).clip(1)
        squares += n * moments(weighted, features, True) ** 2 / spread
    squares *= is_tested * (1 - len(model.basis) / n) / np.maximum.outer(inflation, inflation)
    best = np.unravel_index(squares.argmax(), squares.shape)
    pvalue = chdtrc(len(responses), squares[best]) * is_tested.sum() / _PAIRS_SHARE
    columns = tuple(int(owners[at]) for at in best if is_new[at])
    return Evidence(columns, float(pvalue), squares[best] / (2 * n))


def _unexplained(model: Model, j: int, candidate: Candidate) -> Binned:
    return candidate.unexplained(model.basis, [model.seed, 1, j])
