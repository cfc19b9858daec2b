"""Runs threads on several machines through Temporal. It needs the extra `fleet`, so it is imported only on use."""
