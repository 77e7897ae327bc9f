"""`mutual_information` inside users' `@njit` code: serial, with NaN for bad input.

Users' disk caches call the kernel here by name, so keep its name and arguments.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from fastknn.api.information import mutual_information
from fastknn.api.jit_arguments import (
    as_matrix,
    chooser,
    is_valid,
    nan_rule,
    nats_per_unit,
    or_else,
    periods,
    require_named_method,
    seed_of,
    tie_rule,
)
from fastknn.api.named_information import value_and_flag
from fastknn.inputs.options import AUTO, METHODS, Options
from fastknn.jit.compiling import Floats, kernel
from fastknn.numerics.arrays import complete_rows, take_rows

_method_of = chooser(METHODS)


@overload(mutual_information, prefer_literal=True, strict=False)
def _mutual_information(*arguments: Any, **named: Any) -> Any:
    require_named_method("fastknn.mutual_information", named, METHODS[1:])

    def implementation(  # type: ignore[no-untyped-def]
        x,
        y,
        given=None,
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
        rules = _method_of(method), tie_rule(ties), nan_rule(nan_policy)
        scaled = bool(or_else(rescale, True))
        variables = first, second, third
        nats = compiled_information(variables, k, theiler, period_of, rules, scaled, seed_of(rng))
        return nats / nats_per_unit(base)

    return implementation


@kernel
def compiled_information(
    variables: tuple[Floats, Floats, Floats],
    k: int,
    theiler: int,
    period: Floats,
    rules: tuple[int, int, int],
    rescale: bool,
    seed: int,
) -> float:
    (x, y, given), (method, ties, omit) = variables, rules
    valid = k >= 1 and theiler >= 0 and method > AUTO and ties >= 0 and omit >= 0
    fits = len(x) == len(y) == len(given) and x.shape[1] > 0 and y.shape[1] > 0
    if not (valid and fits and is_valid(period)):
        return np.nan
    edges = np.zeros(3, np.int64)
    edges[1], edges[2] = x.shape[1], x.shape[1] + y.shape[1]
    joined = np.empty((len(x), edges[2] + given.shape[1]))
    for part in range(3):
        for column in range(variables[part].shape[1]):
            for row in range(len(x)):
                joined[row, edges[part] + column] = variables[part][row, column]
    if omit:
        joined = take_rows(joined, complete_rows(joined))
    options = Options(
        method, k, np.inf, theiler, 0, period, period, period, rescale, ties, omit > 0, 1, seed, 1.0
    )
    return value_and_flag(joined, edges, period, options)[0]
