"""What a measure returns with `full_output=True`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.arrays import put_rows
from fastknn.rows.ties import Untied


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimate with its details. For a batch, each field has an entry per frame.

    Attributes
    ----------
    value : float
    stderr : float
        How much `value` varies from sample to sample. It says nothing of bias.
    local : ndarray
        One value per input row, in input order, and NaN for a row left out. Their `nanmean` is
        `value`.
    method : str
        The estimator; for the default, also the description of the sample that it chose.
    n : int
        The number of rows used.
    notes : tuple of str
        What was done about ties and missing values.
    """

    value: Any
    stderr: Any
    local: Floats = field(repr=False)
    method: Any
    n: Any
    notes: tuple[Any, ...] = ()

    def __float__(self) -> float:
        return float(self.value)


def standard_error(local: Floats, groups: Integers | None = None) -> float:
    """Of the mean of local values, leaving NaN out. Rows in one group vary together."""
    known = ~np.isnan(local)
    if known.sum() < 2 or np.isinf(local).any():
        return np.nan
    residuals = local[known] - local[known].mean()
    sums = residuals if groups is None or not len(groups) else np.bincount(groups[known], residuals)
    return float(np.sqrt(np.square(sums).sum() / (len(residuals) * (len(residuals) - 1.0))))


def with_gaps(local: Floats, rows: Integers | None, n: int) -> Floats:
    """Local values of the given rows, among n of which the others were left out."""
    return local if rows is None else put_rows(local, rows, n)


def row_notes(missing: int, copies: int, rows: str = "rows") -> list[str]:
    notes = [f"left out {missing} {rows} with missing values"] if missing else []
    return notes + ([f"took {copies} copied {rows} as weights"] if copies else [])


def tie_notes(whole: Table, used: int, sample: Untied, rows: str = "rows") -> list[str]:
    """What was done to a table, of which so many rows were `used`."""
    notes = row_notes(len(whole.values) - used, used - len(sample.x), rows)
    spread = np.flatnonzero(sample.spread).tolist()
    return notes + [f"spread the ties in {whole.describe(j)}" for j in spread]


def stack(frames: Sequence[Estimate], shape: tuple[int, ...]) -> Estimate:
    """One estimate for a batch of the given shape."""

    def gather(name: str) -> Any:
        entries = np.array([getattr(frame, name) for frame in frames])
        return entries.reshape(shape + entries.shape[1:])

    fields = map(gather, ("value", "stderr", "local", "method", "n"))
    return Estimate(*fields, notes=tuple(frame.notes for frame in frames))  # type: ignore[misc]
