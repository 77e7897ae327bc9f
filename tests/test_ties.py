"""Rounded values, copied rows and point masses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import datasets

from fastknn import entropy, mutual_information
from fastknn.rows.grouping import group_rows
from tests import naive
from tests.test_entropy import GAUSSIAN

every_method = pytest.mark.parametrize("method", ["auto", "clipped", "kl"])

ROUNDINGS = {
    "to 0.1": lambda x: x.round(1),
    "to 0.01": lambda x: x.round(2),
    "to 0.001": lambda x: x.round(3),
    "to float16": lambda x: x.astype(np.float16),
    "to two digits": lambda x: np.vectorize(lambda v: float(f"{v:.1e}"))(x),
    "before a logarithm": lambda x: np.log(np.exp(x / 10).round(2)) * 10,
    "half the rows to 0.5": lambda x: np.r_[(2 * x[::2]).round() / 2, x[1::2]],
    "half to 0.5, half to 0.01": lambda x: np.r_[(2 * x[::2]).round() / 2, x[1::2].round(2)],
}


@every_method
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_does_not_change_the_entropy(rng, method, d, rounding):
    x = rng.normal(size=(5, 2000, d))
    rounded = np.array([ROUNDINGS[rounding](frame) for frame in x])
    change = entropy(rounded, method=method) - entropy(x, method=method)
    assert abs(change.mean()) < 0.03 * d


@every_method
@pytest.mark.parametrize("d", [1, 2, 3])
def test_resampled_particles_have_the_entropy_of_the_weighted_law(rng, method, d):
    errors = []
    for _ in range(10):
        prior = rng.normal(size=(10_000, d))
        weights = np.exp(-1.5 * prior[:, 0] ** 2)  # halves the first deviation
        x = prior[rng.choice(10_000, 10_000, p=weights / weights.sum())]
        errors.append(entropy(x, method=method) - (d * GAUSSIAN - np.log(2)))
    assert abs(np.mean(errors)) < 0.06


@every_method
@pytest.mark.parametrize("k", [1, 4])
def test_rows_repeated_alike_change_nothing(rng, method, k):
    x = rng.normal(size=(500, 2))
    once = entropy(x, method=method, k=k, full_output=True)
    thrice = entropy(np.repeat(x, 3, axis=0), method=method, k=k, full_output=True)
    assert_allclose(thrice.local[::3], once.local)
    assert thrice.stderr == pytest.approx(once.stderr, rel=0.01)
    assert thrice.notes == ("took 1000 copied rows as weights",)


def test_a_bootstrap_of_a_rounded_table(rng):
    x = rng.normal(size=(2000, 5)).round(1)
    drawn = entropy(x[rng.integers(2000, size=2000)], method="clipped")
    assert drawn == pytest.approx(entropy(x, method="clipped"), abs=0.15)


@pytest.mark.parametrize("d", [1, 3])
def test_one_copied_row_hardly_matters(rng, d):
    x = rng.normal(size=(20_000, d))
    found = entropy(np.r_[x, x[:1]], method="kl", k=1)
    assert found == pytest.approx(entropy(x, method="kl", k=1), abs=1e-3)


def test_fine_rounding_is_left_alone(rng):
    x = rng.normal(size=(50_000, 3)).astype(np.float32)
    assert len(np.unique(x[:, 0])) < len(x)
    assert entropy(x, method="clipped") == entropy(x, method="clipped", ties="keep")


def test_spreading_stays_within_known_bounds(rng):
    x = rng.random((5000, 2)).round(1)
    assert entropy(x, method="clipped", bounds=(0, 1)) == pytest.approx(0, abs=0.03)


def test_columns_are_spread_independently(rng):
    assert entropy(rng.integers(2, size=(4000, 2)), method="clipped") == pytest.approx(
        np.log(4), abs=0.04
    )


@every_method
def test_whole_number_ages(method):
    ages = datasets.load_diabetes(scaled=False).data[:, 0]
    assert entropy(ages, method=method) == pytest.approx(3.97, abs=0.08)


@every_method
@pytest.mark.parametrize("name", ["iris", "wine", "diabetes", "breast_cancer"])
@pytest.mark.filterwarnings("ignore:the sample has finer structure")
def test_ordinary_tables_are_not_refused(method, name):
    table = getattr(datasets, f"load_{name}")().data
    assert np.isfinite([entropy(x, method=method) for x in (table, *table.T)]).all()


@every_method
def test_a_heart_rate_recording(reference_data, method):
    x = np.loadtxt(reference_data / "SFI-heartRate_breathVol_bloodOx.txt", comments="%")
    found = entropy(x, method=method, rescale=True)
    gaussian_bound = 3 * GAUSSIAN + 0.5 * np.linalg.slogdet(np.cov(x.T))[1]
    assert gaussian_bound - 4 < found < gaussian_bound
    assert entropy(x, method=method, rescale=True, rng=1) == pytest.approx(found, abs=0.02)


@every_method
@pytest.mark.parametrize("d", [1, 3, 12])
def test_point_masses_are_named(rng, method, d):
    x = rng.normal(size=(2000, d))
    column = f"column {d - 1} of x" if d > 1 else "x"
    x[rng.random(2000) < 0.3, -1] = 0
    with pytest.raises(ValueError, match=f"{column} has a point mass at 0"):
        entropy(x, method=method)
    x[:, -1] = 2.5
    with pytest.raises(ValueError, match=f"{column} is constant at 2.5"):
        entropy(x, method=method)
    x = rng.normal(size=(2000, d))
    x[:600] = 7
    with pytest.raises(ValueError, match="point mass at 7"):
        entropy(x, method=method)


def test_ties_can_be_kept_or_refused(rng):
    x = rng.normal(size=(300, 2))
    x[200, 1] = x[3, 1] = 0.25
    assert entropy(x, method="kl", ties="keep") == pytest.approx(naive.kl(x, 4).mean())
    assert entropy(x.round(), method="kl", ties="keep") == -np.inf
    with pytest.raises(ValueError, match="column 1 of x repeats the value 0.25"):
        entropy(x, ties="raise")


def test_the_seed_decides_the_spread(rng):
    x = rng.normal(size=(500, 2)).round(1)
    assert entropy(x) == entropy(x) != entropy(x, rng=1) == entropy(x, rng=1)
    assert entropy(x, rng=np.random.default_rng(3)) == entropy(x, rng=np.random.default_rng(3))
    assert entropy(x, full_output=True).notes[1] == "spread the ties in column 1 of x"


def test_grouping_rows_equals_numpy(rng):
    x = rng.integers(-2, 3, (700, 4)) * rng.choice([-1.0, 1.0], (700, 4))  # with both zeros
    copies = group_rows(x)
    _, firsts, counts = np.unique(x + 0.0, axis=0, return_index=True, return_counts=True)
    assert_array_equal(copies.firsts, np.sort(firsts))
    assert_array_equal(copies.counts, counts[np.argsort(firsts)])
    assert_array_equal(x[copies.firsts][copies.groups], x)


@every_method
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(("level", "kind"), [(100, "f8"), (1.7e9, "f8"), (100, "f4")])
def test_differences_of_rounded_values(rng, method, d, level, kind):
    steps = rng.normal(size=(3000, d)).round(1)
    series = (level + steps.cumsum(0)).round(1).astype(kind)
    expected = entropy(steps[1:], method=method)
    assert entropy(np.diff(series, axis=0), method=method) == pytest.approx(expected, abs=0.01)


@every_method
def test_rounded_values_of_several_turns(rng, method):
    x = (2.5 + 0.5 * rng.normal(size=3000)).round(1)
    turned = (x + 5 * rng.integers(-9, 9, 3000)).round(1)
    assert entropy(turned, period=5, method=method) == pytest.approx(
        entropy(x, method=method), abs=0.02
    )


def test_sentinels_and_outliers_are_no_lattice(rng):
    x = np.r_[rng.normal(size=3000).round(1), -9999, 1e6, 1e9, 1e12, 1e15]
    assert entropy(x, method="kl") == pytest.approx(GAUSSIAN, abs=0.1)


@pytest.mark.parametrize("method", ["auto", "clipped"])
@pytest.mark.parametrize(("d", "digits"), [(2, 2), (2, 3), (3, 1), (3, 2)])
def test_copies_of_rounded_rows(rng, method, d, digits):
    x = rng.normal(size=(2000, d)).round(digits)
    expected = entropy(x, method=method)
    assert entropy(np.repeat(x, 5, axis=0), method=method) == pytest.approx(expected, abs=0.06)
    drawn = x[rng.integers(2000, size=2000)]
    assert entropy(drawn, method=method) == pytest.approx(expected, abs=0.1)
    assert abs(mutual_information(drawn[:, 0], drawn[:, 1:])) < 0.06


def test_copies_in_a_large_rounded_sample(rng):
    x = rng.normal(size=(30_000, 2)).round(3)
    assert entropy(np.repeat(x, 3, axis=0), method="kl") == pytest.approx(2 * GAUSSIAN, abs=0.02)


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.3])
@pytest.mark.parametrize("slope", [1, -2, 0.3])
def test_rounding_of_a_thin_relation_is_not_taken_for_copies(rng, noise, slope):
    a, b = rng.normal(size=(2, 2000))
    x = np.c_[a, slope * a + noise * b].round(1)
    assert "copied" not in entropy(x, method="clipped", full_output=True).notes[0]


def test_a_rounded_line_has_the_entropy_of_its_cells(rng):
    a = rng.normal(size=2000)
    found = entropy(np.c_[a, 2 * a + 1].round(4))
    assert found == pytest.approx(
        GAUSSIAN + np.log(1e-4 * np.sqrt(2 * np.pi * np.e * 10 / 12)), abs=0.3
    )


@every_method
def test_whole_numbers_have_their_discrete_entropy(rng, method):
    counts = rng.poisson(3, 5000) * (rng.random(5000) < 0.3)
    for x in counts, rng.choice([1, 2, 3, 4, 5, 99], 5000):
        expected = stats.entropy(np.unique(x, return_counts=True)[1])
        assert entropy(x, method=method) == pytest.approx(expected, abs=0.04)


def test_a_point_mass_in_a_small_sample(rng):
    with pytest.raises(ValueError, match="point mass at 0"):
        entropy(np.r_[np.zeros(18), rng.normal(size=42)])
