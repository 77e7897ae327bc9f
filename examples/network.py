"""Find which of ten coupled series drives which, and at what lag, with few false discoveries."""

import numpy as np
from scipy.stats import false_discovery_control

import fastknn

SERIES, LAGS, FALSE_DISCOVERIES = 10, [1, 2, 3], 0.05


def simulate(rng, steps=1000):
    """Each series remembers its past, and follows one other: in a line or along a curve."""
    links = {(int(rng.integers(j)), j): int(rng.choice(LAGS)) for j in range(1, SERIES)}
    x = rng.normal(size=(steps, SERIES))
    for t in range(max(LAGS), steps):
        x[t] += 0.5 * x[t - 1]
        for (i, j), lag in links.items():
            x[t, j] += 0.4 * x[t - lag, i] if j % 2 else np.cos(x[t - lag, i])
    return x, links


def discover(x):
    """Screen each pair; then test those that pass, given the target's other suspects."""
    pairs = [(i, j) for i in range(SERIES) for j in range(SERIES) if i != j]
    tests = {
        (i, j): fastknn.transfer_test(x[:, i], x[:, j], lag=LAGS, n_resamples=99) for i, j in pairs
    }
    suspects = [pair for pair in pairs if tests[pair].pvalue <= 0.05]
    for i, j in suspects:
        others = [source for source, target in suspects if target == j and source != i]
        given = x[:, others] if others else None
        tests[i, j] = fastknn.transfer_test(x[:, i], x[:, j], given=given, lag=LAGS)
    adjusted = false_discovery_control([tests[pair].pvalue for pair in pairs])
    return {
        pair: tests[pair] for pair, q in zip(pairs, adjusted, strict=True) if q <= FALSE_DISCOVERIES
    }


if __name__ == "__main__":
    series, links = simulate(np.random.default_rng(0))
    found = discover(series)
    for (i, j), test in found.items():
        truth = f"true lag {links[i, j]}" if (i, j) in links else "false"
        print(f"{i} -> {j} at lag {test.lag}: {test.information:.2f} nats ({truth})")
    print(f"missed: {sorted(links.keys() - found.keys())}")
