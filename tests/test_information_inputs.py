"""Real data in the information measures: labels, ties, copies, outliers and exact relations."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from fastknn import interaction_information, mutual_information, total_correlation

N = 2000
both_methods = pytest.mark.parametrize("method", ["auto", "ksg"])
every_method = pytest.mark.parametrize("method", ["auto", "ksg", "ksg2", "clipped", "kl"])


def shift_information(shift):
    """Between a fair bit and a standard normal shifted by it."""

    def term(y):
        density = (norm.pdf(y) + norm.pdf(y - shift)) / 2
        return -density * np.log(density)

    return quad(term, -10, 10 + shift)[0] - norm.entropy()


@both_methods
@pytest.mark.parametrize("scale", [1e-9, 100])
def test_scale_does_not_matter(rng, method, scale):
    u, v = rng.random((2, N))
    assert mutual_information(scale * u, (u + v) / 2, method=method) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_one_wild_output_changes_little(rng, draw):
    x = getattr(rng, draw)(size=(5 * N, 3))
    y = x @ [1, 1, 0.3]
    before = [mutual_information(x[:, :width], y) for width in (1, 2)]
    y[5] = 1e10
    after = [mutual_information(x[:, :width], y) for width in (1, 2)]
    np.testing.assert_allclose(after, before, atol=0.05)


@every_method
def test_a_constant_tells_exactly_nothing(rng, method):
    x, y, constant = *rng.normal(size=(2, N)), np.full(N, 3.0)
    assert mutual_information(constant, y, method=method) == 0
    assert mutual_information(x > 0, constant, given=y, method=method) == 0
    assert total_correlation(np.c_[constant, y], method=method) == 0
    beside = mutual_information(np.c_[constant, x], x + y, given=constant, method=method)
    assert beside == mutual_information(x, x + y, method=method)


def test_binary_columns(rng):
    a, b = rng.integers(2, size=(2, N))
    assert mutual_information(a, a) == pytest.approx(np.log(2), abs=0.003)
    assert abs(mutual_information(a, b)) < 0.003
    assert mutual_information(a, b, given=a ^ b) == pytest.approx(np.log(2), abs=0.003)
    assert interaction_information(a, b, a ^ b) == pytest.approx(-np.log(2), abs=0.005)
    assert total_correlation(np.c_[a, b, a ^ b]) == pytest.approx(np.log(2), abs=0.005)
    assert mutual_information(a, a, method="ksg") == pytest.approx(np.log(2), abs=0.04)
    assert abs(mutual_information(a, b, method="ksg")) < 0.04


@both_methods
@pytest.mark.parametrize(
    "container",
    [
        lambda bits: bits,
        lambda bits: bits.astype(bool),
        lambda bits: np.array(["no", "yes"])[bits],
        lambda bits: [["no", "yes"][bit] for bit in bits],
        lambda bits: pd.Series(bits).map({0: "no", 1: "yes"}),
        lambda bits: pd.Series(bits, dtype="category"),
        lambda bits: pd.Categorical.from_codes(bits, ["low", "high"], ordered=True),
        lambda bits: pd.DataFrame({"label": np.array(["no", "yes"])[bits], "level": 1.5}),
        lambda bits: [[["no", "yes"][bit], 1.5] for bit in bits],
    ],
)
def test_labels_in_any_container(rng, container, method):
    bits = rng.integers(2, size=N)
    value = mutual_information(container(bits), 2 * bits + rng.normal(size=N), method=method)
    assert value == pytest.approx(shift_information(2), abs=0.05)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_missing_labels_are_missing(rng, dtype):
    labels = pd.Series(rng.choice(["a", "b", "c"], 300), dtype=dtype, name="kind")
    labels[4], y = None, rng.normal(size=300)
    with pytest.raises(ValueError, match="column 'kind' of x has a missing value .* row 4"):
        mutual_information(labels, y)
    assert mutual_information(labels, y, nan_policy="omit", full_output=True).n == 299


def test_labels_mean_the_same_however_named(rng):
    label, effects = rng.integers(50, size=N), 3 * rng.normal(size=50)
    x, y = effects[label] + rng.normal(size=(2, N))
    names = [label, rng.permutation(50)[label], effects[label], label.astype(str)]
    conditional = [mutual_information(x, y, given=name) for name in names]
    assert abs(conditional[0]) < 0.04 and np.ptp(conditional) < 1e-9
    assert abs(mutual_information(x, y, given=names[-1], method="ksg")) < 0.04
    density = norm.pdf(x[:, None] - effects).mean(axis=1)
    expected = np.log(norm.pdf(x - effects[label]) / density).mean()
    for name in names:
        assert mutual_information(name, x) == pytest.approx(expected, abs=0.06)


def test_many_labels_on_both_sides(rng):
    a, b = rng.integers(60, size=(2, 3 * N)).astype(str)
    assert abs(mutual_information(a, b)) < 0.04
    assert mutual_information(a, a) == pytest.approx(np.log(60), abs=0.02)


@both_methods
@pytest.mark.parametrize("step", [0.01, 0.1])
def test_rounding(rng, method, step):
    x, noise = rng.normal(size=(2, N))
    rounded = np.round(np.array([x, x + noise]) / step)
    assert mutual_information(*rounded, method=method) == pytest.approx(np.log(2) / 2, abs=0.06)


@pytest.mark.parametrize("spread", [1e3, 1e4])
def test_whole_numbers_that_differ_by_little(rng, spread):
    xs = spread * rng.normal(size=(5, N, 1))
    value = mutual_information(xs.round(), (xs + 3 * rng.normal(size=xs.shape)).round()).mean()
    assert value == pytest.approx(np.log(spread / 3), abs=0.08)


@both_methods
def test_noise_of_arithmetic_makes_no_new_levels(rng, method):
    steps = (0.2 * rng.normal(size=N + 1)).round(1)
    changes, y = np.diff((100 + steps.cumsum()).round(1)), steps[1:] + 0.2 * rng.normal(size=N)
    assert len(np.unique(changes)) > len(np.unique(steps))
    expected = mutual_information(steps[1:], y, method=method)
    assert mutual_information(changes, y, method=method) == pytest.approx(expected, abs=0.005)


def test_many_ordered_scales_are_not_cut_into_strata(rng):
    trait = rng.normal(size=N)
    answers = np.round(trait[:, None] + rng.normal(size=(N, 8))).clip(-3, 3)
    # Unrounded, eight answers would give log(9) / 2 = 1.10; rounding adds 1/12 to their variance.
    assert mutual_information(answers, trait) == pytest.approx(
        np.log(1 + 8 * 12 / 13) / 2, abs=0.15
    )


@both_methods
def test_censoring(rng, method):
    x, noise, other = rng.normal(size=(3, 5 * N))
    y = x + noise
    own = np.where(y > 0, norm.pdf(noise), norm.cdf(-x))
    expected = np.log(own / np.where(y > 0, norm.pdf(y, scale=2**0.5), 0.5)).mean()
    assert mutual_information(x, y.clip(0), method=method) == pytest.approx(expected, abs=0.03)
    assert abs(mutual_information(x.clip(0), other.clip(0), method=method)) < 0.03
    assert abs(mutual_information(x.clip(0), rng.integers(12, size=5 * N), method=method)) < 0.03


def test_entropy_sums_refuse_point_masses(rng):
    x, y = rng.normal(size=(2, N))
    with pytest.raises(ValueError, match="y has a point mass at 0"):
        mutual_information(x, y.clip(0), method="kl")


@every_method
def test_one_tie_changes_little(rng, method):
    x, noise = rng.normal(size=(2, N))
    y = x + noise
    before = mutual_information(x, y, method=method)
    x[0] = x[1]
    assert mutual_information(x, y, method=method) == pytest.approx(before, abs=0.01)


@both_methods
def test_copied_rows_are_weights(rng, method):
    x, y = rng.normal(size=(2, 4 * N))
    rows = rng.integers(N, size=N)
    assert abs(mutual_information(x[rows], y[rows], method=method)) < 0.05
    weights = np.exp(-((x - y) ** 2) / 2)  # which makes the correlation 1/2
    rows = rng.choice(4 * N, 4 * N, p=weights / weights.sum())
    result = mutual_information(x[rows], y[rows], method=method, full_output=True)
    assert result.value == pytest.approx(-np.log(0.75) / 2, abs=0.04)
    assert result.n == 4 * N and "copied rows" in result.notes[0]


def test_exact_relations(rng):
    x, other = rng.normal(size=(2, N))
    assert mutual_information(x, x) == mutual_information(np.c_[x, other], x - 3 * other) == np.inf
    assert np.isfinite(interaction_information(x, other, x))


@pytest.mark.parametrize("method", ["auto", "ksg", "ksg2"])
@pytest.mark.parametrize("relation", ["square", "monotone", "product"])
def test_deterministic_relations_are_flagged(rng, method, relation):
    x = rng.normal(size=(N, 2 if relation == "product" else 1))
    y = {"square": x**2, "monotone": np.exp(x), "product": x.prod(axis=1)}[relation]
    with pytest.warns(UserWarning, match="lower bound"):
        result = mutual_information(x, y, method=method, full_output=True)
    assert 1 < result.value < np.inf and "lower bound" in result.notes[-1]


@both_methods
def test_a_step_is_not_flagged(rng, method):
    x = rng.normal(size=(N, 3))
    value = mutual_information(x, np.sign(x[:, 0]) + 0.01 * rng.normal(size=N), method=method)
    assert value == pytest.approx(np.log(2), abs=0.08)


def test_series_in_different_orders_are_refused(rng):
    x = pd.Series(rng.normal(size=200))
    y = x + rng.normal(size=200)
    with pytest.raises(ValueError, match="same index in different orders"):
        mutual_information(x, y.sample(frac=1, random_state=0))
    assert mutual_information(x[1:], y[:-1]) == mutual_information(x.values[1:], y.values[:-1])


@every_method
def test_layouts_agree_and_inputs_are_not_changed(rng, method):
    x = np.round(rng.normal(size=(300, 2)) * 8) / 8
    y = x[:, 0] + np.round(rng.normal(size=300) * 8) / 8
    before = x.copy(), y.copy()
    expected = mutual_information(x, y, method=method)
    for other in (x.astype(">f8"), x.astype(np.float16), np.asfortranarray(x), x.tolist()):
        assert mutual_information(other, y, method=method) == expected
    assert (x == before[0]).all() and (y == before[1]).all()


@pytest.mark.parametrize("method", ["auto", "fast"])
@pytest.mark.parametrize("shape", ["normal", "exponential"])
def test_groups_that_lie_apart_explain_what_they_share(rng, method, shape):
    groups = rng.integers(5, size=N)
    x, y = getattr(rng, shape)(size=(2, 8, N, 1)) + 5 * groups[:, None]
    values = mutual_information(x, y, given=groups.astype(str), method=method)
    assert abs(values.mean()) < 0.03
