"""Forward selection of features."""
