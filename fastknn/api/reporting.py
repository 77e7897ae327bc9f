"""From local values to what the user gets: a number, an `Estimate`, or one of either per frame."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastknn.api.estimate import Estimate, row_notes, stack, standard_error, with_gaps
from fastknn.api.prepared import Data, Prepared, prepare
from fastknn.estimators.classical.result import Information
from fastknn.estimators.classical.strata import cell_sizes, mostly_above, mostly_alone
from fastknn.inputs import arguments
from fastknn.inputs.options import METHODS, SPREAD, Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.parallel import threads
from fastknn.numerics.averaging import mean_of

LOWER_BOUND = (
    "the dependence is finer than this many rows can resolve, as when one variable determines "
    "another: the information is a lower bound"
)
_MOST_LISTED = 5
_SHARED_NEIGHBORS = 1.2  # nearby rows count each other, so their local values vary together


def each_frame(
    tables: Sequence[Table], estimate: Callable[[list[Table]], Any], workers: Any
) -> Any:
    """Estimate on one sample, or on each frame of batches, which broadcast against each other."""
    with threads(arguments.check_workers(workers)):
        if all(table.values.ndim == 2 for table in tables):
            return estimate(list(tables))
        whole = broadcast(tables)
        shape = whole[0].values.shape[:-2]
        frames = [estimate([table.frame(at) for table in whole]) for at in np.ndindex(shape)]
    return stack(frames, shape) if isinstance(frames[0], Estimate) else np.reshape(frames, shape)


def broadcast(tables: Sequence[Table]) -> list[Table]:
    """The tables, with the same leading axes."""
    try:
        shape = np.broadcast_shapes(*(table.values.shape[:-2] for table in tables))
    except ValueError:
        shapes = ", ".join(f"{table.argument} is {table.values.shape}" for table in tables)
        raise ValueError(f"the batches do not match in their leading axes: {shapes}") from None
    return [
        t._replace(values=np.broadcast_to(t.values, shape + t.values.shape[-2:])) for t in tables
    ]


def report(
    data: Data,
    formula: Callable[[Prepared], Information],
    options: Options,
    base: Any,
    nan_policy: Any,
    workers: Any,
    full_output: bool,
    warning: str = LOWER_BOUND,
    derive: Callable[[Data], Data] = lambda frame: frame,
) -> Any:
    """Apply a formula to each prepared frame, and warn once if any result is only a bound.

    `derive` makes the variables of the formula from a frame, and may drop leading rows.
    """
    omit = options.omit
    unit, bounded = options.unit, []

    def estimate(tables: list[Table]) -> Any:
        sample = prepare(derive(Data(tables, data.is_label, data.period)), options, omit)
        local, lower_bound, _ = formula(sample)
        bounds = [_thin_labels(sample) or warning] if lower_bound else []
        bounded.extend(bounds)
        if not full_output:
            return mean_of(local) / unit
        n = len(sample.data.tables[0].values)
        notes = sample_notes(sample, options) + bounds
        stderr = information_error(local, sample.copies.groups) / abs(unit)
        spaced = with_gaps(local / unit, sample.rows, n)
        spaced = np.pad(spaced, (len(tables[0].values) - n, 0), constant_values=np.nan)
        method = METHODS[options.method]
        return Estimate(mean_of(local) / unit, stderr, spaced, method, len(local), tuple(notes))

    result = each_frame(data.tables, estimate, workers)
    if bounded:
        warnings.warn(bounded[0], stacklevel=3)
    return result


def _thin_labels(sample: Prepared) -> str | None:
    """What to say if a column of labels has too few rows per level."""
    for j, column in enumerate(column for variable in sample.variables for column in variable):
        if column.scored or not column.levels:
            continue
        name, sizes = sample.data.describe(j), cell_sizes([column.levels])
        share = f"{column.levels.size} levels in {sample.size} rows"
        if mostly_alone(sizes):
            return (
                f"{name} is text or categories with nearly a level a row ({share}), so the "
                "information is a lower bound: if it holds numbers, convert it to numbers"
            )
        if not mostly_above(sizes, 1):
            return (
                f"{name} has {share}, and rows alone in their level show nothing: the "
                "information is a lower bound"
            )
    return None


def listed(items: list[str]) -> str:
    """The first few, for a message."""
    more = f"; and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return "; ".join(items[:_MOST_LISTED]) + more


def information_error(local: Floats, groups: Integers | None = None) -> float:
    """The standard error of an information. `groups` are those of the sample's copies."""
    return _SHARED_NEIGHBORS * standard_error(local, groups)


def sample_notes(sample: Prepared, options: Options) -> list[str]:
    """What was done about missing values and ties."""
    data, n = sample.data, len(sample.data.tables[0].values)
    used = n if sample.rows is None else len(sample.rows)
    notes = row_notes(n - used, used - sample.size)
    columns = [column for variable in sample.variables for column in variable]
    for j, (column, count) in enumerate(zip(columns, sample.levels.tolist(), strict=True)):
        if count == 1:
            notes.append(f"{data.describe(j)} is constant")
        elif data.is_label[j] or (column.levels and count * 2 * options.k < sample.size):
            notes.append(f"{data.describe(j)} is discrete, with {count} levels")
        elif count < sample.size and options.ties == SPREAD:
            notes.append(f"spread the ties in {data.describe(j)}")
    return notes
