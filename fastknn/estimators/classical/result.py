"""What an information estimator gives, and when to doubt it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastknn.estimators.classical.ksg import Counted, first_ksg
from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns
from fastknn.numerics.special import digamma

_SHARE_OF_CEILING = 0.6
_LEAST_SLACK, _LEAST_RISE = 0.5, 0.1


class Information(NamedTuple):
    local: Floats
    lower_bound: bool = False  # the rows cannot resolve the dependence, which may be far higher
    bias: float = 0.0  # nats, not negative: a rough size of what the default did not resolve


def total(parts: Sequence[Information]) -> Information:
    local = np.add.reduce([part.local for part in parts])
    return Information(local, any(p.lower_bound for p in parts), sum(p.bias for p in parts))


@kernel
def nears_ceiling(value: float, n: int, k: int) -> bool:
    """Counting neighbours among n rows cannot show more than ψ(n) − ψ(k)."""
    return value > max(1.0, _SHARE_OF_CEILING * (digamma(n) - digamma(k)))


@portable
def is_saturated(counted: Counted, columns: Columns, k: int, theiler: int) -> bool:
    """In several dimensions the limit comes sooner: when one block alone picks the neighbours."""
    value = mean_of(counted.local)
    if nears_ceiling(value, len(counted.local), k):
        return True
    if counted.slack > _LEAST_SLACK or value < max(2 * counted.slack, _LEAST_SLACK):
        return False
    # That also happens with clusters or steps, but then a closer look shows no more.
    return k == 1 or mean_of(first_ksg(columns, 1, theiler).local) > value + _LEAST_RISE
