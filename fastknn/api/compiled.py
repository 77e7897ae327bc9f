"""`entropy` and `mutual_information` inside users' `@njit` code: serial, with NaN for bad input.

Users' disk caches call the two kernels here by name, so keep their names and arguments.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fastknn.api.entropy import entropy
from fastknn.api.information import mutual_information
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
from fastknn.api.named import entropy_or_nan, information_or_nan
from fastknn.inputs.options import (
    AUTO,
    ENTROPY_METHODS,
    FAST,
    KNOWN,
    KSG,
    KSG2,
    METHODS,
    TRIMMED,
    WIDENED,
    Options,
    conflict,
    open_periodic_axes,
)
from fastknn.jit.compiling import Floats, kernel, portable

Rules = tuple[int, int, int, int, int, int]  # k, method, ties, nan_policy, thin, seed
_method_of = chooser(METHODS)


@overload(entropy, prefer_literal=True, strict=False)
def _entropy(*arguments: Any, **given: Any) -> Any:
    require_named_method("fastknn.entropy", given, ENTROPY_METHODS[1:])
    support = {None: WIDENED, "trim": TRIMMED}.get(constant(given.get("bounds")), KNOWN)

    def implementation(  # type: ignore[no-untyped-def]
        x,
        weights=None,
        thin=None,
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
        code = _method_of(method)
        rules = k + 0, code, tie_rule(ties), nan_rule(nan_policy), _step(thin, code), seed_of(rng)
        scaled, masses = bool(or_else(rescale, code == FAST)), _weights(weights, len(sample))
        nats = compiled_entropy(sample, masses, rules, float(p), support, box, scaled)
        return nats / nats_per_unit(base)

    return implementation


@overload(mutual_information, prefer_literal=True, strict=False)
def _mutual_information(*arguments: Any, **named: Any) -> Any:
    require_named_method("fastknn.mutual_information", named, METHODS[1:])

    def implementation(  # type: ignore[no-untyped-def]
        x,
        y,
        given=None,
        weights=None,
        thin=None,
        k=4,
        method="auto",
        period=None,
        rescale=None,
        theiler=0,
        base=None,
        ties="spread",
        nan_policy="raise",
        rng=None,
        workers=None,
        full_output=False,
    ):
        first, second = as_matrix(x), as_matrix(y)
        third = as_matrix(or_else(given, np.empty((len(first), 0))))
        period_of = periods(period, first.shape[1] + second.shape[1] + third.shape[1])
        code = _method_of(method)
        rules = k + 0, code, tie_rule(ties), nan_rule(nan_policy), _step(thin, code), seed_of(rng)
        scaled, masses = bool(or_else(rescale, True)), _weights(weights, len(first))
        nats = compiled_information(
            (first, second, third), masses, rules, theiler, period_of, scaled
        )
        return nats / nats_per_unit(base)

    return implementation


@portable
def _step(thin: Any, method: int) -> int:
    """`Options.thin`, or −1 if it is not valid."""
    step: int = or_else(thin, 1) + 0
    return -1 if step < 1 else or_else(thin, int(method != FAST)) + 0


def _limits(bounds: Any) -> Any:
    raise NotImplementedError("for compiled code only")


@overload(_limits, prefer_literal=True, strict=False)
def _known_limits(bounds: Any) -> Any:
    if constant(bounds) in (None, "trim"):
        return lambda bounds: (None, None)
    return (lambda bounds: bounds) if isinstance(bounds, types.BaseTuple | types.Array) else None


def _weights(weights: Any, n: int) -> Floats:
    """Empty without weights, and a NaN if there is not one for each of n rows."""
    raise NotImplementedError("for compiled code only")


@overload(_weights, strict=False)
def _given_weights(weights: Any, n: Any) -> Any:
    def flat(weights: Any, n: Any) -> Floats:
        values = as_matrix(weights).reshape(-1)
        return values if len(values) == n else np.full(1, np.nan)

    return (lambda weights, n: np.empty(0)) if constant(weights) is None else flat


@kernel
def compiled_entropy(
    x: Floats,
    weights: Floats,
    rules: Rules,
    p: float,
    support: int,
    box: tuple[Floats, Floats, Floats],
    rescale: bool,
) -> float:
    (k, method, ties, omit, thin, seed), (low, high, period) = rules, box
    options = Options(
        method, k, p, 0, support, low, high, period, rescale, ties, omit > 0, thin, seed, 1.0
    )
    valid = method not in (KSG, KSG2) and omit >= 0 and 0 < x.shape[1] == len(low) == len(high)
    if not (valid and _are_valid(options, weights)):
        return np.nan
    open_periodic_axes(low, high, period)
    return entropy_or_nan(x, weights, options)


@kernel
def compiled_information(
    variables: tuple[Floats, Floats, Floats],
    weights: Floats,
    rules: Rules,
    theiler: int,
    period: Floats,
    rescale: bool,
) -> float:
    (k, method, ties, omit, thin, seed), (x, y, given), none = rules, variables, period[:0]
    options = Options(
        method,
        k,
        np.inf,
        theiler,
        WIDENED,
        none,
        none,
        period,
        rescale,
        ties,
        omit > 0,
        thin,
        seed,
        1.0,
    )
    fits = len(x) == len(y) == len(given) and x.shape[1] > 0 and y.shape[1] > 0
    if not (fits and omit >= 0 and _are_valid(options, weights)):
        return np.nan
    edges = np.zeros(3, np.int64)
    edges[1], edges[2] = x.shape[1], x.shape[1] + y.shape[1]
    joined = np.empty((len(x), edges[2] + given.shape[1]))
    for part in range(3):
        for column in range(variables[part].shape[1]):
            for row in range(len(x)):
                joined[row, edges[part] + column] = variables[part][row, column]
    return information_or_nan(joined, weights, edges, options, np.zeros(1, np.int64))


@portable
def _are_valid(options: Options, weights: Floats) -> bool:
    valid = options.k >= 1 and options.p >= 1 and options.theiler >= 0 and options.thin >= 0
    valid &= options.method > AUTO and options.ties >= 0 and is_valid(options.period)
    for column in range(len(options.low)):
        valid &= options.low[column] < options.high[column]
    for weight in weights:
        valid &= 0 <= weight < np.inf
    return valid and not conflict(options)
