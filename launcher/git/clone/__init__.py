"""Makes a thread's private clone, or a check's checkout."""
