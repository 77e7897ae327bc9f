"""How often `independence_test` rejects a true null at 5%: `python -m benchmarks.levels`."""

import argparse
import re

import numpy as np
from scipy.signal import lfilter

from fastknn import independence_test

RESAMPLES = 39  # the level does not depend on their number, if 5% is a possible p-value


def series(rng, n, count, memory):
    """Independent AR(1) series of unit variance, which start in equilibrium."""
    noise = rng.normal(size=(count, n)) * np.sqrt(1 - memory**2)
    noise[:, 0] = rng.normal(size=count)
    return lfilter([1], [1, -memory], noise)


def gaussian(rng, n):
    return *rng.normal(size=(2, n)), None


def skewed_blocks(rng, n):
    return rng.lognormal(size=(n, 2)).cumsum(axis=1), rng.standard_cauchy((n, 3)), None


def binary_and_rounded(rng, n):
    return rng.random(n) < 0.2, rng.normal(size=n).round(1), None


def bootstrapped(rng, n):
    return *rng.normal(size=(2, n))[:, rng.integers(n, size=n)], None


def common_cause(rng, n):
    z = rng.normal(size=n)
    return *(z + 0.1 * rng.normal(size=(2, n))), z


def curved_common_cause(rng, n):
    z, e, f = rng.normal(size=(3, n))
    return np.sin(3 * z) + 0.2 * e, z**2 + 0.3 * np.exp(z / 2) * f, z


def five_common_causes(rng, n):
    z = rng.normal(size=(n, 5))
    return *(z.sum(axis=1) + rng.normal(size=(2, n))), z


def product_of_causes(rng, n):
    z = rng.normal(size=(n, 2))
    return *(z.prod(axis=1) + 0.5 * rng.normal(size=(2, n))), z


def common_label(rng, n):
    z = rng.integers(20, size=n)
    return *(rng.normal(size=(2, 20))[:, z] + rng.normal(size=(2, n))), z


def binary_given_continuous(rng, n):
    z = rng.normal(size=n)
    return *(z + rng.normal(size=(2, n)) > 0), z


def short_memory(rng, n):
    return *series(rng, n, 2, 0.5), None


def long_memory(rng, n):
    return *series(rng, n, 2, 0.99), None


def changing_volatility(rng, n):
    return *(np.exp(series(rng, n, 2, 0.98)) * rng.normal(size=(2, n))), None


def switching_states(rng, n):
    return *(series(rng, n, 2, 0.9) > 0), None


def series_with_common_cause(rng, n):
    z, e, f = series(rng, n, 3, 0.9)
    return z + 0.5 * e, z + 0.5 * f, z


def clock_beside_a_series(rng, n):
    x, y = series(rng, n, 2, 0.99)
    return np.c_[np.arange(n), x], y, None


def clock_alone(rng, n):
    return np.arange(n), series(rng, n, 1, 0.9)[0], None


def months_and_a_series(rng, n):
    return np.arange(n) % 12, series(rng, n, 1, 0.9)[0], None


def blocks_and_a_series(rng, n):
    return np.arange(n) // 25 % 2, series(rng, n, 1, 0.9)[0], None


def equal_groups(rng, n):
    return *(rng.normal(size=(2, n))[:, np.arange(n) // 10] + 0.1 * rng.normal(size=(2, n))), None


def unequal_groups(rng, n):
    group = np.cumsum(rng.random(n) < 0.1)
    return *(rng.normal(size=(2, n))[:, group] + 0.1 * rng.normal(size=(2, n))), None


def largest_of_causes(rng, n):
    z = rng.normal(size=(n, 3))
    return *(z.max(axis=1) + 0.1 * rng.normal(size=(2, n))), z


def norm_of_causes(rng, n):
    z = rng.normal(size=(n, 3))
    return *(np.linalg.norm(z, axis=1) + 0.1 * rng.normal(size=(2, n))), z


def rounded_cause(rng, n):
    z = rng.normal(size=n).round(1)
    return *(z + 0.1 * rng.normal(size=(2, n))), z


NULLS = {
    null.__name__.replace("_", " "): null
    for null in (
        gaussian,
        skewed_blocks,
        binary_and_rounded,
        bootstrapped,
        common_cause,
        curved_common_cause,
        five_common_causes,
        product_of_causes,
        common_label,
        binary_given_continuous,
        short_memory,
        long_memory,
        changing_volatility,
        switching_states,
        series_with_common_cause,
        clock_beside_a_series,
        clock_alone,
        months_and_a_series,
        blocks_and_a_series,
        equal_groups,
        unequal_groups,
        largest_of_causes,
        norm_of_causes,
        rounded_cause,
    )
}


def rejection_rate(null, n, runs, **options):
    rng, rejected = np.random.default_rng([n, *null.encode()]), 0
    for run in range(runs):
        x, y, z = NULLS[null](rng, n)
        result = independence_test(x, y, given=z, n_resamples=RESAMPLES, rng=run, **options)
        rejected += result.pvalue <= 0.05
    return rejected / runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the nulls that match")
    arguments = parser.parse_args()
    print("| true null | rejected |\n|---|--:|")
    for null in NULLS:
        if re.search(arguments.only, null):
            rate = rejection_rate(null, arguments.rows, arguments.runs, method=arguments.method)
            print(
                f"| {null} | {rate:.1%}{'' if 0.03 <= rate <= 0.07 else ' (missed)'} |", flush=True
            )


if __name__ == "__main__":
    main()
