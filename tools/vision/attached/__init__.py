"""Finding where a thing is held, and what moves with it. Places are x + iy, in pixels."""
