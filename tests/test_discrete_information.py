"""The default on discrete and mixed columns: codes, one-hot labels, point masses, thin tables."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, zscore

from fastknn import mutual_information, sensitivity, total_correlation
from fastknn.estimators.classical.counts import count_information, counted_entropy
from fastknn.estimators.classical.strata import combine, find_levels
from fastknn.estimators.variables import discrete_entropy
from fastknn.inputs.options import information_options

thin_levels = pytest.mark.parametrize(("levels", "n"), [(50, 300), (50, 500), (300, 2000)])


@thin_levels
def test_integer_codes_are_labels(rng, levels, n):
    label = rng.integers(levels, size=n)
    a, b = 2 * zscore(rng.normal(size=levels))[label] + rng.normal(size=(2, n))
    assert abs(mutual_information(a, b, given=label)) < 2.5 / n**0.5
    assert mutual_information(a, label) == mutual_information(a, label.astype(str)) > 0.6


@thin_levels
def test_rounded_columns_keep_their_order(rng, levels, n):
    level = rng.integers(levels, size=(4, n, 1))
    a, b = 7 * level / levels + rng.normal(size=(2, *level.shape))
    assert abs(mutual_information(a, b, given=level).mean()) < 2.5 / n**0.5
    assert mutual_information(a, level).mean() == pytest.approx(0.77, abs=2.5 / n**0.5)


def test_an_irrelevant_column_hides_nothing(rng):
    a, b, c = rng.integers(15, size=(3, 3000))
    y, grid = 15 * a + b * b, np.arange(15)
    truth = entropy(np.bincount((15 * grid[:, None] + grid**2).ravel())) - np.log(15)
    assert mutual_information(a, y) == pytest.approx(truth, abs=0.04)
    assert mutual_information(np.c_[a, c], y) == pytest.approx(truth, abs=0.04)
    assert mutual_information(a, y, given=c) == pytest.approx(truth, abs=0.04)
    assert abs(mutual_information(c, y, given=a)) < 0.05


def test_a_dropped_condition_takes_its_share(rng):
    z = rng.integers([20, 9], size=(4, 2000, 2))
    x, y = 20 * rng.permutation(20)[z[..., :1]] + rng.integers(3, size=(2, 4, 2000, 1))
    assert abs(mutual_information(x, y, given=z).mean()) < 0.05


@pytest.mark.parametrize("kind", [int, str])
def test_a_modular_sum(rng, kind):
    a, b = rng.integers(20, size=(2, 3000))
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


def mostly_zeros(rng, *shape):
    return rng.exponential(size=shape) * (rng.random(shape) < 0.1)


@pytest.mark.parametrize("first", [0, 1])
def test_one_hot_labels_give_what_their_codes_give(rng, first):
    a, other = rng.integers(15, size=(2, 2000))
    b, y = np.where(rng.random(2000) < 0.5, a, other), rng.normal(size=15)[a] + rng.random(2000)
    one_hot = np.eye(15)[:, first:]
    assert mutual_information(one_hot[a], one_hot[b]) == mutual_information(a, b)
    assert mutual_information(one_hot[a], y) == mutual_information(a.astype(str), y)


def test_sparse_booleans(rng):
    flags = rng.random((2000, 20)) < 0.02
    some = flags.any(axis=1)
    assert mutual_information(flags, some) == pytest.approx(entropy(np.bincount(some)), abs=0.01)
    assert abs(total_correlation(flags)) < 0.04
    local, _ = discrete_entropy(flags.astype(float), information_options())
    assert local.mean() == pytest.approx(
        entropy([flags.mean(0), 1 - flags.mean(0)]).sum(), abs=0.04
    )


def test_the_entropy_of_more_cells_than_rows(rng):
    coins = rng.integers(2, size=(2000, 16)).astype(float)
    local, _ = discrete_entropy(np.c_[coins, coins[:, :2].sum(axis=1)], information_options())
    assert local.mean() == pytest.approx(16 * np.log(2), abs=0.1)
    local, unseen = counted_entropy(find_levels(rng.integers(5000, size=5000)))
    assert local.mean() == pytest.approx(np.log(5000), abs=0.06) and unseen > 0.1


def test_a_point_mass_is_one_level_and_a_continuous_rest(rng):
    n = 6000
    assert abs(mutual_information(mostly_zeros(rng, n), rng.integers(10, size=n))) < 0.03
    assert abs(mutual_information(*mostly_zeros(rng, 2, n, 3))) < 0.03
    a, noise = rng.normal(size=(2, n))
    on = rng.random(n) < 0.1
    truth = entropy(np.bincount(on)) - on.mean() * np.log(0.19) / 2
    value = mutual_information(on * np.exp(a), on * np.exp(0.9 * a + 0.19**0.5 * noise))
    assert value == pytest.approx(truth, abs=0.04)


def test_no_jump_as_the_point_mass_grows(rng):
    a, noise, draws = *rng.normal(size=(2, 10_000)), rng.random(10_000)
    shares = np.arange(0.3, 0.01, -0.01)
    values = [mutual_information(np.exp(a) * (draws < share), a + noise) for share in shares]
    assert np.abs(np.diff(values)).max() < 0.05


@pytest.mark.filterwarnings("ignore:.*can resolve")
@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_swapping_the_variables_keeps_every_bit(rng, method):
    n = 300
    z = rng.normal(size=(8, n, 3)) + rng.normal(size=(n, 1))
    kinds = [
        z[0, :, 0],
        z[1],
        z[2].round(1),
        z[3] > 0,
        z[4, :, 0].round().astype(str),
        z[5].clip(1),
        rng.permutation(40)[(3 * z[6, :, 0]).astype(int)],
        np.eye(6)[z[7, :, 0].astype(int) % 6],
    ]
    for x, y in combinations(kinds, 2):
        for given in None, np.sin(z[0, :, 1]):
            one, other = (
                mutual_information(a, b, given=given, method=method) for a, b in ((x, y), (y, x))
            )
            assert one == other


def test_counting_averages_zero_over_all_shuffles():
    x, y = np.array([0, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 1, 1, 1, 1, 2])
    shuffles = (find_levels(y[list(rows)]) for rows in permutations(range(7)))
    values = [count_information([find_levels(x)], [levels], []).local.mean() for levels in shuffles]
    assert np.mean(values) == pytest.approx(0, abs=1e-12) and np.ptp(values) > 0.5


@pytest.mark.parametrize("size", [3, 1000])
def test_levels_equal_their_twin(rng, size):
    table = rng.integers(size, size=(200, 2))
    seen = {}
    expected = [seen.setdefault(tuple(row), len(seen)) for row in table]
    levels = combine([find_levels(column) for column in table.T])
    assert (levels.codes.tolist(), levels.size) == (expected, len(seen))
