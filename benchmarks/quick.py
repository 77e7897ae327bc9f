"""A few seconds of timings while working on the code: `pytest benchmarks/quick.py`."""

import pytest

import fastknn
from benchmarks.samples import draw

SIZES = [(1000, 3), (10**5, 1), (10**5, 3), (20_000, 8)]


@pytest.mark.parametrize(("n", "d"), SIZES)
@pytest.mark.parametrize("method", ["auto", "clipped"])
@pytest.mark.benchmark(max_time=0.2, warmup=True, warmup_iterations=1)
def test_entropy(benchmark, method, n, d):
    found = benchmark(fastknn.entropy, draw("uniform", n, d), method=method)
    assert found == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(("n", "d"), SIZES)
@pytest.mark.benchmark(max_time=0.2, warmup=True, warmup_iterations=1)
def test_count_within(benchmark, n, d):
    x = draw("uniform", n, d)
    assert (benchmark(fastknn.count_within, x, fastknn.neighbor_distances(x)) == 3).all()
