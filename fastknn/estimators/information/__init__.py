"""Mutual information and its relatives, on prepared columns."""
