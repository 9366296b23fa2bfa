"""Small scenes with exact masks."""

import cv2
import numpy as np

SIZE = (192, 128)
RADIUS = 14


def backdrop(size=SIZE):
    """A softly mottled wall above a floor."""
    width, height = size
    mottle = cv2.resize(np.random.default_rng(0).normal(0, 5, (16, 24, 3)), size, interpolation=cv2.INTER_CUBIC)
    wall = np.where(np.arange(height)[:, None, None] < 0.85 * height, (200, 210, 220), (130, 110, 90))
    return np.clip(np.repeat(wall, width, 1) + mottle, 0, 255).astype(np.uint8)


def disc(centre, radius=RADIUS, size=SIZE):
    rows, columns = np.mgrid[: size[1], : size[0]] + 0.5
    return np.hypot(columns - centre[0], rows - centre[1]) <= radius


def ball_at(*centres, radius=RADIUS, size=SIZE):
    picture = backdrop(size)
    for centre in centres:
        picture[disc(centre, radius, size)] = (210, 40, 30)
    return picture


def red_centre(picture):
    """Where the ball is, in pixels, found without any of the product's code."""
    rows, columns = np.nonzero(picture[..., 0].astype(int) - picture[..., 1] > 100)
    return np.array([columns.mean(), rows.mean()]) + 0.5


def box_around(centre, radius=RADIUS, size=SIZE):
    """In the director's units."""
    edges = (np.tile(centre, 2) + radius * np.array([-1, -1, 1, 1])) / np.tile(size, 2) * 1000
    return dict(zip(["left", "top", "right", "bottom"], edges.round().tolist(), strict=True))
