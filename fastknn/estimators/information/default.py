"""`method="auto"`: decide which columns to read as labels, then estimate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastknn.estimators.averaging import mean_of
from fastknn.estimators.information.axes import Axis, Shuffle, stack
from fastknn.estimators.information.fitted import (
    Block,
    fitted_information,
    fitted_total_correlation,
)
from fastknn.estimators.information.ksg import first_ksg
from fastknn.estimators.information.result import Information
from fastknn.estimators.information.scores import Scored
from fastknn.estimators.information.strata import (
    Levels,
    cell_sizes,
    counted_information,
    mostly_above,
)

FEW_LEVELS = 9
_MOST_SINGLE_SHARE = 0.01  # counting cells is biased by less than the share of rows alone in theirs


class Column(NamedTuple):
    """The ways to read one column. Numbers that repeat much can be read in both."""

    axis: Axis  # for the named methods, and for weighing copies
    scored: Scored | None = None
    levels: Levels | None = None

    @property
    def varies(self) -> bool:
        return bool(self.axis.ordered[0] < self.axis.ordered[-1])

    def shuffled(self, shuffle: Shuffle) -> "Column":
        scored = self.scored and self.scored.shuffled(shuffle)
        levels = self.levels and self.levels.shuffled(shuffle)
        reading = scored or levels
        return Column(reading.axis if reading else self.axis.shuffled(shuffle), scored, levels)


def default_information(
    blocks: Sequence[Sequence[Column]], given: Sequence[Column], k: int, theiler: int
) -> Information:
    """Two blocks of any width, or more of one column each and nothing given. None is constant."""
    *read, read_given = read_blocks([*blocks, given], k, len(blocks), math.inf)
    result = _estimate(read, read_given, k, theiler)
    if any(c.scored and c.levels and c.levels.size > FEW_LEVELS for b in blocks for c in b):
        # Many levels may be codes or a rounded measurement. The wrong reading sees less.
        *ordered, ordered_given = read_blocks([*blocks, given], k, len(blocks), FEW_LEVELS)
        if [len(block.labels) for block in ordered] == [len(block.labels) for block in read]:
            return result
        other = _estimate(ordered, ordered_given, k, theiler)
        if mean_of(other.local) > mean_of(result.local) + 1 / math.sqrt(len(result.local)):
            return other
    return result


def read_blocks(
    variables: Sequence[Sequence[Column]], k: int, given_at: int, most_levels: float
) -> list[Block]:
    """Numbers become labels while cells keep enough rows: given ones first, then fewest levels."""
    labels = [c.levels for columns in variables for c in columns if c.levels and not c.scored]
    candidates = [
        (at != given_at, c.levels.size, c.levels)
        for at, columns in enumerate(variables)
        for c in columns
        if c.levels and c.scored and (at == given_at or c.levels.size <= most_levels)
    ]
    for *_, levels in sorted(candidates, key=lambda candidate: candidate[:2]):
        if mostly_above(cell_sizes([*labels, levels]), 2 * k):
            labels.append(levels)
    blocks = [Block([], []) for _ in variables]
    for block, columns in zip(blocks, variables, strict=True):
        for _, scored, maybe_levels in columns:
            if maybe_levels and any(maybe_levels is levels for levels in labels):
                block.labels.append(maybe_levels)
            elif scored:
                block.continuous.append(scored)
    return blocks


def _estimate(blocks: list[Block], given: Block, k: int, theiler: int) -> Information:
    labels = [column for block in (*blocks, given) for column in block.labels]
    too_thin = False
    if labels:
        sizes = cell_sizes(labels)
        if not any(block.continuous for block in (*blocks, given)):
            if np.mean(sizes == 1) <= _MOST_SINGLE_SHARE:
                return Information(counted_information([b.labels for b in blocks], given.labels))
            axes = stack([block.axes() for block in blocks], given.axes())
            return Information(first_ksg(axes, k, theiler).local)
        while k > 1 and not mostly_above(sizes, k):
            k -= 1
        too_thin = not mostly_above(sizes, k)
    if len(blocks) == 2:
        result = fitted_information(blocks[0], blocks[1], given, k, theiler)
    else:
        result = fitted_total_correlation(blocks, k, theiler)
    return Information(result.local, result.lower_bound or too_thin)
