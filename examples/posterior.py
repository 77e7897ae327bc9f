"""How much do data teach? The divergence of a posterior from its prior, from weighted draws.

A linear model of scikit-learn's diabetes data is weighted by its likelihood. Its posterior is
normal, so there is an exact answer to compare with, which the estimate does not use.
"""

import numpy as np
from scipy.stats import norm
from sklearn.datasets import load_diabetes

import fastknn

NAMES, PATIENTS, NOISE, PRIOR = ["bmi", "bp", "s5"], 40, 0.75, 0.5

table = load_diabetes(as_frame=True).frame
table = ((table - table.mean()) / table.std())[:PATIENTS]
x, y = table[NAMES].to_numpy(), table.target.to_numpy()

rng = np.random.default_rng(0)
draws, prior = rng.normal(0, PRIOR, (2, 100_000, len(NAMES)))
log_likelihood = norm.logpdf(y, draws @ x.T, NOISE).sum(axis=1)
weights = np.exp(log_likelihood - log_likelihood.max()), None  # the prior's draws count alike

covariance = np.linalg.inv(x.T @ x / NOISE**2 + np.eye(len(NAMES)) / PRIOR**2)
mean = covariance @ x.T @ y / NOISE**2


def exact_gain(at):
    ratio, shift = covariance[np.ix_(at, at)] / PRIOR**2, mean[at] / PRIOR
    return (np.trace(ratio) + shift @ shift - len(at) - np.linalg.slogdet(ratio)[1]) / 2


gains = {}
for name, at in {"all": [0, 1, 2], **{name: [j] for j, name in enumerate(NAMES)}}.items():
    gain = fastknn.kl_divergence(draws[:, at], prior[:, at], weights=weights, full_output=True)
    gains[name] = gain.value, exact_gain(at)
    print(f"{name:>3}: {gain.value:.2f} ± {gain.stderr:.2f} nats, exactly {exact_gain(at):.2f}")
