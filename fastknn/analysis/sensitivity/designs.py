"""Detect sampling designs whose rows are not independent: Saltelli, eFAST and replicates."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.rows.grouping import Copies

_LEAST_BLOCKS = 30  # also of a column's values: fewer are the levels of a factor
_MOST_REPLICATES = 10  # more would cost time, and the error that is left is that of the points
_BY_CHANCE = 0.01  # the share of blocks that chance ties may merge
_LEAST_TURNS = 8  # of the input that a curve sweeps fastest


def saltelli_rows(inputs: Floats) -> Integers | None:
    """If the rows come in blocks that mix two draws, as in Saltelli's design: some that share none.

    Neighbours would take the shared values for information.
    """
    rows = _from_consecutive_blocks(inputs)
    return _from_scattered_blocks(inputs) if rows is None else rows


def replicate_rows(points: Copies) -> list[Integers]:
    """For runs that repeat their inputs: samples that each hold another run of every point."""
    members, starts = points.groups.argsort(kind="stable"), points.counts.cumsum() - points.counts
    turns = range(min(points.counts.max(), _MOST_REPLICATES))
    return [members[starts + turn % points.counts] for turn in turns]


def is_fast_design(inputs: Floats) -> bool:
    """Whether there is a curve for each input, along which all inputs rise and fall regularly.

    That is the extended Fourier amplitude sensitivity test (Saltelli et al. 1999).
    """
    n, m = inputs.shape
    if n % m or m < 2:
        return False
    for curve in np.split(inputs, m):
        rises = np.diff(curve, axis=0) > 0
        sweeps = [np.diff(np.flatnonzero(np.diff(column))) for column in rises.T]
        if max(map(len, sweeps)) < _LEAST_TURNS:
            return False
        if any(len(rows) and (rows.min() < 2 or np.ptp(rows) > 2) for rows in sweeps):
            return False
    return True


def _from_consecutive_blocks(inputs: Floats) -> Integers | None:
    """This holds even where values cannot tell, since an unscrambled sequence repeats them."""
    n, m = inputs.shape
    for size in range(4, min(2 * m + 2, n // _LEAST_BLOCKS) + 1):
        blocks = inputs[: n // size * size].reshape(-1, size, m)
        first, last = blocks[:, :1], blocks[:, -1:]
        if ((blocks == first) | (blocks == last)).all() and np.mean(first != last) > 0.5:
            drawn = sum(len(np.unique(column)) >= _LEAST_BLOCKS for column in first[:, 0].T)
            # Plain replicates also equal the first or the last row of a block, but in every input.
            is_mixed = (blocks != first).any(axis=2) & (blocks != last).any(axis=2)
            if drawn >= 2 and is_mixed.mean() > 0.25:
                return _opposite_rows(blocks)
    return None


def _opposite_rows(blocks: Floats) -> Integers:
    """Two rows of each block that share nothing. Varying the choice blurs a Sobol lattice."""
    is_first = (blocks == blocks[:, :1]).all(axis=0)  # by place in the block, and column
    is_first = is_first[:, ~is_first[-1]]
    choices = np.argwhere(np.triu((is_first[:, None] != is_first).all(axis=2)))
    chosen = np.random.default_rng(0).choice(choices, len(blocks))
    return (blocks.shape[1] * np.arange(len(blocks))[:, None] + chosen).reshape(-1)


def _from_scattered_blocks(inputs: Floats) -> Integers | None:
    """A block is a set of rows that are linked by shared values. It has two in each column."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

    n, codes = len(inputs), [np.unique(column, return_inverse=True)[1] for column in inputs.T]
    codes = [column for column in codes if column.max() >= _LEAST_BLOCKS]
    if len(codes) < 2 or 2 * max(column.max() for column in codes) > n:
        return None
    firsts = np.concatenate([np.unique(column, return_index=True)[1][column] for column in codes])
    links = coo_array((np.ones(len(firsts)), (np.tile(np.arange(n), len(codes)), firsts)), (n, n))
    count, block = csgraph.connected_components(links, directed=False)
    draws = np.array([np.bincount(block[np.unique(first)]) for first in firsts.reshape(-1, n)])
    if count < _LEAST_BLOCKS or np.mean(draws > 2) > _BY_CHANCE or np.mean(draws == 2) < 0.5:
        return None
    return _first_users(np.array(codes))


@kernel
def _first_users(codes: Integers) -> Integers:
    """Take each row none of whose (m, n) codes has been taken before."""
    m, n = codes.shape
    used, rows, count = np.zeros((m, n), np.bool_), np.empty(n, np.int64), 0
    for i in range(n):
        is_fresh = True
        for j in range(m):
            is_fresh &= not used[j, codes[j, i]]
        if is_fresh:
            for j in range(m):
                used[j, codes[j, i]] = True
            rows[count] = i
            count += 1
    return rows[:count]
