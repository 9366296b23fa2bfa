"""Everything that reads pictures."""
