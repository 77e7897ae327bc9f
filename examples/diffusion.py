"""Track the entropy of diffusing particles from inside a compiled simulation.

Particles start as a Gaussian cloud and take Brownian steps in a periodic box. Each coordinate then
follows a wrapped normal law, whose entropy is known. Usage: python diffusion.py [PICTURE]
"""

import sys
import time

import matplotlib.pyplot as plt
import numba
import numpy as np
from scipy.special import entr

import fastknn

PARTICLES, DIMENSIONS, STEPS = 10_000, 3, 400
BOX, START_VARIANCE, STEP_VARIANCE = 1.0, 4e-4, 3e-4


@numba.njit
def simulate(rng, steps):
    x = rng.normal(0, START_VARIANCE**0.5, (PARTICLES, DIMENSIONS))
    entropies = np.empty(steps)
    for step in range(steps):
        entropies[step] = fastknn.entropy(x, method="fast", period=BOX)
        x += rng.normal(0, STEP_VARIANCE**0.5, x.shape)
    return entropies


def exact_entropy(variance):
    """Of a wrapped normal law on each axis, by the trapezoid rule, which is exact on a circle."""
    images = BOX * (np.arange(1000)[:, None] / 1000 + np.arange(-5, 6))
    density = np.exp(-(images**2) / (2 * variance)).sum(1) / np.sqrt(2 * np.pi * variance)
    return DIMENSIONS * BOX * entr(density).mean()


rng = np.random.default_rng(0)
simulate(rng, 1)  # compiles
start = time.perf_counter()
estimated = simulate(rng, STEPS)
print(f"{(time.perf_counter() - start) / STEPS * 1e3:.1f} ms a step, physics included")

variances = START_VARIANCE + STEP_VARIANCE * np.arange(STEPS)
exact = np.array([exact_entropy(variance) for variance in variances])
print(f"largest error {np.abs(estimated - exact).max():.3f} nats")

figure, axes = plt.subplots(figsize=(6, 3.4), layout="constrained")
axes.plot(estimated, lw=4, alpha=0.5, label="fastknn")
axes.plot(exact, "k", lw=1, label="exact")
axes.plot(DIMENSIONS / 2 * np.log(2 * np.pi * np.e * variances), "k:", lw=1, label="in open space")
axes.set(xlabel="step", ylabel="entropy (nats)", title="10,000 particles fill a periodic box")
axes.legend()
figure.savefig(sys.argv[1] if sys.argv[1:] else "diffusion.png", dpi=100)
