"""`method="auto"`: decide which columns to read as labels, then estimate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fastknn.estimators.adaptive.information.codes import acts_as_codes
from fastknn.estimators.adaptive.information.fitted import (
    Block,
    fitted_information,
    fitted_total_correlation,
)
from fastknn.estimators.adaptive.information.scores import Scored
from fastknn.estimators.classical.counts import Counts, best_part
from fastknn.estimators.classical.ksg import first_ksg
from fastknn.estimators.classical.result import Information
from fastknn.estimators.classical.strata import (
    Levels,
    cell_sizes,
    mostly_above,
    mostly_alone,
)
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, Shuffle, stack

FEW_LEVELS = 9
_CLEAR = 3.0  # over √n: a difference between two estimates that is hardly noise
_ENOUGH_SHARE = 0.75  # of rows that are not alone: a corrected count is then within 0.02 nats
_LEAST_CELL = 3  # rows, on average: resampling alone puts a row in a cell of two
_CLOSE, _FAR = 0.15, 1.0  # nats


class Column(NamedTuple):
    """The ways to read one column. Numbers that repeat much can be read in both."""

    axis: Columns  # for the named methods, and for weighing copies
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
    discrete = [[c.levels for c in columns if c.levels] for columns in (*blocks, given)]
    *sides, strata = discrete
    # Counting cannot keep rows that are close in time apart, so it then needs well-filled cells.
    if theiler or not all(sides) or len(strata) < len(given):
        return _searched(blocks, given, k, theiler)
    counts = Counts(sides, strata) if list(map(len, sides)) == list(map(len, blocks)) else None
    if counts and (local := counts.resolved()) is not None:
        return Information(local, bool(local.any()) and counts.telling_share < _ENOUGH_SHARE)

    result = _searched(blocks, given, k, theiler)
    margin = _CLEAR / math.sqrt(len(result.local))
    agreement = counts.agreement() if counts else 0.0
    bounds = [best_part(sides[0], sides[1], strata)] if len(sides) == 2 else []
    if counts and agreement > mean_of(result.local) + margin and counts.whole.mean() > _LEAST_CELL:
        if strata:
            bounds.append(counts.centered())
        else:
            axes = stack([[c.axis for c in side] for side in sides], [])
            bounds += [first_ksg(axes, near, 0).local for near in {1, k}]
    best = max((bound for bound in bounds if bound is not None), key=mean_of, default=result.local)
    if mean_of(best) > mean_of(result.local) + margin:
        ceiling = mean_of(counts.corrected()) if counts and counts.mostly_tell else math.inf
        return Information(best, ceiling > mean_of(best) + _CLOSE)
    return Information(result.local, result.lower_bound or agreement > mean_of(result.local) + _FAR)


def _searched(
    blocks: Sequence[Sequence[Column]], given: Sequence[Column], k: int, theiler: int
) -> Information:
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
    """Numbers become labels while cells keep enough rows: given ones first, then fewest levels.

    Numbers whose order misleads need only as many rows as text does.
    """
    labels = [c.levels for columns in variables for c in columns if c.levels and not c.scored]
    candidates = [
        (at != given_at, c.levels.size, at, c.levels, c.axis)
        for at, columns in enumerate(variables)
        for c in columns
        if c.levels and c.scored and (at == given_at or c.levels.size <= most_levels)
    ]
    for _, _, at, levels, axis in sorted(candidates, key=lambda candidate: candidate[:2]):
        sizes = cell_sizes([*labels, levels])
        others = (c.axis for other, columns in enumerate(variables) if other != at for c in columns)
        if mostly_above(sizes, 2 * k) or (
            not mostly_alone(sizes) and acts_as_codes(levels, axis, others)
        ):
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
    is_thin = is_blind = False
    if labels:
        sizes = cell_sizes(labels)
        if not any(block.continuous for block in (*blocks, given)):
            counts = Counts([block.labels for block in blocks], given.labels)
            if counts.is_filled:
                return Information(counts.plain())
            if given.labels and not theiler:  # a search would stray into other strata
                return Information(counts.centered(), not counts.mostly_tell)
            axes = stack([block.axes() for block in blocks], given.axes())
            return Information(first_ksg(axes, k, theiler).local, not counts.mostly_tell)
        while k > 1 and not mostly_above(sizes, k):
            k -= 1
        is_thin, is_blind = not mostly_above(sizes, k), mostly_alone(sizes)
    if len(blocks) == 2:
        local, lower_bound = fitted_information(blocks[0], blocks[1], given, k, theiler)
    else:
        local, lower_bound = fitted_total_correlation(blocks, k, theiler)
    # Rows alone in their cells add nothing, which is no loss if the others show no dependence.
    is_low = is_thin and mean_of(local) > _CLEAR / math.sqrt(len(local))
    return Information(local, lower_bound or is_low or is_blind)
