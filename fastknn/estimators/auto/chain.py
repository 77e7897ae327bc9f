"""Curves and funnels: each column's location and scale follow the columns before it.

H(X) = Σ H(Xj | earlier columns), and each term is at most H(residual) + mean log scale.
"""

from collections.abc import Iterator

import numpy as np

from fastknn.estimators.auto.curves import Fit, places, regress
from fastknn.estimators.auto.description import Description, lowest
from fastknn.estimators.auto.sample import Sample, normal_surprise
from fastknn.jit.compiling import Floats

_PARENTS = 2


def chain(sample: Sample) -> Description:
    """Each column is regressed as it stands or as normal scores, whichever leaves less."""
    order = _order(sample.screen.foretold)
    residual = sample.select(order)
    local, handicap = residual.marginals[0].copy(), 0.0
    chosen = None
    if sample.pilot is not sample:
        chosen = [link.name for link in _links(sample.pilot, order)]
    for j, link in enumerate(_links(sample, order, chosen), 1):
        local += link.local
        handicap += link.handicap
        if link.residual is not None:
            residual.replace(j, link.residual)
    return Description("chain", local, residual, handicap)


def _links(
    sample: Sample, order: list[int], chosen: list[str] | None = None
) -> Iterator[Description]:
    """Each column after the first, given the earlier ones. A `chosen` form has no rival."""
    frame = sample.frame
    foretold = sample.screen.foretold[np.ix_(order, order)]
    scores = sample.scores[order]
    standard = frame.columns[order] if frame.usable else None
    parents = [places(sample.columns[column], sample.knots[column]) for column in order[:-1]]
    distance = np.zeros(sample.n)
    for j in range(1, sample.d):
        guides = [parents[i] for i in np.argsort(-foretold[:j, j])[:_PARENTS]]
        distance += np.square(scores[j - 1])
        if j > 1:
            guides.append(places(distance))
        own = sample.marginals[order[j]]
        best = Description("own", own)
        form = chosen[j - 1] if chosen else "own"
        if form != "standard" or standard is None:
            fit = regress(scores[j], scores[:j], guides)
            if sample.scores_resolve(np.exp(fit.log_scale.mean())):
                stretch = own - normal_surprise(np.square(scores[j]), 1)
                best = lowest(best, _term("scores", fit, stretch))
        if form != "scores" and standard is not None:
            fit = regress(standard[j], standard[:j], guides)
            best = lowest(best, _term("standard", fit, np.log(frame.scale[order[j]])))
        yield best


def _term(name: str, fit: Fit, log_stretch: Floats) -> Description:
    """One column given the earlier ones. `log_stretch` leads back to its own units."""
    residual = Sample.of(fit.residual[None], derived=True)
    optimism = -0.5 * np.log1p(-min(fit.parameters / residual.n, 0.999))
    local = residual.marginals[0] + fit.log_scale + log_stretch + optimism
    return Description(name, local, residual, optimism / 2)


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
