"""`method="fast"` on random parts of a sample, each as large as one task can hold."""

from functools import partial

import numpy as np

from fastknn.api.entropy import entropy_estimator
from fastknn.distributed.blocks import Sample
from fastknn.distributed.tasks import Later, each, fetch, keep, shuffle
from fastknn.inputs.data import Data
from fastknn.inputs.options import Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.rows.diagnosis import Draws

ITEMS_PER_PART = 2**25


def fast_local_values(sample: Sample, options: Options, detect_ties: bool) -> list[Later]:
    """For each part, rows of any row number and a local value. None, if ties were detected."""
    count = -(-sample.n * sample.d // ITEMS_PER_PART)
    parts = shuffle(sample.blocks, partial(_part_of, sample.d, count), count)
    local = keep(each(_entropies, parts, options=options, detect_ties=detect_ties))
    return local if all(fetch(each(len, local))) else []


def _part_of(d: int, count: int, block: Floats) -> Integers:
    """By a hash of the values, so that copies of a row meet."""
    hashes = np.zeros(len(block), np.uint64)
    for bits in (block[:, :d] + 0.0).view(np.uint64).T:  # −0.0 becomes 0.0
        hashes = (hashes ^ bits ^ bits >> 32) * np.uint64(0x9E37_79B9_7F4A_7C15)
    return (hashes >> 32) % count


def _entropies(part: Floats, options: Options, detect_ties: bool) -> Floats:
    d = len(options.low)
    x = np.ascontiguousarray(part[:, :d])
    estimator = entropy_estimator(Data([Table(x, "x")], [False] * d, options.period, None), True)
    local = estimator(Draws(x, x, not detect_ties), options).values
    return np.column_stack([part[: len(local), d:], local])
