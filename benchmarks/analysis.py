"""ASV: pairwise tables, independence tests and sensitivity indices, in time and in error."""

import numpy as np
from scipy.stats import qmc

import fastknn
from fastknn import models

from .levels import rejection_rate

ISHIGAMI = np.array([0.384, 0.495, 0.243, 0])  # the fourth input is a dummy
DESIGNS = {
    "random": lambda n, seed: np.random.default_rng(seed).random((n, 4)),
    "Latin hypercube": lambda n, seed: qmc.LatinHypercube(4, seed=seed).random(n),
    "Sobol": lambda n, seed: qmc.Sobol(4, seed=seed).random(n),
}


def factor_table(n, d):
    """Columns in five families, of which every other one is skewed."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(n, 5))[:, np.arange(d) % 5] + rng.normal(size=(n, d))
    table[:, ::2] = np.exp(table[:, ::2] / 2)
    return table


def model_runs(n, m):
    """Inputs, of which about half matter, and three noisy outputs."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, m))
    sums = x[:, : m // 4].sum(axis=1), x[:, m // 4 : m // 2].sum(axis=1)
    outputs = np.column_stack([*sums, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, -1]])
    return x, outputs + 0.3 * rng.normal(size=(n, 3))


class Pairwise:
    param_names = ["method"]
    params = [["auto", "ksg"]]

    def setup(self, method):
        self.table = factor_table(5000, 20)
        fastknn.pairwise_mi(self.table[:, :6], method=method)

    def time_all_pairs(self, method):
        fastknn.pairwise_mi(self.table, method=method)


class IndependenceTest:
    param_names = ["given"]
    params = [[0, 3]]

    def setup(self, given):
        x, y, *z = factor_table(1000, 2 + given).T
        self.arguments = {"x": x, "y": y, "given": np.transpose(z) if given else None}
        self.time_999_resamples(given)

    def time_999_resamples(self, given):
        fastknn.independence_test(**self.arguments)


class Sensitivity:
    param_names = ["method"]
    params = [["auto", "ksg"]]

    def setup(self, method):
        self.inputs, self.outputs = model_runs(10_000, 8)
        fastknn.sensitivity(self.inputs[:, :2], self.outputs, method=method)

    def time_singles_and_pairs(self, method):
        fastknn.sensitivity(self.inputs, self.outputs, method=method)


class Errors:
    """`python -m benchmarks.levels` has more nulls, and ten times the runs."""

    timeout = 300

    def track_rejection_rate(self):
        nulls = "gaussian", "common cause", "long memory"
        return float(np.mean([rejection_rate(null, 200, runs=200) for null in nulls]))

    track_rejection_rate.unit = "share"

    def track_ishigami_rmse(self, design):
        errors = []
        for seed in range(10):
            inputs = (2 * DESIGNS[design](2**14, seed) - 1) * np.pi
            result = fastknn.sensitivity(inputs, models.Ishigami()(inputs[:, :3]), order=1)
            errors.append(result.single - ISHIGAMI)
        return float(np.sqrt(np.mean(np.square(errors))))

    track_ishigami_rmse.unit = "nats"
    track_ishigami_rmse.param_names = ["design"]
    track_ishigami_rmse.params = [list(DESIGNS)]
