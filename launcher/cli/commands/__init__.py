"""The commands. Importing a module declares those in it."""
