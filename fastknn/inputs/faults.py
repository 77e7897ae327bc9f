"""What can be wrong with a sample, as codes that compiled code can return and Python can word."""

from typing import NamedTuple

import numpy as np

from fastknn.inputs.capacity import too_many_rows
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import unsigned
from fastknn.search.grid import MOST_ROWS

(
    NONE,
    MISSING,
    INFINITE,
    TOO_FEW_ROWS,
    TOO_MANY_ROWS,
    OUTSIDE_BOUNDS,
    TIED,
    CONSTANT,
    POINT_MASS,
    TOO_FEW_DRAWS,
    INSEPARABLE,
    ALL_TRIMMED,
) = range(12)


class Fault(NamedTuple):
    code: int
    column: int
    value: float


@portable
def no_fault() -> Fault:
    return Fault(NONE, 0, 0.0)


@portable
def check_sample(x: Floats, least_rows: int) -> Fault:
    """Whether the search can take this (n, d) sample."""
    if len(x) < least_rows:
        return Fault(TOO_FEW_ROWS, 0, float(least_rows))
    if len(x) > MOST_ROWS:
        return Fault(TOO_MANY_ROWS, 0, 0.0)
    found = np.zeros(1, np.int64)
    _find_not_finite(0, x.size, x.reshape(-1), found)
    if not found[0]:
        return no_fault()
    row, column = divmod(_first_not_finite(x.reshape(-1)), x.shape[1])
    return Fault(MISSING if np.isnan(x[row, column]) else INFINITE, column, float(row))


@parallel(grain=65536)
def _find_not_finite(start: int, stop: int, values: Floats, found: Integers) -> None:
    bad = 0
    for i in range(unsigned(start), unsigned(stop)):
        bad += not abs(values[i]) < np.inf
    if bad:
        found[0] = 1


@kernel
def _first_not_finite(values: Floats) -> int:
    i = 0
    while abs(values[i]) < np.inf:
        i += 1
    return i


def raise_fault(fault: Fault, table: Table, *, can_omit: bool = True) -> None:
    """Raise the error for a fault, if there is one."""
    if fault.code == NONE:
        return
    name, column, value = table.argument, table.describe(fault.column), fault.value
    n, d = table.values.shape[-2:]
    remedy = "nan_policy='omit' leaves such rows out" if can_omit else "leave such rows out"
    transpose = f"; rows are samples, so if it has {d} samples, pass its transpose" if d > n else ""
    raise ValueError(
        {
            MISSING: f"{column} has a missing value (NaN) in row {value:.0f}: {remedy}",
            INFINITE: f"{column} has an infinite value in row {value:.0f}: leave such rows out",
            TOO_FEW_ROWS: f"{name} has {n} rows, but this k needs at least {value:.0f}{transpose}",
            TOO_MANY_ROWS: too_many_rows(name, n),
            OUTSIDE_BOUNDS: f"{column} has the value {value:g}, which is outside the bounds",
            TIED: f"{column} repeats the value {value:g}: ties='spread' treats rounding and copies",
            CONSTANT: f"{column} is constant at {value:g}, so the entropy is -inf: leave it out",
            POINT_MASS: f"{column} has a point mass at {value:g}, so the entropy is -inf: "
            "leave those rows out, or treat them as a separate class",
            TOO_FEW_DRAWS: f"{name} has too few effective rows for this k: once its weights, "
            f"copied rows and thinning are allowed for, only {value:.0f} distinct rows are left",
            INSEPARABLE: f"{name} has repeated rows that float64 is too coarse to spread: "
            "subtract each column's offset first",
            ALL_TRIMMED: f"bounds='trim' leaves out every row of {name}, or too many for this k: "
            "use bounds=None",
        }[fault.code]
    )
