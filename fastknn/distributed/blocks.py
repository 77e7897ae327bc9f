"""A Dask array as checked float64 blocks of rows, and what is known of them as a whole."""

from typing import Any, NamedTuple

import numpy as np

from fastknn.api.named_entropy import check
from fastknn.distributed.tasks import Later, each, fetch, later
from fastknn.inputs.faults import INFINITE, MISSING, TOO_FEW_ROWS, Fault, no_fault, raise_fault
from fastknn.inputs.options import KEEP, Options
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics import arrays

_ITEMS_PER_PART = 2**23
_PARTS_FOR_SPEED = 16  # more are made only to keep them small


class Sample(NamedTuple):
    """With `weighted`, the rows are distinct, and a last column counts the copies of each."""

    blocks: list[Later]
    weighted: bool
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
    def parts(self) -> int:
        """Into how many pieces to deal it: a power of two."""
        wanted = max(min(len(self.blocks), _PARTS_FOR_SPEED), self.n * self.d // _ITEMS_PER_PART, 2)
        return 1 << (wanted - 1).bit_length()


class _Survey(NamedTuple):
    given: int
    size: int
    fault: Fault
    limits: Floats  # two rows, or none if the block is empty
    pilot: Floats


def read_sample(x: Any, options: Options, omit: bool) -> tuple[Sample, Table, int]:
    """The sample, a stand-in for it that words errors, and the number of rows left out."""
    raw = x.rechunk({1: -1}).to_delayed().ravel()
    surveys = fetch(
        [later(_check, b, seed=i, options=options, omit=omit) for i, b in enumerate(raw)]
    )
    n = sum(survey.size for survey in surveys)
    missing = sum(survey.given for survey in surveys) - n
    table = Table(np.broadcast_to(0.0, (n, x.shape[1])), "x")
    table = table.without_missing(table.values) if missing else table
    if n <= options.k:
        raise_fault(Fault(TOO_FEW_ROWS, 0, options.k + 1), table)
    first_row = 0
    for _, size, fault, _, _ in surveys:
        in_a_row = fault.code in (MISSING, INFINITE)
        raise_fault(fault._replace(value=fault.value + first_row) if in_a_row else fault, table)
        first_row += size
    blocks = each(arrays.wrap, each(_as_floats, raw, omit=omit), period=options.period)
    return _combine(blocks, surveys, False), table, missing


def survey_sample(blocks: list[Later], d: int, weighted: bool) -> Sample:
    """The sample that checked blocks make up."""
    surveys = [later(_survey, block, d=d, seed=i) for i, block in enumerate(blocks)]
    return _combine(blocks, fetch(surveys), weighted)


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
    with_counts = np.append(scales, [1.0] * sample.weighted)
    return sample._replace(
        blocks=each(arrays.divide_columns, sample.blocks, scales=with_counts),
        low=sample.low / scales,
        high=sample.high / scales,
        pilot=sample.pilot / scales,
    )


def trim(sample: Sample, box: Floats, period: Floats) -> Sample:
    """Without the rows on the surface of its box. Its limits and its pilot still serve."""
    blocks = each(_inside, sample.blocks, box=box, period=period)
    return sample._replace(blocks=blocks, sizes=np.array(fetch(each(len, blocks))))


def _inside(block: Floats, box: Floats, period: Floats) -> Floats:
    return block[arrays.rows_inside(block, box, period)]


def _as_floats(block: Any, omit: bool) -> Floats:
    x = as_table(block, "x").values if len(block) else np.empty(block.shape)
    return arrays.take_rows(x, arrays.complete_rows(x)) if omit else x


def _check(block: Any, seed: int, options: Options, omit: bool) -> _Survey:
    x = _as_floats(block, omit)
    fault = check(x, options._replace(k=0, ties=KEEP)) if len(x) else no_fault()
    survey = _survey(arrays.wrap(x, options.period), x.shape[1], seed)
    return survey._replace(given=len(block), fault=fault)


def _survey(block: Floats, d: int, seed: int) -> _Survey:
    n = len(block)
    limits = np.array(arrays.ranges(block)) if n else block
    # Enough for some hundreds a part, and never more than a small share.
    drawn = np.random.default_rng(seed).choice(n, min(512 + n // 4096, (n + 31) // 32))
    return _Survey(n, n, no_fault(), limits[:, :d], block[drawn, :d])


def _combine(blocks: list[Later], surveys: list[_Survey], weighted: bool) -> Sample:
    limits = np.concatenate([survey.limits for survey in surveys])
    return Sample(
        blocks,
        weighted,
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
