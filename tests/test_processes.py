"""Threads, forks, caches and signals. Each case runs in a process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import fastknn
from fastknn import entropy

PACKAGE = Path(fastknn.__file__).parent
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and OpenMP")

SETUP = """
import numpy as np
import fastknn
rng = np.random.default_rng(1)
samples = [rng.normal(size=shape) for shape in [(900, 2), (40_000, 1), (40_000, 3), (9000, 7)]]
samples.append(samples[2].round(1))
def estimate(x, **options):
    return fastknn.entropy(x, method="clipped", **options)
"""


def run(script, setup=SETUP, cwd=PACKAGE.parent, **environment):
    command = [sys.executable, "-c", setup + textwrap.dedent(script)]
    done = subprocess.run(
        command, env=os.environ | environment, cwd=cwd, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_same_bits_at_any_number_of_threads():
    script = """
    for x in samples:
        for method in "auto", "clipped":
            assert len({fastknn.entropy(x, method=method, workers=w) for w in (1, 2, 3, 5)}) == 1
        indices = [fastknn.nearest_neighbors(x, workers=w)[1] for w in (1, 5)]
        assert np.array_equal(*indices)
    """
    run(script, NUMBA_NUM_THREADS="5")


@posix_only
@pytest.mark.parametrize("layer", [pytest.param("omp", marks=linux_only), "workqueue"])
def test_python_threads_and_forked_pools(layer):
    script = f"""
    import multiprocessing, os, numba
    from concurrent.futures import ThreadPoolExecutor
    expected = [estimate(x) for x in samples]
    assert numba.threading_layer() == {layer!r}
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(estimate, samples * 6)) == expected * 6
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(estimate, samples) == expected
    if os.fork() == 0:
        os._exit(estimate(samples[2]) != expected[2])
    assert os.wait()[1] == 0
    """
    run(script, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="2")


def test_one_worker_never_starts_numbas_threads():
    script = """
    import numba, pytest
    for x in samples:
        estimate(x, workers=1), fastknn.entropy(x, workers=1)
    fastknn.mutual_information(samples[2][:, :2], samples[2][:, 2], workers=1)
    with pytest.raises(ValueError, match="not initialized"):
        numba.threading_layer()
    """
    run(script, NUMBA_NUM_THREADS="2")


@posix_only
def test_ctrl_c_interrupts_a_search_that_would_take_hours():
    script = f"""
    import os, threading
    x = rng.normal(size=(200_000, 20))
    fastknn.neighbor_distances(x[:500], p=1)
    threading.Timer(1, os.kill, [os.getpid(), {int(signal.SIGINT)}]).start()
    try:
        fastknn.neighbor_distances(x, p=1.5)
    except KeyboardInterrupt:
        print(fastknn.neighbor_distances(x[:9000], p=1).size)
    """
    assert run(script) == "9000\n"


def test_compiled_calls_free_all_that_they_allocate():
    script = """
    import numba
    from numba.core.runtime import rtsys
    compiled = numba.njit(lambda x: fastknn.entropy(x, method="clipped"))
    def held():
        for x in [*samples, samples[0] * [1, 0], np.repeat(samples[0], 2, axis=0)]:
            compiled(x)
        for x in samples:
            estimate(x)
        counts = rtsys.get_allocation_stats()
        assert counts.alloc > 100
        return counts.alloc - counts.free
    assert held() == held()
    """
    run(script, NUMBA_NRT_STATS="1")


@pytest.fixture
def install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fastknn", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_an_upgrade_reaches_cached_callers_ours_and_the_users(install):
    (install / "user.py").write_text(
        "import numba\n"
        "from fastknn.numerics.arrays import deviations\n"
        "@numba.njit(cache=True)\n"
        "def spread(x):\n"
        "    return deviations(x, x[0, :0])[0]\n"
    )
    script = """
    import numpy as np, user
    from fastknn.estimators.classical.kl import scaled_logs
    values = np.zeros(1)
    scaled_logs(0, 1, values, 1.0, 0.0)
    print(values[0], user.spread(np.ones((3, 1))), len(user.spread.stats.cache_hits))
    """
    options = {"setup": "", "cwd": install, "NUMBA_CACHE_DIR": str(install / "cache")}
    assert run(script, **options) == "-inf 1.0 0\n"
    for name, old, new in [
        ("jit/scalars.py", "-np.inf if value == 0", "-5.0 if value == 0"),
        ("numerics/arrays.py", "if squares else 1.0", "if squares else 7.0"),
    ]:
        path = install / "fastknn" / name
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    assert run(script, **options) == "-5.0 7.0 1\n"


@linux_only
def test_an_install_with_nowhere_to_cache(install):
    # Files in place of the cache folders stop even root from writing there.
    for package in install.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    blocked = str(install / "fastknn" / "__pycache__")
    script = "import fastknn; print(fastknn.neighbor_distances([0, 1, 3], 1))"
    found = run(script, "", install, NUMBA_CACHE_DIR="", XDG_CACHE_HOME=blocked, HOME=blocked)
    assert found == "[1. 1. 2.]\n"


def test_a_large_float32_memory_map_is_read_in_place(rng, tmp_path, monkeypatch):
    monkeypatch.setattr("fastknn.inputs.tables._TOO_LARGE_TO_COPY", 1000)
    for shape, digits in ((20_000, 3), 9), ((20_000, 2), 1), ((20_000,), 9):
        x = rng.normal(size=shape).round(digits).astype(np.float32)
        np.save(path := tmp_path / f"{shape}.npy", x)
        mapped = np.load(path, mmap_mode="r")
        assert entropy(mapped, method="clipped") == entropy(x.astype(float), method="clipped")


def test_samples_past_a_limit_are_refused_before_any_work():
    with pytest.raises(ValueError, match="can number only 2,147"):
        entropy(np.broadcast_to(0.0, (2**31, 1)), method="kl")
    with pytest.raises(MemoryError, match="x needs about .* GiB, but this machine has"):
        entropy(np.broadcast_to(0.0, (2**30, 10**5)), method="kl")
