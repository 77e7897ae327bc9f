"""Entropy of a sample that no single machine can hold, on Dask: `pip install 'fastknn[dask]'`."""

from fastknn.distributed.measure import entropy

__all__ = ["entropy"]
