"""The default estimate of J, the mean of density ** −power, behind Rényi's and Tsallis's entropies.

A sample's own local entropies are too noisy to exponentiate. So the smoothed density is read at
its rows, and those values are shifted to its Shannon entropy.
"""

from fastknn.estimators.adaptive.divergence import FitDensity
from fastknn.estimators.adaptive.entropy import AutoEntropy
from fastknn.jit.compiling import Floats


def log_moment_terms(fit: FitDensity, x: Floats, power: float) -> AutoEntropy:
    """Its local values are the logs of each row's estimate of J."""
    density = fit(x)
    entropy, (values, noise, _) = density.entropy, density.surprisal(x)
    values += entropy.local.mean() - values.mean()
    # Noise of variance v multiplies the mean of an exponential by exp(power² v / 2).
    terms = power * values - power**2 * min(noise, values.var()) / 2
    return entropy._replace(local=terms, variance=max(entropy.variance, 0))
