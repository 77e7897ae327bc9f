"""Fast k-nearest-neighbour estimates of differential entropy and mutual information."""

from fastknn.measures.entropy import entropy
from fastknn.measures.estimate import Estimate
from fastknn.measures.neighbors import count_within, nearest_neighbors, neighbor_distances

__all__ = [
    "Estimate",
    "count_within",
    "entropy",
    "nearest_neighbors",
    "neighbor_distances",
]
