"""A sandbox's only way out: an HTTP listener on its loopback, accepted and answered by the supervisor."""
