"""What the supervisor and a runner tell each other, and the paths on which they agree."""
