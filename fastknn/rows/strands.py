"""Apply an estimator for independent, unweighted, tie-free rows to any rows, and average.

A series is dealt into interleaved *strands*. Within each, copied rows become weights, and weights
become subsamples. All of it works alike from Python and from compiled code.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs.faults import INSEPARABLE, TOO_FEW_DRAWS, Fault, no_fault
from fastknn.inputs.options import SPREAD, Options
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.algebra import total
from fastknn.numerics.arrays import wrap
from fastknn.rows.copies import Flags
from fastknn.rows.diagnosis import Diagnosis, Draws, as_it_is, diagnose, subsample
from fastknn.rows.weights import (
    accept,
    acceptance_stream,
    lightest_reached,
    plan_draws,
    pooled_mean,
    pooled_totals,
    row_errors,
    weight_histogram,
)

MOST_STRANDS = 32  # further ones would only repeat their neighbours in time

# Takes a context, the rows and the options. Gives a tuple that starts with the local values.
Estimator = Callable[[Any, Draws, Options], Any]


class Strand(NamedTuple):
    rows: Integers
    members: Integers  # the distinct draws that those are
    places: Integers  # for each row, which member it is
    weights: Floats  # of the members
    least: float  # a lighter member may be in no subsample
    accepted: Flags  # (subsamples, members)


class Reading(NamedTuple):
    diagnosis: Diagnosis  # with the fault, if there is one
    strands: list[Strand]  # none, if the rows were taken all at once


@portable
def apply_estimator(
    estimator: Estimator,
    context: Any,
    x: Floats,
    is_label: Flags,
    weights: Floats,
    options: Options,
) -> tuple[Reading, list[Any]]:
    """How the rows were read, and the estimator's result on each subsample.

    `x` is finite, `weights` are positive or empty, and `options.thin` is at least 1.
    """
    found = as_it_is(wrap(x, options.period), no_fault(), options.ties != SPREAD)
    is_plain = options.thin == 1 and not len(weights)
    results = [estimator(context, found.distinct, options) for _ in range(int(is_plain))]
    if not found.distinct.is_examined and not (is_plain and len(results[0][0])):
        found = diagnose(x, is_label, options, True)
        is_plain = is_plain and not len(found.groups)
        results = results[:0]  # Numba's `clear` leaks the items
        if is_plain and not found.fault.code:
            results.append(estimator(context, found.distinct, options))

    # Evenly staggered, and each with its share of the subsamples.
    step, fault, within = options.thin, found.fault, _within_strand(options)
    count = 0 if is_plain or fault.code else min(step, MOST_STRANDS, len(x))
    strands = [
        _strand(at * step // count, len(x), found.groups, weights, options, MOST_STRANDS // count)
        for at in range(count)
    ]
    for strand in strands:
        for accepted in strand.accepted:
            members = strand.members[accepted]
            if len(members) <= options.k + 2 * within.theiler:
                fault = Fault(TOO_FEW_DRAWS, 0, float(len(members)))
            if not fault.code:
                results.append(estimator(context, subsample(found.distinct, members), within))
    for result in results:
        fault = fault if len(result[0]) else Fault(INSEPARABLE, 0, 0.0)
    return Reading(Diagnosis(fault, found.distinct, found.groups, found.levels), strands), results


@portable
def pool(strands: list[Strand], values: list[Floats], n: int) -> tuple[float, Floats, Floats]:
    """From the local values of each subsample: their weighted mean, those of the n rows (NaN if
    unused), and each row's share in the error of the mean."""
    local, errors, mean, mass, done = np.full(n, np.nan), np.zeros(n), 0.0, 0.0, 0
    for strand in strands:
        mass += total(strand.weights)
    for strand in strands:
        own = np.zeros(len(strand.members))
        for draw in range(len(strand.accepted)):
            _add_subsample(values[done + draw], strand.accepted, draw, own)
        mean += _pool_strand(strand, own, total(strand.weights) / mass, local, errors)
        done += len(strand.accepted)
    return mean, local, errors


@portable
def _within_strand(options: Options) -> Options:
    return Options(*(options[:3] + (options.theiler // options.thin,) + options[4:]))


@kernel
def _strand(
    first: int, n: int, groups: Integers, weights: Floats, options: Options, most_draws: int
) -> Strand:
    rows = np.arange(first, n, options.thin)
    members, places, masses = np.empty_like(rows), np.empty_like(rows), np.zeros(len(rows))
    place_of, size = np.full(len(groups), -1), 0
    for i, row in enumerate(rows):
        places[i], members[size] = size, groups[row] if len(groups) else row
        if len(groups) and place_of[groups[row]] >= 0:
            places[i] = place_of[groups[row]]
        elif len(groups):
            place_of[groups[row]] = size
        size += places[i] == size
        masses[places[i]] += weights[row] if len(weights) else 1.0
    masses, lightest, heaviest = masses[:size], np.inf, 0.0
    for mass in masses:
        lightest, heaviest = min(lightest, mass), max(heaviest, mass)
    cap, draws = plan_draws(weight_histogram(masses, heaviest), lightest, heaviest, most_draws)
    accepted = accept(masses, cap, draws, acceptance_stream(options.seed, first))
    return Strand(rows, members[:size], places, masses, lightest_reached(cap, draws), accepted)


@kernel
def _add_subsample(values: Floats, accepted: Flags, draw: int, means: Floats) -> None:
    """Add to each member's mean over the subsamples that have it. It is NaN if none does."""
    at = 0
    for member in range(len(means)):
        times = 0
        for other in range(len(accepted)):
            times += accepted[other, member]
        means[member] += values[at] / times if accepted[draw, member] else 0 if times else np.nan
        at += accepted[draw, member]


@kernel
def _pool_strand(strand: Strand, own: Floats, share: float, local: Floats, errors: Floats) -> float:
    """Write the local values and errors of a strand's rows, and give its part of the mean."""
    value, light, mass = pooled_mean(pooled_totals(own, strand.weights, strand.least))
    own_errors, seen = row_errors(own, strand.weights, strand.least, value, mass), 0
    for row, place in zip(strand.rows, strand.places):  # noqa: B905 (Numba has no `strict`)
        local[row] = light if strand.weights[place] < strand.least else own[place]
        if place == seen:  # copies vary together, so the first takes their whole error
            errors[row], seen = share * own_errors[place], seen + 1
    return share * value
