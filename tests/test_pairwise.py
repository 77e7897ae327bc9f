import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastknn import mutual_information, pairwise_mi


@pytest.fixture
def table(rng):
    return rng.normal(size=(600, 4)).cumsum(axis=1)


def looped(table, **options):
    d = table.shape[1]
    matrix = np.full((d, d), np.nan)
    for i, j in zip(*np.triu_indices(d, 1), strict=True):
        matrix[i, j] = matrix[j, i] = mutual_information(table[:, i], table[:, j], **options)
    return matrix


@pytest.mark.parametrize(
    "options", [{}, {"method": "ksg", "k": 7, "base": 2}, {"period": 3.0}, {"theiler": 3}]
)
def test_each_entry_is_the_mutual_information(table, options):
    np.testing.assert_array_equal(pairwise_mi(table, **options), looped(table, **options))


def test_a_target_of_several_columns(table):
    expected = [mutual_information(column, table[:, 2:]) for column in table.T[:2]]
    np.testing.assert_array_equal(pairwise_mi(table[:, :2], table[:, 2:]), expected)


def test_missing_values_are_left_out_pair_by_pair(table):
    table[:200, 0] = table[300:400, 1] = np.nan
    result = pairwise_mi(table, nan_policy="omit", full_output=True)
    np.testing.assert_array_equal(result.value, looped(table, nan_policy="omit"))
    assert result.n[0].tolist() == [0, 300, 400, 400] and result.n[2, 3] == 600
    one = mutual_information(*table.T[:2], nan_policy="omit", full_output=True)
    assert result.stderr[1, 0] == one.stderr
    np.testing.assert_array_equal(result.local[1, 0], one.local)
    with pytest.raises(ValueError, match="column 0 of table has a missing value"):
        pairwise_mi(table)


def test_labels_are_kept(table):
    names, matrix, row = list("abcd"), pairwise_mi(table), pairwise_mi(table, table.sum(axis=1))
    frame = pd.DataFrame(table, columns=names)
    pd.testing.assert_frame_equal(pairwise_mi(frame), pd.DataFrame(matrix, names, names))
    pd.testing.assert_series_equal(pairwise_mi(frame, table.sum(axis=1)), pd.Series(row, names))
    assert pairwise_mi(pl.DataFrame(table, schema=names))["c"][0] == matrix[0, 2]
    assert pairwise_mi(dict(frame))["d"]["b"] == matrix[3, 1]


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_independent_tied_columns_share_nothing(rng, method):
    binary, rounded = rng.integers(2, size=(2000, 3)), rng.normal(size=(2000, 3)).round(1)
    assert np.nanmax(np.abs(pairwise_mi(np.c_[binary, rounded], method=method))) < 0.05


def test_copied_rows_share_nothing(rng):
    table = rng.normal(size=(2000, 3))[rng.integers(2000, size=2000)]
    np.testing.assert_array_equal(pairwise_mi(table), looped(table))
    assert np.abs(pairwise_mi(table, rng.normal(size=2000))).max() < 0.05


def test_a_bad_column_spoils_only_its_own_entries(table):
    frame = pd.DataFrame(table).assign(
        day=pd.date_range("2020-01-01", periods=600),
        name=[f"row {i}" for i in range(600)],
        empty=np.nan,
        wild=np.r_[np.inf, table[1:, 0]],
        constant=1.0,
        sign=np.where(table[:, 0] > 0, "up", "down"),
    )
    with pytest.warns(UserWarning, match="'day'.*dates.*'name'.*'empty'.*'wild'.*infinite"):
        result = pairwise_mi(frame, nan_policy="omit")
    np.testing.assert_array_equal(result.iloc[:4, :4], pairwise_mi(table))
    assert result[["day", "name", "empty", "wild"]].isna().all(axis=None)
    assert result["constant"][0] == 0
    assert result["sign"][0] == pytest.approx(np.log(2), abs=0.02)


def test_columns_that_never_meet(table):
    table[:300, 0] = table[300:, 1] = np.nan
    with pytest.warns(UserWarning, match="0 with 1: .* 0 rows"):
        result = pairwise_mi(table, nan_policy="omit")
    assert np.isnan(result).sum() == 4 + 2


def test_lower_bounds_are_named(rng):
    x = rng.normal(size=1000)
    with pytest.warns(UserWarning, match="for 'x' with 'square', .*lower bound"):
        pairwise_mi({"x": x, "square": x**2, "noise": rng.normal(size=1000)})


def test_bad_tables(table):
    with pytest.raises(ValueError, match=r"shape \(n, d\)"):
        pairwise_mi(table[:, 0])
    with pytest.raises(ValueError, match="transpose"):
        pairwise_mi(table.T)
    with pytest.raises(ValueError, match="target has 599 rows"):
        pairwise_mi(table, table[1:, 0])
    with pytest.raises(ValueError, match="column 1 of table repeats"):
        pairwise_mi(np.c_[table[:, 0], table[:, 1].round()], ties="raise")
    with pytest.raises(ValueError, match="different orders"):
        pairwise_mi(pd.DataFrame(table), pd.Series(table[:, 0])[::-1])


def test_a_target_by_name(table):
    frame, rest = pd.DataFrame(table, columns=list("aybc")), table[:, [0, 2, 3]]
    expected = pairwise_mi(rest, table[:, 1])
    pd.testing.assert_series_equal(pairwise_mi(frame, "y"), pd.Series(expected, list("abc")))
    assert pairwise_mi(frame.to_dict("list"), "y") == dict(zip("abc", expected, strict=True))
    assert pairwise_mi(pl.DataFrame(frame.to_dict("list")), "y").row(0) == tuple(expected)
    np.testing.assert_array_equal(
        pairwise_mi(table, 1, period=[None, 3, None, None]),
        pairwise_mi(rest, table[:, 1], period=[None, None, None, 3]),
    )
    with pytest.raises(ValueError, match="'z' must name exactly one column"):
        pairwise_mi(frame, "z")


def test_given_as_values_or_by_name(table):
    expected = looped(table[:, :3], given=table[:, 3])
    np.testing.assert_array_equal(pairwise_mi(table[:, :3], given=table[:, 3]), expected)
    frame = pd.DataFrame(table, columns=list("abcz"))
    np.testing.assert_array_equal(pairwise_mi(frame, given="z"), expected)
    found = pairwise_mi(frame, "a", given=["c", "z"]).to_dict()
    assert found == {"b": mutual_information(frame.b, frame.a, given=frame[["c", "z"]])}
    with pytest.raises(ValueError, match="given has a missing value"):
        pairwise_mi(table, given=np.r_[np.nan, table[1:, 0]])


def test_a_lag_pairs_earlier_rows_with_later_ones(table, rng):
    table[2:, 1] += 2 * table[:-2, 0]
    z, weights = rng.normal(size=600), rng.random(600)
    result = pairwise_mi(table, lag=2, full_output=True)
    expected = [[mutual_information(x[:-2], y[2:]) for y in table.T] for x in table.T]
    np.testing.assert_array_equal(result.value, expected)
    assert np.isnan(result.local[0, 1]).nonzero()[0].tolist() == [0, 1]
    np.testing.assert_array_equal(pairwise_mi(table, lag=-2), result.value.T)
    found = pairwise_mi(table, 1, lag=2, given=z, weights=weights)[0]
    assert found == mutual_information(
        table[:-2, 0], table[2:, 1], given=z[2:], weights=weights[2:]
    )
    with pytest.raises(ValueError, match="need 604"):
        pairwise_mi(table, lag=599)


def test_normalized_values_are_gaussian_correlations(rng):
    table = rng.normal(size=(20_000, 3)).cumsum(axis=1)
    found = pairwise_mi(table, table[:, 2] + rng.normal(size=20_000), normalize=True, base=2)
    np.testing.assert_allclose(found, np.sqrt([1 / 4, 2 / 4, 3 / 4]), atol=0.03)
    noise = rng.normal(size=(200, 8))
    assert (pairwise_mi(noise, normalize=True)[pairwise_mi(noise) < 0] == 0).all()
