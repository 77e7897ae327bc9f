"""A kept index. `test_search` checks its answers further, through the functions that call it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastknn import Index
from tests import naive


def ask(index, queries):
    return (
        index.neighbor_distances(),
        index.neighbor_distances(queries),
        index.neighbor_distances(queries[0], 2, 1),
        index.nearest_neighbors(k=3, p=2, theiler=2)[1],
        index.nearest_neighbors(queries[:5], k=30, p=3)[0],
        index.count_within(0.5, theiler=1),
        index.count_within(np.abs(queries[:, 0]), queries=queries, strict=False),
    )


compiled_ask = numba.njit(ask)


@numba.njit
def compiled_index(x, period):
    return Index(x, period=period)


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert_array_equal(a, b)


@pytest.mark.parametrize("d", [1, 3, 12])
@pytest.mark.parametrize("m", [1, 7, 100, 2000])
def test_one_index_answers_every_norm_and_number_of_queries(rng, d, m):
    x, queries = rng.normal(size=(1500, d)), 1.5 * rng.normal(size=(m, d))
    index = Index(x)
    for p in np.inf, 2, 1:
        pairs = naive.distances(x, queries, p)
        distances, rows = index.nearest_neighbors(queries, 5, p)
        assert_array_equal(rows, np.argsort(pairs)[:, :5])
        assert_array_equal(distances, np.sort(pairs)[:, :5])
    assert_array_equal(
        index.count_within(0.9, queries), naive.counts(x, np.full(m, 0.9), queries=queries)
    )


def test_a_flat_array_is_one_query_unless_there_is_one_column():
    assert Index([[0, 0], [5, 1]]).neighbor_distances([4, 3], 1).tolist() == [2]
    assert Index([0, 5]).neighbor_distances([4, 3], 1).tolist() == [1, 2]
    with pytest.raises(ValueError, match="queries has 1 columns, but x has 2"):
        Index([[0, 0], [5, 1]]).neighbor_distances([[4], [3]], 1)


@pytest.mark.parametrize("d", [1, 2])
def test_it_owns_its_rows_and_its_period(rng, d):
    x, period, queries = rng.normal(size=(300, d)), np.full(d, 3.0), rng.normal(size=(20, d))
    indexes = Index(x), Index(x, period=period), compiled_index(x, period)
    before = [ask(index, queries) for index in indexes]
    x[:], period[:] = 0, 1
    for index, expected in zip(indexes, before, strict=True):
        assert_same(ask(index, queries), expected)


def test_a_pickle_keeps_the_answers_and_the_names(rng):
    x = pd.DataFrame(rng.normal(size=(5000, 2)).round(1), columns=["a", "b"])
    index, queries, buffers = Index(x, period=(None, 2)), rng.normal(size=(20, 2)), []
    text = pickle.dumps(index, 5, buffer_callback=buffers.append)
    copy = pickle.loads(text, buffers=[bytes(buffer) for buffer in buffers])
    assert_same(ask(copy, queries), ask(index, queries))
    assert_same(compiled_ask(copy, queries), ask(index, queries))
    assert not copy.neighbor_distances(x[["b", "a"]], 1).any()


def test_threads_share_it(rng):
    index, batches = Index(rng.normal(size=(5000, 6))), rng.normal(size=(12, 200, 6))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda queries: ask(index, queries), batches))
    for found, queries in zip(answers, batches, strict=True):
        assert_same(found, ask(index, queries))


@pytest.mark.parametrize(("d", "period"), [(1, np.inf), (3, 2.0), (14, np.inf)])
def test_compiled_code_takes_it_and_makes_it(rng, d, period):
    x, queries, period = rng.normal(size=(900, d)), rng.normal(size=(400, d)), np.full(d, period)
    expected = ask(Index(x, period=period), queries)
    assert_same(compiled_ask(Index(x, period=period), queries), expected)
    assert_same(ask(compiled_index(x, period), queries), expected)


def test_inside_prange_as_an_argument_and_as_a_constant(rng):
    fixed, queries = Index(rng.normal(size=(200, 3))), rng.normal(size=(50, 3))

    @numba.njit(parallel=True)
    def each(index, queries):
        found = np.empty((2, len(queries)))
        for i in numba.prange(len(queries)):
            found[0, i] = index.neighbor_distances(queries[i])[0]
            found[1, i] = fixed.neighbor_distances(queries[i], k=len(index) // 50)[0]
        return found

    assert_array_equal(each(fixed, queries), [fixed.neighbor_distances(queries)] * 2)


def test_bad_input_in_compiled_code_gives_nan_and_minus_one(rng):
    x, queries, period = rng.normal(size=(50, 2)), rng.normal(size=(9, 2)), np.full(2, np.inf)
    good = ask(Index(x), queries)
    answers = compiled_ask(Index(x), queries * np.nan)
    assert [np.isnan(a).all() or (a == -1).all() for a in answers] == [0, 1, 1, 0, 1, 0, 1]
    for index in compiled_index(x * np.nan, period), compiled_index(x, -period):
        for found, expected in zip(compiled_ask(index, queries), good, strict=True):
            assert_array_equal(
                found, np.full_like(expected, np.nan if found.dtype == float else -1)
            )
        for use in Index.neighbor_distances, pickle.dumps:
            with pytest.raises(ValueError, match="compiled code made this Index of bad input"):
                use(index)
