"""The verbs on threads. Each checks its parameters, calls the part whose job it is, and returns a view."""
