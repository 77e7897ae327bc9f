"""From k-th neighbour distances to local entropies, by the method that the options name."""

import numpy as np

from fastknn.estimators.classical.clipped import Support, radii_to_clipped
from fastknn.estimators.classical.kl import radii_to_kl
from fastknn.inputs.options import KL, KNOWN, WIDENED, Options
from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.search.grid import Grid, extent, root_of


@portable
def radii_to_entropy(radii: Floats, index: Grid, options: Options, offset: float) -> None:
    some_radii_to_entropy(radii, index.points, index.size, box_of(index), options, offset)


@portable
def some_radii_to_entropy(
    radii: Floats, points: Floats, n: int, box: Floats, options: Options, offset: float
) -> None:
    """For some of the n points whose low and high corner are the rows of `box`, in place."""
    if options.method == KL and not len(options.period):
        radii_to_kl(radii, n, points.shape[1], options.k, options.p, offset)
    else:
        radii_to_clipped(radii, points, n, options.k, _support(box, n, options), offset)


@kernel
def box_of(index: Grid) -> Floats:
    box = np.empty((2, index.points.shape[1]))
    for axis in range(index.points.shape[1]):
        box[0, axis], box[1, axis] = index.points[0, 0], index.points[index.size - 1, 0]
        if index.cells:
            box[0, axis], box[1, axis] = extent(index, root_of(index), axis)
    return box


@kernel
def _support(box: Floats, n: int, options: Options) -> Support:
    d = box.shape[1]
    low, high, widest = np.empty(d), np.empty(d), np.empty(d)
    for axis in range(d):
        widest[axis] = options.period[axis] if len(options.period) else np.inf
        low[axis], high[axis] = options.low[axis], options.high[axis]
        if widest[axis] == np.inf and options.method != KL and options.support != KNOWN:
            least, most = box[0, axis], box[1, axis]
            # The expected gap between a uniform sample's extremes and the ends of its support.
            margin = (most - least) / (n - 1) if options.support == WIDENED else 0.0
            low[axis], high[axis] = least - margin, most + margin
    return Support(low, high, widest)
