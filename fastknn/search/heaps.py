"""For a large k, each lane's ladder serves as a binary heap, as sifting would cost k steps a point.

The root is the last rung, so the k-th distance stands where it does in a sorted ladder.
"""

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.scalars import unsigned
from fastknn.jit.vectors import LANES


@inlined
def replace_root(
    ladder: Floats, labels: Integers, root: int, size: int, distance: float, label: int
) -> None:
    """Node i of the heap is at `root - i * LANES`, and has the children 2i + 1 and 2i + 2."""
    at, child = unsigned(root), 1
    while child < size:
        other = min(child + 1, size - 1)
        child += ladder[unsigned(root - other * LANES)] > ladder[unsigned(root - child * LANES)]
        below = unsigned(root - child * LANES)
        if ladder[below] <= distance:
            break
        ladder[at], labels[at] = ladder[below], labels[below]
        at, child = below, 2 * child + 1
    ladder[at], labels[at] = distance, label


@inlined
def sort_heap(ladder: Floats, labels: Integers, root: int, k: int) -> None:
    """Turn a heap into an ascending ladder."""
    for size in range(k - 1, 0, -1):
        last = root - size * LANES
        distance, label = ladder[last], labels[last]
        ladder[last], labels[last] = ladder[root], labels[root]
        replace_root(ladder, labels, root, size, distance, label)
    for rung in range(k // 2):
        low, high = root - (k - 1 - rung) * LANES, root - rung * LANES
        ladder[low], ladder[high] = ladder[high], ladder[low]
        labels[low], labels[high] = labels[high], labels[low]
