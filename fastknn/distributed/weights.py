"""The steps of `rows.weights`, on a sample in blocks whose last column holds the weights."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastknn.distributed.blocks import Sample, survey_sample
from fastknn.distributed.tasks import Later, each, fetch, keep, later, shuffle
from fastknn.jit.compiling import Floats, Integers
from fastknn.rows.strands import MOST_STRANDS
from fastknn.rows.weights import (
    accept,
    acceptance_stream,
    lightest_reached,
    plan_draws,
    pooled_mean,
    pooled_totals,
    row_errors,
    weight_histogram,
)


def weighted_mean(
    sample: Sample, local_values: Callable[[Sample], list[Later]], seed: int
) -> tuple[float, float]:
    """The mean of the local values, and the sum of the squares of the rows' shares in its error.

    `local_values` gets a subsample with row numbers in its last column. It gives arrays of rows
    (number, value).
    """
    filled = [block for block, size in zip(sample.blocks, sample.sizes, strict=True) if size]
    firsts = np.array(sample.firsts)[sample.sizes > 0]
    extremes = np.array(fetch(each(_extremes, filled)))
    lightest, heaviest = extremes.min(), extremes.max()
    histogram = np.sum(fetch(each(_histogram, filled, heaviest=heaviest)), axis=0)
    cap, draws = plan_draws(histogram, lightest, heaviest, MOST_STRANDS)
    plan = {"cap": cap, "draws": draws, "stream": acceptance_stream(seed, 0)}
    places = list(zip(filled, firsts.tolist(), strict=True))

    found: list[Later] = []
    for draw in range(draws):
        blocks = [
            later(_accepted, block, first=first, draw=draw, **plan) for block, first in places
        ]
        found += keep(local_values(survey_sample(keep(blocks), sample.d)))
    at_home = shuffle(found, partial(_block_of, firsts), len(filled))
    pairs = zip(places, at_home, strict=True)
    pooled = keep(
        [later(_pooled, block, own, first=first, **plan) for (block, first), own in pairs]
    )
    least = lightest_reached(cap, draws)
    value, _, mass = pooled_mean(np.sum(fetch(each(_totals, pooled, least=least)), axis=0))
    return value, sum(fetch(each(_squares, pooled, least=least, value=value, mass=mass)))


def _extremes(block: Floats) -> tuple[float, float]:
    return block[:, -1].min(), block[:, -1].max()


def _histogram(block: Floats, heaviest: float) -> Floats:
    return weight_histogram(block[:, -1].copy(), heaviest)


def _accepted(block: Floats, first: int, draw: int, cap: float, draws: int, stream: int) -> Floats:
    rows = np.flatnonzero(accept(block[:, -1].copy(), cap, draws, stream + first)[draw])
    return np.column_stack([block[rows, :-1], first + rows])


def _block_of(firsts: Integers, numbered: Floats) -> Integers:
    return firsts.searchsorted(numbered[:, 0], "right") - 1


def _pooled(
    block: Floats, numbered: Floats, first: int, cap: float, draws: int, stream: int
) -> tuple[Floats, Floats]:
    """Each row's mean local value, or NaN if a subsample trimmed it or none had it; its weight."""
    weights, rows = block[:, -1].copy(), numbered[:, 0].astype(np.int64) - first
    times = accept(weights, cap, draws, stream + first).sum(axis=0)
    is_whole = (times > 0) & (np.bincount(rows, minlength=len(block)) == times)
    sums = np.bincount(rows, numbered[:, 1], len(block))
    return np.where(is_whole, sums / times.clip(1), np.nan), weights


def _totals(pooled: tuple[Floats, Floats], least: float) -> Floats:
    return pooled_totals(*pooled, least)


def _squares(pooled: tuple[Floats, Floats], least: float, value: float, mass: float) -> float:
    return float(np.square(row_errors(*pooled, least, value, mass)).sum())
