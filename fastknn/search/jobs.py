"""What the engines are asked for, and the sorted lists in which most of them gather answers."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, portable
from fastknn.jit.memory import load, store
from fastknn.jit.scalars import aligned, keep_rolled, unsigned
from fastknn.jit.vectors import LANES, full_vector, maximum, minimum, shifted, where

ENDLESS = 2**62  # as a limit on a walk's work


class Job(NamedTuple):
    """A search, and where its answers go, in the queries' order."""

    k: int
    distances: Floats  # (m, width): to the nearest width − 1, and then to the k-th
    indices: Integers  # (m, k), or (m, 0) if not wanted
    homes: Integers  # for each cell of queries from another sample, one of the grid's near it
    work: Integers  # for each of their cells, the work of its walk; for a twig's first, visits


class Shortlists(NamedTuple):
    values: Floats  # (queries, k rounded up to whole vectors), ascending
    labels: Integers  # the rows that go with them, or no columns


@portable
def new_job(m: int, cells: int, k: int, width: int, with_rows: bool) -> Job:
    indices = np.empty((m, k if with_rows else 0), np.int64)
    return Job(
        k, np.empty((m, width)), indices, np.empty(cells, np.int64), np.empty(cells, np.int64)
    )


@portable
def new_shortlists(count: int, length: int, job: Job) -> Shortlists:
    width = (length + LANES - 1) & -LANES
    labels = np.empty((count, width if job.indices.shape[1] else 0), np.int64)
    return Shortlists(aligned(count * width, np.float64).reshape((count, width)), labels)


@inlined
def clear(lists: Shortlists, query: int, bound: float) -> None:
    width = lists.values.shape[1]
    for at in range(query * width, (query + 1) * width, LANES):
        store(lists.values, at, full_vector(bound))
        if lists.labels.shape[1]:
            store(lists.labels, at, full_vector(-1))


@inlined
def insert(lists: Shortlists, query: int, value: float, row: int) -> None:
    """Insert into a query's list, pushing its last item out."""
    values, labels, place = lists.values, lists.labels, lists.values.shape[1]
    while place:
        place -= LANES
        at, previous = query * values.shape[1] + place, unsigned(max(place - 1, 0))
        kept = load(values, at)
        before = shifted(kept, values[unsigned(query), previous] if place else 0.0)
        store(values, at, minimum(kept, maximum(before, value)))
        if labels.shape[1]:
            rows = load(labels, at)
            moved = where(before <= value, row, shifted(rows, labels[unsigned(query), previous]))
            store(labels, at, where(kept <= value, rows, moved))


@inlined
def report(lists: Shortlists, query: int, job: Job, place: int, skipped: int = 0) -> None:
    """Copy a list to the job's answers. `skipped` ranks before the k-th were left out of it."""
    width = job.distances.shape[1]
    for column in range(width):
        keep_rolled()
        rank = column if column < width - 1 else job.k - 1 - skipped
        job.distances[unsigned(place), column] = lists.values[unsigned(query), unsigned(rank)]
    for column in range(job.indices.shape[1] if lists.labels.shape[1] else 0):
        job.indices[unsigned(place), column] = lists.labels[unsigned(query), column]
