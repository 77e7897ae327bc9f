"""The options of every measure: one tuple, and one validator for Python and compiled code."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs import arguments
from fastknn.jit.compiling import Floats, portable

METHODS = ("auto", "fast", "ksg", "ksg2", "clipped", "kl")
AUTO, FAST, KSG, KSG2, CLIPPED, KL = range(6)
ENTROPY_METHODS = ("auto", "fast", "clipped", "kl")
TIES = ("spread", "keep", "raise")
SPREAD, KEEP, RAISE = range(3)
NAN_POLICIES = ("raise", "omit")
# What the support is taken to be: the sample's box, widened or trimmed, or the user's bounds.
WIDENED, TRIMMED, KNOWN = range(3)

_CONFLICTS = (
    "",
    "only the classical estimator works outside the maximum norm: use method='kl' with this p",
    "with a period, entropy works in the maximum norm: leave p at inf",
    "method='kl' takes no account of bounds: use method='clipped'",
    "bounds='trim' belongs to a named method: use method='clipped'",
    "ties='keep' belongs to a named method: use method={named!r}",
    "rescale=False belongs to a named method: use method={named!r}",
)


class Options(NamedTuple):
    method: int  # a position in METHODS
    k: int
    p: float
    theiler: int
    support: int
    low: Floats  # one per column, infinite unless KNOWN; empty for a measure of dependence
    high: Floats
    period: Floats  # one per column, or empty
    rescale: bool
    ties: int
    omit: bool  # rows with missing values
    thin: int  # rows between draws, or 0 to find that from the rows
    seed: int
    unit: float  # nats per unit of the result

    @property
    def unit_name(self) -> str:
        names = {1: "nats", math.log(2): "bits"}
        return names.get(self.unit, f"units of base {math.exp(self.unit):g}")


@portable
def is_adaptive(method: int) -> bool:
    """Whether it fits itself to the rows. A named method is a published formula."""
    return method <= FAST


@portable
def measures_dependence(options: Options) -> bool:
    return not len(options.low)


@portable
def with_thin(options: Options, thin: int) -> Options:
    return Options(*(options[:11] + (thin,) + options[12:]))


@portable
def conflict(options: Options) -> int:
    """Why these options cannot go together, or 0."""
    if options.p != np.inf and (options.method != KL or len(options.period)):
        return 1 if options.method != KL else 2
    if options.method == KL and options.support != WIDENED:
        return 3
    if is_adaptive(options.method) and options.support == TRIMMED:
        return 4
    if is_adaptive(options.method) and (options.ties == KEEP or not options.rescale):
        return 5 if options.ties == KEEP else 6
    return 0


@portable
def open_periodic_axes(low: Floats, high: Floats, period: Floats) -> None:
    """Bounds given for all columns at once do not apply to those that wrap around."""
    for column in range(len(period)):
        if period[column] < np.inf:
            low[column], high[column] = -np.inf, np.inf


def entropy_options(
    d: int,
    k: Any = 4,
    method: Any = "auto",
    p: Any = np.inf,
    bounds: Any = None,
    period: Any = None,
    rescale: Any = None,
    base: Any = None,
    ties: Any = "spread",
    nan_policy: Any = "raise",
    thin: Any = None,
    rng: Any = None,
) -> Options:
    """For a measure of one density in d columns. A named method keeps their scales by default."""
    shared = rescale, base, ties, nan_policy, thin, arguments.seed_of(rng)
    return _cached(ENTROPY_METHODS, d, k, method, p, 0, bounds, period, *shared)


def density_options(
    d: int, k: Any, method: Any, p: Any, period: Any, rescale: Any, base: Any, ties: Any, *rest: Any
) -> Options:
    """For a measure that is classical if any option that only that estimator has was passed.

    The `rest` are the last three of `entropy_options`.
    """
    arguments.one_of(method, "method", ("auto", "kl"))
    method = method if p is None and rescale is None and ties != "keep" else "kl"
    p = np.inf if p is None else p
    return entropy_options(d, k, method, p, None, period, rescale, base, ties, *rest)


def information_options(
    k: Any = 4,
    method: Any = "auto",
    rescale: Any = None,
    theiler: Any = 0,
    base: Any = None,
    ties: Any = "spread",
    nan_policy: Any = "raise",
    thin: Any = None,
    rng: Any = None,
) -> Options:
    """For a measure of dependence. Its variables vary, so they carry their own periods."""
    shared = rescale is None or rescale, base, ties, nan_policy, thin, arguments.seed_of(rng)
    return _cached(METHODS, 0, k, method, np.inf, theiler, None, None, *shared)


def _cached(*given: Any) -> Options:
    try:
        return _checked(*given)
    except TypeError:  # a list or an array cannot be a key; any other cause is met again below
        pass
    return _checked.__wrapped__(*given)


@lru_cache(maxsize=64, typed=True)  # simulation loops repeat their options
def _checked(
    methods: tuple[str, ...],
    d: int,
    k: Any,
    method: Any,
    p: Any,
    theiler: Any,
    bounds: Any,
    period: Any,
    rescale: Any,
    base: Any,
    ties: Any,
    nan_policy: Any,
    thin: Any,
    seed: int,
) -> Options:
    code = METHODS.index(methods[arguments.one_of(method, "method", methods)])
    trim = isinstance(bounds, str) and bounds == "trim"
    support = WIDENED if bounds is None else TRIMMED if trim else KNOWN
    low, high = arguments.check_bounds(bounds if support == KNOWN else None, d)
    options = Options(
        code,
        arguments.whole_number(k, "k"),
        arguments.check_p(p),
        arguments.whole_number(theiler, "theiler", 0),
        support,
        low,
        high,
        arguments.check_period(period, d),
        is_adaptive(code) if rescale is None else bool(rescale),
        arguments.one_of(ties, "ties", TIES),
        bool(arguments.one_of(nan_policy, "nan_policy", NAN_POLICIES)),
        int(not is_adaptive(code)) if thin is None else arguments.whole_number(thin, "thin"),
        seed,
        arguments.nats_per_unit(base),
    )
    if reason := conflict(options):
        raise ValueError(_CONFLICTS[reason].format(named=methods[2]))
    open_periodic_axes(low, high, options.period)
    return options
