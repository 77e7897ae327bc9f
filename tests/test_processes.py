"""Threads, forks, caches and signals. Each case runs in a process of its own."""

import os
import re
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


DEFERRED = """
import numba, numpy as np
from fastknn.search.sorting import _sort_again
@numba.njit(parallel=True)
def least_rows(x, count):
    found = np.full(len(x), -1)
    for i in numba.prange(count):
        found[i] = _sort_again(x[i], np.arange(x.shape[1], dtype=np.int32))[1][0]
    return found
x = np.random.default_rng(0).random((8, 50))
least_rows(x, 0)
assert not _sort_again.dispatcher.signatures
"""


def test_a_deferred_kernel_compiles_when_threads_first_reach_it(tmp_path):
    script = "assert (least_rows(x, 8) == x.argmin(axis=1)).all()"
    run(script, DEFERRED, NUMBA_NUM_THREADS="2", NUMBA_CACHE_DIR=str(tmp_path))


@posix_only
def test_ctrl_c_while_a_deferred_kernel_compiles_is_not_lost(tmp_path):
    script = """
    import os, signal, time
    class Interrupter(numba.core.event.Listener):
        def on_start(self, event):
            numba.core.event.unregister("numba:compile", self)
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)
        def on_end(self, event):
            pass
    numba.core.event.register("numba:compile", Interrupter())
    try:
        print(least_rows(x, 1))
    except KeyboardInterrupt:
        print(least_rows(x, 8)[7] == x[7].argmin())
    """
    assert run(script, DEFERRED, NUMBA_NUM_THREADS="1", NUMBA_CACHE_DIR=str(tmp_path)) == "True\n"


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
    assert run(script, **options) == "-inf 1.0 1\n"
    for name, old, new in [
        ("jit/scalars.py", "-np.inf if value == 0", "-5.0 if value == 0"),
        ("numerics/arrays.py", "if squares else 1.0", "if squares else 7.0"),
    ]:
        path = install / "fastknn" / name
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    assert run(script, **options) == "-5.0 7.0 0\n"


ONE_KERNEL = """
import os
os.environ.setdefault("NUMBA_NUM_THREADS", "1")  # so that no helper compiles others
import numpy as np
from fastknn.estimators.classical.kl import scaled_logs
def was_cached(dtype=float):
    values, hits = np.ones(1, dtype), len(scaled_logs.dispatcher.stats.cache_hits)
    scaled_logs(0, 1, values, 1.0, 2.0)
    assert values[0] == 2
    return len(scaled_logs.dispatcher.stats.cache_hits) > hits
"""


def test_a_damaged_cache_costs_one_compilation(tmp_path):
    script = """
    import importlib, os, pathlib
    from fastknn.estimators.classical import kl
    def afresh():
        global scaled_logs
        scaled_logs = importlib.reload(kl).scaled_logs
        return was_cached()
    assert [afresh(), afresh()] == [False, True]
    [file] = pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).glob("*/fastknn*")
    code = file.read_bytes()
    for damaged in b"", code[:-100], code[:3000] + bytes(500) + code[3500:]:
        file.write_bytes(damaged)
        assert [afresh(), afresh()] == [False, True]
    """
    run(script, ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))


@posix_only
def test_a_cache_that_cannot_be_written(tmp_path):
    script = """
    import numba, os, resource
    folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = os.devnull  # not even root can make a folder there
    was_cached()
    numba.config.CACHE_DIR = folder
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # as a disk that fills
    was_cached(np.float32)
    """
    run(script, ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))
    assert not any(path.is_file() for path in tmp_path.glob("*/*"))


@posix_only
def test_processes_at_the_same_moment_compile_each_kernel_once(tmp_path):
    script = """
    import multiprocessing, os
    fork = multiprocessing.get_context("fork")
    barrier, replace = fork.Barrier(2), os.replace
    os.replace = lambda *paths: (barrier.wait(100), replace(*paths))
    jobs = [fork.Process(target=was_cached, args=[dtype]) for dtype in ("f4", "f8", "f8")]
    [job.start() for job in jobs], [job.join() for job in jobs]
    assert [job.exitcode for job in jobs] == [0, 0, 0]  # a third writer would wait in vain
    assert was_cached("f4") and was_cached("f8")
    """
    run(script, ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))


@posix_only
def test_a_helper_fills_the_cache_and_ends_when_no_longer_needed(tmp_path):
    script = """
    import pathlib, time
    from fastknn.jit.helper import helper
    from fastknn.jit.workers import threads
    with threads(1):
        was_cached(np.float32)
    assert helper._process is None
    with helper.kept():
        was_cached()
        process = helper._process
        while len(list(pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).glob("*/fastknn*"))) < 3:
            assert process.poll() is None
            time.sleep(0.1)
    assert process.wait(100) == -9
    """
    run(script, ONE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_NUM_THREADS="2")


@posix_only
def test_a_fork_while_another_thread_compiles():
    script = """
    import numba, os, signal, threading, time
    inside = threading.Event()
    def slow(): ...
    numba.extending.overload(slow)(lambda: inside.set() or time.sleep(0.5) or (lambda: None))
    threading.Thread(target=numba.njit(lambda: slow())).start()
    inside.wait()
    if os.fork() == 0:
        signal.alarm(100)
        was_cached()
        os._exit(0)
    assert os.wait()[1] == 0
    """
    run(script, ONE_KERNEL)


@linux_only
def test_a_zipped_package_caches_in_the_users_folder_and_says_so_once(install):
    archive = shutil.make_archive(str(install / "package"), "zip", install, "fastknn")
    script = """
    import fastknn, sys, types
    assert "package.zip" in fastknn.__file__
    sys.stderr = types.SimpleNamespace(isatty=lambda: True, write=sys.stdout.write, flush=int)
    print(was_cached(), was_cached(np.float32))
    """
    (home := install / "home").mkdir()
    options = {"PYTHONPATH": archive, "NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(home)}
    notice, answer = run(script, ONE_KERNEL, home, **options).splitlines()
    assert "compiling" in notice and "only once" in notice and answer == "False False"
    assert run(script, ONE_KERNEL, home, **options) == "True True\n"
    assert len(list(home.glob("fastknn/fastknn*"))) == 2


def test_without_the_compiler_the_import_works_and_a_call_says_why_not():
    script = """
    import pytest
    for x in samples:
        for call in fastknn.entropy, fastknn.total_correlation, fastknn.neighbor_distances:
            with pytest.raises(RuntimeError, match="unset NUMBA_DISABLE_JIT"):
                call(np.column_stack([x, x**2]))
    """
    run(script, NUMBA_DISABLE_JIT="1")


def test_numbas_private_parts_are_used_in_one_file_which_lists_them():
    # What Numba's guide to writing extensions uses.
    documented = {
        "cast",
        "get_constant",
        "get_data_type",
        "get_value_type",
        "make_array",
        "make_tuple",
    }
    private = re.compile(
        r"\bnumba\.(?:core|cpython|misc|np|parfors)\b|\bcontext\.(\w+)|\.(overloads|fndesc)\b"
        r"|(?<!self)\.(_cache|_numba_type_|_rebuild|_reduce|_reload_init)\b"
    )
    for path in PACKAGE.rglob("*.py"):
        source = path.read_text("utf-8")
        if path == PACKAGE / "jit" / "internals.py":
            _, listed, code = source.split('"""', 2)
            used = {"".join(groups) for groups in private.findall(code)}
            used |= set(re.findall(r"\.(_[a-z]\w+)", code))
            used |= set(re.findall(r"from numba\.core\.(?!cgutils)\w+ import (\w+)", code))
            assert len(used) > 10 and not [name for name in used if name not in listed]
        elif "numba" in source or path.parent.name == "jit":
            assert not [hit[0] for hit in private.finditer(source) if hit[1] not in documented], (
                path
            )


def test_a_large_float32_memory_map_is_read_in_place(rng, tmp_path, monkeypatch):
    monkeypatch.setattr("fastknn.inputs.tables._TOO_LARGE_TO_COPY", 1000)
    for shape, digits in ((40_000, 3), 9), ((40_000, 2), 1), ((20_000,), 9):
        x = rng.normal(size=shape).round(digits).astype(np.float32)
        np.save(path := tmp_path / f"{shape}.npy", x)
        mapped = np.load(path, mmap_mode="r")
        assert entropy(mapped, method="clipped") == entropy(x.astype(float), method="clipped")


def test_samples_past_a_limit_are_refused_before_any_work():
    with pytest.raises(ValueError, match="can number only 2,147"):
        entropy(np.broadcast_to(0.0, (2**31, 1)), method="kl")
    with pytest.raises(MemoryError, match="x needs about .* GiB, but this process may use"):
        entropy(np.broadcast_to(0.0, (2**30, 10**5)), method="kl")


@linux_only
@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("5:cpu,cpuacct:/\n4:memory:/docker/7", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_a_container_or_a_batch_job(tmp_path, monkeypatch, membership, file):
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).write_text(f"{2**29}\n")
    monkeypatch.setattr("fastknn.inputs.capacity._MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr("fastknn.inputs.capacity._CGROUPS", tmp_path)
    with pytest.raises(MemoryError, match="may use 0.5: use a subsample"):
        entropy(np.broadcast_to(0.0, (2**24, 3)), method="kl")


@linux_only
def test_under_a_cap_on_memory_wide_and_long_inputs_are_refused():
    script = """
    import pytest, resource
    resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    long, wide = np.broadcast_to(0.0, (2**27, 4)), rng.normal(size=(20, 400_000))
    for call, cause in [
        (lambda: fastknn.entropy(long), "use a subsample"),
        (lambda: fastknn.entropy(wide), "not transposed"),
        (lambda: fastknn.total_correlation(wide), "not transposed"),
        (lambda: fastknn.pairwise_mi(wide[:, :9000]), "fewer columns"),
        (lambda: fastknn.sensitivity(wide[:, :9000], wide[:, -1]), "fewer columns"),
    ]:
        with pytest.raises(MemoryError, match="may use 4.0: .*" + cause):
            call()
    """
    run(script, NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@posix_only
def test_forks_while_another_thread_estimates():
    script = """
    import os, signal, threading
    x = rng.normal(size=(900, 3)) @ rng.normal(size=(3, 3))
    expected, done = fastknn.entropy(x), threading.Event()
    def work():
        while not done.is_set():
            fastknn.entropy(x)
    threading.Thread(target=work).start()
    statuses = []
    while len(statuses) < 20 and not any(statuses):
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(int(fastknn.entropy(x) != expected))
        statuses.append(os.wait()[1])
    done.set()
    assert not any(statuses)
    """
    run(script)
