"""Threads, very large samples and compiling, on Linux: `python -m benchmarks.scale [FOLDER]`.

Each measurement has a process of its own. FOLDER needs 2.4 GB, and the machine 8 GB of memory.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.peers import best_time


def private_memory():
    """Bytes held by this process, apart from mapped files."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("RssAnon:")[1].split()[0])


def large(path, method):
    import fastknn

    x, peak = np.load(path, mmap_mode="r"), [0]

    def watch():
        while True:
            peak[0] = max(peak[0], private_memory())
            time.sleep(0.01)

    fastknn.entropy(x[:6_000_000], method=method)
    threading.Thread(target=watch, daemon=True).start()
    seconds = best_time(lambda: fastknn.entropy(x, method=method), 2)
    print(
        f"{method}, n={len(x):.0e}, {x.dtype}: {seconds:.3g} s, {seconds / len(x) * 1e9:.0f} ns "
        f"a row, peak {peak[0] / (8 * x.size):.1f} times the data as float64"
    )


def threads():
    import fastknn

    for d in 1, 2, 3, 5:
        x = np.random.default_rng(0).normal(size=(10**6, d))
        one, two = (
            best_time(lambda x=x, w=w: fastknn.entropy(x, method="clipped", workers=w), 2)
            for w in (1, 2)
        )
        print(f"n=1e6, d={d}: {two * 1e3:.0f} ms on two threads, {one / two:.2f} times one")


def first_use(what):
    start = time.perf_counter()
    import numba

    import fastknn

    x = np.random.default_rng(0).normal(size=(100_000, 3))
    if what == "README":
        fastknn.entropy(x), fastknn.mutual_information(x[:, 0], x[:, 0] + x[:, 1])
    elif what == "@njit":
        numba.njit(lambda x: fastknn.entropy(x, method="clipped"))(x[:1000])
    elif what == "batch":
        fastknn.entropy(x.reshape(-1, 100, 3), method="clipped")
    else:
        fastknn.warmup()
    print(f"{what}: {time.perf_counter() - start:.1f} s")


def sweep():
    start = time.perf_counter()
    import fastknn

    for d in range(1, 21):
        for k in 1, 4, 10:
            fastknn.entropy(np.random.default_rng(0).random((2000, d)), k=k, method="clipped")
    print(f"cold sweep over d=1 to 20 and k=1, 4, 10: {time.perf_counter() - start:.1f} s")


def apart(function, *arguments, **environment):
    call = f"from benchmarks.scale import *; {function.__name__}(*{list(map(str, arguments))})"
    subprocess.run([sys.executable, "-c", call], env=os.environ | environment, check=True)


def main(folder):
    for what in "README", "@njit", "batch", "warmup":
        cache = tempfile.mkdtemp(dir=folder)
        for _ in range(2 if what == "README" else 1):  # from an empty cache, and from a warm one
            apart(first_use, what, NUMBA_CACHE_DIR=cache)
    apart(sweep, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    apart(threads)
    rng, path = np.random.default_rng(0), Path(folder, "sample.npy")
    for n, dtype, method in [
        (10**7, "f8", "clipped"),
        (10**8, "f4", "clipped"),
        (10**8, "f8", "clipped"),
        (3 * 10**7, "f8", "auto"),
    ]:
        np.save(path, rng.standard_normal((n, 3), dtype))
        apart(large, path, method)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as folder:
        main(folder)
