"""`mosaic top`."""
