"""Algebra, sorted columns and special functions, which know nothing of the measures."""
