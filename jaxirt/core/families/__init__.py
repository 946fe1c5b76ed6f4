"""Item families, one to a file."""
