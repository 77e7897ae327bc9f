"""How work is handed to Dask. A `Later` is a value that lives, or will live, on some worker."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np
from dask import base
from dask.delayed import delayed

from fastknn.jit.compiling import Integers
from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads

Later: TypeAlias = Any  # a dask.delayed.Delayed, whose operators have no types


def later(function: Callable[..., Any], *inputs: Any, **settings: Any) -> Later:
    """A call on a worker. Only `inputs` may be, or hold, `Later`s."""
    key = f"{function.__name__.strip('_')}-{uuid4().hex}"
    return delayed(partial(_run, function, settings))(*inputs, dask_key_name=key)


def each(function: Callable[..., Any], items: Iterable[Later], **settings: Any) -> list[Later]:
    return [later(function, item, **settings) for item in items]


def fetch(items: Any) -> Any:
    """Compute the `Later`s in a list or tuple, and bring their values here."""
    return base.compute(items)[0]


def keep(items: Any) -> Any:
    """Compute the `Later`s in a list or tuple, and leave their values on the workers."""
    return base.persist(items)[0]


def shuffle(
    blocks: Sequence[Later], destination: Callable[[Any], Integers], count: int
) -> list[Later]:
    """Deal the rows of arrays into `count` new ones, as `destination(block)` numbers them."""
    dealt = each(_deal, blocks, destination=destination, count=count)
    return [later(np.concatenate, [pieces[i] for pieces in dealt]) for i in range(count)]


def _deal(block: Any, destination: Callable[[Any], Integers], count: int) -> list[Any]:
    numbers = destination(block).astype(np.min_scalar_type(count))  # small types sort by radix
    ends = np.bincount(numbers, minlength=count).cumsum()
    return [block.take(rows, 0) for rows in np.split(numbers.argsort(kind="stable"), ends[:-1])]


def _run(function: Callable[..., Any], settings: dict[str, Any], *inputs: Any) -> Any:
    # Dask supplies the threads, and shows the progress.
    with threads(1), Progress(1, "", show=False):
        return function(*_writable(inputs), **{k: _writable(v) for k, v in settings.items()})


def _writable(item: Any) -> Any:
    """Arrays may cross the network read-only, and every kernel would then compile again."""
    if isinstance(item, np.ndarray):
        return np.require(item, requirements=["C", "A", "W"])
    if isinstance(item, tuple):
        return getattr(item, "_make", tuple)(map(_writable, item))
    return item
