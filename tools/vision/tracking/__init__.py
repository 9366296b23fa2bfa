"""Following objects and the camera through a video."""
