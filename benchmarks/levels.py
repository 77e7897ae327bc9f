"""How often the tests reject a true null at 5%: `python -m benchmarks.levels`."""

import argparse
import re
import warnings

import numpy as np
from scipy.signal import butter, filtfilt, lfilter

from fastknn import independence_test, select_features, transfer_test

RESAMPLES = 39  # the level does not depend on their number, if 5% is a possible p-value


def series(rng, n, count, memory):
    """Independent AR(1) series of unit variance, which start in equilibrium."""
    noise = rng.normal(size=(count, n)) * np.sqrt(1 - memory**2)
    noise[:, 0] = rng.normal(size=count)
    return lfilter([1], [1, -memory], noise)


def filtered(rng, n, band):
    """Two independent noises, low-passed; or band-passed, if `band` is a pair."""
    coefficients = butter(4, band, "bandpass" if np.ndim(band) else "lowpass")
    return filtfilt(*coefficients, rng.normal(size=(2, n + 400)))[:, 200:-200]


def coupled(rng, n, coupling, lag=1):
    """Two AR(1) series, of which the first drives the second."""
    source, noise = series(rng, n + lag, 1, 0.5)[0], rng.normal(size=n)
    return source[lag:], lfilter([1], [1, -0.5], coupling * source[:-lag] + noise)


def henon(rng, n, coupling):
    """Two Hénon maps, of which the first drives the second, measured with noise."""
    x, y = 0.1 * rng.random((2, n + 100))
    for t in range(2, n + 100):
        x[t] = 1.4 - x[t - 1] ** 2 + 0.3 * x[t - 2]
        y[t] = 1.4 - (coupling * x[t - 1] + (1 - coupling) * y[t - 1]) * y[t - 1] + 0.3 * y[t - 2]
    return np.array([x, y])[:, 100:] + 0.1 * rng.normal(size=(2, n))


def oscillators(rng, n):
    phases = np.cumsum(0.5 + 0.1 * rng.normal(size=(2, n)), axis=1) + 7 * rng.random((2, 1))
    return np.sin(phases) + 0.2 * rng.normal(size=(2, n))


def evoked(rng, n):
    """Trials of 30 to 50 rows, with one response: first in the source, and then in the target."""
    lengths = rng.integers(30, 51, n // 40)
    time = np.concatenate([np.arange(length) for length in lengths])
    response = 3 * np.exp(-(((time - np.array([[12], [15]])) / 4) ** 2))
    return *(response + series(rng, len(time), 2, 0.5)), {"trials": np.cumsum(time == 0)}


def common_driver(rng, n):
    driver, e, f = series(rng, n + 2, 3, 0.5)
    return driver[2:] + 0.5 * e[2:], driver[:-2] + 0.5 * f[2:], {"given": driver[2:]}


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


def clock_and_a_long_memory(rng, n):
    return np.arange(n), series(rng, n, 1, 0.99)[0], None


def closely_the_largest(rng, n):
    z = rng.normal(size=(n, 3))
    return *(z.max(axis=1) + 0.02 * rng.normal(size=(2, n))), z


def largest_of_six(rng, n):
    z = rng.normal(size=(n, 6))
    return *(z.max(axis=1) + 0.1 * rng.normal(size=(2, n))), z


def low_passed_given_the_past(rng, n):
    x, y = filtered(rng, n + 1, 0.04)
    return x[:-1], y[1:], y[:-1]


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
        clock_and_a_long_memory,
        closely_the_largest,
        largest_of_six,
        low_passed_given_the_past,
    )
}


TRANSFER_NULLS = {
    "transfer, AR(1)": lambda rng, n: (*series(rng, n, 2, 0.8), {}),
    "transfer, AR(1) in noise": lambda rng, n: (
        *(series(rng, n, 2, 0.98) + rng.normal(size=(2, n))),
        {},
    ),
    "transfer, low-passed": lambda rng, n: (*filtered(rng, n, 0.04), {}),
    "transfer, low-passed, history 3": lambda rng, n: (*filtered(rng, n, 0.04), {"history": 3}),
    "transfer, band-passed": lambda rng, n: (*filtered(rng, n, [0.1, 0.2]), {"history": 2}),
    "transfer, oscillators": lambda rng, n: (*oscillators(rng, n), {}),
    "transfer, against the coupling": lambda rng, n: (*coupled(rng, n, 1)[::-1], {}),
    "transfer, common driver": common_driver,
    "transfer, evoked response": evoked,
}
SELECTION_NULLS = {
    "selection, 20 normal columns": lambda rng, n: rng.normal(size=(n, 21)),
    "selection, 20 rare flags": lambda rng, n: rng.random((n, 21)) < 0.03,
    "selection, 10 series": lambda rng, n: series(rng, n, 11, 0.95).T,
}


def is_rejected(null, rng, n, options):
    if null in SELECTION_NULLS:
        return bool(select_features(SELECTION_NULLS[null](rng, n), 0, rng=options["rng"]).selected)
    options["n_resamples"] = RESAMPLES
    if null in TRANSFER_NULLS:
        source, target, own = TRANSFER_NULLS[null](rng, n)
        return transfer_test(source, target, lag=[1, 2, 3], **own, **options).pvalue <= 0.05
    x, y, z = NULLS[null](rng, n)
    return independence_test(x, y, given=z, **options).pvalue <= 0.05


def rates(null, n, runs, **options):
    """The shares of the runs that reject, and that warn."""
    rng, outcomes = np.random.default_rng([n, *null.encode()]), []
    for run in range(runs):
        with warnings.catch_warnings(record=True, action="always") as caught:
            outcomes.append((is_rejected(null, rng, n, options | {"rng": run}), bool(caught)))
    return np.mean(outcomes, axis=0)


def rejection_rate(null, n, runs, **options):
    return rates(null, n, runs, **options)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the nulls that match")
    arguments = parser.parse_args()
    print("| true null | rejected | warned |\n|---|--:|--:|")
    for null in NULLS | TRANSFER_NULLS | SELECTION_NULLS:
        if re.search(arguments.only, null):
            rejected, warned = rates(null, arguments.rows, arguments.runs, method=arguments.method)
            print(f"| {null} | {rejected:.1%} | {warned:.0%} |", flush=True)


if __name__ == "__main__":
    main()
