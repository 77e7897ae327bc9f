"""Time fastknn beside its peers in one run: `python -m benchmarks.peers [GROUP ...]`.

Each other module here is a group: its `races()` yields `Race`s. Peers are imported in functions,
since ASV imports every module and its environments have none of them.
"""

import time
from collections.abc import Callable
from typing import NamedTuple


class Race(NamedTuple):
    name: str
    ours: Callable
    peers: dict[str, Callable]
    target: float  # the least acceptable ratio to the fastest peer


def best_time(call, seconds=0.3, clock=time.perf_counter):
    """The shortest of repeated calls. A call that outlasts the budget is made once."""
    times = []
    while sum(times) < seconds and len(times) < 2000:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)
