"""What every way of describing a sample hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

from fastknn.estimators.auto.sample import Sample
from fastknn.jit.compiling import Floats


@dataclass
class Description:
    """An estimate of an upper bound on the entropy.

    The bound exceeds the entropy by at least the total correlation of `residual`, so whatever
    dependence is found there may be subtracted.
    """

    name: str
    local: Floats
    residual: Sample | None = None
    handicap: float = 0.0  # by how much it must beat the others, since it may be low by chance

    @cached_property
    def value(self) -> float:
        return float(self.local.sum()) / len(self.local)

    @property
    def cost(self) -> float:
        return self.value + self.handicap

    def less(self, name: str, dependence: Floats, handicap: float) -> "Description":
        """This bound without the local values of dependence that was found in its residual."""
        local = self.local - dependence
        return Description(f"{self.name}+{name}", local, None, self.handicap + handicap)


Describe = Callable[[Sample], Description]


class _Costed(Protocol):
    @property
    def cost(self) -> float: ...


Option = TypeVar("Option", bound=_Costed)


def lowest(*options: Option) -> Option:
    """The first of the options that cost least."""
    return min(options, key=lambda option: option.cost)
