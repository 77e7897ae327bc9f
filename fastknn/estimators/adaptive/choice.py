"""Try the maps, cheapest first, until one leaves nothing to explain. Keep the lowest cost."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fastknn.estimators.adaptive.candidates import Candidates
from fastknn.estimators.adaptive.fit import OVERSHOOT, Fit, lowest, marginals
from fastknn.estimators.adaptive.learned import can_learn, learn
from fastknn.estimators.adaptive.maps.chain import reversed_pair
from fastknn.estimators.adaptive.maps.linear import reweighted
from fastknn.estimators.adaptive.maps.logarithms import logarithms
from fastknn.estimators.adaptive.maps.mixture import FEWEST_ROWS
from fastknn.estimators.adaptive.maps.parts import groups
from fastknn.estimators.adaptive.neighbors import forecast, neighbors, tree
from fastknn.estimators.adaptive.sample import Sample

_LITTLE_LEFT = 0.05  # nats


class _Choice(NamedTuple):
    winner: Fit
    unresolved: Fit | None = None  # the best map, if it leaves dependence
    nonlinear: float = 0.0  # the dependence found beyond correlations, if there may be more


def choose(sample: Sample, k: int, splits: int = 0) -> Fit:
    """The best fit of a sample, or of a cluster that so many `splits` have cut from one."""
    if sample.d == 1 or sample.n < FEWEST_ROWS:
        return marginals(sample)
    winner, unresolved, nonlinear = _select(sample, k, splits)
    best = winner if sample.pilot is sample else _extend(winner, sample, k)
    mapped = best.base or best
    best.bias = max(
        best.bias, 2 * mapped.penalty * bool(mapped.map), _smoothing_bias(sample, nonlinear)
    )
    if unresolved and can_learn(sample):
        return replace(best, refine=partial(learn, sample, best, winner, unresolved))
    return best


def _smoothing_bias(sample: Sample, nonlinear: float) -> float:
    """How much dependence may be finer than the neighbours' cubes, given how much was found.

    It grows with the side of those cubes. benchmarks/accuracy.py sets the factors.
    """
    d, n = sample.d, sample.n
    side, clear = (4 / n) ** (1 / d), min(max(nonlinear - 30 / n, 0), d)
    return float((2.4 * side**3 + 0.04) * (d * clear) ** 0.5)


def _select(sample: Sample, k: int, splits: int) -> _Choice:
    """The best fit of the sample's pilot."""
    pilot, screen, plain = sample.pilot, sample.screen, marginals(sample.pilot)
    if screen.is_independent and pilot is not sample:
        return _Choice(plain)
    maps = Candidates(sample, k, partial(choose, k=k, splits=splits + 1), splits, plain)
    if screen.has_groups:
        best = maps.baseline
        if not screen.is_independent:
            best = lowest(best, groups(pilot, screen.groups, partial(choose, k=k, splits=splits)))
        # Pairs hardly show a slight rotation of sharp edges, though it may cost much.
        best = lowest(best, *maps.unmixing(best) if screen.has_tilted_edges else ())
        # Neighbours may have found what no pair shows.
        return _Choice(best, plain, plain.cost - best.cost) if best.base else _Choice(best)

    best = plain
    for candidates in maps.in_order():
        best = lowest(best, *candidates(best))
        if maps.explains(best):
            is_sure = pilot.n > 40 * pilot.d  # with fewer rows, the screen misses much
            return _Choice(best, None, 0.0 if is_sure else (maps.linear.cost - best.cost) / 6)
    if maps.is_resolved:
        best = lowest(maps.baseline, best)
        return _Choice(best, None, (maps.linear.cost - best.cost) / 2 if pilot is sample else 0.0)

    best = lowest(reweighted(pilot, best), reversed_pair(pilot, best))
    finished = lowest(maps.unmapped, best)
    if plain.cost - best.cost > maps.slight:
        finished = lowest(finished, neighbors(best, k), tree(best, k))
    finished = lowest(finished, *maps.overlapping(finished))
    logs = logarithms(pilot, partial(choose, k=k, splits=splits))
    if logs and logs.cost < finished.cost:
        return _Choice(logs)
    return _Choice(finished, best, maps.linear.cost - finished.cost)


def _extend(winner: Fit, sample: Sample, k: int) -> Fit:
    """Apply the pilot's winner to all rows, and check for dependence that the pilot missed."""
    plain, mapped = marginals(sample), winner.base or winner
    whole = plain if mapped.unmapped else lowest(plain, winner.extend(sample))
    if whole is not plain and whole.ranks is not None and mapped.ranks is not None:
        whole.screen = mapped.screen
    if winner.base and winner.name.endswith("tree"):
        return _searched(lowest(whole, tree(whole, k)), [plain], sample, k)
    if whole is plain and winner.base:
        return lowest(plain, neighbors(plain, k))
    rivals = [plain] if whole is plain or whole.ranks is None else [whole, plain]
    return _searched(whole, rivals, sample, k)


def _searched(best: Fit, rivals: list[Fit], sample: Sample, k: int) -> Fit:
    """Run at most one full neighbour search: for the rival with the lowest forecast cost."""
    chosen, least = None, best.cost
    for rival in rivals:
        left = (1 - OVERSHOOT) * forecast(rival, sample.trial_rows)
        if rival.cost - left < least:
            chosen, least = rival, rival.cost - left
        if left < _LITTLE_LEFT:  # only where a map leaves much may neighbours do better without it
            break
    return lowest(best, chosen and neighbors(chosen, k))
