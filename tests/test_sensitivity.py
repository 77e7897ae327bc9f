import numpy as np
import pandas as pd
import pytest
from scipy.special import entr
from scipy.stats import qmc

import fastknn
from fastknn import local_sensitivity, models, sensitivity

ISHIGAMI = [0.384, 0.495, 0.243]
ishigami = models.Ishigami()


@pytest.fixture
def runs(rng):
    x = pd.DataFrame(rng.normal(size=(800, 3)), columns=["a", "b", "c"])
    y = pd.DataFrame({"u": x.a + 2 * x.b, "v": x.c}) + rng.normal(size=(800, 2))
    return x, y


def saltelli(first, second):
    mixed = [
        np.where(swap, b, a) for a, b in [(first, second), (second, first)] for swap in np.eye(3)
    ]
    return np.stack([first, *mixed, second], axis=1).reshape(-1, 3)


def test_ishigami_whatever_the_units_or_an_outlier(rng):
    x = np.c_[ishigami.sample(20_000, rng), rng.random(20_000)]
    y = ishigami(x[:, :3])
    single = sensitivity(x, y, order=1).single
    np.testing.assert_allclose(single[:3], ISHIGAMI, atol=0.03)
    assert abs(single[3]) < 0.015
    rescaled = sensitivity(x * [1e-6, 1, 1e6, 3] + 1, 1e3 * y, order=1)
    np.testing.assert_allclose(rescaled.single, single, atol=1e-4)
    y[0] = 1e10
    np.testing.assert_allclose(sensitivity(x, y, order=1).single, single, atol=0.003)


def test_linear_gaussian_closed_forms(rng):
    x, weights = rng.normal(size=(5000, 4)), np.array([1, 2, 0.5, 0])
    result = sensitivity(x, x @ weights + rng.normal(size=5000), groups={"most": [0, 1, 2]})
    shares = weights**2 / (weights @ weights + 1)
    single = -np.log(1 - shares) / 2
    pairs = -np.log(1 - np.where(np.eye(4), np.nan, shares + shares[:, None])) / 2
    np.testing.assert_allclose(result.single, single, atol=0.05)
    np.testing.assert_allclose(result.pairs, pairs, atol=0.05)
    np.testing.assert_allclose(result.interactions, single + single[:, None] - pairs, atol=0.05)
    assert result.groups["most"] == pytest.approx(-np.log(1 - shares.sum()) / 2, abs=0.05)


@pytest.mark.parametrize("method", ["auto", "ksg", "ksg2", "clipped", "kl"])
def test_indices_are_the_public_measures(runs, method):
    x, y = runs
    result = sensitivity(x, y, groups=[["a", "b", "c"]], method=method, base=2)
    options = {"method": method, "base": 2, "full_output": True}
    for kind, at, expected in [
        ("single", 1, fastknn.mutual_information(x.b, y, **options)),
        ("pairs", (2, 0), fastknn.mutual_information(x[["a", "c"]], y, **options)),
        ("interactions", (0, 1), fastknn.interaction_information(x.a, x.b, y, **options)),
        ("groups", "a, b, c", fastknn.mutual_information(x, y, **options)),
    ]:
        assert getattr(result, kind)[at] == pytest.approx(expected.value, abs=1e-9)
        assert getattr(result, kind + "_stderr")[at] == pytest.approx(expected.stderr, abs=1e-9)


def test_clipped_is_a_sum_of_entropies(runs):
    x, y = (frame.to_numpy() for frame in runs)
    parts = [fastknn.entropy(v, method="clipped") for v in (x[:, 0], y, np.c_[x[:, 0], y])]
    found = sensitivity(x, y, order=1, method="clipped", rescale=False).single[0]
    assert found == pytest.approx(parts[0] + parts[1] - parts[2])


def test_outputs_one_at_a_time_with_pvalues(runs):
    x, y = runs
    results = sensitivity(x, y, per_output=True, n_resamples=99, groups={"ab": ["a", "b"]})
    assert list(results) == ["u", "v"]
    u, v = results.values()
    np.testing.assert_array_equal(v.pairs, sensitivity(x, y.v).pairs)
    assert u.single_pvalue[1] == u.pairs_pvalue[0, 1] == u.groups_pvalue["ab"] == 0.01
    assert u.single_pvalue[2] == fastknn.independence_test(x.c, y.u, n_resamples=99).pvalue > 0.01
    assert u.interactions_pvalue[0, 1] < 0.01 < v.interactions_pvalue[0, 1]


def test_the_result_reads_as_a_ranked_table(runs):
    result = sensitivity(*runs)
    frame = result.to_dataframe()
    assert list(frame) == ["kind", "inputs", "value", "stderr"]
    assert frame.inputs[:3].tolist() == ["b", "c", "a"] and len(frame) == 9
    assert str(result).splitlines()[3].split() == ["b", *(f"{v:.3f}" for v in frame.iloc[0, 2:])]
    assert result.single_pvalue is None and sensitivity(*runs, order=1).pairs is None


def test_a_salib_problem_names_inputs_and_groups(runs):
    problem = {"num_vars": 3, "names": ["p", "q", "r"], "groups": ["G", "G", "H"]}
    result = sensitivity(runs[0].to_numpy(), runs[1], names=problem)
    assert result.names == ("p", "q", "r")
    assert result.groups == {"G": result.pairs[0, 1], "H": result.single[2]}


@pytest.mark.parametrize("method", ["auto", "ksg", "clipped"])
def test_a_constant_input_has_exactly_no_index(runs, method):
    result = sensitivity(runs[0].assign(d=0.0), runs[1], method=method, n_resamples=9)
    assert (result.single[3], result.single_pvalue[3]) == (0, 1)
    assert (result.interactions[3, :3] == 0).all() and (
        result.interactions_pvalue[3, :3] == 1
    ).all()


def test_inputs_that_determine_the_output(rng):
    x = rng.normal(size=(500, 3))
    result = sensitivity(x, x[:, 0])
    assert result.single[0] == result.pairs[0, 1] == np.inf
    assert result.interactions[0, 1] == result.single[1]
    with pytest.warns(UserWarning, match=r"for \(X1\).*lower bound"):
        sensitivity(x, x[:, 0] ** 2, order=1)


@pytest.mark.parametrize("scramble, in_order", [(True, True), (False, True), (True, False)])
def test_a_saltelli_design_gives_the_right_indices(rng, scramble, in_order):
    points = qmc.Sobol(6, scramble=scramble, seed=0).random(2**14)[2**13 :]
    x = saltelli(*np.split((2 * points - 1) * np.pi, 2, axis=1))
    x = x if in_order else rng.permutation(x)
    result = sensitivity(x, ishigami(x), order=1)
    assert 16_000 < result.n <= 2**14
    np.testing.assert_allclose(result.single, ISHIGAMI, atol=0.04)
    assert "Saltelli" in result.notes[0]


def test_a_small_saltelli_design_is_refused(rng):
    x = saltelli(ishigami.sample(64, rng), ishigami.sample(64, rng))
    with pytest.raises(ValueError, match="128 rows share no draw.*Latin hypercube"):
        sensitivity(x, ishigami(x))


def test_replicated_runs_give_a_dummy_no_index(rng):
    x = rng.normal(size=(1000, 2)).repeat(20, axis=0)
    result = sensitivity(x, x[:, 0] + 0.1 * rng.normal(size=20_000), order=1)
    assert abs(result.single[1]) < 0.05
    assert result.single[0] == pytest.approx(np.log(101) / 2, abs=0.1)


def test_rounding_and_grids_are_no_designs(rng):
    rounded = rng.normal(size=(1000, 3)).cumsum(axis=1).round(2)
    grid = np.stack(np.meshgrid(np.geomspace(1, 9, 40), np.arange(40)), axis=-1).reshape(-1, 2)
    for x in rounded, grid:
        assert sensitivity(x, x[:, 0] + rng.normal(size=len(x)), order=1).n == len(x)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"order": 3}, "name larger sets in `groups`"),
        ({"groups": {"g": ["a", "z"]}}, "'z', which is none of the inputs"),
        ({"groups": {"g": []}}, "without inputs"),
        ({"groups": ["a", "b"]}, "lists of inputs"),
        ({"names": ["a"]}, "1 names for the 3 columns"),
    ],
)
def test_bad_options(runs, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sensitivity(*runs, **options)


@pytest.mark.parametrize(
    "model, base, expected",
    [
        (ishigami, [0, 0, 0], [[1], [0], [0]]),
        (lambda x: [x[0] * x[1], 5], [3, 0], [[0, 0], [3, 0]]),
        (lambda x: x[:, 0] ** 2 * x[:, 1], [3, -2], [[-12], [9]]),
        (np.log, [1e-12], [[1e12]]),
        (np.sin, [1e4], [[np.cos(1e4)]]),
        (lambda x: x / (x + 1e-4), [0], [[1e4]]),
        (lambda x: np.exp(x).round(10), [1], [[np.e]]),
    ],
)
def test_derivatives(model, base, expected):
    np.testing.assert_allclose(local_sensitivity(model, base), expected, rtol=1e-6, atol=1e-6)


def test_derivatives_need_a_finite_point_and_model():
    with pytest.raises(ValueError, match="one finite number for each input"):
        local_sensitivity(np.sin, [1, np.nan])
    with pytest.raises(ValueError, match="no derivatives"):
        local_sensitivity(lambda x: np.inf, [1])


def test_groups_may_come_from_a_generator(runs):
    groups = (pair for pair in [("a", "b"), (2, 0)])
    assert list(sensitivity(*runs, order=1, groups=groups).groups) == ["a, b", "a, c"]


@pytest.mark.parametrize("replicates", [3, 5, 10])
def test_replicates_are_no_saltelli_design(rng, replicates):
    x = rng.normal(size=(200, 3)).repeat(replicates, axis=0)
    result = sensitivity(x, x[:, 0] + 0.5 * rng.normal(size=len(x)), order=1)
    np.testing.assert_allclose(result.single, [np.log(5) / 2, 0, 0], atol=0.15)
    y = x[:, 0] + 0.5 * rng.normal(size=len(x))
    each = [sensitivity(x[i::replicates], y[i::replicates]).pairs for i in range(replicates)]
    np.testing.assert_allclose(sensitivity(x, y).pairs, np.mean(each, axis=0), atol=1e-12)


def test_absent_interactions_are_seldom_significant(rng):
    runs = rng.normal(size=(150, 300, 5))
    pvalues = [sensitivity(r[:, :4], r[:, 4], n_resamples=1).interactions_pvalue for r in runs]
    assert 0.02 < np.sum(np.array(pvalues) <= 0.05) / (150 * 12) < 0.07


def test_a_dummy_does_not_interact_with_a_deterministic_model(rng):
    runs = [np.c_[ishigami.sample(2000, rng), rng.random(2000)] for _ in range(20)]
    pvalues = [sensitivity(x, ishigami(x[:, :3]), n_resamples=1).interactions_pvalue for x in runs]
    assert np.mean(np.array(pvalues)[:, 3, :3] <= 0.05) <= 0.15
    assert max(each[0, 1] for each in pvalues) < 0.001


def test_total_indices_of_linear_models(rng):
    x, slopes = rng.normal(size=(5000, 4)), np.array([[1, 2, 3, 0], [0, 0, 1, 1]]).T
    result = sensitivity(x, x @ slopes, order=1, total=True)
    np.testing.assert_allclose(result.total, slopes / np.linalg.norm(slopes, axis=0), atol=0.05)
    assert result.ranked("total")[0].label == "X3 on Y1" and "X3 on Y1" in str(result)
    x[:, 3] = x[:, 2] + x[:, 3] / 2
    result = sensitivity(x, x @ slopes[:, 0], order=1, total=True)
    assert result.total.shape == (4,) and result.total[3] < 0.02 < result.single[3]
    assert sensitivity(x[:, :1], x[:, 1], total=True).total.tolist() == [1]


def test_total_indices_of_ishigami_lie_a_little_above_quadrature(rng):
    grid = ((np.arange(200) + 0.5) / 100 - 1) * np.pi
    outputs = ishigami(np.reshape(np.meshgrid(grid, grid, grid), (3, -1)).T)
    density, edges = np.histogram(outputs, 300, density=True)
    whole = entr(density).sum() * (edges[1] - edges[0])
    arcsine = np.log(np.pi / 2)  # the entropy of the sine of a uniform angle
    left = (
        arcsine + np.log1p(0.1 * grid**4).mean(),
        arcsine + np.log(3.5),
        np.log(0.2 * np.pi**4) - 3,
    )
    x = ishigami.sample(20_000, rng)
    result = sensitivity(x, ishigami(x), order=1, total=True)
    # Given the other inputs, the output's density is infinite at its edges, which neighbours blur.
    excess = result.total - np.exp(left - whole)
    assert excess.min() > 0 and excess.max() < 0.13
