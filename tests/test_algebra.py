"""The small linear algebra of the kernels, beside NumPy's."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastknn.jit.scalars import exp
from fastknn.numerics import algebra

generators = st.integers(0, 2**32).map(np.random.default_rng)


@given(generators, st.integers(1, 8), st.integers(1, 8), st.integers(1, 140) | st.just(2100))
def test_products(rng, d, e, n):
    a, b, matrix = rng.normal(size=(d, n)), rng.normal(size=(e, n)), rng.normal(size=(e, d))
    offset = rng.normal(size=e)
    assert np.allclose(algebra.moments(a, b, False), a @ b.T / n)
    assert np.allclose(algebra.moments(a, a, True), a @ a.T / n)
    assert np.allclose(algebra.product(matrix, a), matrix @ a)
    assert np.allclose(algebra.affine(matrix, offset, a), matrix @ a - offset[:, None])
    assert np.allclose(algebra.scaled(b, offset, a[0]), (b - offset[:, None]) * a[0])
    assert np.allclose(algebra.squared_lengths(a), np.square(a).sum(axis=0))
    assert algebra.total(a[0]) == pytest.approx(a[0].sum())
    assert algebra.dot(a[0], b[0]) == pytest.approx(a[0] @ b[0])


@given(generators, st.integers(1, 100))
def test_order_statistics(rng, n):
    sizes, rank = rng.choice(np.r_[0, np.exp(100 * rng.normal(size=n))], n), rng.integers(n)
    assert algebra.order_statistic(sizes, rank) == np.sort(sizes)[rank]


@given(generators, st.integers(1, 20), st.integers(0, 8))
def test_decompositions(rng, d, decades):
    axes, variances = np.linalg.qr(rng.normal(size=(d, d))).Q, np.logspace(3 - decades, 3, d)
    covariance = axes * variances @ axes.T
    root = algebra.inverse_root(covariance)
    assert np.allclose(root @ (axes * variances**0.5 @ axes.T), np.eye(d), atol=1e-3)
    rows, left = algebra.eliminate(covariance)
    whitening = rows / np.sqrt(left)[:, None]
    assert np.allclose(whitening @ np.linalg.cholesky(covariance), np.eye(d), atol=1e-6)


def test_a_singular_covariance_gives_finite_results():
    assert np.isfinite(algebra.inverse_root(np.ones((4, 4)))).all()
    assert np.isfinite(algebra.eliminate(np.ones((4, 4)))[0]).all()


def test_exp(rng):
    compiled = numba.njit(lambda value: exp(value))
    values = np.r_[rng.uniform(-300, 300, 500), rng.normal(size=500)]
    assert np.allclose([compiled(value) for value in values], np.exp(values), 1e-13, 0)
    assert compiled(-np.inf) == compiled(-300.0)
