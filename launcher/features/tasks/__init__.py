"""A project's tasks: those that were added here, and those of its tracker."""
