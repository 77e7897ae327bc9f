"""Many estimates at once: permutation tests, pairwise tables and sensitivity indices."""
