"""Curves and funnels: each column's location and scale follow the columns before it.

H(X) = Σ H(Xj | earlier columns), and each term is at most H(residual) + mean log scale.
"""

from dataclasses import dataclass

import numpy as np

from fastknn.estimators.adaptive.fit import (
    Complexity,
    Fit,
    Map,
    Mapped,
    assemble,
    fit_with,
    variance_of,
)
from fastknn.estimators.adaptive.maps.features import Versions, first_lines, terms_of
from fastknn.estimators.adaptive.maps.regression import (
    PREDICTORS,
    Regressions,
    apply_regressions,
    fit_regressions,
)
from fastknn.estimators.adaptive.sample import Rows, Sample, knot_ranks
from fastknn.estimators.adaptive.scaling import Scaling
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.numerics.algebra import total
from fastknn.numerics.scores import scores_resolve

_AT_ONCE = 8192  # rows of a large sample
_QUICK_TO_FIT = 50_000  # rows in all parts together
_MOST_FITTED = 2**20  # numbers


@dataclass
class Chain(Map):
    """Replaces some columns by their standardised residuals."""

    versions: Versions
    lines: Floats  # the first slopes of the regressions, which give some of the predictors
    models: Regressions
    chosen: Integers  # the regressions that lower the bound
    parameters: float
    rows: int  # on which it was fitted
    name = "chain"

    def apply(self, rows: Rows) -> Mapped:
        values, entropies = self.versions.of(rows)
        shape = len(self.chosen), rows.columns.shape[1]
        residuals, log_scales = np.empty(shape), np.empty(shape)
        for start in range(0, shape[1], _AT_ONCE):
            some = np.s_[..., start : start + _AT_ONCE]
            terms = terms_of(values[some].copy(), self.lines)
            found = np.empty((2, shape[0], terms.shape[2]))
            apply_regressions(0, shape[0], terms, self.models, self.chosen, found[0], found[1])
            residuals[some], log_scales[some] = found
        return self.mapped(rows, residuals, entropies[self.chosen] - log_scales)

    def mapped(self, rows: Rows, residuals: Floats, changes: Floats) -> Mapped:
        """`changes` has each regression's local entropies before it, less its log scale."""
        replaced = self.versions.columns_of(self.chosen).tolist()
        kept = [column for column in range(len(rows.columns)) if column not in replaced]
        return Mapped(residuals, np.add.reduce(changes - rows.marginals[replaced]), kept)

    def complexity(self, sample: Sample) -> Complexity:
        # AIC, with half of the loss on new rows taken off, since the neighbours recover that.
        overfit = self.parameters * (0.75 / sample.n - 0.25 / self.rows)
        penalty = self.parameters / sample.n / 4
        variance = variance_of(1.5 * penalty) + sample.fit_variance(self.parameters, self.rows)
        return Complexity(overfit, penalty, variance)

    def extend(self, sample: Sample) -> Fit | None:
        """Fit again on more rows, if that is quick or the curves need more knots."""
        most = min(sample.n, _MOST_FITTED / sample.d)
        is_quick = sample.n <= _QUICK_TO_FIT * sample.share
        if 2 * self.rows >= most or not (is_quick or self.models.lack_knots(self.chosen)):
            return fit_with(self, sample)
        larger = sample if most == sample.n else sample.subsample(most)
        finer = _fit(larger, self.versions, self.models.predictors)
        return finer if larger is sample else finer and finer.extend(sample)


def chain(pilot: Sample, scaling: Scaling) -> Fit | None:
    """`scaling` is the whole sample's."""
    order, predictors = _plan(pilot.screen.predictability)
    return _fit(pilot, Versions(order, scaling), predictors)


def reversed_pair(pilot: Sample, fit: Fit) -> Fit | None:
    """A chain of two columns the other way round, since ranks do not show which is simpler."""
    if not isinstance(fit.map, Chain) or pilot.d > 2:
        return None
    order, scaling = fit.map.versions
    return _fit(pilot, Versions(order[::-1].copy(), scaling), fit.map.models.predictors)


def _fit(sample: Sample, versions: Versions, predictors: Integers) -> Fit | None:
    n, (values, entropies) = sample.n, versions.of(sample)
    weights, lines = first_lines(values)
    terms, count = terms_of(values, lines), len(entropies)
    knots = np.sort(terms).take(knot_ranks(n), axis=2)
    models = Regressions.unfitted(predictors, knots, lines.copy(), n)
    (residuals, log_scales), parameters = np.empty((2, count, n)), np.empty(count)
    fit_regressions(0, count, terms, weights, models, residuals, log_scales, parameters)

    left, changes = Sample.of(residuals, derived=True), entropies - log_scales
    chosen, charged = _choose(left.marginals - changes, parameters, sample.d)
    if not len(chosen):
        return None
    chosen = chosen[versions.columns_of(chosen).argsort()]
    fitted, left = Chain(versions, lines, models, chosen, charged, n), left.select(chosen.tolist())
    _, log_jacobian, kept = fitted.mapped(sample, left.columns, changes[chosen])
    return assemble(fitted, sample, left, log_jacobian, kept)


@kernel
def _plan(predictability: Floats) -> tuple[Integers, Integers]:
    """The order of the columns, and for each after the first, its predictors in `terms_of`."""
    d = len(predictability)
    order, predictors = np.empty(d, np.int64), np.zeros((d, PREDICTORS), np.int64)
    known = np.zeros(d)  # how well a placed column predicts each other one; −1 once placed
    for place in range(d):
        # Next comes a column that the earlier ones predict, and that is the cause of later ones
        # rather than their effect.
        new, most = 0, -np.inf
        for j in range(d):
            lead = tie_break = 0.0
            for i in range(d):
                lead = max(lead, (predictability[i, j] - predictability[j, i]) * (known[i] >= 0))
                tie_break += 1e-3 * predictability[j, i]
            if known[j] >= 0 and known[j] - 2 * lead + tie_break > most:
                new, most = j, known[j] - 2 * lead + tie_break
        order[place], best, second = new, -1.0, -1.0
        for earlier in range(place):
            # Of two that say about as much, one that drives many others is the likelier cause.
            strength = predictability[order[earlier], new] * total(predictability[order[earlier]])
            if strength > best:
                predictors[place, 0], predictors[place, 2] = 1 + earlier, predictors[place, 0]
                best, second = strength, best
            elif strength > second:
                predictors[place, 2], second = 1 + earlier, strength
        if place > 1:
            predictors[place, 1], predictors[place, 3] = d + 2 * place - 3, d + 2 * place - 2
        for j in range(d):
            known[j] = -1.0 if j == new or known[j] < 0 else max(known[j], predictability[new, j])
    return order, predictors[1:]


@kernel
def _choose(changes: Floats, parameters: Floats, d: int) -> tuple[Integers, float]:
    """The regression that lowers each column's entropy most, if any; and their parameters."""
    n, chosen, count, charged = changes.shape[1], np.empty(d - 1, np.int64), 0, 0.0
    for j in range(d - 1):
        least = charge = 0.0
        for model in range(j, len(changes), d - 1):
            change = total(changes[model]) / n
            overfit = -np.log(1 - min(parameters[model] / n, 0.999))  # AIC, for a variance
            is_sound = model > j or scores_resolve(np.exp(change), n)
            if is_sound and change + 0.75 * overfit < least:
                chosen[count], least, charge = model, change + 0.75 * overfit, n * overfit
        count, charged = count + (least < 0), charged + charge
    return chosen[:count], charged
