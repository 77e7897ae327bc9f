"""How often each value of a column stands, counted in slices of its range."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastknn.distributed.blocks import Sample
from fastknn.distributed.tasks import Later, each, fetch, keep, later, shuffle
from fastknn.jit.compiling import Floats, Integers
from fastknn.rows.tallies import Tally, merge_noise

_BESIDE = 2  # the rules for ties look this many values to either side of a tied one
_ENDS = 10  # values kept at each end: `FEW_VALUES`, since a column with fewer is a lattice
_ENOUGH_TO_JUDGE = 2**14  # values


class ColumnTally(NamedTuple):
    distinct: int
    commonest: float
    slices: list[Later]  # of rows (value, count); long ones lack the values far from any tie

    def whole(self) -> Later:
        """A `Tally` in which the rules for ties find just what they would in the full one."""
        return later(_join, self.slices)


def tally_columns(sample: Sample) -> list[ColumnTally]:
    levels, pending = np.arange(1, sample.parts) / sample.parts, []
    for column in range(sample.d):
        edges = np.quantile(
            sample.pilot[:, column], levels, weights=sample.stands_for, method="inverted_cdf"
        )
        counted = each(_count, sample.blocks, column=column)
        slices = each(_merge, shuffle(counted, partial(_slice_of, edges), sample.parts))
        short = each(_near_ties, slices)
        heads = [piece[:_ENOUGH_TO_JUDGE] for piece in short]
        pending.append((short, later(_judge, heads, each(_summary, slices))))
    kept = keep(pending)
    verdicts = fetch([verdict for _, verdict in kept])
    return [
        ColumnTally(distinct, commonest, slices)
        for (slices, _), (distinct, commonest) in zip(kept, verdicts, strict=True)
    ]


def _count(block: Floats, column: int) -> Floats:
    return np.column_stack(np.unique(block[:, column], return_counts=True))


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
    if len(counted) <= _ENOUGH_TO_JUDGE:
        return counted
    wanted = counted[:, 1] > 1
    for _ in range(_BESIDE):
        wanted = wanted | np.roll(wanted, 1) | np.roll(wanted, -1)
    wanted[:_ENDS] = wanted[-_ENDS:] = True
    return counted[wanted]


def _join(slices: list[Floats]) -> Tally:
    values, counts = np.concatenate(slices).T
    values, counts = values.copy(), counts.astype(np.int64)
    size = merge_noise(values, counts) if counts.max() > 1 else len(values)
    return Tally(values[:size], counts[:size])


def _judge(heads: list[Floats], summaries: list[Any]) -> tuple[int, float]:
    """The first two fields of a `ColumnTally`."""
    values = _join(heads).values
    merged_as_noise = sum(map(len, heads)) - len(values)
    distinct = sum(size for size, _, _ in summaries) - merged_as_noise
    return distinct, max(summaries, key=lambda summary: summary[1])[2]
