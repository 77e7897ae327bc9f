"""The information that sets of inputs carry about the outputs, each set estimated once."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastknn.analysis.independence.null import (
    Statistic,
    default_statistic,
    pvalue_of,
    resample,
    split,
)
from fastknn.analysis.independence.surrogates import shuffles
from fastknn.analysis.running import Runner, Store
from fastknn.api.prepared import Prepared, information
from fastknn.api.reporting import information_error
from fastknn.estimators.classical.information import subspace_entropies
from fastknn.estimators.classical.result import Information, nears_ceiling
from fastknn.estimators.variables import Variable
from fastknn.inputs.options import AUTO, CLIPPED, KL, Options
from fastknn.jit.compiling import Floats
from fastknn.jit.progress import Progress
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import stack
from fastknn.rows.grouping import Copies

Members = tuple[int, ...]
# Without an interaction, its estimate lies 1.05 to 1.15 standard errors from 0 (root mean square).
_UNSEEN_SCATTER = 1.1


class Value(NamedTuple):
    value: float
    stderr: float
    pvalue: float = np.nan


class Term(NamedTuple):
    joint: Value
    lower_bound: bool
    interaction: Value | None  # of a pair
    local: Floats | None  # of a single input, for its interactions


class _Outputs(NamedTuple):
    variable: Variable
    entropies: Floats | None  # local values, if the method is a sum of entropies
    copies: Copies
    options: Options


def estimate_terms(
    sample: Prepared,
    sets: Sequence[Members],
    options: Options,
    n_resamples: int,
    runner: Runner,
    replicates: Sequence[Prepared] = (),
) -> dict[Members, Term]:
    """`sets` starts with every single input. A set takes one step of progress, or two if tested.

    `replicates` have the same inputs and other outputs. Estimates are averaged over them too.
    """
    inputs = sample.variables[0]
    store: dict[object, object] = dict(enumerate(inputs))
    store["outputs"] = [_outputs_of(each, options) for each in (sample, *replicates)]

    terms = runner.map(_estimate, store, sets[: len(inputs)], sample.size, _needs)
    store |= {("local", j): term.local for j, term in enumerate(terms)}
    terms += runner.map(_estimate, store, sets[len(inputs) :], sample.size, _needs)
    if n_resamples:
        test = partial(_test, n_resamples, 1 if runner.executor else runner.workers)
        pvalues = runner.map(test, store, sets, None, _needs)
        terms = [_with_pvalue(*both) for both in zip(terms, pvalues, strict=True)]
    return dict(zip(sets, terms, strict=True))


def _outputs_of(sample: Prepared, options: Options) -> _Outputs:
    varying = [column for column in sample.variables[1] if column.varies]
    is_sum = options.method in (CLIPPED, KL) and varying and not len(sample.copies.firsts)
    entropies = _entropies(varying, options) if is_sum else None
    return _Outputs(sample.variables[1], entropies, sample.copies, options)


def _needs(members: Members) -> list[object]:
    return ["outputs", *members, *(("local", j) for j in members if len(members) == 2)]


def _estimate(store: Store, members: Members) -> Term:
    outputs: _Outputs = store["outputs"][0]
    each = [_information([store[j] for j in members], run) for run in store["outputs"]]
    local = np.mean([one.local for one in each], axis=0)
    lower_bound = any(one.lower_bound for one in each)

    def summed(values: Floats) -> Value:
        return Value(mean_of(values), information_error(values, outputs.copies.groups))

    interaction = None
    if len(members) == 2:
        one, other = sorted((store["local", j] for j in members), key=mean_of)
        # Once one input has determined the outputs, all that the other says is overlap.
        interaction = summed(one if np.isinf(other[0]) else one + other - local)
    return Term(summed(local), lower_bound, interaction, local if len(members) == 1 else None)


def _information(inputs: Variable, outputs: _Outputs) -> Information:
    varying, options = [column for column in inputs if column.varies], outputs.options
    if outputs.entropies is None or not varying:
        return information([inputs, outputs.variable], [], options, outputs.copies)
    together = [*varying, *(column for column in outputs.variable if column.varies)]
    local = _entropies(varying, options) + outputs.entropies - _entropies(together, options)
    return Information(local, nears_ceiling(mean_of(local), len(local), options.k))


def _entropies(variable: Variable, options: Options) -> Floats:
    axes = stack([[column.axis for column in variable]], [])
    return subspace_entropies(axes, 0, len(variable), options.method, options.k, options.theiler)


def _test(n_resamples: int, workers: int | None, store: Store, members: Members) -> float:
    """As `independence_test` with shuffles."""
    x, (y, _, _, options) = [store[j] for j in members], store["outputs"][0]
    statistic = (default_statistic if options.method == AUTO else Statistic)(x, y, [], options)
    scheme = shuffles(np.zeros(statistic.size, np.int64), np.empty(0), options.seed)
    tasks = split(n_resamples, statistic.size)
    with Progress(len(tasks), "resamples", False) as hidden:
        return pvalue_of(*resample(statistic, scheme, tasks, Runner(hidden, None, workers)))


def _with_pvalue(term: Term, pvalue: float) -> Term:
    """No shuffle removes an interaction and leaves the single indices, so its test is by stderr."""
    if (interaction := term.interaction) is not None:
        size, stderr = abs(interaction.value), _UNSEEN_SCATTER * interaction.stderr
        two_sided = math.erfc(size / stderr / math.sqrt(2)) if stderr > 0 else float(size == 0)
        interaction = interaction._replace(pvalue=two_sided)
    return term._replace(joint=term.joint._replace(pvalue=pvalue), interaction=interaction)
