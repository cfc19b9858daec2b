"""One module or folder for each harness, and what their drivers share."""
