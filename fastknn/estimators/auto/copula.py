"""Columns of any shape whose normal scores are jointly Gaussian, or nearly."""

import numpy as np

from fastknn.estimators.auto.algebra import (
    combine,
    inverse_root,
    log_determinant,
    moments,
    squared_lengths,
)
from fastknn.estimators.auto.description import Description
from fastknn.estimators.auto.frame import correlation_optimism
from fastknn.estimators.auto.sample import Sample, normal_surprise


def copula(sample: Sample) -> Description:
    """Map each column to its normal scores, and whiten those."""
    d, n = sample.d, sample.n
    scores = sample.scores
    matrix, _ = inverse_root(moments(scores, scores))
    thinnest = 1 / np.sqrt(np.square(matrix).sum(axis=1).max())
    if thinnest < 2.5 / n:  # ranks cannot tell how much thinner than their own steps it is
        return Description("marginals", sample.independent, sample)
    white, before = combine(matrix, scores), normal_surprise(squared_lengths(scores), d)
    del scores
    residual = Sample.of(white, derived=True)
    # The white columns are taken to be Gaussian, which is less noisy, unless they clearly are not.
    local = normal_surprise(squared_lengths(white), d)
    gain = (local.sum() - residual.independent.sum()) / n
    if gain > 1.5 * (d / n) ** 0.5 and sample.scores_resolve(thinnest):
        local = residual.independent
    local = local + sample.independent - before
    local += correlation_optimism(n, d) - log_determinant(matrix)
    return Description("copula", local, residual)
