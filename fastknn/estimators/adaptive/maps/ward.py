"""Ward's clustering of a few hundred rows, cut where the cost of merging last jumps."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel
from fastknn.jit.scalars import float_to_bits

_MOST_CLUSTERS = 64
_CLEAR_JUMP = 3.0  # in the cost from one merger to the next
_ROW_BITS = 1023


def ward(columns: Floats) -> Floats:
    """For each cluster, in the order of their first rows: 1 for its rows, and 0 for the others."""
    size = columns.shape[1]
    pairs, costs = _merge(columns.copy())
    order = costs.argsort()
    highest = costs[order[::-1][: min(_MOST_CLUSTERS, size // 4) + 1]]
    jumps = highest[:-1] / (highest[1:] + 1e-300)
    clear = np.flatnonzero(jumps > _CLEAR_JUMP)
    count = 2 + int(clear[-1] if len(clear) else jumps[: len(jumps) // 2].argmax())
    return _members(pairs, order[: size - count])


@kernel
def _merge(centres: Floats) -> tuple[Integers, Floats]:
    """A row of both clusters of each merger, and its cost: twice the rise in the sum of squares.

    A chain of nearest neighbours ends in two clusters that are nearest to each other.
    """
    d, left = centres.shape
    pairs, costs = np.empty((left - 1, 2), np.int64), np.empty(left - 1)
    sizes, rows, squares = np.empty(left), np.empty(left, np.int64), np.empty(left)
    for i in range(left):
        sizes[i], rows[i] = 1.0, i
    chain, length = np.zeros(left + 1, np.int64), 0
    while left > 1:
        length = max(length, 1)
        a = chain[length - 1]
        b = _nearest(centres, sizes, a, left, squares)
        if length == 1 or squares[b] < squares[chain[length - 2]]:
            chain[length], length = b, length + 1
            continue
        b, length, left = chain[length - 2], length - 2, left - 1
        pairs[left - 1, 0], pairs[left - 1, 1], costs[left - 1] = rows[a], rows[b], 2 * squares[b]
        a, b = min(a, b), max(a, b)  # both go into a, and the last cluster takes the place of b
        for j in range(d):
            centres[j, a] += (centres[j, b] - centres[j, a]) * sizes[b] / (sizes[a] + sizes[b])
            centres[j, b] = centres[j, left]
        sizes[a] += sizes[b]
        sizes[b], rows[b] = sizes[left], rows[left]
        for link in range(max(length, 1)):
            chain[link] = b % left if chain[link] == left else chain[link]
    return pairs, costs


@inlined
def _nearest(centres: Floats, sizes: Floats, a: int, count: int, squares: Floats) -> int:
    """Fill `squares` with what each merger with cluster `a` would add, and find the least."""
    for i in range(count):
        squares[i] = 0.0
    for j in range(len(centres)):
        centre = centres[j, a]
        for i in range(count):
            squares[i] += (centres[j, i] - centre) ** 2
    squares[a], size, least = np.inf, sizes[a], 2**63 - 1
    for i in range(count):
        squares[i] *= size * sizes[i] / (size + sizes[i])
        least = min(least, float_to_bits(squares[i]) & ~_ROW_BITS | i)  # unlike floats, vectorised
    return least & _ROW_BITS


@kernel
def _members(pairs: Integers, made: Integers) -> Floats:
    size = len(pairs) + 1
    leaders = np.empty(size, np.int64)  # an earlier row of the same cluster, or the row itself
    for i in range(size):
        leaders[i] = i
    for merger in made:
        a, b = pairs[merger, 0], pairs[merger, 1]
        while leaders[a] != a or leaders[b] != b:
            a, b = leaders[a], leaders[b]
        leaders[max(a, b)] = min(a, b)
    members, labels, count = np.zeros((size - len(made), size)), np.empty(size, np.int64), 0
    for i in range(size):
        labels[i] = count if leaders[i] == i else labels[leaders[i]]
        members[labels[i], i], count = 1.0, count + (leaders[i] == i)
    return members
