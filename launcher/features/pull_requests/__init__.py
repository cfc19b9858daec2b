"""Opens a pull request for a thread's work."""
