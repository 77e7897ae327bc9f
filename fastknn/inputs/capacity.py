"""Refuse at once what could only end, minutes later, with the process killed."""

import os

from fastknn.search.grid import MOST_ROWS

_INDEX_BYTES_PER_ROW = 16
_REMEDY = "use a subsample, or fastknn.distributed"


def too_many_rows(argument: str, n: int) -> str:
    return f"{argument} has {n:,} rows, but the search can number only {MOST_ROWS:,}: {_REMEDY}"


def check_capacity(argument: str, n: int, d: float, copies: float) -> None:
    """Whether a job fits that holds an index and so many float64 `copies` of an (n, d) array."""
    if n > MOST_ROWS:
        raise ValueError(too_many_rows(argument, n))
    needed = n * (8 * d * copies + _INDEX_BYTES_PER_ROW)
    if needed > _MEMORY:
        raise MemoryError(
            f"{argument} needs about {needed / 2**30:.0f} GiB, but this machine has "
            f"{_MEMORY / 2**30:.0f}: {_REMEDY}"
        )


# Windows has no sysconf, but neither does it promise memory that it lacks.
_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 2**63
