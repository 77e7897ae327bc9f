"""Fast k-nearest-neighbour estimates of differential entropy and mutual information."""

import importlib
from types import ModuleType

from fastknn.analysis.derivatives import local_sensitivity
from fastknn.analysis.independence import IndependenceTest, independence_test
from fastknn.analysis.indices import Sensitivity
from fastknn.analysis.pairwise import pairwise_mi
from fastknn.analysis.sensitivity import sensitivity
from fastknn.measures import compiled as _compiled  # noqa: F401 (it registers itself with Numba)
from fastknn.measures import compiled_information as _compiled_information  # noqa: F401 (likewise)
from fastknn.measures.conditional import conditional_entropy
from fastknn.measures.divergence import cross_entropy, kl_divergence
from fastknn.measures.entropy import entropy
from fastknn.measures.estimate import Estimate
from fastknn.measures.generalized import renyi_entropy, tsallis_entropy
from fastknn.measures.information import (
    interaction_information,
    mutual_information,
    total_correlation,
)
from fastknn.measures.neighbors import count_within, nearest_neighbors, neighbor_distances
from fastknn.measures.transfer import transfer_entropy
from fastknn.warming import warmup

__all__ = [
    "Estimate",
    "IndependenceTest",
    "Sensitivity",
    "conditional_entropy",
    "count_within",
    "cross_entropy",
    "entropy",
    "independence_test",
    "interaction_information",
    "kl_divergence",
    "local_sensitivity",
    "mutual_information",
    "nearest_neighbors",
    "neighbor_distances",
    "pairwise_mi",
    "renyi_entropy",
    "sensitivity",
    "total_correlation",
    "transfer_entropy",
    "tsallis_entropy",
    "warmup",
]

# These load on first use: most need a library that is optional or slow to import.
_LAZY_MODULES = ("distributed", "distributions", "infomeasure", "models", "plot")


def __getattr__(name: str) -> ModuleType:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
