"""The published formulas."""
