"""From whatever a user passes to checked arrays and options."""
