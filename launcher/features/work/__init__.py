"""`mosaic work`: takes a project's tasks to its branch by rules alone, with no model to manage that."""
