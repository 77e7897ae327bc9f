"""ASV: the error of each entropy method, in nats. `-b bias.Overall` is the quick pass.

ASV starts a process for every number that it records. So all the trials run in one, beforehand,
and what is recorded are their means. `python -m benchmarks.accuracy` prints every cell.
"""

from itertools import product

import numpy as np

from .families import FAMILIES
from .random_laws import RANDOM
from .trials import METHODS, run_trials

CELLS = [(2000, 2), (2000, 5), (2000, 10), (2000, 20), (200, 10), (10_000, 10)]


class Errors:
    """Means over the families for each n and d; and for the default, over those for each family."""

    unit = "nats"

    def setup_cache(self):
        return {
            (method, n, d): {f: run_trials(method, f, n, d, samples=3) for f in FAMILIES}
            for method in METHODS
            for n, d in CELLS
        }

    setup_cache.timeout = 900

    def track_mean_rmse(self, table, cell, method):
        return float(np.mean([trials.rmse for trials in table[method, *cell].values()]))

    def track_mean_absolute_bias(self, table, cell, method):
        return float(np.mean([abs(trials.bias) for trials in table[method, *cell].values()]))

    track_mean_rmse.params = track_mean_absolute_bias.params = [CELLS, sorted(METHODS)]
    track_mean_rmse.param_names = track_mean_absolute_bias.param_names = ["n, d", "method"]

    def track_rmse_of_the_default(self, table, family):
        return float(np.mean([table["auto", *cell][family].rmse for cell in CELLS]))

    track_rmse_of_the_default.params = [list(FAMILIES)]
    track_rmse_of_the_default.param_names = ["family"]


class RandomLaws:
    """The mean absolute error over one law of each kind, against d at n=2000 and n at d=10."""

    unit = "nats"
    params = [
        [(2000, 3), (2000, 6), (2000, 10), (2000, 20), (500, 10), (8000, 10)],
        sorted(METHODS),
    ]
    param_names = ["n, d", "method"]

    def setup_cache(self):
        return {
            (cell, method): [run_trials(method, kind, *cell, samples=1) for kind in RANDOM]
            for cell, method in product(*self.params)
        }

    setup_cache.timeout = 900

    def track_mean_absolute_error(self, table, cell, method):
        return float(np.mean([trials.mean_absolute_error for trials in table[cell, method]]))


class Overall:
    """The mean over all families at n=1000, d=5."""

    unit = "nats"
    timeout = 300
    param_names = ["method"]
    params = [sorted(METHODS)]

    def track_mean_rmse(self, method):
        return float(np.mean([run_trials(method, f, 1000, 5, samples=5).rmse for f in FAMILIES]))
