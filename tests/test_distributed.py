import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster

import fastknn
from fastknn import distributed
from fastknn.distributed.partition import parts_of, plan_cuts

N = 3000


@pytest.fixture(autouse=True)
def serial_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def in_blocks(x, blocks=4):
    return da.from_array(x, chunks=(-(-len(x) // blocks), *x.shape[1:]))


def assert_as_on_one_machine(x, blocks=None, **options):
    options = {"method": "clipped", "full_output": True} | options
    expected = fastknn.entropy(x, **options)
    found = distributed.entropy(in_blocks(x) if blocks is None else blocks, **options)
    assert found.value == pytest.approx(expected.value, abs=1e-10)
    assert found.stderr == pytest.approx(expected.stderr, abs=1e-10, nan_ok=True)
    assert (found.n, found.notes, found.method) == (expected.n, expected.notes, expected.method)


def clusters(rng):
    return rng.normal(size=(20, 3))[rng.integers(20, size=N)] + 1e-4 * rng.normal(size=(N, 3))


def with_zeros(rng):
    x = rng.normal(size=(N, 2))
    x[rng.random(N) < 0.3, 1] = 0
    return x


def with_value(value, rng):
    x = rng.random((N, 2))
    x[2345, 1] = value
    return x


SHAPES = {
    "line": lambda rng: rng.normal(size=N),
    "sorted": lambda rng: np.sort(rng.normal(size=(N, 2)), axis=0),
    "skewed": lambda rng: np.exp(4 * rng.normal(size=(N, 3))),
    "heavy tails": lambda rng: rng.standard_cauchy((N, 4)),
    "clusters": clusters,
    "unequal scales": lambda rng: rng.normal(size=(N, 3)) * [1e-6, 1, 1e6],
    "tiny": lambda rng: 1e-300 * rng.normal(size=(N, 2)),
    "wide": lambda rng: rng.normal(size=(N // 3, 12)),
    "float32": lambda rng: rng.normal(size=(N, 3)).astype(np.float32),
    "few rows": lambda rng: rng.normal(size=(7, 2)),
}
TIED = {
    "rounded line": lambda rng: rng.normal(size=N).round(1),
    "rounded": lambda rng: rng.normal(size=(N, 3)).round(1),
    "whole numbers": lambda rng: rng.integers(3, size=(N, 3)),
    "one rounded column": lambda rng: np.c_[rng.normal(size=N).round(), rng.normal(size=N)],
    "finely rounded": lambda rng: np.sort(rng.normal(size=N)).round(4),
    "differences": lambda rng: np.diff((100 + rng.normal(size=N).round(1).cumsum()).round(1)),
    "few, wrapped": lambda rng: rng.normal(0, 3, 60).round(1) % 2.5,
    "heaped": lambda rng: np.where(rng.random(N) < 0.4, (x := rng.normal(0, 5, N)).round(), x),
    "copied rows": lambda rng: rng.choice(rng.normal(size=(N, 2)), N),
    "chain that sticks": lambda rng: rng.normal(size=(N, 3)).repeat(rng.geometric(0.4, N), 0),
}


@pytest.mark.parametrize("method", ["kl", "clipped"])
@pytest.mark.parametrize("shape", SHAPES | TIED)
def test_the_value_is_that_of_one_machine(rng, shape, method):
    assert_as_on_one_machine((SHAPES | TIED)[shape](rng), method=method)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 1, "base": 2},
        {"k": 50},
        {"method": "kl", "p": 1},
        {"method": "kl", "p": 2, "rescale": True},
        {"method": "kl", "p": 3.5},
        {"bounds": "trim"},
        {"bounds": (0, [1, 2, np.inf]), "rescale": True},
        {"period": 0.5},
        {"method": "kl", "period": [0.4, None, 1]},
        {"period": [None, 0.7, None], "rescale": True},
        {"ties": "raise"},
    ],
    ids=str,
)
def test_options_act_as_on_one_machine(rng, options):
    assert_as_on_one_machine(rng.beta(2, 1, (N, 3)), **options)


@pytest.mark.parametrize(
    "options",
    [{"rng": 5}, {"bounds": (0, 1)}, {"period": 1, "rescale": True}, {"ties": "keep"}],
    ids=str,
)
def test_options_act_on_ties_as_on_one_machine(rng, options):
    x = rng.beta(2, 1, (N, 2))
    assert_as_on_one_machine(x.round(1), **options)
    assert_as_on_one_machine(rng.choice(x, N), **options)


def test_copies_of_rounded_rows(rng):
    x = rng.choice(np.c_[rng.normal(size=(N, 2)), rng.normal(size=N).round(1)], N)
    assert_as_on_one_machine(x)


@pytest.mark.parametrize(
    "options", [{}, {"bounds": "trim", "rescale": True}, {"ties": "keep"}], ids=str
)
@pytest.mark.parametrize("shape", ["skewed", "rounded", "copied rows"])
def test_weights_act_as_on_one_machine(rng, shape, options):
    x = (SHAPES | TIED)[shape](rng)
    weights = rng.exponential(size=N) * (np.arange(N) > N // 3)
    options = {"method": "clipped", "full_output": True} | options
    expected = fastknn.entropy(x, weights=weights, **options)
    found = distributed.entropy(in_blocks(x), weights=in_blocks(weights, 3), **options)
    assert found.value == pytest.approx(expected.value, abs=1e-10)
    assert found.stderr == pytest.approx(expected.stderr, rel=0.01, nan_ok=True)
    assert found.notes == expected.notes


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("kind", ["plain", "rounded", "copied", "weighted"])
def test_the_fast_method_agrees_with_one_machine(rng, monkeypatch, parts, kind):
    x = np.exp(rng.normal(size=(30_000, 3)).cumsum(axis=1) / 4) * 10
    x = {"rounded": x.round(1), "copied": rng.choice(x, len(x))}.get(kind, x)
    weights = np.exp(-x[:, 0] / 10) if kind == "weighted" else None
    monkeypatch.setattr("fastknn.distributed.fast.ITEMS_PER_PART", x.size // parts)
    options = {"method": "fast", "full_output": True}
    expected = fastknn.entropy(x, weights=weights, **options)
    blocks = None if weights is None else in_blocks(weights)
    found = distributed.entropy(in_blocks(x), weights=blocks, **options)
    assert found.value == pytest.approx(expected.value, abs=2 * expected.stderr)
    assert found.stderr == pytest.approx(expected.stderr, rel=0.2)


def test_long_tallies_are_shortened_without_harm(rng):
    assert_as_on_one_machine(rng.normal(size=100_000).round(5))


def test_any_chunks_will_do(rng):
    x = rng.normal(size=(N, 3))
    before = x.copy()
    for chunks in -1, (200, 1), ((1, 0, N - 3, 2), 3):
        assert_as_on_one_machine(x, da.from_array(x, chunks=chunks), rescale=True)
    blocks = in_blocks(x)
    assert_as_on_one_machine(x[x[:, 0] > 0], blocks[blocks[:, 0] > 0])
    line = blocks[:, 0]
    assert_as_on_one_machine(x[x[:, 0] > 0, 0], line[line > 0])
    assert np.array_equal(x, before)


def test_missing_values_can_be_left_out(rng):
    x = rng.normal(size=(N, 2)).round(2)
    x[: N // 3, 0] = x[::7, 1] = np.nan
    assert_as_on_one_machine(x, nan_policy="omit")


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda rng: with_value(np.nan, rng), {}, "missing value .* row 2345"),
        (lambda rng: with_value(np.inf, rng), {}, "infinite"),
        (lambda rng: with_value(2, rng), {"bounds": (0, 1)}, "outside the bounds"),
        (lambda rng: np.c_[rng.random(N), np.full(N, 3)], {"rescale": True}, "constant at 3"),
        (with_zeros, {}, "column 1 of x has a point mass at 0"),
        (lambda rng: np.r_[rng.random((N, 2)), np.ones((N, 2))], {}, "point mass at 1"),
        (with_zeros, {"ties": "raise"}, "repeats the value 0"),
        (lambda rng: rng.random((4, 9)), {}, "transpose"),
        (lambda rng: rng.random((5, 90)), {"bounds": "trim"}, "every row"),
        (lambda rng: 2.0**53 + 2 * rng.integers(20, size=N), {}, "too coarse"),
        (lambda rng: rng.random(N) + 1j, {}, "complex"),
        (lambda rng: rng.random((N, 2)), {"p": 2}, "method='kl'"),
    ],
)
def test_errors_are_those_of_one_machine(rng, make, options, cause):
    x = make(rng)
    with pytest.raises((ValueError, TypeError), match=cause) as expected:
        fastknn.entropy(x, method="clipped", **options)
    with pytest.raises(expected.type) as found:
        distributed.entropy(in_blocks(x), **options)
    assert str(found.value) == str(expected.value)


def test_what_cannot_be_distributed_is_refused():
    with pytest.raises(TypeError, match="from_array"):
        distributed.entropy(np.arange(9.0))
    with pytest.raises(ValueError, match="shape"):
        distributed.entropy(da.ones((9, 9, 9)))
    with pytest.raises(ValueError, match="'clipped', 'kl'"):
        distributed.entropy(da.arange(9.0), method="auto")


@pytest.mark.parametrize("shape", ["sorted", "skewed", "clusters", "rounded line", "whole numbers"])
def test_parts_are_even_and_do_not_overlap(rng, shape):
    x = (SHAPES | TIED)[shape](rng).reshape(N, -1).astype(float)
    numbers = parts_of(plan_cuts(x, np.ones(N), 8), x)
    assert np.bincount(numbers).max() < 1.3 * N / 8
    parts = [x[numbers == i] for i in range(8)]
    for i, a in enumerate(parts):
        for b in parts[:i]:
            assert ((a.max(0) <= b.min(0)) | (b.max(0) <= a.min(0))).any()


@pytest.mark.parametrize("decimals", [15, 1])
def test_no_task_sees_much_of_the_sample(decimals):
    x = da.random.default_rng(0).lognormal(size=(32_000, 3), chunks=(2000, 3)).round(decimals)
    held = []

    def weigh(key, graph, state):
        inputs = [state["cache"][name] for name in state["dependencies"][key]]
        held.append(sum(map(dask.sizeof.sizeof, inputs)))

    with Callback(pretask=weigh):
        distributed.entropy(x)
    assert x.nbytes / 16 <= max(held) < x.nbytes / 4


def test_on_a_cluster_of_processes(rng):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client, dask.config.set(scheduler=client):
        assert_as_on_one_machine(clusters(rng), method="kl")
        assert_as_on_one_machine(TIED["rounded"](rng), rescale=True)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
