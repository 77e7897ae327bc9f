"""Which inputs of a model matter to its outputs, alone and together."""

import warnings
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.analysis.running import Runner, all_pairs, check_running
from fastknn.analysis.samples import check_single, distinct_values, with_values
from fastknn.analysis.sensitivity.designs import independent_rows, replicate_rows, rows_from_blocks
from fastknn.analysis.sensitivity.indices import Sensitivity
from fastknn.analysis.sensitivity.naming import find_groups, name_columns
from fastknn.analysis.sensitivity.terms import Members, Term, Value, estimate_terms
from fastknn.api.prepared import Data, Prepared, prepare, read_variables
from fastknn.api.reporting import LOWER_BOUND, listed, sample_notes
from fastknn.inputs import arguments
from fastknn.inputs.options import SPREAD, Options, information_options
from fastknn.jit.parallel import threads
from fastknn.jit.progress import Progress

_LEAST_SALTELLI_ROWS = 2000  # with half as many, indices were off by up to 0.1


def sensitivity(
    inputs: ArrayLike,
    outputs: ArrayLike,
    *,
    order: int = 2,
    groups: Any = None,
    names: Any = None,
    method: str = "auto",
    per_output: bool = False,
    n_resamples: int = 0,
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
    groups : dict or list, optional
        Lists of inputs, by name or position, whose joint index is wanted.
    names : sequence or SALib problem, optional
        Of the inputs. By default, their column names or X1, X2, ... A problem's groups apply too.
    method : {"auto", "ksg", "ksg2", "clipped", "kl"}
        As for `mutual_information`. ``"clipped"`` gives the sums of entropies of [1]_.
    per_output : bool
        Take the outputs one at a time instead of jointly.
    n_resamples : int
        If positive, give p-values. Those of the indices come from so many shuffles each, and those
        of the interactions from their standard errors, two-sided.
    k, period, rescale, theiler, base, ties, nan_policy, rng, workers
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
    options = information_options(k, method, rescale, theiler, base, ties, nan_policy, None, rng)
    if arguments.whole_number(order, "order") > 2:
        raise ValueError(f"order must be 1 or 2, not {order}: name larger sets in `groups`")
    n_resamples = arguments.whole_number(n_resamples, "n_resamples", 0)
    unit, workers = options.unit, arguments.check_workers(workers)
    omit = options.omit
    check_running(executor, progress)
    data = check_single(read_variables({"inputs": inputs, "outputs": outputs}, period))
    input_names = name_columns(data.tables[0], "X", names)
    data.tables[0] = data.tables[0]._replace(names=input_names)
    named, m = find_groups(groups, input_names, names), len(input_names)
    pairs = all_pairs(m) if order == 2 else None
    sets = list(dict.fromkeys([*((j,) for j in range(m)), *(pairs or []), *named.values()]))
    parts = _each_output(data) if per_output else {None: data}

    results, bounded = {}, []
    steps = len(parts) * len(sets) * (2 if n_resamples else 1)
    with threads(workers), Progress(steps, "sensitivity", progress) as bar:
        for output, part in parts.items():
            (sample, *replicates), notes = _prepare(part, options, omit)
            runner = Runner(bar, executor, workers)
            terms = estimate_terms(sample, sets, options, n_resamples, runner, replicates)
            bounded += (bounds := _bound_notes(terms, input_names, output))
            results[output] = Sensitivity(
                input_names,
                **_fields(terms, m, pairs, named, unit, n_resamples > 0),
                method=method,
                unit={1: "nats", np.log(2): "bits"}.get(unit, f"units of base {base}"),
                n=len(sample.copies.groups) or sample.size,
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
        period = (
            arguments.check_period(data.period[kept], m + 1) if len(data.period) else data.period
        )
        parts[name] = Data([inputs, output], [data.is_label[at] for at in kept], period)
    return parts


def _prepare(data: Data, options: Options, omit: bool) -> tuple[list[Prepared], list[str]]:
    """The sample; or for replicated runs, several with the same inputs."""
    sample, m = prepare(data, options, omit), data.tables[0].values.shape[1]
    notes = sample_notes(sample, options)
    if options.ties != SPREAD or (sample.levels[:m] == sample.size).any():
        return [sample], notes
    values = np.concatenate([table.values for table in data.tables], axis=1)
    runs = values if sample.rows is None else values[sample.rows]
    if (rows := rows_from_blocks(data.tables[0].values)) is None:
        values = distinct_values(sample)
        rows = independent_rows(values[:, :m].compress(np.logical_not(data.is_label[:m]), axis=1))
    elif len(rows) < _LEAST_SALTELLI_ROWS:
        raise ValueError(
            f"inputs is a Saltelli design, of which only {len(rows)} rows share no draw and can be "
            f"used: give it N >= {_LEAST_SALTELLI_ROWS // 2}, or better, draw every row afresh, at "
            "random or by Latin hypercube (SALib.sample.latin)"
        )
    if rows is None:
        return [sample], notes
    if turns := replicate_rows(runs[:, :m], len(rows)):
        samples = [prepare(with_values(data, runs[turn]), options, omit) for turn in turns]
        note = (
            f"the rows are replicated runs at {len(rows)} points, so the indices are means over "
            f"{len(turns)} samples with one run of each"
        )
        return samples, [note, *sample_notes(samples[0], options)]
    sample = prepare(with_values(data, values[rows]), options, omit)
    note = (
        f"the inputs reuse their draws, as in a Saltelli design, so only {len(rows)} rows that "
        "share none were used: fresh draws for every run would give smaller errors"
    )
    return [sample], [note, *sample_notes(sample, options)]


def _bound_notes(terms: dict[Members, Term], names: tuple[Any, ...], output: Any) -> list[str]:
    bounded = [members for members, term in terms.items() if term.lower_bound]
    sets = [f"({', '.join(str(names[j]) for j in members)})" for members in bounded]
    on = "" if output is None else f" on {output}"
    return [f"for {listed(sets)}{on}, {LOWER_BOUND}"] if bounded else []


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
