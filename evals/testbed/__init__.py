"""A small learned stand-in for a video model, on which ways of steering it can be compared without a GPU."""
