"""The default on many levels: integer codes, thin tables, factorial designs and stray text."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from fastknn import mutual_information, sensitivity, total_correlation

thin_levels = pytest.mark.parametrize(("levels", "n"), [(50, 300), (50, 500), (300, 2000)])


@thin_levels
def test_integer_codes_are_labels(rng, levels, n):
    label = rng.integers(levels, size=n)
    a, b = 2 * rng.normal(size=levels)[label] + rng.normal(size=(2, n))
    assert abs(mutual_information(a, b, given=label)) < 2.5 / n**0.5
    assert mutual_information(a, label) == mutual_information(a, label.astype(str)) > 0.6


@thin_levels
def test_rounded_columns_keep_their_order(rng, levels, n):
    level = rng.integers(levels, size=n)
    a, b = 7 * level / levels + rng.normal(size=(2, n))
    assert abs(mutual_information(a, b, given=level)) < 2.5 / n**0.5
    assert mutual_information(a, level) == pytest.approx(0.77, abs=2.5 / n**0.5)


def test_an_irrelevant_column_hides_nothing(rng):
    a, b, c = rng.integers(15, size=(3, 3000))
    y, grid = 15 * a + b * b, np.arange(15)
    truth = entropy(np.bincount((15 * grid[:, None] + grid**2).ravel())) - np.log(15)
    assert mutual_information(a, y) == pytest.approx(truth, abs=0.04)
    assert mutual_information(np.c_[a, c], y) == pytest.approx(truth, abs=0.04)
    assert mutual_information(a, y, given=c) == pytest.approx(truth, abs=0.04)
    assert abs(mutual_information(c, y, given=a)) < 0.05


def test_a_dropped_condition_takes_its_share(rng):
    z = rng.integers(20, size=2000)
    x, y = 20 * rng.permutation(20)[z] + rng.integers(3, size=(2, 2000))
    assert abs(mutual_information(x, y, given=np.c_[z, rng.integers(9, size=2000)])) < 0.05


@pytest.mark.parametrize("kind", [int, str])
def test_a_modular_sum(rng, kind):
    a, b = rng.integers(20, size=(2, 2000))
    a, b, total = np.array([a, b, (7 * a + b) % 20]).astype(kind)
    assert mutual_information(a, total, given=b) == pytest.approx(np.log(20), abs=0.03)
    assert total_correlation(np.c_[a, b, total]) == pytest.approx(np.log(20), abs=0.03)


def test_a_table_with_more_cells_than_rows_is_flagged(rng):
    a, b = rng.integers(80, size=(2, 2000))
    with pytest.warns(UserWarning, match="lower bound"):
        assert mutual_information(a, (7 * a + b) % 80, given=b) < np.log(80)


def test_factorial_designs():
    assert mutual_information(*np.mgrid[:45, :45].reshape(2, -1)) == 0
    grid = np.mgrid[:15, :15, :15].reshape(3, -1).T / 15
    result = sensitivity(grid, grid[:, 0] + grid[:, 1] ** 2)
    np.testing.assert_allclose([result.single[2], *result.interactions[2, :2]], 0, atol=0.01)


@pytest.mark.parametrize("n", [10, 16])
def test_a_few_bits(n):
    bits = np.arange(n) % 2
    assert mutual_information(bits, bits) == pytest.approx(np.log(2), abs=0.6 / n)


def test_labels_with_few_rows_each(rng):
    x, y = rng.normal(size=(2, 2000))
    assert abs(mutual_information(rng.integers(1000, size=2000).astype(str), x)) < 0.07
    with pytest.warns(UserWarning, match="text or categories with nearly a level a row"):
        mutual_information(pd.Series(x.round(3).astype(str)), y)
