"""Inside users' compiled code, turn arguments of various types into those that our kernels take."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import TypingError, literal_unroll, types
from numba.extending import overload

from fastknn.inputs.arguments import DEFAULT_SEED
from fastknn.inputs.options import NAN_POLICIES, TIES
from fastknn.jit.compiling import Floats, portable


def constant(kind: Any) -> Any:
    """The value of an argument that is known when compiling; otherwise its type."""
    if isinstance(kind, types.NoneType):
        return None
    return kind.value if isinstance(kind, types.Omitted) else getattr(kind, "literal_value", kind)


def require_named_method(function: str, given: dict[str, Any], names: tuple[str, ...]) -> None:
    method = constant(given.get("method"))
    if not isinstance(method, types.UnicodeType) and method not in names:
        choices = " or ".join(f"method={name!r}" for name in names)
        raise TypingError(
            f"in compiled code, {function} cannot use the default method: pass {choices}"
        )
    if constant(given.get("full_output", False)) is not False:
        raise TypingError(f"in compiled code, {function} gives a plain number: drop full_output")


def as_matrix(x: Any) -> Floats:
    """An (n,) or (n, d) array of real numbers, as (n, d) float64 in C order."""
    raise NotImplementedError("for compiled code only")


@overload(as_matrix, strict=False)
def _as_matrix(x: Any) -> Any:
    real = isinstance(getattr(x, "dtype", None), types.Float | types.Integer | types.Boolean)
    if not isinstance(x, types.Array) or not real or x.ndim not in (1, 2):
        raise TypingError(f"in compiled code, a sample is a real (n,) or (n, d) array, not {x}")
    if x.ndim == 1:
        return lambda x: as_matrix(np.expand_dims(x, 1))
    if x == types.float64[:, ::1]:
        return lambda x: x

    def copy(x: Any) -> Floats:
        matrix = np.empty(x.shape)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                matrix[i, j] = x[i, j]
        return matrix

    return copy


def or_else(value: Any, default: Any) -> Any:
    return default if value is None else value


@overload(or_else, strict=False)
def _or_else(value: Any, default: Any) -> Any:
    if constant(value) is None:
        return lambda value, default: default
    return lambda value, default: value


def chooser(choices: tuple[str, ...]) -> Callable[[str], int]:
    """A function for compiled code that gives a string's position among the choices, or -1."""

    def position_of(value: str) -> int:
        for position in range(len(choices)):
            if value == choices[position]:
                return position
        return -1

    @overload(position_of, prefer_literal=True, strict=False)
    def _(value: Any) -> Any:
        if isinstance(constant(value), types.UnicodeType):
            return position_of
        known = position_of(constant(value))  # comparing strings is slow to compile
        return lambda value: known

    return position_of


tie_rule, nan_rule = chooser(TIES), chooser(NAN_POLICIES)


def per_column(value: Any, d: int, missing: float) -> Floats:
    """None, a number, or a tuple or array of them. The length is left for the kernel to check."""
    raise NotImplementedError("for compiled code only")


@overload(per_column, strict=False)
def _per_column(value: Any, d: Any, missing: Any) -> Any:
    def repeat(value: Any, d: Any, missing: Any) -> Floats:
        return np.full(d, float(or_else(value, missing)))

    def copy(value: Any, d: Any, missing: Any) -> Floats:
        values = np.empty(len(value))
        for i in range(len(value)):
            values[i] = or_else(value[i], missing)
        return values

    def unroll(value: Any, d: Any, missing: Any) -> Floats:
        values, i = np.empty(len(value)), 0
        for item in literal_unroll(value):
            values[i] = or_else(item, missing)
            i += 1  # noqa: SIM113 (Numba cannot unroll an enumeration)
        return values

    if isinstance(value, types.Tuple | types.LiteralList):
        return unroll
    return copy if isinstance(value, types.UniTuple | types.Array | types.List) else repeat


@portable
def periods(period: Any, d: int) -> Floats:
    """As `options.check_period` gives them, but all NaN if they are not valid."""
    values = per_column(period, d, np.inf)
    any_finite, valid = False, len(values) == d
    for value in values:
        any_finite, valid = any_finite or value < np.inf, valid and value > 0
    if not valid:
        return np.full(max(d, 1), np.nan)
    return values if any_finite else np.empty(0)


@portable
def is_valid(period: Floats) -> bool:
    return len(period) == 0 or period[0] > 0


@portable
def seed_of(rng: Any) -> int:
    return or_else(rng, DEFAULT_SEED) + 0


@portable
def nats_per_unit(base: Any) -> float:
    """NaN if the base is not valid."""
    unit = np.log(or_else(base, math.e))
    return unit if 0 < abs(unit) < np.inf else np.nan
