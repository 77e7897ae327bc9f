"""Transfer tests beside tigramite. For their power: `python -m benchmarks.peers.transfer`."""

import argparse
import runpy
import time
from functools import partial
from pathlib import Path

import numpy as np

import fastknn
from benchmarks.levels import RESAMPLES, coupled, henon
from benchmarks.peers import Race

SYSTEMS = {
    "AR(1), coupling 0.15": (partial(coupled, coupling=0.15), 1),
    "Hénon, coupling 0.03": (partial(henon, coupling=0.03), 2),
    "Hénon, coupling 0.1": (partial(henon, coupling=0.1), 2),
}


def ours(source, target, history, resamples):
    return fastknn.transfer_test(source, target, history=history, n_resamples=resamples).pvalue


def cmiknn(source, target, history, resamples, **options):
    from tigramite.independence_tests.cmiknn import CMIknn

    past = np.transpose([target[history - back : -back] for back in range(1, history + 1)])
    x, y = source[history - 1 : -1, None], target[history:, None]
    return CMIknn(sig_samples=resamples, **options).run_test_raw(x, y, past)[1]


def pcmci(series, lags, test):
    """The pairs that it links at any lag, with 5% false discoveries."""
    from tigramite.data_processing import DataFrame
    from tigramite.pcmci import PCMCI

    found = PCMCI(DataFrame(series), test).run_pcmci(
        tau_min=1, tau_max=max(lags), fdr_method="fdr_bh"
    )
    pairs = np.argwhere((found["p_matrix"][..., 1:] <= 0.05).any(axis=2)).tolist()
    return {(i, j) for i, j in pairs if i != j}


def races():
    import tigramite.independence_tests.cmiknn  # noqa: F401 (loading it here keeps that untimed)

    arguments = *coupled(np.random.default_rng(0), 1000, 0.1), 1, 499
    for name, options in ("its default k", {}), ("k=4", {"knn": 4}):
        peers = {"tigramite": partial(cmiknn, *arguments, **options)}
        yield Race(f"transfer_test, n=1000, against {name}", partial(ours, *arguments), peers, 50)


def print_power(rows, runs):
    print("| found at 5% | fastknn | CMIknn | CMIknn, k=4 |\n|---|--:|--:|--:|")
    for name, (system, history) in SYSTEMS.items():
        samples = [system(np.random.default_rng(run), rows) for run in range(runs)]
        shares = [
            np.mean([test(*sample, history, RESAMPLES) <= 0.05 for sample in samples])
            for test in (ours, cmiknn, partial(cmiknn, knn=4))
        ]
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


def print_networks(count, with_cmiknn):
    from tigramite.independence_tests.cmiknn import CMIknn
    from tigramite.independence_tests.parcorr import ParCorr

    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "network.py")
    networks = [example["simulate"](np.random.default_rng(seed)) for seed in range(count)]
    methods = {"fastknn": example["discover"]}
    for test in [ParCorr(), CMIknn()][: 1 + with_cmiknn]:
        methods[f"PCMCI, {type(test).__name__}"] = partial(pcmci, lags=example["LAGS"], test=test)
    print("\n| network | true links | false links | CPU seconds each |\n|---|--:|--:|--:|")
    for name, method in methods.items():
        start = time.process_time()
        results = [(set(method(series)), set(links)) for series, links in networks]
        seconds = (time.process_time() - start) / count
        true, false, every = np.sum([(len(a & b), len(a - b), len(b)) for a, b in results], axis=0)
        print(f"| {name} | {true} of {every} | {false} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--networks", type=int, default=3)
    parser.add_argument("--cmiknn", action="store_true", help="in PCMCI too, which takes hours")
    options = parser.parse_args()
    print_power(options.rows, options.runs)
    print_networks(options.networks, options.cmiknn)
