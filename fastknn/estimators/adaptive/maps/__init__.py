"""One kind of map a file."""
