"""Exact neighbour distances and range counts. Nothing here knows of entropy."""
