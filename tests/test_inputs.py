"""Containers, number types and missing values."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy import sparse

import fastknn
from fastknn import entropy, kl_divergence, mutual_information, neighbor_distances, pairwise_mi
from fastknn.inputs.labels import as_labelled_table
from fastknn.inputs.tables import as_table


class OnlyArrayProtocol:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    room = np.empty(x.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(x.shape)
    room[:] = x
    return room


FORMS = {
    **{kind: lambda x, kind=kind: x.astype(kind) for kind in ["f2", "f4", ">f8", "i2", "u8", "O"]},
    "Fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
    "decimals": lambda x: [[Decimal(v) for v in row] for row in x],
    "masked": np.ma.array,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda x: pd.DataFrame(x).convert_dtypes(),
    "polars": pl.DataFrame,
    "dict": lambda x: {"a": x[:, 0], "b": x[:, 1]},
    "repeated names": lambda x: pd.DataFrame(x, columns=["a", "a"]),
    "MultiIndex": lambda x: pd.MultiIndex.from_arrays(x.T),
    "lazy polars": lambda x: pl.DataFrame(x).lazy(),
    "pyarrow": lambda x: pa.table(list(x.T), names=["a", "b"]),
    "record batch": lambda x: pa.record_batch(list(x.T), names=["a", "b"]),
    "records": lambda x: np.rec.fromarrays(x.T),
    "xarray": xr.DataArray,
    "xarray with names": lambda x: xr.DataArray(x, {"v": ["a", "b"]}, ["t", "v"]),
    "xarray Dataset": lambda x: xr.Dataset({"a": ("t", x[:, 0]), "b": ("t", x[:, 1])}),
    "sparse matrix": sparse.csr_matrix,
    "sparse array": sparse.coo_array,
    "sparse pandas": lambda x: pd.DataFrame(x).astype(pd.SparseDtype(float, 0)),
    "__array__": OnlyArrayProtocol,
}


@pytest.mark.parametrize("method", ["auto", "clipped"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bits(rng, form, method):
    x = rng.integers(1000, size=(300, 2)).astype(float)
    before = x.copy()
    assert entropy(FORMS[form](x), method=method) == entropy(x, method=method)
    assert_array_equal(neighbor_distances(FORMS[form](x)), neighbor_distances(x))
    assert_array_equal(x, before)


COLUMNS = {
    "pandas": pd.Series,
    "Index": pd.Index,
    "nullable array": pd.array,
    "Arrow-backed": lambda v: pd.Series(v, dtype="int64[pyarrow]"),
    "polars": pl.Series,
    "pyarrow": pa.array,
    "chunked": lambda v: pa.chunked_array([v[:9], v[9:]]),
    "xarray": xr.DataArray,
}
OF_ONE = ["entropy", "total_correlation", "renyi_entropy", "tsallis_entropy", "neighbor_distances"]
OF_TWO = [
    "mutual_information",
    "conditional_entropy",
    "transfer_entropy",
    "kl_divergence",
    "cross_entropy",
]


@pytest.mark.parametrize("form", FORMS)
def test_every_function_takes_every_form(rng, form):
    x, y = rng.integers(1000, size=(2, 120, 2)).astype(float)

    def results(x, y):
        yield from (getattr(fastknn, name)(x, *[2] * name.endswith("_entropy")) for name in OF_ONE)
        yield from (getattr(fastknn, name)(x, y) for name in OF_TWO)
        yield fastknn.count_within(x, 99)
        yield fastknn.independence_test(x, y, n_resamples=19).pvalue
        yield np.ravel(pairwise_mi(x, y, full_output=True).local)

    for found, expected in zip(results(FORMS[form](x), FORMS[form](y)), results(x, y), strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("form", COLUMNS)
def test_single_columns(rng, form):
    x, y = rng.integers(1000, size=(2, 300))
    shuffled = pd.Series(
        y, rng.permutation(300) if form not in ("pandas", "Arrow-backed") else None
    )
    assert mutual_information(COLUMNS[form](x), shuffled) == mutual_information(x, y)
    assert entropy(COLUMNS[form](x)) == entropy(x)
    assert pairwise_mi(y[:, None], COLUMNS[form](x)) == pairwise_mi(y[:, None], x)


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda v: np.array([pd.NA if item is None else item for item in v], object),
        lambda v: np.ma.masked_equal([item or "" for item in v], ""),
        lambda v: pd.array(v, "string"),
        pd.Index,
        pd.Categorical,
        pd.CategoricalIndex,
        lambda v: pd.Series(v, dtype="category").cat.rename_categories([0.5, 7]),
        pl.Series,
        lambda v: pl.Series(v, dtype=pl.Categorical),
        lambda v: pl.DataFrame({"kind": pl.Series(v, dtype=pl.Enum(["a", "c", "b"]))}),
        pa.array,
        lambda v: pa.table({"kind": pa.array(v).dictionary_encode()}),
        lambda v: xr.DataArray(np.array(v, object)),
    ],
)
def test_labels_and_their_gaps(container):
    table, is_label = as_labelled_table(container(["b", None, "a", "b", "a", "a"]), "x")
    assert_array_equal(table.values.T, [[0, np.nan, 1, 0, 1, 1]])
    assert is_label == [True]


@pytest.mark.parametrize("container", [pd.Series, pd.Index, pa.array, lambda v: v])
def test_ordered_categories_keep_their_order(container):
    sizes = pd.Categorical(["large", None, "small", "large"], ["small", "mid", "large"], True)
    table, is_label = as_labelled_table(container(sizes), "x")
    assert_array_equal(table.values.T, [[2, np.nan, 0, 2]])
    assert is_label == [False]


@pytest.mark.parametrize("form", ["pyarrow", "record batch", "polars", "xarray with names"])
def test_pairwise_results_carry_the_names(rng, form):
    x = rng.normal(size=(200, 2))
    table = FORMS[form](x)
    names = as_table(table, "x").names
    assert as_table(pairwise_mi(table), "result").names == names
    assert np.ravel(pairwise_mi(table, names[1])) == pairwise_mi(x, 1)


def test_a_target_beside_many_columns_takes_little_memory(rng):
    x, y = sparse.csr_array(rng.normal(size=(12, 2000))), rng.normal(size=12)
    pairwise_mi(x[:, :9], y, method="ksg")
    tracemalloc.start()
    assert pairwise_mi(x, y, method="ksg").shape == (2000,)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 2000**2


def test_a_date_column_beside_a_named_target(rng):
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=99), "x": rng.normal(size=99)})
    with pytest.warns(UserWarning, match="'date' of table holds dates"):
        assert np.isnan(pairwise_mi(frame, "x")["date"])


def test_a_salib_problem_without_groups(rng):
    x, problem = rng.normal(size=(200, 2)), {"names": ["a", "b"], "groups": []}
    assert fastknn.sensitivity(x, x[:, 0] + rng.normal(size=200), names=problem).names == ("a", "b")


def test_booleans_are_zero_and_one(rng):
    x = rng.random(500) < 0.3
    assert entropy(x) == entropy(x.astype(float))


@pytest.mark.parametrize(
    "with_gaps",
    [
        lambda x: x,
        lambda x: np.ma.masked_equal(np.nan_to_num(x, nan=-999), -999),
        lambda x: [[None if np.isnan(v) else v for v in row] for row in x],
        lambda x: pd.DataFrame(x).convert_dtypes(),
        lambda x: pd.DataFrame(x).convert_dtypes().astype(object),
        lambda x: pl.DataFrame(x).fill_nan(None),
        lambda x: pd.DataFrame(x).convert_dtypes().to_numpy(),
        lambda x: pa.table(pd.DataFrame(x, columns=["a", "b"])),
        lambda x: list(np.ma.masked_equal(np.nan_to_num(x, nan=-999), -999)),
        lambda x: [list(row) for row in np.ma.masked_equal(np.nan_to_num(x, nan=-999), -999)],
    ],
)
def test_missing_values_are_refused_or_left_out(rng, with_gaps):
    x = rng.normal(size=(300, 2))
    x[[5, 70], 1] = np.nan
    with pytest.raises(ValueError, match=r"missing value \(NaN\) in row 5: nan_policy='omit'"):
        entropy(with_gaps(x))
    found = entropy(with_gaps(x), nan_policy="omit", full_output=True)
    assert found.value == entropy(np.delete(x, [5, 70], axis=0))
    assert_array_equal(np.flatnonzero(np.isnan(found.local)), [5, 70])
    assert (found.n, found.notes) == (298, ("left out 2 rows with missing values",))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_errors_use_column_names(rng, frame):
    height = rng.normal(size=50)
    with pytest.raises(ValueError, match="column 'dose' of x is constant at 3"):
        entropy(frame({"height": height, "dose": [3] * 50}))
    with pytest.raises(TypeError, match="column 'city' of x holds text"):
        entropy(frame({"height": height, "city": ["Oslo", "Lima"] * 25}), method="kl")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.table, xr.DataArray])
def test_named_queries_are_matched_by_name(rng, frame):
    x = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    assert not neighbor_distances(frame(x), 1, queries=frame(x[["b", "a"]])).any()


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ([], ValueError, "x is empty"),
        (np.empty((9, 0)), ValueError, "x is empty"),
        (3.0, TypeError, "array of samples"),
        (None, TypeError, "array of samples"),
        (np.arange(300.0).reshape(3, 100), ValueError, "transpose"),
        ([[1, 2], [3]], ValueError, "differ in length"),
        ([1, 2, 3, 4, 5, np.inf], ValueError, "infinite value in row 5"),
        (np.arange(9) * 1j, TypeError, "complex"),
        ([f"{i}.5" for i in range(10)], TypeError, "text"),
        (np.arange(9).astype("datetime64[D]"), TypeError, "dates"),
        (pd.Series([np.ones(2)] * 9), TypeError, "holds a ndarray"),
        (sparse.eye_array(10**6), MemoryError, "x needs about"),
    ],
)
def test_bad_samples_are_named(x, error, message):
    with pytest.raises(error, match=message):
        entropy(x)


def test_nothing_left_after_omitting():
    with pytest.raises(ValueError, match=r"without its missing values\) has 0 rows"):
        entropy(np.full((9, 2), np.nan), nan_policy="omit")


def test_series_with_different_gaps_are_refused_but_a_lag_is_not(rng):
    s = pd.Series(rng.normal(size=500))
    with pytest.raises(ValueError, match="different gaps"):
        mutual_information(s.drop([100]), s.drop([400]))
    with pytest.raises(ValueError, match="different orders"):
        mutual_information(s.to_xarray(), s[::-1])
    with pytest.raises(ValueError, match="'a' and 'b' have the same index in different orders"):
        entropy({"a": s, "b": s[::-1]})
    assert mutual_information(s[1:], s[:-1]) == mutual_information(s.values[1:], s.values[:-1])


@pytest.mark.parametrize("outlier", [1e3, 1e12])
def test_one_outlier_does_not_hide_a_divergence(rng, outlier):
    x, y = rng.normal(size=(2, 2000, 3))
    found = kl_divergence(x + [1, 0, 0], np.r_[y, [[outlier, 0, 0]]])
    assert found == pytest.approx(kl_divergence(x + [1, 0, 0], y), abs=0.01)
