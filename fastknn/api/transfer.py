"""Transfer entropy: conditional information between delayed copies of time series."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

from numpy.typing import ArrayLike

from fastknn.api.driver import Result, report
from fastknn.api.embedding import TARGET, Embedding, is_scan, read_series, scaled
from fastknn.api.information import shared_information
from fastknn.api.prepared import estimate_information
from fastknn.api.running import Runner, Store, check_running
from fastknn.inputs.arguments import check_workers
from fastknn.inputs.data import Data
from fastknn.inputs.options import Options, information_options
from fastknn.jit.progress import Progress


def transfer_entropy(
    source: ArrayLike,
    target: ArrayLike,
    *,
    given: ArrayLike | None = None,
    lag: int | Sequence[int] = 1,
    history: int = 1,
    source_history: int = 1,
    delay: int = 1,
    trials: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    method: str = "auto",
    period: Any = None,
    rescale: bool | None = None,
    theiler: int = 0,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    full_output: bool = False,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Any:
    """Estimate what the past of `source` tells about `target`, beyond the target's own past.

    That is I(target[t]; source[t - lag], ... | target[t - 1], ..., given[t - 1], ...). The options
    not listed here are `mutual_information`'s.

    Parameters
    ----------
    source, target : array_like, shape (n,), (n, d) or (..., n, d)
        Rows are evenly spaced times.
    given : array_like, optional
        Other series, whose past is conditioned on too: back to the source's oldest value, or for
        `history` steps if that is longer.
    lag : int or sequence of int
        How many steps before the target the source's latest value lies.
    history, source_history : int
        How many past values of `target` to condition on, and how many of `source` to use.
    delay : int
        The steps between those values.
    trials : array_like, shape (n,), optional
        A label for each row. Trials are pooled, and no history crosses from one to another.
    weights : array_like, shape (n,), optional
        Of the times of the target.
    executor, progress
        As for `pairwise_mi`: where to run the lags, and whether to show a bar.
    nan_policy : {"raise", "omit"}
        ``"omit"`` leaves out the times whose window has a missing value. Gaps are not closed up.

    Returns
    -------
    float, ndarray or Estimate
        A sequence of lags adds a last axis, whose entries are those of the single lags.
        Local values belong to the time of the target, and are NaN until a whole window has passed.

    Examples
    --------
    >>> source, noise = np.random.default_rng(0).normal(size=(2, 50_000))
    >>> round(transfer_entropy(source, np.roll(source, 1) + noise, base=2), 1)
    0.5
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)
    check_running(executor, progress)
    series = source, target, given
    data, embedding = read_series(
        series, lag, history, source_history, delay, trials, period, weights, options
    )

    def measure(frame: Data) -> Result | list[Result]:
        store = {"series": (embedding, *scaled(frame, options))}
        if not is_scan(lag):
            return _at_lag(store, embedding.lags[0])
        with Progress(len(embedding.lags), "transfer entropy", progress) as bar:
            runner, n = Runner(bar, executor, check_workers(workers)), len(embedding.clock.rows)
            return runner.map(_at_lag, store, embedding.lags, n, lambda _: store)

    return report(measure, [data], options, workers, full_output)


def estimate_transfer(embedding: Embedding, data: Data, options: Options, lag: int) -> Result:
    """For one frame that has been `scaled`."""
    variables = embedding.source_past(lag), [(TARGET, 0)], embedding.conditions([lag])
    embedded, at = embedding.apply(data, variables)
    result = estimate_information(shared_information, options, embedded)
    return result._replace(origin=(embedding.clock.rows[at], len(embedding.clock.rows)))


def _at_lag(store: Store, lag: int) -> Result:
    embedding, data, options = store["series"]
    return estimate_transfer(embedding, data, options, lag)
