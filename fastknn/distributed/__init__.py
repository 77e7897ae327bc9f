"""Entropy of a sample that no single machine can hold, on Dask."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError(
        "fastknn.distributed needs Dask: pip install 'dask[array,distributed]'"
    ) from error

from fastknn.distributed.measure import entropy

__all__ = ["entropy"]
