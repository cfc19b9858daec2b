"""Threads on several machines, carried by Temporal. The optional extra `fleet`: nothing else imports it."""
