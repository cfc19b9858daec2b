"""All that leaves a sandbox other than model requests."""
