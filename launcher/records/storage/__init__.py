"""The database file itself: its connection, its snapshots, and what to do when it is full or damaged."""
