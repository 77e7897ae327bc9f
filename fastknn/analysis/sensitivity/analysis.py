"""Which inputs of a model matter to its outputs, alone and together."""

import warnings
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.sensitivity.designs import is_fast_design, replicate_rows, saltelli_rows
from fastknn.analysis.sensitivity.indices import Sensitivity
from fastknn.analysis.sensitivity.naming import find_groups, name_columns
from fastknn.analysis.sensitivity.terms import (
    Members,
    Term,
    Value,
    estimate_complements,
    estimate_terms,
)
from fastknn.api.driver import listed
from fastknn.api.prepared import LOWER_BOUND, Subsample, prepare
from fastknn.api.running import Runner, all_pairs, check_running
from fastknn.api.sample import Sample
from fastknn.inputs import arguments
from fastknn.inputs.capacity import check_pairs
from fastknn.inputs.data import Data, read_variables
from fastknn.inputs.options import Options, information_options
from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads
from fastknn.rows.copies import find_copies
from fastknn.rows.tallies import tally

_LEAST_SALTELLI_ROWS = 2000  # with half as many, indices were off by up to 0.1
_NEGLIGIBLE = 0.1  # a total index
_ADVICE = "draw every row afresh, at random or by Latin hypercube (SALib.sample.latin)"


def sensitivity(
    inputs: ArrayLike,
    outputs: ArrayLike,
    *,
    order: int = 2,
    total: bool = False,
    groups: Any = None,
    names: Any = None,
    method: str = "auto",
    per_output: bool = False,
    n_resamples: int = 0,
    weights: ArrayLike | None = None,
    thin: int | None = None,
    k: int = 4,
    period: Any = None,
    rescale: bool | None = None,
    theiler: int = 0,
    base: float | None = None,
    ties: str = "spread",
    nan_policy: str = "raise",
    rng: Any = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Any:
    """Rank a model's inputs by the information that they carry about its outputs, after [1]_.

    Parameters
    ----------
    inputs : array_like or DataFrame, shape (n, m)
        One row for each run: random, Latin-hypercube or Sobol draws. If draws are reused across
        rows, as in a Saltelli design, only rows that share none are used.
    outputs : array_like or DataFrame, shape (n,) or (n, outputs)
    order : {1, 2}
        1 gives the single indices; 2 also gives all pairs and their interactions.
    total : bool
        Also give, for each input and output, the share of the output's spread that is left when
        all other inputs are fixed: exp(H(Y | the others) − H(Y)).
    groups : dict or list, optional
        Lists of inputs, by name or position, whose joint index is wanted.
    names : sequence or SALib problem, optional
        Of the inputs. By default, their column names or X1, X2, ... A problem's groups apply too.
    method : {"auto", "fast", "ksg", "ksg2", "clipped", "kl"}
        As for `mutual_information`. ``"clipped"`` gives the sums of entropies of [1]_.
    per_output : bool
        Take the outputs one at a time instead of jointly.
    n_resamples : int
        If positive, give p-values. Those of the indices come from so many shuffles each, and those
        of the interactions from their standard errors, two-sided.
    weights, thin, k, period, rescale, theiler, base, ties, nan_policy, rng, workers
        As for `mutual_information`.
    executor : concurrent.futures.Executor, optional
        Where to run the estimates. It does not change the result.
    progress : bool, optional
        Show a progress bar. By default, for long runs on a terminal or in a notebook.

    Returns
    -------
    Sensitivity
        With `per_output`, a dict of them, by the outputs' column names or Y1, Y2, ...

    Warns
    -----
    UserWarning
        If an index is only a lower bound, as when its inputs determine an output.

    References
    ----------
    .. [1] Charzyńska and Gambin (2016), Entropy 18(1):13.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(20_000, 3))
    >>> result = sensitivity(x, x @ [1, 3, 2], order=1)
    >>> [index.label for index in result.ranked()]
    ['X2', 'X3', 'X1']
    """
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, thin, rng)
    if arguments.whole_number(order, "order") > 2:
        raise ValueError(f"order must be 1 or 2, not {order}: name larger sets in `groups`")
    n_resamples = arguments.whole_number(n_resamples, "n_resamples", 0)
    unit, workers = options.unit, arguments.check_workers(workers)
    check_running(executor, progress)
    data = read_variables({"inputs": inputs, "outputs": outputs}, period, weights).single()
    input_names = name_columns(data.tables[0], "X", names)
    data.tables[0] = data.tables[0]._replace(names=input_names)
    named, m = find_groups(groups, input_names, names), len(input_names)
    check_pairs(m * (m - 1) // 2 if order == 2 else 0)
    pairs = all_pairs(m) if order == 2 else None
    sets = list(dict.fromkeys([*((j,) for j in range(m)), *(pairs or []), *named.values()]))
    parts = _each_output(data) if per_output else {None: data}

    results, bounded = {}, []
    steps = len(parts) * len(sets) * (2 if n_resamples else 1)
    steps += m * data.tables[1].values.shape[1] if total else 0
    with threads(workers), Progress(steps, "sensitivity", progress) as bar:
        for output, part in parts.items():
            samples, notes = _prepare(part, options)
            runner = Runner(bar, executor, workers)
            terms = estimate_terms(samples, sets, n_resamples, runner)
            each = range(part.tables[1].values.shape[1] if total else 0)
            complements = [estimate_complements(samples, at, runner) for at in each]
            bounds = samples[0][0].doubts() + _bound_notes(terms, input_names, output)
            bounds += _total_notes(complements, input_names)
            bounded += bounds
            results[output] = Sensitivity(
                input_names,
                **_fields(terms, m, pairs, named, unit, n_resamples > 0),
                **_totals(complements),
                output_names=name_columns(part.tables[1], "Y"),
                method=method,
                unit=options.unit_name,
                n=terms[(0,)].used,
                notes=(*notes, *bounds),
            )
    if bounded:
        warnings.warn("\n".join(bounded), stacklevel=2)
    return results if per_output else results[None]


def _each_output(data: Data) -> dict[Any, Data]:
    inputs, outputs = data.tables
    m, names, parts = inputs.values.shape[1], name_columns(outputs, "Y"), {}
    if len(set(names)) < len(names):
        raise ValueError("outputs has columns with the same name: rename them for per_output")
    for j, name in enumerate(names):
        output = outputs._replace(values=outputs.values[:, [j]], names=(name,))
        kept = [*range(m), m + j]
        period = arguments.check_period(data.period[kept] if len(data.period) else None, m + 1)
        is_label = [data.is_label[at] for at in kept]
        parts[name] = Data([inputs, output], is_label, period, data.weights)
    return parts


def _prepare(
    data: Data, options: Options
) -> tuple[list[tuple[Sample, list[Subsample]]], list[str]]:
    """The sample, or for replicated runs, several with the same inputs; and notes."""
    whole = prepare(data, options)
    sample, inputs = whole[0], data.tables[0].values
    if is_fast_design(inputs):
        raise ValueError(
            "inputs is a FAST design, whose rows lie on a few curves and so determine each other: "
            + _ADVICE
        )
    m, (_, distinct, _, levels) = inputs.shape[1], sample.reading.diagnosis
    if not len(levels) or levels[:m].max() == len(distinct.x):
        return [whole], sample.notes()
    independent = options._replace(thin=1)
    if (rows := saltelli_rows(inputs)) is not None:
        if len(rows) < _LEAST_SALTELLI_ROWS:
            raise ValueError(
                f"inputs is a Saltelli design, of which only {len(rows)} rows share no draw and "
                f"can be used: give it N >= {_LEAST_SALTELLI_ROWS // 2}, or better, {_ADVICE}"
            )
        samples = [prepare(data.take(rows), independent)]
        note = (
            f"the inputs reuse their draws, as in a Saltelli design, so only {len(rows)} rows that "
            "share none were used: fresh draws for every run would give smaller errors"
        )
        return samples, [note, *samples[0][0].notes()]
    runs = sample.x[:, :m].copy()
    points = find_copies(runs, list(map(tally, runs.T)), np.array(data.is_label[:m]))
    is_replicated = (
        0 < len(points.firsts) < len(distinct.x) and np.median(points.counts[points.groups]) > 1
    )
    if sample.memory.step > 1 or not is_replicated:
        return [whole], sample.notes()
    used = data if sample.rows is None else data.take(sample.rows)
    samples = [prepare(used.take(turn), independent) for turn in replicate_rows(points)]
    note = (
        f"the rows are replicated runs at {len(points.firsts)} points, so the indices are means "
        f"over {len(samples)} samples with one run of each"
    )
    return samples, [note, *samples[0][0].notes()]


def _bound_notes(terms: dict[Members, Term], names: tuple[Any, ...], output: Any) -> list[str]:
    bounded = [members for members, term in terms.items() if term.lower_bound]
    sets = [f"({', '.join(str(names[j]) for j in members)})" for members in bounded]
    on = "" if output is None else f" on {output}"
    return [f"for {listed(sets)}{on}, {LOWER_BOUND}"] if bounded else []


def _total_notes(complements: list[list[Term]], names: tuple[Any, ...]) -> list[str]:
    """Warn of totals that are only upper bounds, unless they are negligible anyway."""
    loose = [
        str(name)
        for name, *terms in zip(names, *complements, strict=False)
        if any(term.lower_bound and term.joint.value < -np.log(_NEGLIGIBLE) for term in terms)
    ]
    note = "the other inputs act more finely than this many rows can resolve: its total is too high"
    return [f"for {listed(loose)}, {note}"] if loose else []


def _totals(complements: list[list[Term]]) -> dict[str, Any]:
    if not complements:
        return {}
    nats, errors, _ = np.transpose([[term.joint for term in terms] for terms in complements])
    shares = np.exp(-nats.clip(0))
    errors = np.where(shares > 0, shares * errors, 0)
    shape = (len(shares), -1) if len(complements) > 1 else (-1,)
    return {"total": shares.reshape(shape), "total_stderr": errors.reshape(shape)}


def _fields(
    terms: dict[Members, Term],
    m: int,
    pairs: list[tuple[int, int]] | None,
    groups: dict[Any, Members],
    unit: float,
    is_tested: bool,
) -> dict[str, Any]:
    """The values, errors and p-values of each kind, under their names in `Sensitivity`."""
    scales = np.array(Value(unit, abs(unit), 1))
    square = np.full((2, m, m, len(scales)), np.nan)
    for i, j in pairs or []:
        square[:, i, j] = square[:, j, i] = np.array([terms[i, j].joint, terms[i, j].interaction])
    single = np.array([terms[(j,)].joint for j in range(m)])
    fields: dict[str, Any] = {}
    for at, end in enumerate(("", "_stderr", "_pvalue")):
        joint, interactions = (None, None) if pairs is None else square[..., at] / scales[at]
        kinds = {
            "single": single[:, at] / scales[at],
            "pairs": joint,
            "interactions": interactions,
            "groups": {
                g: float(terms[members].joint[at] / scales[at]) for g, members in groups.items()
            },
        }
        is_known = is_tested or end != "_pvalue"
        fields |= {kind + end: value if is_known else None for kind, value in kinds.items()}
    return fields
