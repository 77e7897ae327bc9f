"""A fitted density, as every map and every split of a sample gives it; and what a `Map` is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastknn.estimators.adaptive.sample import NewRows, Rows, Sample
from fastknn.estimators.adaptive.screen import Screen, screen
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.lazy import cached_property
from fastknn.numerics.algebra import squared_lengths, total
from fastknn.numerics.scores import normal_surprise

OVERSHOOT = 0.04  # on thin curves, neighbours may find this share more dependence than there is
_NO_COLUMNS = np.empty((0, 0))


class Mapped(NamedTuple):
    columns: Floats  # those that the map changes, in their order
    log_jacobian: Floats | float
    kept: Sequence[int] = ()  # the positions of the columns that it leaves as they are


class Complexity(NamedTuple):
    """What it costs to have fitted parameters, in nats."""

    overfit: float = 0.0  # by how much the fitted rows' −log density is too low, as in AIC
    penalty: float = 0.0  # a further charge when fits are compared, since one may be low by chance
    variance: float = 0.0  # to add to that of a mean of independent local values


class Map(ABC):
    """An invertible change of variables that aims to leave the columns independent.

    It is fitted on some rows and applies to any. H(X) = H(mapped) − mean log-Jacobian, so the sum
    of the mapped columns' own entropies gives an upper bound, which exceeds H(X) by their total
    correlation.
    """

    name: str
    is_normal = False  # the mapped columns are taken to be standard normal, not estimated

    @abstractmethod
    def apply(self, rows: Rows) -> Mapped: ...

    @abstractmethod
    def complexity(self, sample: Sample) -> Complexity: ...

    def extend(self, sample: Sample) -> "Fit | None":
        """Go from the pilot on which the map was fitted to the whole sample."""
        return fit_with(self, sample)


class Surprisal(NamedTuple):
    """A fit's −log density at new rows."""

    values: Floats
    noise: float  # the variance of each value's own random error
    scores: Floats = _NO_COLUMNS  # the normal scores of the mapped columns, if there are any


@dataclass
class Fit:
    """An estimate of the density of a sample. Its entropy is the mean of `local`."""

    name: str
    local: Floats  # −log density at the sample's own rows, corrected for overfitting
    at: Callable[[Floats], Surprisal]  # takes other rows, as (d, m)
    extend: Callable[[Sample], "Fit | None"]  # from a pilot to the whole sample, if it can
    variance: float  # as in `Complexity`
    penalty: float = 0.0
    ranks: Integers | None = None  # of the mapped columns, whose dependence may be subtracted
    map: Map | None = None
    unmapped: Sample | None = None  # the sample itself, if there is no map
    base: "Fit | None" = None  # the fit before any dependence was subtracted
    bias: float = 0.0  # a rough size of what remains unresolved
    refine: Callable[[], "Fit"] | None = None  # a costly last step, for the winner only

    def __post_init__(self) -> None:
        self.value = total(self.local) / len(self.local)
        # Values that float64 barely tells apart may become equal under a map.
        self.cost = self.value + self.penalty if math.isfinite(self.value) else math.inf

    @property
    def cautious_cost(self) -> float:
        return self.cost + OVERSHOOT * ((self.base or self).value - self.value)

    @cached_property
    def screen(self) -> Screen:
        assert self.ranks is not None
        return self.unmapped.screen if self.unmapped else screen(self.ranks)

    def less(
        self, name: str, dependence: Floats, penalty: float, at: Callable[[Floats], Surprisal]
    ) -> "Fit":
        """Subtract the local dependence of the mapped columns. `at` gives it from their scores."""

        def less_at(columns: Floats) -> Surprisal:
            before = self.at(columns)
            found = at(before.scores)
            return Surprisal(before.values - found.values, before.noise + found.noise)

        local, variance = self.local - dependence, self.variance + variance_of(penalty)
        name, penalty = f"{self.name}+{name}", self.penalty + penalty
        return Fit(name, local, less_at, self.extend, variance, penalty, base=self)

    def refined(self) -> "Fit":
        return self.refine() if self.refine else self


def marginals(sample: Sample) -> Fit:
    """No map: the columns as they stand."""

    def at(columns: Floats) -> Surprisal:
        rows = NewRows.among(sample, columns)
        return Surprisal(rows.independent, rows.noise, rows.scores())

    local, variance = sample.independent, -sample.surplus
    return Fit("marginals", local, at, marginals, variance, ranks=sample.ranks, unmapped=sample)


def fit_with(fitted: Map, sample: Sample) -> Fit:
    columns, log_jacobian, kept = fitted.apply(sample)
    return assemble(fitted, sample, Sample.of(columns, derived=True), log_jacobian, kept)


def assemble(
    fitted: Map, sample: Sample, mapped: Sample, log_jacobian: Floats | float, kept: Sequence[int]
) -> Fit:
    """`fit_with`, for a map whose fitting has already given the `mapped` columns."""
    overfit, penalty, variance = fitted.complexity(sample)
    local = _surprisal(fitted, sample, mapped, kept) + (overfit - log_jacobian)
    ranks = _in_order(kept, sample.ranks, mapped.ranks)
    at = partial(_at, fitted, sample)
    return Fit(fitted.name, local, at, fitted.extend, variance, penalty, ranks, fitted)


def _at(fitted: Map, sample: Sample, columns: Floats) -> Surprisal:
    rows = NewRows.among(sample, columns)
    columns, log_jacobian, kept = fitted.apply(rows)
    mapped = NewRows.among(Sample.of(fitted.apply(sample).columns, derived=True), columns)
    # As in AIC, −log density is as much too high on new rows as it is too low on the fitted ones.
    overfit = fitted.complexity(sample).overfit
    values = _surprisal(fitted, rows, mapped, kept) - log_jacobian - overfit
    return Surprisal(values, rows.noise, _in_order(kept, rows.scores(), mapped.scores()))


def _in_order(kept: Sequence[int], original: Any, mapped: Any) -> Any:
    """All the columns, with the mapped ones in the places of those that they replace."""
    if not kept:
        return mapped
    columns = original.copy()
    columns[[j for j in range(len(columns)) if j not in kept]] = mapped
    return columns


def _surprisal(fitted: Map, rows: Rows, mapped: Rows, kept: Sequence[int]) -> Floats:
    """Of the mapped and the kept columns, were they independent."""
    if fitted.is_normal:
        return normal_surprise(squared_lengths(mapped.columns), len(mapped.columns))
    return sum((rows.marginals[column] for column in kept), mapped.independent)


def is_within_reach(rough: float, to_beat: float, n: int) -> bool:
    """Whether refining a rough fit may yet bring it so low."""
    return rough < to_beat + 5 / n**0.5


def variance_of(penalty: float) -> float:
    """Of the chance error that a penalty guards against."""
    return (0.6 * penalty) ** 2


def lowest(best: Fit, *rivals: Fit | None) -> Fit:
    """The first of the fits that cost least."""
    for rival in rivals:
        if rival is not None and rival.cost < best.cost:
            best = rival
    return best
