"""From whatever a user passes to a checked float64 array."""
