"""Writes docs/reference/ from the declarations in the source. `make reference` runs it, and it is not installed."""
