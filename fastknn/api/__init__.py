"""The public functions: each checks its input, picks an estimator and reports."""
