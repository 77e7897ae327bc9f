"""The one way from a call's variables to what the user gets: a number or an `Estimate`, or one of
either for each frame of a batch."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, mode
from typing import Any, NamedTuple

import numpy as np

from fastknn.api.estimate import Estimate, stack
from fastknn.api.pooling import Mean
from fastknn.api.running import Runner
from fastknn.api.sample import Sample
from fastknn.inputs.arguments import check_workers
from fastknn.inputs.data import Data
from fastknn.inputs.options import AUTO, METHODS, Options
from fastknn.inputs.tables import Table
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads
from fastknn.numerics.arrays import put_rows

_MOST_LISTED = 5
_LARGE_BIAS = 0.5  # nats
_LEAST_FOR_A_THREAD = 2500  # numbers in a frame; with fewer, most time is spent under the GIL


class Local(NamedTuple):
    """What a measure finds on one subsample, in nats."""

    values: Floats  # for each row; none, if the ties need a look first
    mean: float | None = None  # if it was summed in another order
    model: str = ""  # that the default chose
    variance: float = 0.0  # of the mean, beyond what the spread of the values shows
    bias: float = 0.0
    warning: str = ""


class Result(NamedTuple):
    """What a measure finds on one frame, in nats."""

    sample: Sample
    parts: list[Local]
    mean: Mean
    inflation: float = 1.0  # of the standard error, for noise that local values do not show
    other: Sample | None = None  # the second of two samples
    bias_direction: str = "high"  # of the error, where the rows resolve too little
    origin: tuple[Integers, int] | None = None  # the input rows that these are, and of how many

    @staticmethod
    def of(sample: Sample, parts: list[Local], inflation: float = 1.0) -> "Result":
        if parts[0].mean is None or sample.reading.strands:
            mean = sample.pooling.mean([part.values for part in parts])
        else:
            mean = Mean(parts[0].mean, parts[0].values, None)
        return Result(sample, parts, mean, inflation)

    @property
    def bias(self) -> float:
        is_named = self.sample.options.method != AUTO
        return math.nan if is_named else sum(part.bias for part in self.parts) / len(self.parts)

    def warnings(self) -> list[str]:
        """An estimator's warning counts if half of the subsamples give it, since one may err."""
        doubts = self.sample.doubts() + (self.other.doubts() if self.other else [])
        own = [part.warning for part in self.parts if part.warning]
        if 2 * len(own) >= len(self.parts):
            return [*doubts, own[0]]
        if self.bias > _LARGE_BIAS:
            doubts.append(
                "the sample has finer structure than this many rows can resolve: the estimate is "
                f"probably too {self.bias_direction}, by roughly {self.bias:.1f} nats "
                "(see Estimate.bias)"
            )
        return doubts

    def estimate(self) -> Estimate:
        sample, parts, mean, inflation, other, _, origin = self
        stderr = inflation * sample.pooling.standard_error(mean)
        extra = fmean(part.variance for part in parts)
        extra = max(extra, 0.0) if len(parts) > 1 else extra
        stderr = math.sqrt(max(stderr**2 + extra, stderr**2 / 3)) if extra else stderr
        method, model = METHODS[sample.options.method], mode(part.model for part in parts)
        notes = sample.notes("rows of x") + other.notes("rows of y") if other else sample.notes()
        local = mean.local
        if sample.rows is not None:
            local = put_rows(local, sample.rows, len(sample.data.tables[0].values))
        return Estimate(
            mean.value,
            stderr,
            put_rows(local, *origin) if origin else local,
            f"{method}: {model}" if model else method,
            mean.used,
            (*notes, *self.warnings()),
            self.bias,
        )


def report(
    measure: Callable[..., Result | list[Result]],
    samples: Sequence[Data],
    options: Options,
    workers: Any,
    full_output: bool,
    *,
    known: Floats | None = None,
) -> Any:
    """Apply a measure to one frame of each sample at a time, and give each warning once.

    `known` has the batch's values in nats where they have been found already, and NaN elsewhere.
    A measure that gives a list of results adds a last axis.
    """
    unit, workers, shape = options.unit, check_workers(workers), batch_shape(samples)

    def on_frame(frames: Sequence[Data]) -> tuple[Any, list[str]]:
        if isinstance(found := measure(*frames), Result):
            return converted(found), found.warnings()
        each, alerts = list(map(converted, found)), [w for one in found for w in one.warnings()]
        return stack(each, (len(each),)) if full_output else np.array(each), alerts

    def converted(result: Result) -> Any:
        if not full_output:
            return result.mean.value / unit
        nats = result.estimate()
        local = nats.local / unit
        stderr, bias = nats.stderr / abs(unit), nats.bias / abs(unit)
        value, name = nats.value / unit, options.unit_name
        return replace(nats, value=value, stderr=stderr, local=local, bias=bias, unit=name)

    if not shape:
        with threads(workers):
            outcome, alerts = on_frame(samples)
    else:
        outcome = np.full(shape, np.nan) if known is None else known.reshape(shape) / unit
        values, alerts = _each_frame(on_frame, samples, np.isnan(outcome), workers)
        if known is not None:
            outcome[np.isnan(outcome)] = values
        elif full_output:
            outcome = stack(values, shape)
        else:
            outcome = np.reshape(values, shape + np.shape(values[0]))
    for alert in list(dict.fromkeys(alerts))[:_MOST_LISTED]:
        warnings.warn(alert, stacklevel=3)
    return outcome


def _each_frame(
    on_frame: Callable[[Sequence[Data]], tuple[Any, list[str]]],
    samples: Sequence[Data],
    wanted: np.ndarray,
    workers: int | None,
) -> tuple[list[Any], list[str]]:
    """The values of the `wanted` frames, side by side on threads, and all their warnings."""
    places, rows = np.argwhere(wanted).tolist(), samples[0].tables[0].values.shape[-2]
    is_worth_threads = rows * len(samples[0].is_label) >= _LEAST_FOR_A_THREAD
    with Progress(len(places), "frames") as bar:
        found = Runner(bar, None, workers).map(
            lambda _, at: on_frame(_frames(samples, wanted.shape, tuple(at))),
            {},
            places,
            rows if is_worth_threads else None,
        )
    return [value for value, _ in found], [alert for _, own in found for alert in own]


def batch_shape(samples: Sequence[Data]) -> tuple[int, ...]:
    """The leading axes of all tables, which broadcast against each other."""
    batches = [
        t for data in samples for t in (*data.tables, data.weights) if t and t.values.ndim > 2
    ]
    try:
        return np.broadcast_shapes(*(t.values.shape[:-2] for t in batches)) if batches else ()
    except ValueError:
        shapes = ", ".join(f"{table.argument} is {table.values.shape}" for table in batches)
        raise ValueError(f"the batches do not match in their leading axes: {shapes}") from None


def broadcast(table: Table, shape: tuple[int, ...]) -> Table:
    values = table.values
    whole = shape + values.shape[-2:]
    return table if values.shape == whole else table._replace(values=np.broadcast_to(values, whole))


def listed(items: list[str]) -> str:
    """The first few, for a message."""
    more = f"; and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return "; ".join(items[:_MOST_LISTED]) + more


def _frames(samples: Sequence[Data], shape: tuple[int, ...], at: tuple[int, ...]) -> list[Data]:
    def frame(table: Table) -> Table:
        return table if table.values.ndim == 2 else broadcast(table, shape).frame(at)

    return [
        data._replace(
            tables=list(map(frame, data.tables)), weights=data.weights and frame(data.weights)
        )
        for data in samples
    ]
