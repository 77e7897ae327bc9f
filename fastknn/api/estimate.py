"""What a measure returns with `full_output=True`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastknn.jit.compiling import Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimate with its details. For a batch, each field has an entry per frame.

    Attributes
    ----------
    value : float
    stderr : float
        How much `value` varies from sample to sample. It says nothing of bias.
    local : ndarray
        One value per input row, in input order, and NaN for a row left out. Their mean, by any
        `weights`, is `value`.
    method : str
        The estimator; for the default, also the model of the sample that it chose.
    n : int
        The number of rows used.
    notes : tuple of str
        What was done about missing values, series and ties, and any warning.
    bias : float
        A rough size of what the rows could not resolve. NaN for a named method.
    unit : str
        Of the values, as `base` sets it.
    """

    value: Any
    stderr: Any
    local: Floats = field(repr=False)
    method: Any
    n: Any
    notes: tuple[Any, ...] = ()
    bias: Any = np.nan
    unit: str = "nats"

    def __float__(self) -> float:
        return float(self.value)


def stack(frames: Sequence[Estimate], shape: tuple[int, ...]) -> Estimate:
    """One estimate for a batch of the given shape."""

    def gather(name: str) -> Any:
        entries = np.array([getattr(frame, name) for frame in frames])
        return entries.reshape(shape + entries.shape[1:])

    fields = {name: gather(name) for name in ("value", "stderr", "local", "method", "n", "bias")}
    return Estimate(**fields, notes=tuple(frame.notes for frame in frames), unit=frames[0].unit)
