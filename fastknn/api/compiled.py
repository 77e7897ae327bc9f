"""`entropy` inside users' `@njit` code: serial, with NaN for bad input.

Users' disk caches call the kernel here by name, so keep its name and arguments.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fastknn.api.entropy import entropy
from fastknn.api.jit_arguments import (
    as_matrix,
    chooser,
    constant,
    is_valid,
    nan_rule,
    nats_per_unit,
    or_else,
    per_column,
    periods,
    require_named_method,
    seed_of,
    tie_rule,
)
from fastknn.api.named_entropy import value_or_nan
from fastknn.inputs.options import (
    CLIPPED,
    ENTROPY_METHODS,
    KNOWN,
    METHODS,
    TRIMMED,
    WIDENED,
    Options,
    conflict,
    open_periodic_axes,
)
from fastknn.jit.compiling import Floats, kernel
from fastknn.numerics.arrays import complete_rows, take_rows

_method_of = chooser(METHODS)


@overload(entropy, prefer_literal=True, strict=False)
def _entropy(*arguments: Any, **given: Any) -> Any:
    require_named_method("fastknn.entropy", given, ENTROPY_METHODS[1:])
    support = {None: WIDENED, "trim": TRIMMED}.get(constant(given.get("bounds")), KNOWN)

    def implementation(  # type: ignore[no-untyped-def]
        x,
        k=4,
        method="auto",
        p=np.inf,
        bounds=None,
        period=None,
        rescale=None,
        base=None,
        ties="spread",
        nan_policy="raise",
        rng=None,
        workers=None,
        full_output=False,
    ):
        sample = as_matrix(x)
        d = sample.shape[1]
        low, high = _limits(bounds)
        box = per_column(low, d, -np.inf), per_column(high, d, np.inf), periods(period, d)
        rules = _method_of(method), tie_rule(ties), nan_rule(nan_policy)
        scaled = bool(or_else(rescale, False))
        nats = compiled_entropy(sample, k, float(p), support, box, rules, scaled, seed_of(rng))
        return nats / nats_per_unit(base)

    return implementation


def _limits(bounds: Any) -> Any:
    raise NotImplementedError("for compiled code only")


@overload(_limits, prefer_literal=True, strict=False)
def _known_limits(bounds: Any) -> Any:
    if constant(bounds) in (None, "trim"):
        return lambda bounds: (None, None)
    return (lambda bounds: bounds) if isinstance(bounds, types.BaseTuple | types.Array) else None


@kernel
def compiled_entropy(
    x: Floats,
    k: int,
    p: float,
    support: int,
    box: tuple[Floats, Floats, Floats],
    rules: tuple[int, int, int],
    rescale: bool,
    seed: int,
) -> float:
    (low, high, period), (method, ties, omit) = box, rules
    valid = k >= 1 and p >= 1 and method >= CLIPPED and ties >= 0 and omit >= 0 and is_valid(period)
    options = Options(
        method, k, p, 0, support, low, high, period, rescale, ties, omit > 0, 1, seed, 1.0
    )
    if not valid or conflict(options) or not 0 < x.shape[1] == len(low) == len(high):
        return np.nan
    for column in range(len(low)):
        if not low[column] < high[column]:
            return np.nan
    open_periodic_axes(low, high, period)
    return value_or_nan(take_rows(x, complete_rows(x)) if omit else x, options)
