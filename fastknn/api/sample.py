"""One sample of a call: its rows as chosen and read, and what users are told about that."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastknn.api.pooling import Pooling
from fastknn.inputs.capacity import LEAST_ROWS, check_capacity
from fastknn.inputs.data import Data
from fastknn.inputs.options import AUTO, Options, is_adaptive
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.arrays import wrap
from fastknn.rows.diagnosis import Draws
from fastknn.rows.rounding import FEW_VALUES
from fastknn.rows.selection import check, select_rows
from fastknn.rows.series import Memory, find_memory
from fastknn.rows.strands import Reading, apply_estimator

UNSETTLED = (
    "the rows are a series that does not settle, such as a random walk, or one that is short for "
    "its memory. They are no sample of one distribution, so the result means little: take "
    "differences, remove the trend, or run for longer"
)
_NO_WEIGHTS = np.empty(0)
_MANY_TURNS = 8


class Sample(NamedTuple):
    data: Data
    x: Floats  # the rows that were chosen, with all columns side by side
    rows: Integers | None  # which those are; None for all
    options: Options  # with the periods and the thinning that apply
    memory: Memory
    reading: Reading

    @property
    def pooling(self) -> Pooling:
        return Pooling(self.reading.strands, len(self.x), self.memory.lag)

    def notes(self, rows: str = "rows") -> list[str]:
        """What was done about missing values, weights, memory and ties."""
        data, (_, distinct, _, levels) = self.data, self.reading.diagnosis
        unweighted = 0 if data.weights is None else int(np.sum(data.weights.values == 0))
        missing = len(data.tables[0].values) - len(self.x) - unweighted
        notes = row_notes(missing, unweighted, len(self.x) - len(distinct.x), rows)
        if self.memory.step > 1:
            notes.append(
                f"the {rows} are a series, so they were thinned into strands that take one row "
                f"in {self.memory.step}"
            )
        for j, count in enumerate(levels.tolist()):
            if count == 1:
                notes.append(f"{data.describe(j)} is constant")
            elif data.is_label[j] or (
                self.options.method == AUTO and count < min(FEW_VALUES, len(distinct.x))
            ):
                notes.append(f"{data.describe(j)} is discrete, with {count} levels")
            elif count < len(distinct.x):
                notes.append(spread_note(data.describe(j)))
        return notes

    def doubts(self) -> list[str]:
        """Signs that the rows are not what the caller takes them for. A named formula has none."""
        doubts = [] if self.memory.settles else [UNSETTLED]
        if not is_adaptive(self.options.method):
            return doubts
        for table in self.data.tables:
            if (shape := table.values.shape)[1] > shape[0]:
                doubts.append(
                    f"{table.argument} has more columns than rows, {shape}: rows are samples, so "
                    "if its columns are, pass its transpose"
                )
        periods = self.options.period
        for period in set(periods[periods < np.inf].tolist()):
            columns = np.flatnonzero(periods == period).tolist()
            if all(_has_other_units(self.x[:, j], period) for j in columns):
                doubts.append(
                    f"the values of {self.data.describe(columns[0])} span many periods and fill "
                    "the circle evenly: check that period is in their units"
                )
        return doubts


def read_sample(
    data: Data,
    options: Options,
    estimator: Callable[[Draws, Options], Any],
    *,
    peak_copies: int = 0,
) -> tuple[Sample, list[Any]]:
    """Check one sample and read its rows. Also gives the estimator's result on each subsample.

    `peak_copies` is the memory that the estimator needs, over that of the sample.
    """
    first = data.tables[0]
    n = len(first.values)
    check_capacity(first.argument, n, len(data.is_label), peak_copies * max(1, LEAST_ROWS / n))
    weights = _NO_WEIGHTS if data.weights is None else data.weights.values.flatten()
    x, weights, chosen = select_rows(np.ascontiguousarray(data.values()), weights, options.omit)
    rows = None if len(x) == len(first.values) else chosen
    data.raise_fault(check(x, options), rows)
    if options.thin:
        memory = Memory(options.thin, int(options.thin > 1), True)
    else:
        memory = find_memory(wrap(x, data.period))
    options = options._replace(period=data.period, thin=memory.step)
    is_label = np.array(data.is_label)
    reading, results = apply_estimator(_call, estimator, x, is_label, weights, options)
    data.raise_fault(reading.diagnosis.fault, rows)
    return Sample(data, x, rows, options, memory, reading), results


def row_notes(missing: int, unweighted: int, copies: int, rows: str = "rows") -> list[str]:
    notes = [
        f"left out {missing} {rows} with missing values" * (missing > 0),
        f"left out {unweighted} {rows} of weight 0" * (unweighted > 0),
        f"took {copies} copied {rows} as weights" * (copies > 0),
    ]
    return [note for note in notes if note]


def spread_note(column: str) -> str:
    return f"spread the ties in {column}"


def _call(estimator: Callable[[Draws, Options], Any], draws: Draws, options: Options) -> Any:
    return estimator(draws, options)


def _has_other_units(angles: Floats, period: float) -> bool:
    """Whether wrapping leaves nothing of them, by Rayleigh's test. A counter may wrap often."""
    if np.ptp(angles) < _MANY_TURNS * period or not (period % 1 or (angles % 1).any()):
        return False
    return bool(abs(np.exp(2j * np.pi * angles / period).mean()) < 3 / math.sqrt(len(angles)))
