"""The information that sets of inputs carry about the outputs, each set estimated once."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import islice
from statistics import fmean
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
from fastknn.api.pooling import Mean
from fastknn.api.prepared import SHARED_NEIGHBORS, Subsample
from fastknn.api.running import Runner, Store
from fastknn.api.sample import Sample
from fastknn.estimators.classical.information import subspace_entropies
from fastknn.estimators.classical.result import Information, nears_ceiling
from fastknn.estimators.variables import Variable, information, shuffled
from fastknn.inputs.options import AUTO, CLIPPED, KL, Options
from fastknn.jit.compiling import Floats
from fastknn.jit.progress import Progress
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import stack

_BIAS_SHUFFLES = 4
Members = tuple[int, ...]


class Value(NamedTuple):
    value: float
    stderr: float
    pvalue: float = np.nan


class Term(NamedTuple):
    joint: Value
    lower_bound: bool
    interaction: Value | None  # of a pair
    mean: Mean | None  # of a single input, for its interactions
    used: int  # rows


class _Outputs(NamedTuple):
    """In one subsample."""

    variable: Variable
    entropies: Floats | None  # local values, if the method is a sum of entropies
    options: Options


def estimate_terms(
    samples: Sequence[tuple[Sample, list[Subsample]]],
    sets: Sequence[Members],
    n_resamples: int,
    runner: Runner,
) -> dict[Members, Term]:
    """`sets` starts with every single input. A set takes one step of progress, or two if tested.

    Several `samples` are replicates, with the same inputs. Estimates are averaged over them.
    """
    store, m, size = _store(samples, slice(None))
    terms = runner.map(_estimate, store, sets[:m], size, _needs)
    store |= {("mean", j): term.mean for j, term in enumerate(terms)}
    terms += runner.map(_estimate, store, sets[m:], size, _needs)
    if n_resamples:
        test = partial(_test, n_resamples, 1 if runner.executor else runner.workers)
        pvalues = runner.map(test, store, sets, None, _needs)
        terms = [_with_pvalues(term, *own) for term, own in zip(terms, pvalues, strict=True)]
    return dict(zip(sets, terms, strict=True))


def estimate_complements(
    samples: Sequence[tuple[Sample, list[Subsample]]], output: int, runner: Runner
) -> list[Term]:
    """For each input, the information of all the others with one output."""
    store, m, size = _store(samples, slice(output, output + 1))
    complements = [tuple(j for j in range(m) if j != i) for i in range(m)]
    if m == 1:
        return [Term(Value(0.0, 0.0), False, None, None, size)]
    return runner.map(_joint, store, complements, size, lambda _: store)


def _store(
    samples: Sequence[tuple[Sample, list[Subsample]]], outputs: slice
) -> tuple[dict[object, object], int, int]:
    """What the tasks read; the number of inputs; and that of rows in a subsample."""
    parts = [part for _, own in samples for part in own]
    m = len(parts[0].variables[0])
    store: dict[object, object] = {j: [part.variables[0][j] for part in parts] for j in range(m)}
    store["outputs"] = [_outputs_of(part.variables[1][outputs], part.options) for part in parts]
    store["poolings"] = [(sample.pooling, len(own)) for sample, own in samples]
    return store, m, len(parts[0].draws.x)


def _outputs_of(variable: Variable, options: Options) -> _Outputs:
    varying = [column for column in variable if column.varies]
    is_sum = options.method in (CLIPPED, KL) and varying
    entropies = _entropies(varying, options) if is_sum else None
    return _Outputs(variable, entropies, options)


def _needs(members: Members) -> list[object]:
    return ["outputs", "poolings", *members, *(("mean", j) for j in members if len(members) == 2)]


def _joint(store: Store, members: Members) -> Term:
    inputs = zip(*(store[j] for j in members), strict=True)
    found = [_information(*both) for both in zip(inputs, store["outputs"], strict=True)]
    local = (one.local for one in found)
    means = [pooling.mean(list(islice(local, count))) for pooling, count in store["poolings"]]
    joint = _combined(means, [1 / len(means)] * len(means))
    lower_bound = 2 * sum(one.lower_bound for one in found) >= len(found)
    return Term(_summed(store, joint), lower_bound, None, joint, joint.used)


def _estimate(store: Store, members: Members) -> Term:
    term = _joint(store, members)
    if len(members) == 2 and term.mean:
        one, other = sorted((store["mean", j] for j in members), key=lambda mean: mean.value)
        # Once one input has determined the outputs, all that the other says is overlap.
        is_determined = math.isinf(other.value)
        overlap = one if is_determined else _combined([one, other, term.mean], [1, 1, -1])
        term = term._replace(interaction=_summed(store, overlap))
    return term if len(members) == 1 else term._replace(mean=None)


def _summed(store: Store, mean: Mean) -> Value:
    return Value(mean.value, SHARED_NEIGHBORS * store["poolings"][0][0].standard_error(mean))


def _combined(means: Sequence[Mean], factors: Sequence[float]) -> Mean:
    """A linear combination of means over the same rows."""
    terms = list(zip(factors, means, strict=True))
    value = sum(factor * mean.value for factor, mean in terms)
    errors = np.sum([factor * mean.shares() for factor, mean in terms], 0)
    return Mean(value, means[0].local, errors)


def _information(inputs: Variable, outputs: _Outputs) -> Information:
    varying, options = [column for column in inputs if column.varies], outputs.options
    if outputs.entropies is None or not varying:
        return information([inputs, outputs.variable], [], options)
    together = [*varying, *(column for column in outputs.variable if column.varies)]
    local = _entropies(varying, options) + outputs.entropies - _entropies(together, options)
    return Information(local, nears_ceiling(mean_of(local), len(local), options.k))


def _entropies(variable: Variable, options: Options) -> Floats:
    axes = stack([[column.axis for column in variable]], [])
    return subspace_entropies(axes, 0, len(variable), options.method, options.k, options.theiler)


def _test(
    n_resamples: int, workers: int | None, store: Store, members: Members
) -> tuple[float, float]:
    """As `independence_test` with shuffles, on the first subsample; and a pair's bias."""
    x, (y, _, options) = [store[j][0] for j in members], store["outputs"][0]
    statistic = (default_statistic if options.method == AUTO else Statistic)(x, y, [], options)
    scheme = shuffles(np.zeros(statistic.size, np.int64), np.empty(0), options.seed)
    tasks = split(n_resamples, statistic.size)
    with Progress(len(tasks), "resamples", False) as hidden:
        values = resample(statistic, scheme, tasks, statistic.size, Runner(hidden, None, workers))
    bias = _dimension_bias(store, members) if len(members) == 2 else 0.0
    return pvalue_of(values[0], values[1:]), bias


def _dimension_bias(store: Store, pair: Members) -> float:
    """How much of the stronger input's index is lost to a second input that is only noise.

    A search in one more dimension sees less, and that loss would pass for an overlap.
    """
    weaker, stronger = (store[j][0] for j in sorted(pair, key=lambda j: store["mean", j].value))
    outputs = store["outputs"][0]
    alone = mean_of(_information([stronger], outputs).local)
    if not (weaker.varies and math.isfinite(alone)):
        return 0.0
    rng, n = np.random.default_rng(outputs.options.seed), len(weaker.axis.values)
    noises = (shuffled([weaker], rng.permutation(n)) for _ in range(_BIAS_SHUFFLES))
    both = [mean_of(_information([stronger, *noise], outputs).local) for noise in noises]
    return alone - fmean(both)


def _with_pvalues(term: Term, pvalue: float, bias: float) -> Term:
    """Interactions get a Wald test, since no shuffle removes one and keeps the single indices."""
    if (interaction := term.interaction) is not None:
        size, stderr = abs(interaction.value - bias), interaction.stderr
        two_sided = math.erfc(size / stderr / math.sqrt(2)) if stderr > 0 else float(size == 0)
        interaction = interaction._replace(pvalue=two_sided)
    return term._replace(joint=term.joint._replace(pvalue=pvalue), interaction=interaction)
