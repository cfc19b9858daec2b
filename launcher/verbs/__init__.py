"""The socket API. Each verb checks its parameters, calls the part whose job it is, and returns a view."""
