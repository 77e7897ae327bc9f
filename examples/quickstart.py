"""The entropy of a million points in a five-dimensional box, by each method."""

import time

import numpy as np

import fastknn

sides = np.array([1.0, 2.0, 3.0, 4.0, 5.0])
x = np.random.default_rng(0).random((1_000_000, 5)) * sides

print("The first run ever compiles for about 15 seconds; later runs start at once.")
print(f"{'true entropy':24}{np.log(sides).sum():.4f} nats")
for label, method in ("classical", "kl"), ("boundary-corrected", "clipped"), ("default", "auto"):
    fastknn.entropy(x[:200_000], method=method)
    start = time.perf_counter()
    value = fastknn.entropy(x, method=method)
    print(f"{label:24}{value:.4f} nats in {time.perf_counter() - start:.2f} s")
