"""The first `candidates` of a twig of queries: all the points of its home, or of a few twigs."""

from fastknn.jit.compiling import Integers, inlined
from fastknn.jit.memory import load, load_half, store
from fastknn.jit.scalars import keep_rolled, unsigned
from fastknn.jit.shorts import LONGEST_SHORT, SHORTS, Shorts, as_shorts, load_each_short
from fastknn.jit.vectors import HALF, LANES, where
from fastknn.search.candidates import Candidates, row_at, strike
from fastknn.search.frames import CODES, Frame, add_to_keys, encode_twig, first_keys
from fastknn.search.grid import BEGIN, BLOCK_LEVEL, CHILD, END, PARENT, TWIG, Grid, root_of


@inlined
def surroundings(grid: Grid, home: int, wanted: int) -> tuple[int, tuple[int, int]]:
    """A node over the home twig with more than the `wanted` points, and its twigs for seeds."""
    around, span = home, 1
    while around != root_of(grid) and _size(grid, around, around + 1) <= wanted:
        around = grid.links[PARENT, around]
    first, end = around, around + 1
    while first >= grid.levels[BLOCK_LEVEL]:
        first, end = grid.links[CHILD, first], grid.links[CHILD, end]
    while span * TWIG < wanted:
        span *= 2
    start = first + (home - first & -span)
    stop = min(start + span, end)
    is_short = _size(grid, start, stop) <= 2 * wanted // 3
    return around, (max(start - span, first) if is_short else start, stop)


@inlined
def _size(grid: Grid, start: int, stop: int) -> int:
    """The points under a range of nodes."""
    return grid.links[END, stop - 1] - grid.links[BEGIN, start]


@inlined
def sow_seeds(
    grid: Grid,
    twigs: tuple[int, int],
    frame: Frame,
    norm: int,
    columns: Shorts,
    codes: Shorts,
    found: Candidates,
) -> None:
    """A row of keys for every point of a range of twigs. The queries' codes are `columns`."""
    row = 0
    for twig in range(*twigs):
        encode_twig(grid, twig, frame, codes, 0)
        size = _size(grid, twig, twig + 1)
        for half in range(2):
            keep_rolled()
            for point in range(0, size, HALF):
                keep_rolled()
                own = load(columns, half * LANES)
                keys = first_keys(norm, own - load_each_short(codes, point))
                for axis in range(1, len(frame.centre)):
                    keep_rolled()
                    own = load(columns, axis * CODES + half * LANES)
                    steps = own - load_each_short(codes, axis * TWIG + point)
                    keys = add_to_keys(norm, keys, steps)
                store(found.keys, row_at(found, half, row + point), keys)
        row += size


@inlined
def strike_seeds(
    grid: Grid,
    first: int,
    end: int,
    seeds: tuple[int, int],
    theiler: int,
    found: Candidates,
    times: Integers,
) -> None:
    """Put each query itself, or its Theiler window, out of its reach. `times` is scratch."""
    for lane in range(0 if theiler else end - first):
        keep_rolled()
        strike(found, first + lane - seeds[0], lane)
    for half in range(2 if theiler else 0):
        for lane in range(0, SHORTS, LANES):
            store(times, lane, load(grid.rows, min(first + half * SHORTS + lane, end)))
        for row in range(seeds[1]):
            keep_rolled()
            apart, at = (
                load_half(times, 0) - grid.rows[unsigned(seeds[0] + row)],
                row_at(found, half, row),
            )
            is_far = as_shorts(where((apart < -theiler) | (theiler < apart), -1, 0)) < 0
            store(found.keys, at, where(is_far, load(found.keys, at), LONGEST_SHORT))
