"""Opens a pull request for a thread's work, and follows it until it is merged or closed."""
