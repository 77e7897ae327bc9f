"""Curves and funnels: each column's location and scale follow the columns before it.

H(X) = Σ H(Xj | earlier columns), and each term is at most H(residual) + mean log scale.
"""

import numpy as np

from fastknn.estimators.auto.curves import Fit, places, regress
from fastknn.estimators.auto.description import Description, lowest
from fastknn.estimators.auto.sample import Sample, normal_surprise
from fastknn.jit.compiling import Floats

_PARENTS = 2


def chain(sample: Sample) -> Description:
    """Each column is regressed as it stands or as normal scores, whichever leaves less."""
    n, frame = sample.n, sample.frame
    order = _order(sample.screen.foretold)
    foretold = sample.screen.foretold[np.ix_(order, order)]
    scores = sample.scores[order]
    standard = frame.columns[order] if frame.usable else None
    parents = [places(sample.columns[column], sample.knots[column]) for column in order[:-1]]
    residual = sample.select(order)
    local, distance, handicap = residual.marginals[0].copy(), np.zeros(n), 0.0
    for j in range(1, sample.d):
        guides = [parents[i] for i in np.argsort(-foretold[:j, j])[:_PARENTS]]
        distance += np.square(scores[j - 1])
        if j > 1:
            guides.append(places(distance))
        own = residual.marginals[j]
        best = Description("own", own)
        fit = regress(scores[j], scores[:j], guides)
        if sample.scores_resolve(np.exp(fit.log_scale.mean())):
            best = lowest(best, _term(fit, own - normal_surprise(np.square(scores[j]), 1)))
        if standard is not None:
            fit = regress(standard[j], standard[:j], guides)
            best = lowest(best, _term(fit, np.log(frame.scale[order[j]])))
        local += best.local
        handicap += best.handicap
        if best.residual is not None:
            residual.replace(j, best.residual)
    return Description("chain", local, residual, handicap)


def _term(fit: Fit, log_stretch: Floats) -> Description:
    """One column given the earlier ones. `log_stretch` leads back to its own units."""
    residual = Sample.of(fit.residual[None], derived=True)
    optimism = -0.5 * np.log1p(-min(fit.parameters / residual.n, 0.999))
    local = residual.marginals[0] + fit.log_scale + log_stretch + optimism
    return Description("term", local, residual, optimism / 2)


def _order(foretold: Floats) -> list[int]:
    """Next comes a column that the earlier ones foretell, and that no later one leads."""
    d = len(foretold)
    lead = foretold - foretold.T
    tie_break = 1e-3 * foretold.sum(axis=1)
    order: list[int] = []
    left, told = list(range(d)), np.zeros(d)
    while left:
        merit = told - 2 * lead[left].max(axis=0) + tie_break
        order.append(left.pop(int(merit[left].argmax())))
        told = np.maximum(told, foretold[order[-1]])
    return order
