"""How the rows are read: rounded, copied, weighted or serial."""
