"""Entropy of a Dask array."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from fastknn.api.estimate import Estimate
from fastknn.api.sample import row_notes, spread_note
from fastknn.distributed.blocks import Sample, deviations, divide, read_sample, trim, wrapped
from fastknn.distributed.fast import fast_local_values
from fastknn.distributed.search import Part, search_parts, settle
from fastknn.distributed.tasks import Later, each, fetch, later
from fastknn.distributed.ties import refuse_ties, untie
from fastknn.distributed.weights import weighted_mean
from fastknn.estimators.classical.entropy import rescaled
from fastknn.estimators.classical.radii import some_radii_to_entropy
from fastknn.inputs import arguments
from fastknn.inputs.faults import ALL_TRIMMED, INSEPARABLE, TOO_FEW_DRAWS, Fault, raise_fault
from fastknn.inputs.options import FAST, RAISE, SPREAD, TRIMMED, Options, entropy_options
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats
from fastknn.rows.diagnosis import repeats_matter


def entropy(
    x: Any,
    *,
    weights: Any = None,
    k: int = 4,
    method: str = "clipped",
    p: float = np.inf,
    bounds: Any = None,
    period: Any = None,
    rescale: bool | None = None,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    full_output: bool = False,
) -> Any:
    """Estimate differential entropy on the current Dask scheduler, as `fastknn.entropy` would.

    The rows are dealt into boxes of about equal counts. Each box is searched alone, and only the
    rows whose neighbours may lie across a border are put to other boxes. The options that are not
    listed here are those of `fastknn.entropy`.

    Parameters
    ----------
    x : dask.array.Array, shape (n,) or (n, d)
        Rows are samples. The lengths of its chunks may be unknown. It is read more than once, so
        persist it if it is costly to compute.
    weights : dask.array.Array, shape (n,), optional
    method : {"clipped", "kl", "fast"}
        ``"fast"`` is the most accurate. It deals the rows at random into parts of 256 MB, and
        averages their estimates.
    full_output : bool
        Return an `Estimate`. Its `local` is empty, as it would be as long as the sample.

    Returns
    -------
    float or Estimate

    Examples
    --------
    >>> x = da.random.default_rng(0).random((100_000, 2), chunks=(25_000, 2))
    >>> round(entropy(4 * x, base=2), 1)
    4.0
    """
    x = _as_rows(x, "x")
    arguments.one_of(method, "method", ("clipped", "kl", "fast"))
    d, weighted = x.shape[1], weights is not None
    options = entropy_options(
        d, k, method, p, bounds, period, rescale, base, ties, nan_policy, 1, rng
    )
    if weighted:
        weights = _as_rows(weights, "weights")
        if weights.shape[1] > 1 or abs(weights.shape[0] - x.shape[0]) > 0:  # either may be unknown
            raise ValueError(
                f"weights must be one number for each row, not of shape {weights.shape}"
            )
        x = da.concatenate([x, weights], axis=1, allow_unknown_chunksizes=True)

    sample, table, missing, unweighted = read_sample(x, d, options)
    n, spread, value = sample.n, list[int](), -np.inf
    if options.ties == RAISE:
        refuse_ties(sample, table)
    # As on one machine, the sample is tried as it is before any column is sorted.
    if options.ties != SPREAD or not weighted:
        value, squares, used = _estimate(sample, weighted, options, table, options.ties == SPREAD)
    if options.ties == SPREAD and value == -np.inf:
        sample, spread = untie(sample, weighted, options, table)
        value, squares, used = _estimate(sample, weighted or sample.n < n, options, table, False)
        if value == -np.inf:
            raise_fault(Fault(INSEPARABLE, 0, 0.0), table)
    if not full_output:
        return value / options.unit
    used += n - sample.n
    stderr = math.sqrt(squares * used / (used - 1)) / abs(options.unit)
    notes = row_notes(missing, unweighted, n - sample.n)
    notes += [spread_note(table._replace(argument="x").describe(j)) for j in spread]
    value, unit = value / options.unit, options.unit_name
    return Estimate(value, stderr, np.empty(0), method, used, tuple(notes), unit=unit)


def _as_rows(x: Any, name: str) -> Any:
    if not isinstance(x, da.Array):
        raise TypeError(
            f"{name} must be a Dask array, not a {type(x).__name__}: use dask.array.from_array, "
            "or a Dask data frame's to_dask_array"
        )
    if x.ndim not in (1, 2) or x.ndim == 2 and not x.shape[1] > 0:
        raise ValueError(f"{name} must have the shape (n,) or (n, d) with d known, not {x.shape}")
    as_table(np.zeros(1, x.dtype), name)  # refuses text and the like before any work
    return x[:, None] if x.ndim == 1 else x


def _estimate(
    sample: Sample, weighted: bool, options: Options, table: Table, detect_ties: bool
) -> tuple[float, float, int]:
    """The value, the sum of the squares of the rows' shares in its error, and the rows used.

    With `detect_ties`, the value is -inf if the sample looks tied.
    """
    sample = wrapped(sample, options.period)
    if weighted:
        local_values = partial(_local_values, options=options, table=table, detect_ties=False)
        return *weighted_mean(sample, local_values, options.seed), sample.n
    if not (local := _local_values(sample, options, table, detect_ties)):
        return -np.inf, np.nan, 0
    totals = later(sum, each(_totals, local))
    (total, used), squares = fetch((totals, [later(_squares, part, totals) for part in local]))
    return float(total / used), sum(squares), int(used)


def _local_values(sample: Sample, options: Options, table: Table, detect_ties: bool) -> list[Later]:
    """For each part, rows of any row number and a local value. None, if ties were detected."""
    if sample.n <= options.k:
        raise_fault(Fault(TOO_FEW_DRAWS, 0, sample.n), table)
    if options.method == FAST:
        return fast_local_values(sample, options, detect_ties)
    log_scale = 0.0
    if options.rescale:
        scales = deviations(sample, options.period)
        sample, (options, log_scale) = divide(sample, scales), rescaled(options, scales)
    parts, outlines = search_parts(sample, options)
    if detect_ties and repeats_matter(sum(outline.repeats for outline in outlines), sample.n):
        return []
    box = np.array([sample.low, sample.high])
    if options.support == TRIMMED:
        sample = trim(sample, box, options.period)
        if sample.n <= options.k:
            raise_fault(Fault(ALL_TRIMMED, 0, 0.0), table)
        parts, outlines = search_parts(sample, options)
    settled = settle(parts, outlines, options)
    return each(_entropies, settled, n=sample.n, options=options, box=box, offset=log_scale)


def _entropies(part: Part, n: int, options: Options, box: Floats, offset: float) -> Floats:
    local = part.radii.copy()
    some_radii_to_entropy(local, part.points, n, box, options, offset)
    return np.column_stack([part.numbers, local] if len(part.numbers) else [local])


def _totals(local: Floats) -> Floats:
    return np.array([local.sum(), len(local)])


def _squares(local: Floats, totals: Floats) -> float:
    with np.errstate(invalid="ignore"):  # ties='keep' may give -inf
        return float(np.square((local - totals[0] / totals[1]) / totals[1]).sum())
