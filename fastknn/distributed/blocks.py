"""A Dask array as checked float64 blocks of rows, and what is known of them as a whole."""

from typing import Any, NamedTuple

import numpy as np

from fastknn.distributed.tasks import Later, each, fetch, later
from fastknn.inputs.data import check_weights
from fastknn.inputs.faults import INFINITE, MISSING, TOO_FEW_ROWS, Fault, no_fault, raise_fault
from fastknn.inputs.options import KEEP, Options
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics import arrays
from fastknn.rows.selection import check, select_rows

_ITEMS_PER_PART = 2**23
_PARTS_FOR_SPEED = 16  # more are made only to keep them small


class Sample(NamedTuple):
    """Its blocks may have one more column than `d`, for weights or row numbers."""

    blocks: list[Later]
    sizes: Integers
    low: Floats
    high: Floats
    pilot: Floats  # a few rows drawn at random, to plan the partitions by
    stands_for: Floats  # how many rows each of those represents

    @property
    def n(self) -> int:
        return int(self.sizes.sum())

    @property
    def d(self) -> int:
        return len(self.low)

    @property
    def firsts(self) -> list[int]:
        """The number of each block's first row."""
        return (self.sizes.cumsum() - self.sizes).tolist()

    @property
    def parts(self) -> int:
        """Into how many pieces to deal it: a power of two."""
        wanted = max(min(len(self.blocks), _PARTS_FOR_SPEED), self.n * self.d // _ITEMS_PER_PART, 2)
        return 1 << (wanted - 1).bit_length()


class _Survey(NamedTuple):
    missing: int  # rows that were left out
    unweighted: int
    size: int
    fault: Fault
    limits: Floats  # two rows, or none if the block is empty
    pilot: Floats


def read_sample(x: Any, d: int, options: Options) -> tuple[Sample, Table, int, int]:
    """The sample; a stand-in that words its errors; how many rows were missing, and of weight 0.

    A column of `x` after the first d holds weights. Angles are not wrapped yet.
    """
    raw = x.rechunk({1: -1}).to_delayed().ravel()
    surveys = fetch([later(_check, b, d=d, seed=i, options=options) for i, b in enumerate(raw)])
    missing, unweighted, n = (sum(survey[field] for survey in surveys) for field in range(3))
    table = Table(
        np.broadcast_to(0.0, (n, d)), "x (without its missing values)" if missing else "x"
    )
    if unweighted and not n + missing:
        check_weights(np.zeros((1, 1)), "weights")
    if n <= options.k:
        raise_fault(Fault(TOO_FEW_ROWS, 0, options.k + 1), table)
    first_row = 0
    for _, _, size, fault, _, _ in surveys:
        in_a_row = fault.code in (MISSING, INFINITE)
        raise_fault(fault._replace(value=fault.value + first_row) if in_a_row else fault, table)
        first_row += size
    sample = _combine(each(_selected, raw, d=d, omit=options.omit), surveys)
    return sample, table, missing, unweighted


def wrapped(sample: Sample, period: Floats) -> Sample:
    if not len(period):
        return sample
    return survey_sample(each(_wrapped, sample.blocks, period=period), sample.d)


def survey_sample(blocks: list[Later], d: int) -> Sample:
    """The sample that checked blocks make up."""
    surveys = [later(_survey, block, d=d, seed=i) for i, block in enumerate(blocks)]
    return _combine(blocks, fetch(surveys))


def deviations(sample: Sample, period: Floats) -> Floats:
    """`arrays.deviations` of all the blocks together, in two passes."""
    varies = sample.low < sample.high
    turns = varies & (period < np.inf) if len(period) else np.zeros(sample.d, bool)
    width = np.where(turns, period if len(period) else 0, sample.high - sample.low).clip(1e-308)
    frame = {"origin": sample.low, "width": width, "turns": turns}
    total = sum(fetch(each(_sum_positions, sample.blocks, **frame)))
    mean = np.where(turns, np.angle(total) / (2 * np.pi), total.real / sample.n)
    squares = sum(fetch(each(_sum_squares, sample.blocks, mean=mean, **frame)))
    return np.where(varies, width * np.sqrt(squares / sample.n), 1.0)


def divide(sample: Sample, scales: Floats) -> Sample:
    return sample._replace(
        blocks=each(_divided, sample.blocks, scales=scales),
        low=sample.low / scales,
        high=sample.high / scales,
        pilot=sample.pilot / scales,
    )


def trim(sample: Sample, box: Floats, period: Floats) -> Sample:
    """Without the rows on the surface of its box. Its limits and its pilot still serve."""
    blocks = each(_inside, sample.blocks, box=box, period=period)
    return sample._replace(blocks=blocks, sizes=np.array(fetch(each(len, blocks))))


def part_by_values(d: int, count: int, block: Floats) -> Integers:
    """For each row, one of `count` parts: by a hash of d values, so that copies of a row meet."""
    hashes = np.zeros(len(block), np.uint64)
    for bits in (block[:, :d] + 0.0).view(np.uint64).T:  # −0.0 becomes 0.0
        hashes = (hashes ^ bits ^ bits >> 32) * np.uint64(0x9E37_79B9_7F4A_7C15)
    return (hashes >> 32) % count


def _inside(block: Floats, box: Floats, period: Floats) -> Floats:
    return block[arrays.rows_inside(block, box, period)]


def _divided(block: Floats, scales: Floats) -> Floats:
    return arrays.divide_columns(block, np.append(scales, np.ones(block.shape[1] - len(scales))))


def _wrapped(block: Floats, period: Floats) -> Floats:
    return arrays.wrap(block, np.append(period, np.full(block.shape[1] - len(period), np.inf)))


def _selected(block: Any, d: int, omit: bool) -> Floats:
    x = as_table(block, "x").values if len(block) else np.empty(block.shape)
    return select_rows(x, x[:, d:].flatten(), omit)[0]


def _check(block: Any, d: int, seed: int, options: Options) -> _Survey:
    weights = np.asarray(block[:, d:], np.float64)
    if weights.size:
        check_weights(np.r_[weights, [[1.0]]], "a chunk of weights")  # a chunk may be all zero
    x, unweighted = _selected(block, d, options.omit), int(np.sum(weights == 0))
    rows = np.ascontiguousarray(x[:, :d])
    fault = check(rows, options._replace(k=0, ties=KEEP)) if len(x) else no_fault()
    missing = len(block) - len(x) - unweighted
    return _survey(x, d, seed)._replace(missing=missing, unweighted=unweighted, fault=fault)


def _survey(block: Floats, d: int, seed: int) -> _Survey:
    n = len(block)
    limits = np.array(arrays.ranges(block)) if n else block
    # Enough for some hundreds a part, and never more than a small share.
    drawn = np.random.default_rng(seed).choice(n, min(512 + n // 4096, (n + 31) // 32))
    return _Survey(0, 0, n, no_fault(), limits[:, :d], block[drawn, :d])


def _combine(blocks: list[Later], surveys: list[_Survey]) -> Sample:
    limits = np.concatenate([survey.limits for survey in surveys])
    return Sample(
        blocks,
        np.array([survey.size for survey in surveys]),
        limits.min(axis=0),
        limits.max(axis=0),
        np.concatenate([survey.pilot for survey in surveys]),
        np.concatenate([np.full(len(s.pilot), s.size) / len(s.pilot) for s in surveys]),
    )


def _sum_positions(block: Floats, origin: Floats, width: Floats, turns: Any) -> Any:
    """For each column; as points on the unit circle, where it is periodic."""
    steps = ((block[:, j] - origin[j]) / width[j] for j in range(len(origin)))
    pairs = zip(steps, turns, strict=True)
    return np.array([(np.exp(2j * np.pi * step) if turn else step).sum() for step, turn in pairs])


def _sum_squares(block: Floats, mean: Floats, origin: Floats, width: Floats, turns: Any) -> Floats:
    steps = ((block[:, j] - origin[j]) / width[j] - mean[j] for j in range(len(origin)))
    pairs = zip(steps, turns, strict=True)
    return np.array([np.square(step - turn * np.rint(step)).sum() for step, turn in pairs])
