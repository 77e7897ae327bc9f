"""The options of `entropy`, checked, in the form that kernels take."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs import options
from fastknn.jit.compiling import Floats, portable

METHODS = ("auto", "clipped", "kl")
AUTO, CLIPPED, KL = range(3)
# What the support is taken to be. UNBOUNDED gives the classical estimator.
UNBOUNDED, WIDENED, TRIMMED, KNOWN = range(4)

_CONFLICTS = (
    "",
    "only the classical estimator works outside the maximum norm: use method='kl' with this p",
    "with a period, entropy works in the maximum norm: leave p at inf",
    "method='kl' takes no account of bounds: use method='clipped'",
)


class Recipe(NamedTuple):
    k: int
    p: float
    support: int
    low: Floats  # one per column, infinite unless KNOWN
    high: Floats
    period: Floats  # one per column, or empty
    rescale: bool
    ties: int
    seed: int


@portable
def conflict(method: int, p: float, support: int, period: Floats) -> int:
    """Why these options cannot go together, or 0."""
    if p != np.inf and (method != KL or len(period)):
        return 1 if method != KL else 2
    return 3 if method == KL and support != WIDENED else 0


@portable
def open_periodic_axes(low: Floats, high: Floats, period: Floats) -> None:
    """Bounds given for all columns at once do not apply to those that wrap around."""
    for column in range(len(period)):
        if period[column] < np.inf:
            low[column], high[column] = -np.inf, np.inf


def make_recipe(
    d: int, k: Any, method: Any, p: Any, bounds: Any, period: Any, rescale: Any, ties: Any, rng: Any
) -> Recipe:
    """Check the options, alone and together. Simulation loops repeat them, so this is cached."""
    arguments = d, k, method, p, bounds, period, rescale, ties, options.seed_of(rng)
    try:
        return _make_recipe(*arguments)
    except TypeError:  # a list or an array cannot be a key; any other cause is met again here
        pass
    return _make_recipe.__wrapped__(*arguments)


@lru_cache(maxsize=64, typed=True)
def _make_recipe(
    d: int, k: Any, name: Any, p: Any, bounds: Any, period: Any, rescale: Any, ties: Any, seed: int
) -> Recipe:
    k, method = options.whole_number(k, "k"), options.one_of(name, "method", METHODS)
    p, period = options.check_p(p), options.check_period(period, d)
    tie_rule = options.one_of(ties, "ties", options.TIES)
    trim = isinstance(bounds, str) and bounds == "trim"
    support = WIDENED if bounds is None else TRIMMED if trim else KNOWN
    if reason := conflict(method, p, support, period):
        raise ValueError(_CONFLICTS[reason])
    if method == AUTO and (trim or ties == "keep" or rescale is not None and not rescale):
        option = "bounds='trim'" if trim else "ties='keep'" if ties == "keep" else "rescale=False"
        raise ValueError(f"{option} belongs to a named method: use method='clipped'")
    low, high = options.check_bounds(bounds if support == KNOWN else (None, None), d)
    open_periodic_axes(low, high, period)
    support = UNBOUNDED if method == KL else support
    return Recipe(k, p, support, low, high, period, bool(rescale), tie_rule, seed)
