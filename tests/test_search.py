"""The search against brute force, and on large samples against SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from fastknn import count_within, nearest_neighbors, neighbor_distances
from fastknn.rows.diagnosis import count_repeats, looks_tied
from fastknn.search.index import (
    OPEN,
    choose_metric,
    grid_for,
    in_row_order,
    max_norm,
    ranked_distances,
)
from fastknn.search.sorting import sort_with_order
from tests import naive

SHAPES = {
    "gaussian": lambda rng, g: g,
    "cauchy": lambda rng, g: rng.standard_cauchy(g.shape),
    "lattice": lambda rng, g: np.round(2 * g),
    "binary": lambda rng, g: 1.0 * (g > 0),
    "copies": lambda rng, g: g[rng.integers(1 + len(g) // 5, size=len(g))],
    "mostly one row": lambda rng, g: g * (rng.random((len(g), 1)) < 0.05),
    "constant columns": lambda rng, g: g * (rng.random(g.shape[1]) < 0.5),
    "clusters": lambda rng, g: 1e-6 * g + g[rng.integers(min(len(g), 5), size=len(g))],
    "sorted curve": lambda rng, g: np.sort(g, axis=0),
    "tiny": lambda rng, g: g * 1e-300,
    "huge": lambda rng, g: g * 1e300,
    "mixed units": lambda rng, g: g * 10.0 ** rng.integers(-300, 300, g.shape[1]),
    "mixed magnitudes": lambda rng, g: g * 10.0 ** rng.integers(-300, 300, g.shape),
    "offset": lambda rng, g: g + 1e14,
}
BORDERS = [8, 16, 64, 128, 512, 1024]
sizes = st.integers(2, 40) | st.builds(int.__add__, st.sampled_from(BORDERS), st.integers(-2, 2))
norms = st.sampled_from([np.inf, np.inf, np.inf, 1, 2, 2, 1.5, 3, 4, 40])
ranks = st.sampled_from([1, 2, 4, 7, 8, 9, 24, 25, 32, 70, 129, 400])


def draw(shape, seed, n, d):
    rng = np.random.default_rng(seed)
    return SHAPES[shape](rng, rng.normal(size=(n, d)))


samples = st.builds(
    draw,
    st.sampled_from(list(SHAPES)),
    st.integers(0, 2**32),
    sizes,
    st.sampled_from([1, 2, 3, 4, 5, 6, 7, 8, 9, 17]),
)


def tolerance(x, p):
    ordinary = np.abs(x).max() < 1e100 and np.abs(x[x != 0]).min(initial=1) > 1e-100
    # Other powers go through pow(), whose last bit differs between libraries.
    return 0 if p in (1, np.inf) or p == 2 and ordinary else 1e-14


def check_neighbors(x, k, **options):
    pairs = naive.distances(x, **options)
    expected = np.sort(pairs, axis=1)[:, :k]
    distances, indices = nearest_neighbors(x, k, **options)
    rtol = tolerance(x, options.get("p", np.inf))
    assert_allclose(distances, expected, rtol=rtol)
    assert_allclose(np.take_along_axis(pairs, indices, 1), expected, rtol=rtol)
    assert (np.diff(np.sort(indices), axis=1) > 0).all()
    assert_array_equal(neighbor_distances(x, k, **options), distances[:, -1])


@settings(max_examples=300)
@given(samples, ranks, norms, st.sampled_from([0, 0, 1, 5]))
def test_neighbors_equal_brute_force(x, k, p, theiler):
    theiler = min(theiler, (len(x) - 2) // 2)
    check_neighbors(x, min(k, len(x) - 1 - 2 * theiler), p=p, theiler=theiler)


@settings(max_examples=150)
@given(
    samples, ranks, norms, st.sampled_from([0.1, 0.5, 0.9, 0.99]), st.sampled_from([0.0, 1.0, 30.0])
)
def test_separate_queries_equal_brute_force(x, k, p, share, shift):
    cut = max(1, int(share * len(x)))
    check_neighbors(x[:cut], min(k, cut), queries=x[cut - 1 :] * (1 + shift), p=p)


@settings(max_examples=150)
@given(samples, ranks, st.booleans(), st.sampled_from([0, 0, 3]))
def test_counts_equal_brute_force(x, k, strict, theiler):
    radii = naive.nearest(x, min(k, len(x) - 1))[:, -1]
    radii[::7], radii[3::11] = 0, np.inf
    found = count_within(x, radii, strict=strict, theiler=theiler)
    assert_array_equal(found, naive.counts(x, radii, strict, theiler=theiler))
    queries, radii = np.r_[x[::5], x[::9] / 2], np.r_[radii[::5], radii[::9]]
    found = count_within(x, radii, queries=queries, strict=strict)
    assert_array_equal(found, naive.counts(x, radii, strict, queries=queries))


@given(samples, ranks, norms, st.lists(st.sampled_from([None, 1.0, 2.5]), min_size=17, max_size=17))
def test_periodic_axes_equal_brute_force(x, k, p, lengths):
    period, k = lengths[: x.shape[1]], min(k, len(x) - 1)
    for axis, length in enumerate(period):
        x[:, axis] = x[:, axis] % length % length if length else x[:, axis]
    check_neighbors(x, k, p=p, period=period)
    check_neighbors(x, k, queries=x[::3] / 2, p=p, period=period)
    check_neighbors(x, k, queries=x[:3] / 3, p=p, period=period)
    radii = naive.nearest(x, k, period=period)[:, -1]
    assert_array_equal(count_within(x, radii, period=period), naive.counts(x, radii, period=period))


def test_values_outside_the_period_are_wrapped(rng):
    x = rng.integers(0, 64, (300, 2)) / 8
    moved = x + 8 * rng.integers(-3, 4, x.shape)
    assert_array_equal(neighbor_distances(moved, period=8), neighbor_distances(x, period=8))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "d"), [(4097, 2), (8191, 9), (8193, 6), (70_001, 1), (70_001, 3)])
def test_samples_of_many_regions(shape, n, d):
    x = draw(shape, n, n, d)
    radii = neighbor_distances(x)
    counts = count_within(x, 2 * radii, strict=False)
    for i in range(0, n, n // 40):
        row = np.abs(x - x[i]).max(1)
        assert radii[i] == np.partition(row, 4)[4]
        assert counts[i] == np.count_nonzero(row <= 2 * radii[i]) - 1


@pytest.mark.parametrize("shape", ["gaussian", "cauchy", "clusters", "copies"])
@pytest.mark.parametrize("d", [2, 7])
def test_every_row_of_a_large_sample_equals_scipy(shape, d):
    x, queries = np.split(draw(shape, d, 24_000, d), [20_000])
    tree = cKDTree(x)
    assert_array_equal(neighbor_distances(x), tree.query(x, [5], p=np.inf)[0][:, 0])
    found = nearest_neighbors(x, queries=queries)[0]
    assert_array_equal(found, tree.query(queries, 4, p=np.inf)[0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "d", "k"), [(1100, 6, 3), (833, 12, 1), (800, 21, 9)])
@pytest.mark.parametrize("p", [2, np.inf])
def test_each_engine_equals_brute_force(shape, n, d, k, p, monkeypatch):
    x = draw(shape, n, n, d)
    for visits in 0, np.inf:  # of the trial walks: they go on, or give way to the norm's own engine
        monkeypatch.setattr("fastknn.search.engines._try_walks", lambda *_, visits=visits: visits)
        check_neighbors(x, k, p=p, theiler=0 if k == 1 else 2)
        check_neighbors(x[300:], k, queries=x[:500], p=p)


@pytest.mark.parametrize("spread", [1e-3, 1e-7, 1e25, 1e60])
def test_wide_rows_that_float32_cannot_tell_apart(rng, spread):
    x = rng.normal(size=(900, 50))
    x[::2] = x[0] + spread * x[::2]
    check_neighbors(x, 3, p=2)


@pytest.mark.parametrize("p", [2, np.inf])
@pytest.mark.parametrize("d", [2, 5, 12])
@pytest.mark.parametrize("blur", [1e-9, 1e-6, 1e-4])
def test_near_ties_that_16_bits_cannot_tell_apart(rng, blur, d, p):
    x = rng.integers(0, 1 + 900 ** (1 / d), (700, d)) + blur * rng.normal(size=(700, d))
    check_neighbors(x, 3, p=p)


@pytest.mark.parametrize("p", [2, np.inf])
@pytest.mark.parametrize("apart", 10.0 ** np.arange(3, 9))
def test_clusters_so_far_apart_that_float32_blurs_them(rng, apart, p):
    x = rng.normal(size=(900, 3)) + apart * rng.integers(0, 2, (900, 1))
    check_neighbors(x, 4, p=p)


@settings(max_examples=150)
@given(samples, ranks, st.sampled_from([2, np.inf]), st.sampled_from([0, 0, 2]), st.integers(1, 3))
def test_the_estimators_own_index_equals_brute_force(x, k, p, theiler, width):
    """It is built no finer than its twigs, and gives only the nearest few and the k-th."""
    theiler = min(theiler, (len(x) - 2) // 2)
    k = min(k, len(x) - 1 - 2 * theiler)
    wanted = [*range(min(width, k) - 1), k - 1]
    metric = choose_metric(x, float(p), OPEN, theiler)
    grid = grid_for(x, metric, k)
    found = in_row_order(grid, ranked_distances(grid, k, metric, len(wanted)))
    expected = naive.nearest(x, k, p=p, theiler=theiler)[:, wanted]
    assert_allclose(found, expected, rtol=tolerance(x, p))


@pytest.mark.parametrize("shape", ["binary", "clusters"])
def test_the_sieve_gives_up_where_its_slabs_let_every_pair_pass(shape, monkeypatch):
    monkeypatch.setattr("fastknn.search.engines._try_walks", lambda *_: np.inf)
    x = draw(shape, 0, 2000, 14)
    assert_array_equal(neighbor_distances(x), cKDTree(x).query(x, [5], p=np.inf)[0][:, 0])


@pytest.mark.parametrize(("n", "d"), [(40, 2), (3000, 3), (1000, 64), (3000, 40), (4050, 128)])
def test_ties_show_in_any_column_of_an_index(rng, n, d):
    x = rng.normal(size=(n, d))
    assert not looks_tied(grid_for(x, max_norm(), 4))
    for column in 0, d // 2, d - 1:
        tied = np.where(np.arange(d) == column, x.round(), x)
        assert count_repeats(grid_for(tied, max_norm(), 4).points[:n]) > n / 3


def test_all_other_rows_can_be_neighbors(rng):
    check_neighbors(rng.normal(size=(600, 7)), 599)


def test_a_million_copies_of_two_rows():
    x = np.repeat([[1.0, 1.0], [2.0, 2.0]], 500_000, axis=0)
    assert not neighbor_distances(x).any()
    assert (count_within(x, 0.5) == 499_999).all()


compiled_sort = numba.njit(lambda column: sort_with_order(column))


@given(samples)
def test_sorting_equals_a_stable_argsort(x):
    column = x[:, 0].copy()
    for values, order in sort_with_order(column), compiled_sort(column):
        assert_array_equal(order, np.argsort(column, kind="stable"))
        assert_array_equal(values, np.sort(column))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: neighbor_distances(x, 20), "20 rows, but .* 21"),
        (lambda x: neighbor_distances(x, theiler=8), "at least 21"),
        (lambda x: neighbor_distances(x, queries=x[:, :1]), "queries has 1 columns, but x has 2"),
        (lambda x: neighbor_distances(x, queries=x, theiler=1), "cannot go with queries"),
        (lambda x: neighbor_distances(x, queries=x * np.nan), "queries has a missing value"),
        (lambda x: neighbor_distances(x, p=0.5), "p must be from 1 to inf"),
        (lambda x: neighbor_distances(x, period=[1, 2, 3]), "each of the 2 columns"),
        (lambda x: neighbor_distances(x, period=0), "period must be positive"),
        (lambda x: count_within(x, [1, 2]), "each of the 20 rows"),
        (lambda x: count_within(x, -1), "negative"),
        (lambda x: count_within(x, np.nan), "NaN"),
        (lambda x: nearest_neighbors([-1.7e308, 1.7e308], 1), "overflow"),
    ],
)
def test_bad_input_is_named(rng, call, message):
    with pytest.raises(ValueError, match=message):
        call(rng.normal(size=(20, 2)))
