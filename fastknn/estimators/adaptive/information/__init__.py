"""The default estimator of information."""
