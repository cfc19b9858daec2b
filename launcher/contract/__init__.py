"""What the supervisor and its clients agree on: views, refusals, events and tools."""
