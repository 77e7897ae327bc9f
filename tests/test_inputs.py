"""Containers, number types and missing values."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastknn import entropy, kl_divergence, mutual_information, neighbor_distances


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
        entropy(frame({"height": height, "city": ["Oslo", "Lima"] * 25}))


def test_named_queries_are_matched_by_name(rng):
    x = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    assert not neighbor_distances(x, 1, queries=x[["b", "a"]]).any()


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
        (["1.5", "2.5"] * 5, TypeError, "text"),
        (np.arange(9).astype("datetime64[D]"), TypeError, "dates"),
        (sparse.eye_array(9), TypeError, "real numbers"),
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
    assert mutual_information(s[1:], s[:-1]) == mutual_information(s.values[1:], s.values[:-1])


@pytest.mark.parametrize("outlier", [1e3, 1e12])
def test_one_outlier_does_not_hide_a_divergence(rng, outlier):
    x, y = rng.normal(size=(2, 2000, 3))
    found = kl_divergence(x + [1, 0, 0], np.r_[y, [[outlier, 0, 0]]])
    assert found == pytest.approx(kl_divergence(x + [1, 0, 0], y), abs=0.01)
