from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from benchmarks.levels import series
from fastknn import mutual_information, select_features

STRICT = 0.001  # so that no seed brings a column by chance


def selected(table, target, **options):
    return sorted(select_features(table, target, alpha=STRICT, **options).selected)


def test_ten_columns_among_a_hundred(rng):
    x = rng.normal(size=(5000, 100))
    result = select_features(x, x[:, 40:50].sum(axis=1) + rng.normal(size=5000), alpha=STRICT)
    assert sorted(result.selected) == list(range(40, 50)) and (result.pvalues < 1e-9).all()
    assert result.gains.sum() == pytest.approx(np.log(11) / 2, abs=0.15)


def test_gains_are_conditional_informations(rng):
    frame = pd.DataFrame(rng.normal(size=(1000, 4)), columns=list("abcy"))
    frame["y"] += 3 * frame.c + np.cos(3 * frame.a)
    result = select_features(frame, "y", alpha=STRICT, base=2)
    assert result.selected == ["c", "a"]
    assert result.gains[0] == mutual_information(frame.y, frame.c, base=2)
    assert result.gains[1] == mutual_information(frame.y, frame.a, given=frame.c, base=2)
    assert select_features(frame, "y", max_features=1).selected == ["c"]
    with ThreadPoolExecutor(2) as pool:
        same = select_features(frame, "y", alpha=STRICT, base=2, executor=pool)
    assert (same.pvalues == result.pvalues).all() and (same.gains == result.gains).all()


@pytest.mark.parametrize("is_label", [False, True])
def test_redundant_columns_are_skipped(rng, is_label):
    a, b, c, e, f, g = rng.normal(size=(6, 3000))
    target = np.sin(2 * a) + a + b + c + 0.1 * e
    table = np.c_[a, b, c, a + 0.5 * f, a > 0, a.round(), b**2, a + b + c + g]
    assert selected(table, target > 0 if is_label else target) == [0, 1, 2]
    assert len(selected(np.c_[a, b, np.exp(a), a + b, a - b], a + 2 * b + e > 0)) == 2


def test_a_pair_that_matters_only_jointly(rng):
    x = rng.normal(size=(1000, 30))
    differ = (x[:, 4] > 0) ^ (x[:, 20] > 0)
    assert selected(x, differ) == selected(np.where(x > 0, "up", "down"), differ) == [4, 20]
    assert selected(x, differ, max_features=1) == []


def test_labels_and_missing_values(rng):
    x, colour = rng.normal(size=(3000, 12)), rng.choice(["red", "green", "blue", None], 3000)
    target = x[:, 0] + x[:, 1] + (colour == "green") + rng.normal(size=3000)
    target[:30] = np.nan
    table = pd.DataFrame(x).mask(rng.random(x.shape) < 0.3).add_prefix("x")
    table = table.assign(colour=colour, one=1.0, day=pd.date_range("2000-01-01", periods=3000))
    with pytest.warns(UserWarning, match="left out.*'day'"):
        assert selected(table, target) == ["colour", "x0", "x1"]
    with pytest.raises(ValueError, match="'x0' of table has a missing value"):
        select_features(table, target, nan_policy="raise")


def test_weights_change_the_law(rng):
    x = rng.normal(size=(4000, 3))
    assert selected(x[:, :2], x[:, 2]) == []
    assert selected(x[:, :2], x[:, 2], weights=np.exp(-((x[:, 1] - x[:, 2]) ** 2))) == [1]


def test_a_sorted_table_is_no_series(rng):
    x = rng.normal(size=(300, 5))
    x = x[x[:, 2].argsort()]
    assert selected(x, x[:, 2] + x[:, 0] / 2 + rng.normal(size=300) / 2) == [0, 2]


NOISE = {
    "normal": lambda rng: rng.normal(size=(300, 11)),
    "rare flags": lambda rng: rng.random((300, 11)) < 0.03,
    "copies": lambda rng: rng.normal(size=(100, 11)).repeat(3, axis=0),
    "series": lambda rng: series(rng, 500, 11, 0.95).T,
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_is_seldom_selected(rng, kind):
    assert (
        np.mean([bool(select_features(NOISE[kind](rng), 0).selected) for _ in range(100)]) <= 0.08
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ({"alpha": 5}, "alpha must be between 0 and 1"),
        ({"max_features": 0}, "max_features must be at least 1"),
        ({"target": None}, "target must be values"),
        ({"target": np.arange(49)}, "target has 49 rows"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises(ValueError, match=message):
        select_features(rng.normal(size=(50, 3)), **{"target": 0} | options)
