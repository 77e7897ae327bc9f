"""What an information estimator gives, and when to doubt it."""

from typing import NamedTuple

from fastknn.estimators.averaging import mean_of
from fastknn.estimators.information.ksg import Counted
from fastknn.estimators.special import digamma
from fastknn.jit.compiling import Floats, kernel, portable

_SHARE_OF_CEILING = 0.6
_LEAST_SLACK = 0.5


class Information(NamedTuple):
    local: Floats
    lower_bound: bool = (
        False  # the sample cannot resolve the dependence: the truth may be far higher
    )


@kernel
def nears_ceiling(value: float, n: int, k: int) -> bool:
    """Counting neighbours among n rows cannot show more than ψ(n) − ψ(k)."""
    return value > max(1.0, _SHARE_OF_CEILING * (digamma(n) - digamma(k)))


@portable
def is_saturated(counted: Counted, k: int) -> bool:
    """In several dimensions the limit comes sooner: when one block alone picks the neighbours."""
    value = mean_of(counted.local)
    picks_alone = counted.slack < _LEAST_SLACK and value > max(2 * counted.slack, _LEAST_SLACK)
    return picks_alone or nears_ceiling(value, len(counted.local), k)
