"""Properties that hold on ordinary tables, whatever kinds of column they mix."""

import warnings

import numpy as np
import pytest
from scipy.stats import rankdata

import fastknn
from benchmarks import tables
from fastknn import entropy, mutual_information
from tests.test_entropy import GAUSSIAN

# Wide tables of labels on few rows are flagged as unresolved, which is no misreading.
pytestmark = pytest.mark.filterwarnings("ignore:.*lower bound")


@pytest.fixture(params=range(25))
def table(request, rng):
    return tables.table([request.param, rng.integers(2**32)], sizes=(1000, 2000))


def test_independent_variables_share_about_nothing_and_are_read_as_they_are(table):
    x, y, kinds = table
    found = mutual_information(x, y, full_output=True)
    assert abs(found.value) < 0.1
    assert found.n == len(x) and not any("series" in note for note in found.notes)
    assert fastknn.sensitivity(x, y[:, 0], order=1).n == len(x)
    assert kinds & tables.POINT_MASSES or np.isfinite(entropy(x, method="clipped"))


def test_information_is_symmetric_and_steady(table, rng):
    x, y = (side[rng.permutation(len(side))] for side in table[:2])  # y's key would be lost
    noisy = rankdata(x[:, 0]) / len(x) + 0.2 * rng.normal(size=len(x))
    y[:, 0] = np.sort(y[:, 0])[noisy.argsort().argsort()]
    found = mutual_information(x, y, full_output=True)
    assert mutual_information(y, x) == found.value
    rows, close = rng.permutation(len(x)), 3 * found.stderr + found.bias + 0.03
    units = 10 ** rng.uniform(-6, 6, x.shape[1])
    for changed in (x * units, y), (x[rows, ::-1], y[rows]), (x[5:], y[5:]):
        assert mutual_information(*changed) == pytest.approx(found.value, abs=close)


def test_one_hot_labels_share_what_their_codes_do(rng):
    a = rng.integers(15, size=4000)
    b = np.where(rng.random(4000) < 0.5, a, rng.integers(15, size=4000))
    found, same = mutual_information(np.eye(15)[a], np.eye(15)[b]), 8 / 15
    assert found == pytest.approx(mutual_information(a, b), abs=0.01)
    assert found == pytest.approx(same * np.log(8) + (1 - same) * np.log(0.5), abs=0.07)


def test_sparse_booleans(rng):
    x = rng.random((10_000, 20)) < 0.02
    assert mutual_information(x, x.any(axis=1)) == pytest.approx(0.636, abs=0.02)
    assert abs(fastknn.total_correlation(x)) < 0.03
    assert entropy(x) == pytest.approx(1.96, abs=0.08)


@pytest.mark.parametrize(("rows", "times"), [(100, 8), (100, 7), (30, 50), (1000, 2)])
def test_rows_that_share_a_continuous_value_are_copies(rng, rows, times):
    pairs = rng.normal(size=(rows, 2))
    repeated = rng.permutation(pairs.repeat(times, axis=0))
    assert mutual_information(*repeated.T) == pytest.approx(mutual_information(*pairs.T), abs=1e-6)


def test_only_the_rows_with_amounts_are_copies_in_a_sparse_table(rng):
    x = rng.exponential(size=(4000, 4)) * (rng.random((4000, 4)) < 0.2)
    found = mutual_information(
        *np.split(x[rng.integers(4000, size=4000)], 2, axis=1), full_output=True
    )
    assert abs(found.value) < 0.05 and "copied" in found.notes[0]


def test_a_function_of_codes_is_no_copy(rng):
    a = rng.integers(200, size=4000)
    for y in rng.permutation(200)[a], rng.normal(size=200)[a]:
        assert mutual_information(a, y) == pytest.approx(np.log(200), abs=0.05)


@pytest.mark.parametrize("strays", ["interpolated", "unrounded", "imputed"])
def test_a_lattice_stays_one_when_a_few_values_lie_off_it(rng, strays):
    exact = rng.normal(size=20_000)
    x, rows = exact.round(1), rng.choice(np.arange(1, 19_999), 200, replace=False)
    if strays == "interpolated":
        x[rows] = (x[rows - 1] + x[rows + 1]) / 2
    else:
        x[rows[:20]] = exact[rows[:20]] if strays == "unrounded" else x.mean()
    assert entropy(x) == pytest.approx(GAUSSIAN, abs=0.03)


def test_labels_have_their_shannon_entropy(rng):
    codes = rng.choice(4, 10_000, p=[0.5, 0.25, 0.125, 0.125])
    text, x = np.array(list("acgt"))[codes], 3 * codes + rng.normal(size=10_000)
    assert entropy(text, base=2) == pytest.approx(1.75, abs=0.04)
    joint = entropy({"base": text, "signal": x})
    assert joint == pytest.approx(entropy(text) + GAUSSIAN, abs=0.04)
    left = fastknn.conditional_entropy(text, codes > 0, base=2)
    assert left == pytest.approx(0.75, abs=0.04)


def test_inputs_with_many_zeros_or_a_thin_relation_are_no_design(rng):
    zeros = rng.exponential(size=(3000, 4)) * (rng.random((3000, 4)) < 0.3)
    thin = (rng.normal(size=(3000, 1)) + 0.05 * rng.normal(size=(3000, 3))).round(2)
    for x in zeros, thin:
        y = x[:, 0] + rng.normal(size=3000)
        expected = mutual_information(x[:, 0], y)
        assert fastknn.sensitivity(x, y, order=1).single[0] == pytest.approx(expected, abs=0.02)


def test_a_fast_design_is_refused(rng):
    turns, model = np.arange(1025) / 1025, fastknn.models.Ishigami()
    curves = [
        2
        * np.arcsin(np.sin(2 * np.pi * (np.outer(turns, np.roll([128, 1, 16], j)) + rng.random())))
        for j in range(3)
    ]
    x = np.concatenate(curves)
    with pytest.raises(ValueError, match="FAST design.*Latin hypercube"):
        fastknn.sensitivity(x, model(x))


def test_more_columns_than_rows_get_a_warning(rng):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        entropy(rng.normal(size=(10, 500)))
        fastknn.transfer_entropy(*rng.normal(size=(2, 50, 100)))
    assert sum("rows are samples" in str(warning.message) for warning in caught) >= 2


def test_angles_in_other_units_than_their_period_get_a_warning(rng):
    with pytest.warns(UserWarning, match="span many periods"):
        entropy(np.degrees(rng.vonmises(0, 3, 2000)), period=2 * np.pi)
