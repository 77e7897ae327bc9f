"""ASV: the error of each entropy method, in nats. `-b bias.Overall` is the quick pass."""

import numpy as np

from .families import FAMILIES
from .trials import METHODS, run_trials


class _Errors:
    unit = "nats"
    timeout = 300

    def track_bias(self, *_):
        return self.trials.bias

    def track_rmse(self, *_):
        return self.trials.rmse


class AgainstDimension(_Errors):
    """At n=2000."""

    param_names = ["d", "method", "family"]
    params = [[2, 5, 10, 20], sorted(METHODS), list(FAMILIES)]

    def setup(self, d, method, family):
        self.trials = run_trials(method, family, 2000, d, samples=10)


class AgainstSize(_Errors):
    """At d=10."""

    param_names = ["n", "method", "family"]
    params = [[200, 1000, 10_000], sorted(METHODS), list(FAMILIES)]

    def setup(self, n, method, family):
        self.trials = run_trials(method, family, n, 10, samples=10)


class Overall:
    """The mean over all families at n=1000, d=5."""

    unit = "nats"
    timeout = 300
    param_names = ["method"]
    params = [sorted(METHODS)]

    def track_mean_rmse(self, method):
        return float(np.mean([run_trials(method, f, 1000, 5, samples=5).rmse for f in FAMILIES]))
