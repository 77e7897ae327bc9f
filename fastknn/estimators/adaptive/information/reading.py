"""Which columns to read as labels, within whose levels a search stays, and which as numbers."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.scores import Scored, score_column
from fastknn.estimators.classical.strata import Levels, combine, mostly_above, mostly_alone
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns, Shuffle, sort_column

FEW_LEVELS = 9
_BEYOND_CHANCE = 4  # standard deviations
_LEAST_EFFECT = 0.1  # of the variance within levels: less is worth under 0.05 nats


class Column(NamedTuple):
    """The ways to read one column. Numbers that repeat much can be read in both."""

    axis: Columns  # as the named methods search it
    scored: Scored | None = None
    levels: Levels | None = None

    @property
    def varies(self) -> bool:
        return bool(self.axis.ordered[0] < self.axis.ordered[-1])

    @property
    def label(self) -> Levels | None:
        """Its levels, if it is text or has only a few."""
        is_label = self.levels and (not self.scored or self.levels.size <= FEW_LEVELS)
        return self.levels if is_label else None

    def content(self) -> tuple[bytes, bytes]:
        """A sorting key that depends neither on the column's position nor on its units."""
        codes = self.levels.codes.tobytes() if self.levels else b""
        return codes, self.axis.order.tobytes() if self.scored else b""

    def shuffled(self, shuffle: Shuffle) -> "Column":
        scored = self.scored and self.scored.shuffled(shuffle)
        levels = self.levels and Levels(self.levels.codes.take(shuffle.rows), self.levels.size)
        return Column(scored.axis if scored else self.axis.shuffled(shuffle), scored, levels)


Variable = Sequence[Column]


class Variables(NamedTuple):
    x: Variable
    y: Variable
    z: Variable
    overfit: float = 0.0  # nats by which choosing them on these rows raises their information

    @property
    def width(self) -> int:
        return len(self.x) + len(self.y) + len(self.z)


class Block(NamedTuple):
    """A variable as it is read."""

    continuous: list[Scored]
    labels: list[Levels]  # at most one: the combinations of all its labels
    strata: list[Columns]  # the same, laid out for a search

    def axes(self, replaced: Sequence[Columns] | None = None) -> list[Columns]:
        own = [column.axis for column in self.continuous] if replaced is None else replaced
        return [*own, *self.strata]


def as_label(variable: Variable) -> Levels | None:
    """The combinations of its levels, if every column is a label."""
    labels = [column.label for column in variable if column.label]
    return combine(labels) if len(labels) == len(variable) else None


def numeric_column(values: Floats) -> Column:
    """From values without ties."""
    scored = score_column(sort_column(values))
    return Column(scored.axis, scored)


def merge_indicators(columns: Variable) -> Variable:
    """Replace each one-hot encoding, with or without its first column, by the label it encodes."""
    merged: list[Column] = []
    at = 0
    while at < len(columns):
        joint, stop = columns[at].levels, at + 1
        while joint and joint.size <= stop - at + 1 and stop < len(columns):
            levels = columns[stop].levels
            if not levels or levels.size > 2 or joint.size == stop - at:
                break
            if (wider := combine([joint, levels])).size > joint.size + 1:
                break
            joint, stop = wider, stop + 1
        # Rare flags also miss each other by chance, but then most rows have none.
        if joint and stop > at + 1 and (joint.size == stop - at or _is_spread_out(joint)):
            merged.append(Column(joint.axis(at), None, joint))
            at = stop
        else:
            merged.append(columns[at])
            at += 1
    return merged


def _is_spread_out(levels: Levels) -> bool:
    return bool(3 * np.bincount(levels.codes).max() < 2 * len(levels.codes))


def read_blocks(
    variables: Sequence[Variable], k: int, given_at: int, most_levels: float
) -> list[Block]:
    """Numbers become labels while cells keep enough rows: given ones first, then fewest levels.

    Numbers that act as unordered codes become labels even in small cells, as text does.
    """
    labels = [[c.levels for c in columns if c.levels and not c.scored] for columns in variables]
    labels = [[combine(own)] if own else [] for own in labels]
    candidates = [
        (at != given_at, c.levels.size, at, c.levels, c)
        for at, columns in enumerate(variables)
        for c in columns
        if c.levels and c.scored and (at == given_at or c.levels.size <= most_levels)
    ]
    taken = set()
    for _, _, at, levels, column in sorted(candidates, key=lambda candidate: candidate[:2]):
        own = combine([*labels[at], levels])
        sizes = combine([own, *sum(labels[:at] + labels[at + 1 :], [])]).sizes()
        others = (c.axis for other, columns in enumerate(variables) if other != at for c in columns)
        if mostly_above(sizes, 2 * k) or (
            not mostly_alone(sizes) and _acts_as_codes(levels, column.axis, others)
        ):
            labels[at] = [own]
            taken.add((at, id(column)))
    return [
        Block(
            [c.scored for c in columns if c.scored and (at, id(c)) not in taken],
            labels[at],
            [levels.axis(at) for levels in labels[at]],
        )
        for at, columns in enumerate(variables)
    ]


def _acts_as_codes(levels: Levels, axis: Columns, others: Iterable[Columns]) -> bool:
    """Whether the place or spread of another column jumps from each level to the next."""
    if levels.size < 4:
        return False
    n, in_order = len(axis.order), levels.codes[axis.order]
    place_of_level = np.bincount(in_order, np.arange(n)) / np.bincount(in_order)
    places = place_of_level.argsort().argsort()[levels.codes]
    for other in others:
        ranks = other.centred_ranks()
        if _jumps(places, ranks) or _jumps(places, np.abs(ranks)):
            return True
    return False


def _jumps(places: Integers, values: Floats) -> bool:
    """Compare second differences of the levels' means, which a trend leaves alone, with noise."""
    counts = np.bincount(places)
    means, freedom = np.bincount(places, values) / counts, len(values) - len(counts)
    within = np.square(values - means[places]).sum() / freedom
    noise = np.convolve(1 / counts, [1, 4, 1], "valid")
    observed = np.mean(np.diff(means, 2) ** 2 / noise)
    # Second differences overlap, which about doubles the variance of their mean square.
    chance = math.exp(_BEYOND_CHANCE * math.sqrt(4 / len(noise) + 2 / freedom))
    return bool(observed > within * max(chance, 1 + _LEAST_EFFECT * np.mean(6 / noise)))
