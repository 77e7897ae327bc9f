"""Fast k-nearest-neighbour estimates of differential entropy and mutual information."""

import importlib
from types import ModuleType

from fastknn.analysis.independence.test import IndependenceTest, independence_test
from fastknn.analysis.independence.transfer import transfer_test
from fastknn.analysis.pairwise import pairwise_mi
from fastknn.analysis.selection.forward import Selection, select_features
from fastknn.analysis.sensitivity.analysis import sensitivity
from fastknn.analysis.sensitivity.derivatives import local_sensitivity
from fastknn.analysis.sensitivity.indices import Sensitivity
from fastknn.api import compiled as _compiled  # noqa: F401 (it registers itself with Numba)
from fastknn.api import compiled_neighbors as _compiled_neighbors  # noqa: F401 (likewise)
from fastknn.api.conditional import conditional_entropy
from fastknn.api.divergence import cross_entropy, kl_divergence
from fastknn.api.entropy import entropy
from fastknn.api.estimate import Estimate
from fastknn.api.generalized import renyi_entropy, tsallis_entropy
from fastknn.api.information import interaction_information, mutual_information, total_correlation
from fastknn.api.neighbors import Index, count_within, nearest_neighbors, neighbor_distances
from fastknn.api.transfer import transfer_entropy
from fastknn.warming import warmup

__version__ = "0.2.0"
__all__ = [
    "Estimate",
    "IndependenceTest",
    "Index",
    "Selection",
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
    "select_features",
    "sensitivity",
    "total_correlation",
    "transfer_entropy",
    "transfer_test",
    "tsallis_entropy",
    "warmup",
]

# These load on first use: most need a library that is optional or slow to import.
_LAZY_MODULES = ("distributed", "distributions", "infomeasure", "models", "plot")


def __getattr__(name: str) -> ModuleType:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
