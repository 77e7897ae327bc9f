"""Columns of any shape whose normal scores are jointly Gaussian, or nearly."""

import numpy as np

from fastknn.estimators.adaptive.description import Description
from fastknn.estimators.adaptive.sample import Sample
from fastknn.estimators.adaptive.scaling import correlation_optimism
from fastknn.numerics.algebra import (
    inverse_root,
    log_determinant,
    moments,
    product,
    squared_lengths,
    total,
)
from fastknn.numerics.scores import normal_scores, normal_surprise, scores_resolve


def copula(sample: Sample) -> Description | None:
    """Map each column to its normal scores, and whiten those."""
    d, n = sample.d, sample.n
    scores = normal_scores(sample.ranks)
    matrix = inverse_root(moments(scores, scores, True))
    thinnest = max(squared_lengths(matrix).tolist()) ** -0.5
    if thinnest < 2.5 / n:  # ranks cannot tell how much thinner than their own steps it is
        return None
    white, before = product(matrix, scores), normal_surprise(squared_lengths(scores), d)
    del scores
    residual = Sample.of(white, derived=True)
    # The white columns are taken to be Gaussian, which is less noisy, unless they clearly are not.
    local = normal_surprise(squared_lengths(white), d)
    gain = (total(local) - total(residual.independent)) / n
    if gain > 1.5 * np.sqrt(d / n) and scores_resolve(thinnest, n):
        local = residual.independent
    local += sample.independent - before
    local += correlation_optimism(n, d) - log_determinant(matrix)
    return Description("copula", local, residual.ranks, copula, -sample.surplus)
