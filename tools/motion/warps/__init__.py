"""The motion of things that are held somewhere: where each of their points is at any time."""
