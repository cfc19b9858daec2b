"""What running a change's tests shows: the old ones on the new code, the new ones on the old, and both on mutants."""
