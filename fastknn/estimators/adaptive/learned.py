"""Let the network fit the dependence that the cheaper maps and the neighbours leave unresolved."""

from dataclasses import replace
from typing import NamedTuple

from fastknn.estimators.adaptive.fit import Fit, Surprisal, lowest, marginals
from fastknn.estimators.adaptive.network.model import Network, fit_network
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats
from fastknn.numerics.algebra import eliminate, squared_lengths
from fastknn.numerics.scores import normal_scores, normal_surprise, scores_resolve

_FEWEST_COLUMNS, _MOST_COLUMNS = 5, 64
_FEWEST_ROWS, _ROWS_PER_COLUMN = 600, 50
_LEAST_GAIN = 0.03  # nats
# The share of `Network.overfit` to add to the fitted rows' entropy. AIC would have a half. But a
# penalised fit also shrinks the true dependence, so the share falls as there is more of that.
# benchmarks/random_laws.py sets the second, and the families that other maps explain the first.
_ON_NOISE, _ON_SIGNAL = 0.75, 0.42


class _Learned(NamedTuple):
    """A network, and the dependence that it finds among the columns that `base` has mapped."""

    base: Fit
    is_raw: bool  # it takes the sample's own values, and not normal scores
    network: Network
    dependence: Floats

    def entropy(self, share: float) -> float:
        return float(self.base.value - self.dependence.mean() + share * self.network.overfit)


def can_learn(sample: Sample) -> bool:
    """In fewer columns neighbours do as well; with fewer rows the network would fit noise."""
    fewest = max(_FEWEST_ROWS, _ROWS_PER_COLUMN * sample.d)
    return _FEWEST_COLUMNS <= sample.d <= _MOST_COLUMNS and sample.n >= fewest


def learn(sample: Sample, best: Fit, on_pilot: Fit, mapped: Fit) -> Fit:
    """Improve on the `best` fit so far, if a short trial on the pilot promises to.

    `on_pilot` is the pilot's best fit, and `mapped` its best map. The trial also chooses what the
    network takes: the values, their normal scores, or the scores of the mapped columns.
    """
    pilot, plain = sample.pilot, marginals(sample.pilot)
    effort = min(max(0.1, 300 / pilot.n), 0.4)  # about a hundred steps, or a tenth of them
    inputs = [(plain, True)] if sample.scaling.usable else []
    bases = [plain, mapped] if mapped.map else [plain]
    inputs += [(base, False) for base in bases if _has_continuous_scores(base)]
    if not inputs:
        return best
    trials = [_train(pilot, base, is_raw, effort) for base, is_raw in inputs]
    # Forecast for full training: twice the trial's gain over the best map, plus a share of the
    # dependence that neighbours cannot resolve.
    least, is_tree = min(t.entropy(_ON_NOISE) for t in trials), best.name.endswith("tree")
    promise = least - max(mapped.value - least, 0) - (0 if is_tree else best.bias / 8)
    # After a map, less is left for it to learn, so such a trial must lead by more.
    trial = min(trials, key=lambda t: t.entropy(0.5 if t.base is plain else 1.0))
    base = trial.base if pilot is sample else trial.base.extend(sample)
    if promise > on_pilot.cost - _LEAST_GAIN or base is None:
        # Not even the network finds more, so a tree's pairs are likely to be all there is.
        return replace(best, bias=min(best.bias / 3, 3 * best.penalty if is_tree else best.bias))
    learned = _train(sample, base, trial.is_raw, 1.0)
    overfit, offset = learned.network.overfit, marginals(sample).value - plain.value
    # The gain is over the best fit with few parameters, which the tree of pairs also is.
    simple = best.value if is_tree else mapped.value + offset
    gain = max(simple - learned.entropy(_ON_NOISE), 0)
    correction = max(_ON_NOISE * overfit - gain / 3, _ON_SIGNAL * overfit)
    fit = _as_fit(learned, correction)
    # The gain from the trial to the full training estimates the bias that remains.
    progress = abs(trial.entropy(0.5) + offset - fit.value)
    # With few rows for each pair of columns, it gains nothing from training, and misses more.
    starved = overfit * (1 / 8 + min(5 * sample.d**2 / sample.n, 1) ** 2 / 2)
    return replace(lowest(best, fit), bias=progress * min(sample.d, 14) / 15 + starved)


def _has_continuous_scores(fit: Fit) -> bool:
    """Columns in nearly the same order have equal scores, on which a density would be infinite."""
    d = len(fit.screen.labels)
    variances = eliminate(fit.screen.correlations[:d, :d].copy())[1]
    return scores_resolve(variances.min() ** 0.5, len(fit.local))


def _train(sample: Sample, base: Fit, is_raw: bool, effort: float) -> _Learned:
    assert base.ranks is not None
    columns = sample.columns if is_raw else normal_scores(base.ranks)
    network = fit_network(columns, effort=effort, members=2 if effort < 1 else 0)
    independent = base.local if is_raw else normal_surprise(squared_lengths(columns), sample.d)
    return _Learned(base, is_raw, network, independent + network.log_density(columns))


def _as_fit(learned: _Learned, correction: float) -> Fit:
    base, is_raw, network, dependence = learned
    excess = network.overfit - correction  # of the −log density at new rows

    def among_scores(scores: Floats) -> Surprisal:
        independent = normal_surprise(squared_lengths(scores), len(scores))
        return Surprisal(independent + network.log_density(scores) + excess, 0.0)

    fit = base.less("network", dependence - correction, network.overfit / 20, among_scores)
    if is_raw:
        fit.at = lambda columns: Surprisal(-network.log_density(columns) - excess, 0.0)
    return fit
