"""Bodies and their contacts."""
