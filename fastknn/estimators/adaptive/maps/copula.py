"""Columns of any shape whose normal scores are jointly Gaussian, or nearly."""

from dataclasses import dataclass

from fastknn.estimators.adaptive.fit import Complexity, Fit, Map, Mapped, assemble
from fastknn.estimators.adaptive.sample import Rows, Sample
from fastknn.estimators.adaptive.scaling import correlation_overfit
from fastknn.jit.compiling import Floats
from fastknn.numerics.algebra import (
    inverse_root,
    log_determinant,
    moments,
    product,
    squared_lengths,
    total,
)
from fastknn.numerics.scores import normal_surprise, scores_resolve


@dataclass
class Copula(Map):
    """Takes each column to its normal scores, and whitens those."""

    matrix: Floats
    name = "copula"

    def apply(self, rows: Rows) -> Mapped:
        scores = rows.scores()
        log_jacobian = normal_surprise(squared_lengths(scores), len(scores)) - rows.independent
        return Mapped(product(self.matrix, scores), log_jacobian + log_determinant(self.matrix))

    def complexity(self, sample: Sample) -> Complexity:
        return Complexity(correlation_overfit(sample.n, sample.d), 0.0, -sample.surplus)

    def extend(self, sample: Sample) -> Fit | None:
        return copula(sample)


def copula(sample: Sample) -> Fit | None:
    d, n, scores = sample.d, sample.n, sample.scores()
    matrix = inverse_root(moments(scores, scores, True))
    del scores
    thinnest = max(squared_lengths(matrix).tolist()) ** -0.5
    fitted = Copula(matrix)
    columns, log_jacobian, kept = fitted.apply(sample)
    mapped = Sample.of(columns, derived=True)
    # Ranks cannot tell how much thinner than a few of their own steps a direction is.
    if thinnest * min(mapped.scaling.scale.tolist()) < 4 / n:
        return None
    # The white columns are taken to be Gaussian, which is less noisy, unless they clearly are not.
    gain = total(normal_surprise(squared_lengths(columns), d) - mapped.independent) / n
    fitted.is_normal = gain < 1.5 * (d / n) ** 0.5 or not scores_resolve(thinnest, n)
    return assemble(fitted, sample, mapped, log_jacobian, kept)
