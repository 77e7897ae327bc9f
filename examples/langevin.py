"""The entropy of six particles in double wells, from one Langevin trajectory, as it grows longer.

Successive steps are far from independent. The default finds their memory, and thins the rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import entr

import fastknn

PARTICLES, STEPS, DT = 6, 64_000, 0.01


def potential(x):
    return (x**2 - 1) ** 2  # in units of kT


rng = np.random.default_rng(0)
kicks = np.sqrt(DT / 2) * rng.normal(size=(STEPS + 1, PARTICLES))
path = np.empty((STEPS, PARTICLES))
x = rng.choice([-1.0, 1.0], PARTICLES)
for step in range(STEPS):  # sharing each kick between two steps makes the error second order in DT
    path[step] = x = x - DT * 4 * x * (x**2 - 1) + kicks[step] + kicks[step + 1]

grid, width = np.linspace(-3, 3, 601, retstep=True)
boltzmann = np.exp(-potential(grid))
exact = PARTICLES * width * entr(boltzmann / (width * boltzmann.sum())).sum()

lengths = STEPS // 2 ** np.arange(4, -1, -1)
estimates = [fastknn.entropy(path[:n], full_output=True) for n in lengths]
naive = [fastknn.entropy(path[:n], method="clipped") for n in lengths]
for n, estimate in zip(lengths, estimates, strict=True):
    print(f"{n:6} steps: {estimate.value:.2f} ± {estimate.stderr:.2f} nats")
print(f"Boltzmann: {exact:.2f} nats", *estimates[-1].notes, sep="\n")

figure, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
values, errors = np.transpose([(each.value, 1.96 * each.stderr) for each in estimates])
ax.errorbar(lengths, values, errors, marker="o", capsize=2, label="default, with 95% intervals")
ax.plot(lengths, naive, "s--", color="0.5", label="steps taken as independent")
ax.axhline(exact, color="black", lw=1, label="Boltzmann")
ax.set(xscale="log", xlabel="steps", ylabel="entropy (nats)")
ax.legend()
figure.savefig("langevin.png", dpi=100)
