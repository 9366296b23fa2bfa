"""The studio: a local page for making videos."""
