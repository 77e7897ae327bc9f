"""`method="fast"` on random parts of a sample, each as large as one task can hold."""

from functools import partial

import numpy as np

from fastknn.api.entropy import entropy_estimator
from fastknn.distributed.blocks import Sample, part_by_values
from fastknn.distributed.tasks import Later, each, fetch, keep, shuffle
from fastknn.inputs.data import Data
from fastknn.inputs.options import Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats
from fastknn.rows.diagnosis import Draws

ITEMS_PER_PART = 2**25


def fast_local_values(sample: Sample, options: Options, detect_ties: bool) -> list[Later]:
    """For each part, rows of any row number and a local value. None, if ties were detected."""
    count = -(-sample.n * sample.d // ITEMS_PER_PART)
    parts = shuffle(sample.blocks, partial(part_by_values, sample.d, count), count)
    local = keep(each(_entropies, parts, options=options, detect_ties=detect_ties))
    return local if all(fetch(each(len, local))) else []


def _entropies(part: Floats, options: Options, detect_ties: bool) -> Floats:
    d = len(options.low)
    x = np.ascontiguousarray(part[:, :d])
    estimator = entropy_estimator(Data([Table(x, "x")], [False] * d, options.period, None), True)
    local = estimator(Draws(x, x, not detect_ties), options).values
    return np.column_stack([part[: len(local), d:], local])
