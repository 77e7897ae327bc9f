"""Pick the engine that answers a job soonest, by trying a few walks. All give the same distances.

The break-even points were measured on samples of many shapes. None is sharp.
"""

from fastknn.jit.compiling import Floats, portable
from fastknn.jit.deferring import deferred
from fastknn.jit.parallel import parallel
from fastknn.search.frames import WIDEST
from fastknn.search.grid import BLOCK_LEVEL, CHILD, TWIG, Grid, points_of, twigs_of
from fastknn.search.jobs import ENDLESS, Job
from fastknn.search.lanes import search_lanes
from fastknn.search.metric import LARGEST, OTHER_SAMPLE, SQUARES, Metric
from fastknn.search.products import search_by_products
from fastknn.search.quantized import UNRESOLVED, answer_twig, new_room
from fastknn.search.sieve import answer_block, new_sieve
from fastknn.search.single import answer_range, search_singly

_WALKS_UP_TO = 5  # dimensions, in which walking the tree is always quickest
_SEEDS_ONLY = -1  # as the most visits
_MOST_TRIALS = 8
_SINGLE_TRIALS = 4
_LONGEST_LIST = 128  # beyond, inserting one value at a time costs more than merging them in bulk
_LANES_PER_VISIT = 12  # the work of a walk in the lanes, for each twig that a query would visit


@portable
def search_grids(grid: Grid, queries: Grid, metric: Metric, job: Job) -> Job:
    """Answer the queries in a grid, which may be the one that is searched."""
    if _has_choice(grid, metric):
        _search_by_trial(grid, queries, metric, job)
    else:
        walk_twigs(0, twigs_of(queries), grid, queries, metric, job, ENDLESS)
    return job


@parallel(grain=1)
def walk_twigs(
    start: int, stop: int, grid: Grid, queries: Grid, metric: Metric, job: Job, most_visits: int
) -> None:
    """Answer a range of twigs. A walk that needs more visits gives only bounds on the k-th."""
    cells = queries.links[CHILD, queries.cells :]
    if not is_quantized(metric, grid.points.shape[1], job.k):
        _walk_in_lanes(cells[start], cells[stop], grid, queries, metric, job, most_visits)
        return
    room = new_room(grid.points.shape[1], job)
    for twig in range(start, stop):
        visits = answer_twig(grid, queries, queries.cells + twig, metric, job, most_visits, room)
        job.work[cells[twig]] = visits
        if visits == UNRESOLVED:
            _walk_in_lanes(cells[twig], cells[twig + 1], grid, queries, metric, job, most_visits)


@portable
def is_quantized(metric: Metric, d: int, k: int) -> bool:
    """Whether a walk starts out in 16 bits, and so has little use for cells."""
    is_plain = metric.norm == LARGEST or metric.norm == SQUARES and d <= WIDEST
    return is_plain and not len(metric.period) and k <= _LONGEST_LIST


@deferred(like=None)
def _walk_in_lanes(
    first: int, end: int, grid: Grid, queries: Grid, metric: Metric, job: Job, most_visits: int
) -> None:
    """`walk_twigs` in float64, for a range of cells."""
    most_work = max(most_visits // TWIG * _LANES_PER_VISIT, 3 * (job.k + 2 * metric.theiler))
    # Outliers, which foil 16 bits, also blow up the window that eight lanes share.
    is_fallback = most_visits == ENDLESS and is_quantized(metric, grid.points.shape[1], job.k)
    if is_fallback:
        most_work = 1024 + 64 * (job.k + metric.theiler)
    search_lanes(first, end, grid, queries, metric, job, most_work)
    for cell in range(first, end):
        if is_fallback and job.work[cell] > most_work:
            _walk_singly(*points_of(queries, cell), grid, queries.points, metric, job)
    job.work[first] = job.work[first] * TWIG // _LANES_PER_VISIT


@deferred(like=None)
def _walk_singly(
    start: int, stop: int, grid: Grid, queries: Floats, metric: Metric, job: Job
) -> None:
    answer_range(start, stop, grid, queries, metric, job, ENDLESS)


@deferred(like=None)
def _search_by_trial(grid: Grid, queries: Grid, metric: Metric, job: Job) -> None:
    # The visits of a twig's queries that take as long as the other engine for this norm.
    if metric.norm == LARGEST:
        break_even = TWIG * (4 + 2.5 * job.k + max(job.k - _LONGEST_LIST, 0) * job.k / 72)
    else:
        break_even = grid.size * (0.8 if metric.theiler == OTHER_SAMPLE else 0.4) + 4 * TWIG * job.k
    twigs = twigs_of(queries)
    if _try_walks(grid, queries, metric, job, int(1.5 * break_even)) <= break_even:
        walk_twigs(0, twigs, grid, queries, metric, job, ENDLESS)
    elif metric.norm == SQUARES:
        search_by_products(grid, queries, metric.theiler, job)
    else:
        walk_twigs(0, twigs, grid, queries, metric, job, _SEEDS_ONLY)
        blocks = queries.levels[BLOCK_LEVEL + 1] - queries.levels[BLOCK_LEVEL]
        _sieve_blocks(0, blocks, grid, queries, metric, job)


@parallel(grain=1)
def _sieve_blocks(
    start: int, stop: int, grid: Grid, queries: Grid, metric: Metric, job: Job
) -> None:
    """Answer a range of blocks, for whose k-th distances the job holds bounds."""
    sieve = new_sieve(grid.points.shape[1], job)
    for block in range(queries.levels[BLOCK_LEVEL] + start, queries.levels[BLOCK_LEVEL] + stop):
        if not answer_block(grid, queries, block, metric.theiler, job, sieve):
            first, end = queries.links[CHILD, block], queries.links[CHILD, block + 1]
            walk_twigs(
                first - queries.cells, end - queries.cells, grid, queries, metric, job, ENDLESS
            )


@portable
def _try_walks(grid: Grid, queries: Grid, metric: Metric, job: Job, most_visits: int) -> float:
    """The mean visits of some twigs. They are few on curves and surfaces, in any dimension."""
    twigs, visits = twigs_of(queries), 0
    trials = min(1 + twigs // 64, _MOST_TRIALS)
    for trial in range(trials):
        twig = (2 * trial + 1) * twigs // (2 * trials)
        cell = queries.links[CHILD, queries.cells + twig]
        if is_quantized(metric, grid.points.shape[1], job.k):
            walk_twigs(twig, twig + 1, grid, queries, metric, job, most_visits)
        else:
            _walk_in_lanes(cell, cell + 1, grid, queries, metric, job, most_visits)
        visits += job.work[cell]
    return visits / trials


@portable
def search_if_sparse(grid: Grid, queries: Floats, metric: Metric, job: Job) -> bool:
    """Answer queries one by one, and say so, unless they would gain from going together."""
    m, done = len(queries), 0
    if job.k > _LONGEST_LIST or m * job.k > max(grid.size, 64 * job.k):  # they share neighbours
        return False
    if m > _SINGLE_TRIALS and _has_choice(grid, metric):
        # The other engines first read all the points, which only many queries make up for.
        done, cells = _SINGLE_TRIALS, grid.cells * (4 / m + 0.02) + 20 * job.k
        if not answer_range(0, done, grid, queries, metric, job, int(done * cells)):
            return False
    search_singly(done, m, grid, queries, metric, job)
    return True


@portable
def _has_choice(grid: Grid, metric: Metric) -> bool:
    plain = (metric.norm == LARGEST or metric.norm == SQUARES) and not len(metric.period)
    return plain and grid.points.shape[1] > _WALKS_UP_TO
