"""The search inside users' `@njit` code: serial, with NaN and −1 for bad input."""

from typing import Any

import numpy as np
from numba import typeof, types
from numba.extending import (
    NativeValue,
    box,
    make_attribute_wrapper,
    models,
    overload,
    overload_method,
    register_model,
    typeof_impl,
    unbox,
)

from fastknn.api.jit_arguments import as_matrix, constant, is_valid, per_column, periods
from fastknn.api.neighbors import Index, neighbor_distances
from fastknn.api.search_kernels import counts_or_minus_one, neighbors_or_nan
from fastknn.inputs.faults import check_sample
from fastknn.jit.compiling import Floats, intrinsic, kernel
from fastknn.jit.internals import frozen, impl_ret_borrowed, lower_constant, pack_struct
from fastknn.numerics.arrays import wrap
from fastknn.search.grid import NO_GRID, as_line
from fastknn.search.kept import Kept, keep

_KEPT = typeof(Kept(NO_GRID, np.empty(0), 0.0))


class _IndexType(types.Type):
    """It is named after its layout, so that users' cached functions follow a change of that."""


_INDEX = _IndexType(f"fastknn.Index({_KEPT})")
typeof_impl.register(Index)(lambda index, context: _INDEX)


@register_model(_IndexType)
class _IndexModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("kept", _KEPT)])  # type: ignore[no-untyped-call]


make_attribute_wrapper(_IndexType, "kept", "_kept")


@intrinsic
def _index_of(typing: Any, kept: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return impl_ret_borrowed(context, builder, _INDEX, pack_struct(builder, values))

    return _INDEX(_KEPT), lower


@unbox(_IndexType)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, index: Any, c: Any) -> Any:
    attribute = c.pyapi.object_getattr_string(index, "_kept")
    kept = c.unbox(_KEPT, attribute)
    c.pyapi.decref(attribute)
    return NativeValue(pack_struct(c.builder, [kept.value]), kept.is_error, kept.cleanup)


@box(_IndexType)  # type: ignore[untyped-decorator]
def _box(kind: Any, index: Any, c: Any) -> Any:
    kept = c.box(_KEPT, c.builder.extract_value(index, 0))
    function = c.pyapi.unserialize(c.pyapi.serialize_object(_to_python))
    boxed = c.pyapi.call_function_objargs(function, [kept])
    c.pyapi.decref(kept)
    c.pyapi.decref(function)
    return boxed


def _to_python(kept: Kept) -> Index:
    index = object.__new__(Index)
    index._hold(kept, None)
    return index


@lower_constant(_IndexType)  # type: ignore[untyped-decorator]
def _global_index(context: Any, builder: Any, kind: Any, index: Index) -> Any:
    return pack_struct(builder, [frozen(context, builder, _KEPT, index._kept)])


@overload(Index, strict=False)
def _new_index(x: Any, **given: Any) -> Any:
    def implementation(x, period=None, workers=None):  # type: ignore[no-untyped-def]
        sample = as_matrix(x)
        return _index_of(_keep(sample, periods(period, sample.shape[1])))

    return implementation


@overload(len, strict=False)
def _length(index: Any) -> Any:
    return (lambda index: index._kept.grid.size) if index == _INDEX else None


@overload_method(_IndexType, "neighbor_distances")
def _index_distances(index, queries=None, k=4, p=np.inf, theiler=0, workers=None):  # type: ignore[no-untyped-def]
    def implementation(index, queries=None, k=4, p=np.inf, theiler=0, workers=None):  # type: ignore[no-untyped-def]
        kept = index._kept
        found = neighbors_or_nan(kept, *_asked(kept, queries), k, float(p), theiler, False)
        return found[0].reshape(-1)

    return implementation


@overload_method(_IndexType, "nearest_neighbors")
def _index_neighbors(index, queries=None, k=4, p=np.inf, theiler=0, workers=None):  # type: ignore[no-untyped-def]
    def implementation(index, queries=None, k=4, p=np.inf, theiler=0, workers=None):  # type: ignore[no-untyped-def]
        return neighbors_or_nan(
            index._kept, *_asked(index._kept, queries), k, float(p), theiler, True
        )

    return implementation


@overload_method(_IndexType, "count_within")
def _index_counts(index, radii, queries=None, strict=True, theiler=0, workers=None):  # type: ignore[no-untyped-def]
    def implementation(index, radii, queries=None, strict=True, theiler=0, workers=None):  # type: ignore[no-untyped-def]
        asked, m = _asked(index._kept, queries)
        return counts_or_minus_one(
            index._kept, asked, m, per_column(radii, m, np.nan), bool(strict), theiler
        )

    return implementation


@overload(neighbor_distances, strict=False)
def _neighbor_distances(*arguments: Any, **given: Any) -> Any:
    def implementation(x, k=4, queries=None, p=np.inf, period=None, theiler=0, workers=None):  # type: ignore[no-untyped-def]
        return Index(x, period=period).neighbor_distances(queries, k, p, theiler=theiler)

    return implementation


def _asked(kept: Kept, queries: Any) -> tuple[Floats, int]:
    """The queries as `find_neighbors` takes them, and how many answers are due."""
    raise NotImplementedError("for compiled code only")


@overload(_asked, strict=False)
def _asked_in_compiled_code(kept: Any, queries: Any) -> Any:
    def given(kept: Kept, queries: Any) -> tuple[Floats, int]:
        rows = as_matrix(queries)
        if queries.ndim == 1 and len(queries) == kept.grid.points.shape[1]:
            rows = rows.reshape((1, -1))
        return rows, len(rows)

    if constant(queries) is None:
        return lambda kept, queries: (np.empty((0, 0)), kept.grid.size)
    return given


@kernel
def _keep(x: Floats, period: Floats) -> Kept:
    """Bad input gives a `safe_power` of NaN, and a grid that only knows the shape."""
    if x.shape[1] and is_valid(period) and not check_sample(x, 1).code:
        return keep(wrap(x, period), period)
    return Kept(as_line(np.empty(x.shape), np.empty(0, np.int32)), period, np.nan)
