"""From requests and masks to a plan."""
