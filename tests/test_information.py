"""The named information estimators, against plain twins and other programs' results."""

import json
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import digamma

import fastknn
from fastknn import entropy, mutual_information, total_correlation, transfer_entropy
from fastknn.api.prepared import prepare
from fastknn.estimators.variables import information, shuffled
from fastknn.inputs.data import read_variables
from fastknn.inputs.options import information_options
from tests import naive

METHODS = ["auto", "ksg", "ksg2", "clipped", "kl"]
bounds_expected = pytest.mark.filterwarnings("ignore:.*lower bound")


def naive_information(table, blocks, condition, k, second, period, theiler):
    def pairs(columns):
        return naive.distances(
            table[:, columns], period=[period[c] for c in columns], theiler=theiler
        )

    joint = pairs(sum(blocks, []) + condition)
    others, m = np.isfinite(joint).sum(1), len(blocks)
    if second:
        nearest = joint.argsort(1)[:, :k]
        local = digamma(k) - (m - 1) / k + (m - 1) * digamma(others + 1)
        for block in map(pairs, blocks):
            reach = np.take_along_axis(block, nearest, 1).max(1, keepdims=True)
            local -= digamma((block <= reach).sum(1))
        return local
    radii = np.sort(joint)[:, [k - 1]]
    shared = (pairs(condition) < radii).sum(1) if condition else others
    counts = [(pairs(block + condition) < radii).sum(1) for block in blocks]
    return digamma(k) + (m - 1) * digamma(shared + 1) - digamma(np.add(counts, 1)).sum(0)


@bounds_expected
@settings(max_examples=120)
@given(
    seed=st.integers(0, 10**6),
    n=st.integers(20, 300),
    widths=st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(0, 3)),
    k=st.integers(1, 7),
    method=st.sampled_from(["ksg", "ksg2"]),
    theiler=st.sampled_from([0, 0, 4]),
    wraps=st.booleans(),
    rounded=st.booleans(),
)
def test_ksg_equals_its_twin(seed, n, widths, k, method, theiler, wraps, rounded):
    rng, d = np.random.default_rng(seed), sum(widths)
    table = (rng.random((n, d)) + rng.random((n, 1))) / 2
    second = method == "ksg2" and not widths[2]
    if rounded and not second:  # which of equally near rows the second estimator takes is open
        table = np.floor(table * 32) / 32
    period = [1.0 if wraps and rng.random() < 0.5 else None for _ in range(d)]
    x, y, z = (part.tolist() for part in np.split(np.arange(d), np.cumsum(widths)[:2]))
    result = mutual_information(
        table[:, x],
        table[:, y],
        given=table[:, z] if z else None,
        k=k,
        method=method,
        period=period,
        theiler=theiler,
        rescale=False,
        ties="keep",
        full_output=True,
    )
    expected = naive_information(table, [x, y], z, k, second, period, theiler)
    np.testing.assert_allclose(result.local, expected, atol=1e-11)


@pytest.mark.parametrize("method", ["ksg", "ksg2"])
def test_total_correlation_equals_its_twin(rng, method):
    x = rng.normal(size=(200, 4)).cumsum(axis=1)
    blocks = [[j] for j in range(4)]
    expected = naive_information(x / x.std(0), blocks, [], 4, method == "ksg2", [None] * 4, 0)
    assert total_correlation(x, method=method) == pytest.approx(expected.mean(), abs=1e-11)


def test_large_counts_use_the_same_digamma(rng):
    x, y = rng.normal(size=(2, 6000))
    local = mutual_information(1e6 * x, y, method="ksg", rescale=False, full_output=True).local
    # The radii come from x alone, so nearly every row has k - 1 and n - 1 others within them.
    assert np.median(local) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("method", ["clipped", "kl"])
def test_entropy_methods_are_sums_of_entropies(rng, method):
    table = rng.normal(size=(500, 4)).cumsum(axis=1)
    x, y, z = table[:, :2], table[:, 2], table[:, 3]

    def h(*parts):
        return entropy(np.column_stack(parts), method=method, rescale=True)

    assert mutual_information(x, y, method=method) == pytest.approx(h(x) + h(y) - h(x, y))
    expected = h(x, z) + h(y, z) - h(z) - h(x, y, z)
    assert mutual_information(x, y, given=z, method=method) == pytest.approx(expected)
    expected = entropy(table[:, :3], method=method) - entropy(y, method=method)
    assert fastknn.conditional_entropy(x, y, method=method) == pytest.approx(expected)


@bounds_expected
def test_results_of_other_programs(reference_data):
    cases = json.loads((reference_data / "values.json").read_text())
    files = {case["file"] for case in cases}
    tables = {name: np.loadtxt(reference_data / name, comments="%") for name in files}
    assert len(cases) > 60
    for case in cases:
        table, options = tables[case["file"]], {"k": case["k"], "ties": "keep"}
        if case["source"] == "TRENTOOL":
            options |= {"history": case["history"], "source_history": case["history"]}
            pair = table[:, case["src"]], table[:, case["dest"]]
            value = transfer_entropy(*pair, method="ksg", theiler=case["theiler"], **options)
        else:
            table = np.concatenate([table, table[: case["repeat_rows"]]])
            blocks = [table[:, block] for block in case["blocks"]]
            if len(blocks) == 2:
                value = mutual_information(*blocks, method="ksg2", **options)
            else:
                value = total_correlation(np.hstack(blocks), method="ksg2", **options)
        assert value == pytest.approx(case["expected"], abs=1e-6), case


@pytest.mark.parametrize("method", METHODS)
def test_shuffling_a_prepared_variable_is_shuffling_the_data(rng, method):
    table, rows = rng.normal(size=(400, 4)).cumsum(axis=1), rng.permutation(400)
    x, y, z = table[:, :2], table[:, 2], table[:, 3]
    options = information_options(method=method)
    first, second, third = prepare(read_variables({"x": x, "y": y, "z": z}), options)[1][
        0
    ].variables
    for condition, plain in ((third, z), ([], None)):
        local = information([first, shuffled(second, rows)], condition, options).local
        expected = mutual_information(x, y[rows], given=plain, method=method)
        assert local.mean() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_full_output(rng, method):
    x, noise = rng.normal(size=(2, 600))
    y = np.round(x + noise, 2)
    x[[3, 50]] = np.nan
    result = mutual_information(x, y, method=method, nan_policy="omit", base=2, full_output=True)
    assert np.flatnonzero(np.isnan(result.local)).tolist() == [3, 50]
    assert (result.n, result.method) == (598, method)
    assert result.notes == ("left out 2 rows with missing values", "spread the ties in y")
    assert np.nanmean(result.local) == pytest.approx(result.value)
    known = ~np.isnan(x)
    nats = mutual_information(x[known], y[known], method=method)
    assert result.value == pytest.approx(nats / np.log(2))


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_batches_broadcast(rng, method):
    y = rng.normal(size=(200, 1))
    x = y + rng.normal(size=(2, 3, 200, 2))
    expected = [[mutual_information(frame, y, method=method) for frame in row] for row in x]
    np.testing.assert_array_equal(mutual_information(x, y[:, 0], method=method), expected)
    assert mutual_information(x, y, method=method, full_output=True).local.shape == (2, 3, 200)
    assert transfer_entropy(x, y, method=method).shape == total_correlation(x).shape == (2, 3)
    with pytest.raises(ValueError, match="leading axes"):
        mutual_information(x, x[:, :2], method=method)


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_same_bits_on_any_threads(rng, method):
    x = rng.normal(size=(20_000, 2))
    y = np.round(x.sum(1) ** 2 + rng.normal(size=len(x)), 2)
    results = []
    other = threading.Thread(target=lambda: results.append(mutual_information(x, y, method=method)))
    other.start()
    results += [mutual_information(x, y, method=method, workers=count) for count in (1, 2)]
    other.join()
    assert len(results) == 3 and len(set(results)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.arange(9.0)}, "y has 9 rows, but x has 50"),
        ({"given": np.full(50, np.nan)}, "given has a missing value"),
        ({"y": np.r_[np.inf, np.arange(49)]}, "y has an infinite value in row 0"),
        ({"k": 50}, "at least 51"),
        ({"theiler": 23}, "at least 51"),
        ({"k": 0}, "k must be at least 1"),
        ({"method": "kde"}, "method must be one of"),
        ({"ties": "keep"}, "use method='ksg'"),
        ({"ties": "raise", "y": np.arange(50) // 2}, "y repeats the value 0"),
        ({"period": [1, 2, 3]}, "each of the 2 columns"),
        ({"y": np.ones(50) * 1j}, "complex"),
        ({"y": [str(i / 7) for i in range(50)]}, "hardly repeat"),
        ({"y": ["NA"] + [0.5] * 49}, "mixes numbers with text such as 'NA'"),
        ({"y": "text"}, "array of samples"),
        ({"y": []}, "empty"),
    ],
)
def test_bad_input_names_its_cause(rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mutual_information(**{"x": rng.normal(size=50), "y": rng.normal(size=50)} | options)
