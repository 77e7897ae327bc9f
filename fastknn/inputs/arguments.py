"""Check single arguments of the public functions, and put them in the form that kernels take."""

import math
import operator
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastknn.jit.compiling import Floats
from fastknn.search.index import OPEN

DEFAULT_SEED = 0x66_6173_746B_6E6E  # any number will do, if it stays the same


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be a whole number, not {value!r}")
        value = operator.index(value)
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if value >= 2**63:
        raise ValueError(f"{name} is too large: {value}")
    return value


def real_number(value: Any, name: str) -> float:
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def one_of(value: Any, name: str, choices: Sequence[str]) -> int:
    """The position of `value` among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def check_p(p: Any) -> float:
    if not real_number(p, "p") >= 1:
        raise ValueError(f"p must be from 1 to inf, not {p!r}")
    return float(p)


def check_workers(workers: Any) -> int | None:
    """None, like SciPy's -1, leaves the choice to Numba."""
    return None if workers is None or workers == -1 else whole_number(workers, "workers")


def nats_per_unit(base: Any) -> float:
    if base is None:
        return 1.0
    if not 0 < real_number(base, "base") < math.inf or base == 1:
        raise ValueError(f"base must be a positive number other than 1, not {base!r}")
    return math.log(base)


def seed_of(rng: Any) -> int:
    """An integer is its own seed, so that compiled code can draw the same numbers."""
    if rng is None:
        return DEFAULT_SEED
    if isinstance(rng, int | np.integer):
        return whole_number(rng, "rng", 0) if rng < 2**63 else int(rng) % 2**63
    return int(np.random.default_rng(rng).integers(2**63))


def per_column(value: Any, name: str, d: int, missing: float) -> Floats:
    """A number for all columns, or one for each, with `missing` in place of None."""
    items = np.asarray(value, object)
    if items.ndim > 1 or items.ndim == 1 and len(items) != d:
        raise ValueError(f"{name} must be one number or one for each of the {d} columns")
    return np.array(
        [missing if v is None else real_number(v, name) for v in np.broadcast_to(items, d)]
    )


def check_period(period: Any, d: int) -> Floats:
    """One period per column, infinite where open; or an empty array if all are open."""
    if period is None:
        return OPEN
    periods = per_column(period, "period", d, math.inf)
    if not (periods > 0).all():
        raise ValueError(f"period must be positive, or None for an open column, not {period!r}")
    return periods if (periods < math.inf).any() else OPEN


def check_bounds(bounds: Any, d: int) -> tuple[Floats, Floats]:
    """Known limits `(low, high)`, as one of each per column."""
    if bounds is None:
        return np.full(d, -math.inf), np.full(d, math.inf)
    if isinstance(bounds, str) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(f"bounds must be None, 'trim' or a pair (low, high), not {bounds!r}")
    low = per_column(bounds[0], "the low end of bounds", d, -math.inf)
    high = per_column(bounds[1], "the high end of bounds", d, math.inf)
    if not (low < high).all():
        raise ValueError(
            f"bounds must be (low, high) with low < high in every column, not {bounds!r}"
        )
    return low, high
