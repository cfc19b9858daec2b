"""The long work on threads' clones. It runs as jobs, and holds no thread up."""
