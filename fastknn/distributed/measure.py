"""The named entropy estimators, on a Dask array."""

from typing import Any

import dask.array as da
import numpy as np

from fastknn.api.estimate import Estimate, row_notes
from fastknn.api.named_entropy import rescaled
from fastknn.distributed.blocks import Sample, deviations, divide, read_sample, trim
from fastknn.distributed.search import Part, search_parts, settle
from fastknn.distributed.tasks import each, fetch, later
from fastknn.distributed.ties import refuse_ties, untie
from fastknn.estimators.classical.radii import some_radii_to_entropy
from fastknn.estimators.classical.weights import log_mean_counts
from fastknn.inputs import arguments
from fastknn.inputs.faults import ALL_TRIMMED, INSEPARABLE, Fault, raise_fault
from fastknn.inputs.options import RAISE, SPREAD, TRIMMED, Options, entropy_options
from fastknn.inputs.tables import as_table
from fastknn.jit.compiling import Floats
from fastknn.rows.ties import repeats_matter


def entropy(
    x: Any,
    *,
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
    method : {"clipped", "kl"}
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
    x = _as_rows(x)
    arguments.one_of(method, "method", ("clipped", "kl"))
    options = entropy_options(
        x.shape[1], k, method, p, bounds, period, rescale, base, ties, nan_policy, None, rng
    )
    omit = options.omit
    unit = options.unit

    sample, table, missing = read_sample(x, options, omit)
    n, spread, wary = sample.n, list[int](), options.ties == SPREAD
    if options.ties == RAISE:
        refuse_ties(sample, table)
    # As on one machine, the sample is tried as it is before any column is sorted.
    value, stderr, used = _estimate(sample, n, options, wary)
    if wary and value == -np.inf:
        sample, spread = untie(sample, options, table)
        value, stderr, used = _estimate(sample, n, options, False)
    if not used or wary and value == -np.inf:
        raise_fault(Fault(INSEPARABLE if used else ALL_TRIMMED, 0, 0.0), table)
    if not full_output:
        return value / unit
    notes = row_notes(missing, n - sample.n)
    notes += [f"spread the ties in {table._replace(argument='x').describe(j)}" for j in spread]
    return Estimate(value / unit, stderr / abs(unit), np.empty(0), method, used, tuple(notes))


def _as_rows(x: Any) -> Any:
    if not isinstance(x, da.Array):
        raise TypeError(
            f"x must be a Dask array, not a {type(x).__name__}: use dask.array.from_array, "
            "or a Dask data frame's to_dask_array"
        )
    if x.ndim not in (1, 2) or x.ndim == 2 and not x.shape[1] > 0:
        raise ValueError(f"x must have the shape (n,) or (n, d) with d known, not {x.shape}")
    as_table(np.zeros(1, x.dtype), "x")  # refuses text and the like before any work
    return x[:, None] if x.ndim == 1 else x


def _estimate(sample: Sample, rows: int, options: Options, wary: bool) -> tuple[float, float, int]:
    """The value, its standard error and the rows used; -inf if `wary` and the sample looks tied.

    `rows` counts every copy.
    """
    log_scale = 0.0
    if options.rescale:
        scales = deviations(sample, options.period)
        sample, (options, log_scale) = divide(sample, scales), rescaled(options, scales)
    parts, outlines = search_parts(sample, options)
    if wary and repeats_matter(sum(outline.repeats for outline in outlines), sample.n):
        return -np.inf, np.nan, rows
    box, mean_count = np.array([sample.low, sample.high]), rows / sample.n
    if options.support == TRIMMED:
        sample = trim(sample, box, options.period)
        if sample.n <= options.k:
            return np.nan, np.nan, 0
        parts, outlines = search_parts(sample, options)
    local = each(
        _local_values,
        settle(parts, outlines, options),
        n=sample.n,
        mean_count=mean_count,
        options=options,
        box=box,
        offset=log_scale,
    )
    totals = later(sum, each(_totals, local))
    (total, used), squares = fetch((totals, [later(_squares, part, totals) for part in local]))
    stderr = np.sqrt(sum(squares) / (used * (used - 1))) if used > 1 else np.nan
    return float(total / used), float(stderr), int(used)


def _local_values(
    part: Part, n: int, mean_count: float, options: Options, box: Floats, offset: float
) -> tuple[Floats, Floats]:
    """Those of a part, and how many rows each stands for."""
    local, counts = part.radii.copy(), part.counts
    some_radii_to_entropy(local, part.points, n, box, options, offset)
    if len(counts):
        among = part.neighbor_counts.astype(np.int64)
        neighbors = np.arange(among.size).reshape(among.shape)
        local -= log_mean_counts(counts.astype(np.int64), neighbors, among.ravel(), mean_count)
    return local, counts if len(counts) else np.ones(len(local))


def _totals(local: tuple[Floats, Floats]) -> Floats:
    values, counts = local
    return np.array([(values * counts).sum(), counts.sum()])


def _squares(local: tuple[Floats, Floats], totals: Floats) -> float:
    """Copies of a row vary together."""
    values, counts = local
    with np.errstate(invalid="ignore"):  # ties='keep' may give -inf
        return float(np.square(counts * (values - totals[0] / totals[1])).sum())
