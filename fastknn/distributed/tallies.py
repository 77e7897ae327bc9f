"""How often each value of a column stands, counted in slices of its range."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.distributed.blocks import Sample
from fastknn.distributed.tasks import Later, each, fetch, keep, later, shuffle
from fastknn.jit.compiling import Floats, Integers
from fastknn.samples.rounding import is_regular
from fastknn.samples.tallies import Tally, merge_noise, tally

_BESIDE = 2  # the rules for ties look this many values to either side of a tied one
_ENDS = 10  # and tell a lattice from a continuous column by whether it has this many values
_ENOUGH_TO_JUDGE = 2**14


class ColumnTally(NamedTuple):
    distinct: int
    commonest: float
    slices: list[Later]  # of rows (value, count), without the values that are far from any tie

    def whole(self) -> Later:
        """A `Tally` in which the rules for ties find just what they would in the full one."""
        return later(_join, self.slices)

    def is_regular(self) -> bool:
        heads = [piece[:_ENOUGH_TO_JUDGE] for piece in self.slices]
        return fetch(later(_is_regular, later(_join, heads)))


def tally_columns(sample: Sample) -> list[ColumnTally]:
    pending = []
    for column in range(sample.d):
        levels = np.arange(1, sample.parts) / sample.parts
        edges = np.quantile(
            sample.pilot[:, column], levels, weights=sample.stands_for, method="inverted_cdf"
        )
        counted = each(_count, sample.blocks, column=column)
        slices = each(_merge, shuffle(counted, partial(_slice_of, edges), sample.parts))
        pending.append((each(_near_ties, slices), each(_summary, slices)))
    kept = keep(pending)
    return [
        ColumnTally(sum(size for size, _, _ in found), max(found, key=lambda s: s[1])[2], slices)
        for (slices, _), found in zip(kept, fetch([found for _, found in kept]), strict=True)
    ]


def _count(block: Floats, column: int) -> Floats:
    return np.column_stack(tally(block[:, column])) if len(block) else np.empty((0, 2))


def _slice_of(edges: Floats, counted: Floats) -> Integers:
    return edges.searchsorted(counted[:, 0])


def _merge(counted: Floats) -> Floats:
    values, places = np.unique(counted[:, 0], return_inverse=True)
    return np.column_stack([values, np.bincount(places, counted[:, 1])])


def _summary(counted: Floats) -> tuple[int, float, float]:
    """The number of values, the greatest count, and the first value that has it."""
    value, count = counted[counted[:, 1].argmax()] if len(counted) else (0.0, 0.0)
    return len(counted), count, value


def _near_ties(counted: Floats) -> Floats:
    wanted = counted[:, 1] > 1
    for _ in range(_BESIDE):
        wanted = wanted | np.roll(wanted, 1) | np.roll(wanted, -1)
    wanted[:_ENDS] = wanted[-_ENDS:] = True
    return counted[wanted]


def _join(slices: list[Floats]) -> Tally:
    values, counts = np.concatenate(slices).T
    values, counts = values.copy(), counts.astype(np.int64)
    size = merge_noise(values, counts)
    return Tally(values[:size], counts[:size])


def _is_regular(distinct: Tally) -> bool:
    return is_regular(distinct.values, distinct.counts)
