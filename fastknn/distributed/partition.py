"""Deal a sample into boxes of about equal counts, by halving the widest axis again and again."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.distributed.blocks import Sample
from fastknn.distributed.tasks import Later, shuffle
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import scramble, unsigned


class Cuts(NamedTuple):
    """A binary tree in which node i has the children 2i and 2i + 1. The root is 1."""

    axes: Integers
    values: Floats
    shares: Floats  # of the rows on the cut that go below it, so that ties cannot swell a part


def partition(sample: Sample) -> list[Later]:
    """Parts whose boxes share at most their faces."""
    cuts = plan_cuts(sample.pilot, sample.stands_for, sample.parts)
    return shuffle(sample.blocks, partial(parts_of, cuts), sample.parts)


def plan_cuts(pilot: Floats, weights: Floats, parts: int) -> Cuts:
    cuts = Cuts(np.zeros(parts, np.int64), np.zeros(parts), np.ones(parts))
    members = {1: (pilot, weights)}
    for node in range(1, parts):
        x, weights = members.pop(node)
        members[2 * node] = members[2 * node + 1] = x, weights
        if not len(x):
            continue
        # Quantiles, because the range of a heavy tail says nothing of where the rows are.
        low, high = np.quantile(x, [0.1, 0.9], axis=0, method="nearest")
        axis = cuts.axes[node] = np.argmax(high / 2 - low / 2)
        order = x[:, axis].argsort()
        x, weights = x[order], weights[order]
        total = np.append(0, weights.cumsum())
        half = int(np.abs(total[:-1] - total[-1] / 2).argmin())
        value = cuts.values[node] = x[half, axis]
        below, up_to = total[[x[:, axis].searchsorted(value, side) for side in ("left", "right")]]
        cuts.shares[node] = (total[half] - below) / (up_to - below)
        members[2 * node] = x[:half], weights[:half]
        members[2 * node + 1] = x[half:], weights[half:]
    return cuts


@kernel
def parts_of(cuts: Cuts, x: Floats) -> Integers:
    parts = len(cuts.axes)
    nodes, level = np.ones(len(x), np.int64), 1
    while level < parts:
        for i in range(len(x)):
            node = unsigned(nodes[i])
            value, cut = x[i, unsigned(cuts.axes[node])], cuts.values[node]
            above = value > cut
            if value == cut:
                above = scramble(i * parts + level) * 2.0**-63 >= cuts.shares[node]
            nodes[i] = 2 * nodes[i] + above
        level *= 2
    for i in range(len(x)):
        nodes[i] -= parts
    return nodes
