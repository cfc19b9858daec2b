"""`mosaic repair`: a process of its own, which holds the supervisor's lock while it changes the database."""
