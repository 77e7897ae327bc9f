"""Fast k-nearest-neighbour estimates of differential entropy and mutual information."""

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
    "conditional_entropy",
    "count_within",
    "cross_entropy",
    "entropy",
    "interaction_information",
    "kl_divergence",
    "mutual_information",
    "nearest_neighbors",
    "neighbor_distances",
    "renyi_entropy",
    "total_correlation",
    "transfer_entropy",
    "tsallis_entropy",
    "warmup",
]
