"""One folder for each thing that a user would name, with its rules, its wording and its verbs."""
