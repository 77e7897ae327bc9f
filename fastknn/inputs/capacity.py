"""Refuse at once what could only end, minutes later, with the process killed."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fastknn.search.grid import MOST_ROWS

LEAST_ROWS = 256  # however short a column is, its fits take the memory of so many rows
_INDEX_BYTES_PER_ROW = 16
_BYTES_PER_PAIR = 400  # of columns: a task and its result
_ALWAYS_FITS = 2**27  # bytes: less than Numba itself takes
_REMEDY = "use a subsample, or fastknn.distributed"
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # cgroups v2 and v1


def too_many_rows(argument: str, n: int) -> str:
    return f"{argument} has {n:,} rows, but the search can number only {MOST_ROWS:,}: {_REMEDY}"


def check_capacity(argument: str, n: int, d: float, copies: float) -> None:
    """Whether a job fits that holds an index and so many float64 `copies` of an (n, d) array."""
    if n > MOST_ROWS:
        raise ValueError(too_many_rows(argument, n))
    remedy = "rows are samples, so check that it is not transposed" if d > n else _REMEDY
    _check(argument, n * (8.0 * d * copies + _INDEX_BYTES_PER_ROW), remedy)


def check_pairs(count: int) -> None:
    """Whether a result fits for each of so many pairs of columns."""
    _check(f"a table of {count:,} pairs", count * _BYTES_PER_PAIR, "pass fewer columns")


def _check(job: str, needed: float, remedy: str) -> None:
    if needed > _ALWAYS_FITS and needed > (limit := min(_memory_limits())):
        raise MemoryError(
            f"{job} needs about {needed / 2**30:.1f} GiB, but this process may use "
            f"{limit / 2**30:.1f}: {remedy}"
        )


def _memory_limits() -> Iterator[int]:
    """In bytes: the machine's, the shell's, and those of a container or a batch job."""
    yield sys.maxsize
    if sys.platform == "win32":  # it does not promise memory that it lacks
        return
    import resource

    yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        yield megabytes * 2**20
    for kind in resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_RSS:
        if (limit := resource.getrlimit(kind)[0]) > 0:
            yield limit
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, group = line.split(":", 2)
        path = Path(group.lstrip("/"))
        for folder in [path, *path.parents] if controller in _LIMIT_FILES else []:
            with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                yield int((_CGROUPS / controller / folder / _LIMIT_FILES[controller]).read_text())
