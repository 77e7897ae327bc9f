"""What every way of describing a sample hands back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fastknn.estimators.adaptive.sample import Sample
from fastknn.estimators.adaptive.screen import Screen, screen
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.algebra import total

Describe = Callable[[Sample], "Description"]
Extend = Callable[[Sample], "Description | None"]
Finish = Callable[["Description", int], "Description"]


@dataclass
class Description:
    """An estimate of an upper bound on the entropy, by a map of the sample.

    The bound exceeds the entropy by at least the total correlation of the mapped columns, so
    whatever dependence is found in their `ranks` may be subtracted.
    """

    name: str
    local: Floats
    ranks: Integers | None
    extend: Extend  # applies a map that was fitted on a pilot to the whole sample, if it can
    variance: float  # to add to that of a mean of independent `local` values
    handicap: float = 0.0  # by how much it must beat the others, since it may be low by chance
    finish: Finish | None = None  # how the dependence that was left has been subtracted

    def __post_init__(self) -> None:
        self.value = total(self.local) / len(self.local)
        # Values that float64 barely tells apart may become equal under a map.
        self.cost = self.value + self.handicap if math.isfinite(self.value) else math.inf

    @cached_property
    def screen(self) -> Screen:
        assert self.ranks is not None
        return screen(self.ranks)

    def less(self, dependence: Floats, handicap: float, finish: Finish) -> "Description":
        """This bound without the local values of the dependence that `finish` found."""
        name, local = f"{self.name}+{finish.__name__}", self.local - dependence
        variance, handicap = self.variance + variance_of(handicap), self.handicap + handicap
        less = Description(name, local, None, self.extend, variance, handicap, finish)
        less.screen = self.screen
        return less


def marginals(sample: Sample) -> Description:
    """The columns as they stand."""
    description = Description(
        "marginals", sample.independent, sample.ranks, marginals, -sample.surplus
    )
    description.screen = sample.screen
    return description


def is_within_reach(rough: float, to_beat: float, n: int) -> bool:
    """Whether refining a rough fit may yet bring it so low."""
    return rough < to_beat + 5 / n**0.5


def variance_of(handicap: float) -> float:
    """Of the chance that a handicap guards against."""
    return (0.6 * handicap) ** 2


def lowest(best: Description, *rivals: Description | None) -> Description:
    """The first of the descriptions that cost least."""
    for rival in rivals:
        if rival is not None and rival.cost < best.cost:
            best = rival
    return best
