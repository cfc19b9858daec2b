"""`mosaic doctor` and `mosaic init`: whether this machine can run agents, and a first config for a repository."""
