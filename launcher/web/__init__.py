"""The web console: one more client of the socket API. It holds no state and no rules of its own."""
