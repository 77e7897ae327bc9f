"""The default entropy estimate, through the public function."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.families import FAMILIES, NORMAL_ENTROPY, mapped, rotation
from benchmarks.held_out import HELD_OUT
from benchmarks.random_laws import RANDOM
from fastknn import entropy
from fastknn.estimators.adaptive import neighbors
from fastknn.estimators.adaptive.fit import marginals
from fastknn.estimators.adaptive.sample import Sample

TURN = 2 * np.pi
# One family for each map, and the name that it should win under.
WINNERS = {
    "beta": "marginals",
    "uniform_copula": "copula",
    "gaussian_thin": "whitened",
    "exponential_mixed": "sources",
    "ball": "radial",
    "helix": "chain",
    "eight_clusters": "clusters",
    "spirals": "groups",
}


def draw(family, n, d, seed=0):
    return (FAMILIES | HELD_OUT)[family](np.random.default_rng(seed), n, d)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("d", "bias"), [(2, 0.04), (5, 0.15), (10, 0.25)])
def test_every_family_is_near_its_truth(family, d, bias):
    x, truth = draw(family, 2000, d)
    found = entropy(x, full_output=True)
    assert found.value == pytest.approx(truth, abs=bias + 3 * found.stderr)


@pytest.mark.parametrize("family", WINNERS)
def test_the_fitting_map_wins(family):
    x, _ = draw(family, 2000, 8)
    found = entropy(x, full_output=True)
    assert found.method.startswith(f"auto: {WINNERS[family]}")
    assert found.local.mean() == pytest.approx(found.value)


@pytest.mark.parametrize("family", WINNERS)
def test_a_large_sample_is_described_from_a_pilot(family):
    x, truth = draw(family, 40_000, 4)
    found = entropy(x, full_output=True)
    assert found.value == pytest.approx(truth, abs=0.06 + 3 * found.stderr)


@pytest.mark.parametrize("d", [1, 2])
def test_voids_between_clusters_count_for_nothing(rng, d):
    x = rng.normal(size=(2000, d)) + 1e4 * rng.integers(5, size=(2000, 1))
    assert entropy(x) == pytest.approx(np.log(5) + d * NORMAL_ENTROPY, abs=0.06)


def test_rotated_curves(rng):
    x, truth = mapped(FAMILIES["spirals"], rotation)(rng, 2000, 6)
    assert entropy(x) == pytest.approx(truth, abs=0.2)


def test_waves_that_all_follow_one_column(rng):
    t = rng.random((4000, 1))
    x = np.c_[t, np.sin(t * TURN * (1 + np.arange(7) / 4)) + 0.15 * rng.normal(size=(4000, 7))]
    assert entropy(x) == pytest.approx(7 * (NORMAL_ENTROPY + np.log(0.15)), abs=0.15)


@pytest.mark.parametrize("family", ["uniform_rotated", "diamond"])
def test_tilted_edges_that_pairs_hardly_show(rng, family):
    for seed in range(10):
        x, truth = draw("uniform_rotated", 2000, 3, seed)
        if family == "diamond":  # the search for sources starts on a saddle
            x, truth = rng.random((2000, 2)) @ [[1, 1], [1, -1]], np.log(2)
        assert entropy(x) == pytest.approx(truth, abs=0.03)


def test_weak_dependence_that_only_a_large_sample_shows(rng):
    x = rng.random((200_000, 3))
    odd = (x > 0.5).sum(axis=1) % 2 == 1
    flipped = odd & (rng.random(len(x)) < 0.3)
    x[flipped, 0] = 1 - x[flipped, 0]
    assert entropy(x) == pytest.approx(stats.entropy([0.35, 0.65]) - np.log(2), abs=0.012)


@pytest.mark.parametrize(("n", "noise"), [(5900, 1e-4), (20_000, 1e-4), (600_000, 1e-5)])
def test_a_very_thin_curve(rng, n, noise):
    x, e = rng.normal(size=(2, n))
    found = entropy(np.c_[x, x**2 + noise * e])
    assert found == pytest.approx(2 * NORMAL_ENTROPY + np.log(noise), abs=0.1)


def test_a_wild_value_that_the_pilot_does_not_hold(rng):
    x, e = rng.normal(size=(2, 60_000))
    y = np.r_[1e100, (x**2 + 0.01 * e)[1:]]
    assert entropy(np.c_[x, y]) == pytest.approx(2 * NORMAL_ENTROPY + np.log(0.01), abs=0.15)


def test_many_clusters():
    for rng in map(np.random.default_rng, range(3, 7)):
        mixing, heaps = rng.normal(size=(8, 8)), 30 * rng.normal(size=(40, 8))
        x = rng.exponential(size=(20_000, 8)) @ mixing + heaps[rng.integers(40, size=20_000)]
        truth = 8 + np.linalg.slogdet(mixing).logabsdet + np.log(40)
        assert entropy(x) == pytest.approx(truth, abs=0.35)


def test_two_clusters_that_whitening_hides_among_many_columns():
    for seed in range(4):
        x, truth = draw("two_clusters", 2000, 20, seed)
        assert entropy(x) == pytest.approx(truth, abs=0.25)


def test_structure_too_fine_for_the_pilot(rng):
    x = rng.random((100_000, 2))
    x[:, 1] = (0.5 * x[:, 1] + 20 * x[:, 0] ** 2) % 1
    assert entropy(x) == pytest.approx(np.log(0.5), abs=0.04)


def test_a_column_that_follows_the_sum_of_many(rng):
    x = rng.normal(size=(100, 30))
    x[:, 0] = x[:, 1:].sum(axis=1) + 0.01 * x[:, 0]
    assert entropy(x) == pytest.approx(30 * NORMAL_ENTROPY + np.log(0.01), abs=1.2)


def test_dependence_that_no_pair_shows(rng):
    x = rng.random((2000, 3))
    x[:, 2] = (x[:, 0] + x[:, 1] + 0.4 * x[:, 2]) % 1
    assert entropy(x) == pytest.approx(np.log(0.4), abs=0.3)


@pytest.mark.parametrize("family", WINNERS)
@pytest.mark.parametrize(("n", "d"), [(1000, 6), (12_000, 3)])
def test_units_shifts_and_order_do_not_matter(rng, family, n, d):
    x, _ = draw(family, n, d)
    rows, columns, units = rng.permutation(n), rng.permutation(d), np.logspace(-280, 290, d)
    before = entropy(x, full_output=True)
    after = entropy(((x + 3) * units)[rows][:, columns], full_output=True)
    assert after.method == before.method
    assert after.local - np.log(units).sum() == pytest.approx(before.local[rows], abs=1e-3)


def test_the_same_bits_at_any_thread_count():
    script = """
import numpy as np
from benchmarks.families import FAMILIES
from fastknn import entropy
for family in "exponential_mixed", "eight_clusters":
    x, _ = FAMILIES[family](np.random.default_rng(0), 40_000, 3)
    one, many = (entropy(x, workers=workers, full_output=True).local for workers in (1, 3))
    assert np.array_equal(one, many)
"""
    root = os.path.dirname(os.path.dirname(__file__))
    environment = os.environ | {"NUMBA_NUM_THREADS": "3"}
    subprocess.run([sys.executable, "-c", script], cwd=root, env=environment, check=True)


@pytest.mark.parametrize("family", ["uniform", "gaussian_correlated", "student_3", "bananas"])
def test_stderr_matches_the_spread(family):
    found = [entropy(draw(family, 500, 4, seed)[0], full_output=True) for seed in range(100)]
    values, stderrs = np.array([(estimate.value, estimate.stderr) for estimate in found]).T
    assert np.mean(np.abs(values - values.mean()) < 1.96 * stderrs) >= 0.9
    assert stderrs.mean() < 2 * values.std()


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("n", [10, 30])
def test_small_samples_are_nearly_unbiased(rng, n, d):
    values = [entropy(x) for x in rng.normal(size=(200, n, d))]
    assert np.mean(values) == pytest.approx(d * NORMAL_ENTROPY, abs=0.08 * d)
    assert np.std(values) < 1.6 * np.sqrt(d / n)


@pytest.mark.parametrize("n", [25, 100, 2000])
def test_nearly_equal_ranks_are_not_taken_for_equal_values(rng, n):
    for noise in np.logspace(-9, -1, 17):
        x, e = rng.normal(size=(2, n))
        found = entropy(np.c_[x, x + noise * e])
        assert found == pytest.approx(2 * NORMAL_ENTROPY + np.log(noise), abs=5 / np.sqrt(n))


def test_known_bounds_reduce_the_spread_and_loose_ones_do_no_harm(rng):
    samples = rng.random((300, 15, 1))
    assert entropy(samples, bounds=(0, 1)).std() < 0.9 * entropy(samples).std()
    x = rng.normal(size=(500, 2))
    assert entropy(x, bounds=(-1e300, 1e300)) == entropy(x)


def test_tiny_and_mixed_scales(rng):
    x = rng.normal(size=(2000, 3))
    assert entropy(1e-12 * x[:, 0]) == pytest.approx(-26.21, abs=0.05)
    assert entropy(x * [1e-3, 1, 1e3]) == pytest.approx(4.26, abs=0.08)


@pytest.mark.parametrize("family", ["gaussian", "gaussian_thin", "uniform_copula", "ball"])
def test_one_wild_row_counts_as_one_row(family):
    x, _ = draw(family, 2000, 3)
    clean = entropy(x)
    x[7] = 1e15
    assert entropy(x) == pytest.approx(clean + 3 * np.log(1e15) / 2000, abs=0.05)


def test_columns_that_span_all_of_float64(rng):
    logs = 100 * rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 2000)
    assert entropy(np.exp(logs)) == pytest.approx(entropy(logs) + logs.sum(axis=1).mean(), abs=3)


def test_more_columns_than_rows(rng):
    with pytest.warns(UserWarning, match="rows are samples"):
        found = entropy(rng.normal(size=(50, 400)))
    assert found / 400 == pytest.approx(NORMAL_ENTROPY, abs=0.03)


@pytest.mark.parametrize("n", [200, 20_000])
@pytest.mark.parametrize(
    "relation",
    [
        lambda x: 2 * x + 1,
        lambda x: 1e9 - x,
        lambda x: x,
        np.exp,
        lambda x: -(x**3),
        lambda x: np.float32(2) * x.astype(np.float32) + np.float32(1),
    ],
)
def test_a_column_that_is_a_function_of_another_is_named(rng, n, relation):
    x, e = rng.normal(size=(2, n))
    with pytest.raises(ValueError, match="'a' of x and column 'c' of x determine each other"):
        entropy(pd.DataFrame({"a": x, "b": e, "c": relation(x)}))


def test_shares_that_sum_to_one_are_refused(rng):
    x = np.c_[rng.normal(size=500), rng.dirichlet([1, 2, 3], 500)]
    with pytest.raises(ValueError, match="^column 1 of x, column 2 of x and column 3 of x"):
        entropy(x)


@pytest.mark.parametrize("law", [stats.uniform(), stats.pareto(1)])
def test_running_totals_are_not_refused(rng, law):
    assert np.isfinite(entropy(law.rvs((500, 3), random_state=rng).cumsum(axis=0)))


@pytest.mark.filterwarnings("ignore:x has more columns than rows", "ignore:the sample has finer")
def test_memory_does_not_grow_with_the_square_of_the_width(rng):
    x = rng.normal(size=(20, 4000))
    entropy(x[:, :50])
    tracemalloc.start()
    found = entropy(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found / 4000 == pytest.approx(NORMAL_ENTROPY, abs=0.05)
    assert peak < 4000**2 * 8


@pytest.mark.parametrize("order", [1, -1])
def test_a_thin_curve_with_a_jump_and_a_skewed_column(rng, order):
    z, e = rng.normal(size=(2, 1000))
    w = z + 0.001 * e
    truth = np.log(0.003) + np.mean(3 * z - stats.norm.logpdf([z, e]).sum(axis=0))
    assert entropy(np.c_[np.exp(3 * z), w + 20 * (w > 0)][:, ::order]) == pytest.approx(
        truth, abs=0.1
    )


def test_independent_heavy_tails_give_the_sum_of_their_entropies(rng):
    x = np.exp(3 * rng.normal(size=(1000, 30)))
    assert entropy(x) == pytest.approx(sum(map(entropy, x.T)), abs=0.05)


def test_a_rotation_of_columns_without_a_variance(rng):
    law = stats.pareto(1 + 2 / np.arange(1, 11))
    x = law.rvs((5000, 10), random_state=rng)
    truth = -law.logpdf(x).sum(axis=1).mean()
    assert entropy(x @ rotation(10)) == pytest.approx(truth, rel=0.03)


@pytest.mark.filterwarnings("ignore:the sample has finer structure")
def test_the_network_resolves_random_laws_and_bias_covers_the_rest(rng):
    samples = [kind(rng, 2000, 6) for kind in RANDOM.values()]
    found = [(entropy(x, full_output=True), truth) for x, truth in samples]
    errors = np.array([abs(estimate.value - truth) for estimate, truth in found])
    assert errors.mean() < 0.15
    assert np.mean(errors < [e.bias + 2 * e.stderr for e, _ in found]) >= 0.8
    assert sum(estimate.method.endswith("network") for estimate, _ in found) >= 5


@pytest.mark.filterwarnings("ignore:the sample has finer structure")
def test_the_network_does_not_take_nearly_equal_ranks_for_equal_values(rng):
    x, truth = RANDOM["causal_rotated"](rng, 1500, 5)
    x = np.c_[x, x[:, 0] + 1e-3 * rng.normal(size=1500)]
    assert entropy(x) == pytest.approx(truth + NORMAL_ENTROPY + np.log(1e-3), abs=0.4)


@pytest.mark.parametrize("family", ["uniform", "gaussian_chain", "student_3", "two_clusters"])
def test_an_exact_map_leaves_no_bias(family):
    assert entropy(draw(family, 2000, 10)[0], full_output=True).bias < 0.05


def test_too_few_rows_for_a_hard_law_give_a_warning(rng):
    with pytest.warns(UserWarning, match="too high"):
        entropy(RANDOM["causal_rotated"](rng, 550, 12)[0])


def test_many_rows_are_searched_in_blocks(rng, monkeypatch):
    x = rng.random((8000, 7))
    x[:, 2] = (x[:, 0] + x[:, 1] + 0.4 * x[:, 2]) % 1
    plain = marginals(Sample.of(x.T.copy()))
    halves = [neighbors.neighbors(marginals(Sample.of(x[i::2].T.copy())), 4).value for i in (0, 1)]
    monkeypatch.setattr(neighbors, "_BLOCK", 4000)
    assert neighbors.neighbors(plain, 4).value == pytest.approx(np.mean(halves), abs=0.04)
    assert np.mean(halves) < plain.value - 0.1


def test_angles_in_wells_are_not_replaced_by_their_differences(rng):
    shares = np.array([0.8, 0.1, 0.1])
    moves, e = rng.choice(3, (5000, 30), p=shares), rng.normal(size=(5000, 30))
    moves[:, 0] = rng.integers(3, size=5000)
    truth = (
        np.log(3)
        - (np.log(shares[moves[:, 1:]]).sum() + stats.norm(0, 0.25).logpdf(e / 4).sum()) / 5000
    )
    found = entropy(moves.cumsum(axis=1) * TURN / 3 + e / 4, period=TURN)
    assert found == pytest.approx(truth, rel=0.03)


def test_angles_do_not_depend_on_the_cut(rng):
    x = rng.vonmises(0, 4, (2000, 6))
    on_the_cut = entropy(x, period=TURN)
    assert on_the_cut == pytest.approx(6 * stats.vonmises(4).entropy(), abs=0.12)
    assert entropy(x + rng.uniform(0, TURN, 6), period=TURN) == pytest.approx(on_the_cut, abs=1e-6)


def test_rounded_angles_beyond_one_turn(rng):
    x = rng.uniform(0, 10, (2000, 2)).round(1)
    assert entropy(x, period=5) == pytest.approx(2 * np.log(5), abs=0.05)
    hours = rng.choice(10**6, 2000, replace=False)
    assert entropy(hours, period=24) == pytest.approx(np.log(24), abs=0.05)


def test_uniform_angles(rng):
    x = rng.uniform(0, 360, (2000, 4))
    assert entropy(x, period=360) == pytest.approx(4 * np.log(360), abs=0.03)


@pytest.mark.parametrize("winding", [1, -1, 2])
def test_angles_that_follow_each_other_around(rng, winding):
    x = np.c_[rng.uniform(0, TURN, 4000), rng.vonmises(0, 50, (4000, 4))]
    for j in range(1, 5):
        x[:, j] += winding * x[:, j - 1]
    found = entropy(x, period=TURN, full_output=True)
    assert found.value == pytest.approx(np.log(TURN) + 4 * stats.vonmises(50).entropy(), abs=0.1)
    close = found.stderr if "network" in found.method else 1e-6
    assert entropy(x[:, ::-1] + 1, period=TURN) == pytest.approx(found.value, abs=close)


def test_an_angle_that_follows_an_open_column(rng):
    x, e = rng.normal(size=(2, 2000))
    found = entropy(np.c_[x, 3 * x + 0.3 * e], period=[None, TURN])
    assert found == pytest.approx(2 * NORMAL_ENTROPY + np.log(0.3), abs=0.12)


def test_an_angle_at_a_fixed_lag_is_refused(rng):
    x = rng.uniform(0, TURN, 500)
    with pytest.raises(ValueError, match="determine each other"):
        entropy(np.c_[x, x + 2], period=TURN)
