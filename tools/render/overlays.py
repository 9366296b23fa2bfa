"""Pictures that explain: masks, paths and labels drawn over frames, and sheets of frames."""

import math

import cv2
import numpy as np

from ..vision.images import resized, size_of
from ..vision.shapes import shape_of

COLOURS = [(255, 0, 200), (0, 230, 255), (255, 220, 0), (80, 255, 80), (255, 120, 0), (150, 130, 255)]
PLANNED_INK, FOUND_INK = (255, 255, 255), (255, 0, 200)
SHEET_WIDTH = 1400


def colour(index: int) -> tuple[int, int, int]:
    return COLOURS[index % len(COLOURS)]


def label(picture: np.ndarray, text: str, at: tuple[float, float], ink: tuple[int, ...] = (255, 255, 255)) -> None:
    """Write on a dark patch, kept inside the picture."""
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    x = int(np.clip(at[0], 0, max(0, picture.shape[1] - width - 4)))
    y = int(np.clip(at[1], 0, max(0, picture.shape[0] - height - 7)))
    cv2.rectangle(picture, (x, y), (x + width + 4, y + height + 7), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x + 2, y + height + 2), cv2.FONT_HERSHEY_SIMPLEX, 0.5, ink, 1, cv2.LINE_AA)


def trail(picture: np.ndarray, points: np.ndarray, ink: tuple[int, ...]) -> None:
    """Draw a line through points in pixels, edged with black to show on anything. It breaks where they are NaN."""
    known = np.flatnonzero(~np.isnan(points[:, 0]))
    runs = np.split(points[known].clip(-1e4, 1e4).round().astype(np.int32), np.flatnonzero(np.diff(known) > 1) + 1)
    for shade, thickness in [((0, 0, 0), 3), (ink, 1)]:
        cv2.polylines(picture, [run for run in runs if len(run)], False, shade, thickness, cv2.LINE_AA)


def ring(picture: np.ndarray, centre: np.ndarray, radius: float, text: str, ink: tuple[int, ...]) -> None:
    """Circle and label a point in pixels, unless it is NaN."""
    if not np.isnan(centre).any():
        turns = np.linspace(0, 2 * np.pi, 49)
        trail(picture, centre + radius * np.column_stack([np.cos(turns), np.sin(turns)]), ink)
        label(picture, text, (centre[0] - 4 * len(text), centre[1] - radius - 22), ink)


def with_masks(picture: np.ndarray, masks: dict[str, np.ndarray]) -> np.ndarray:
    shown, (width, height) = picture.copy(), size_of(picture)
    for index, mask in enumerate(masks.values()):
        contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(shown, contours, -1, colour(index), 2, cv2.LINE_AA)
    for index, (name, mask) in enumerate(masks.items()):
        shape = shape_of(mask)
        label(shown, name, (shape.x * width - 4 * len(name), shape.y * height - 8), colour(index))
    return shown


def with_paths(picture: np.ndarray, paths: dict[str, np.ndarray]) -> np.ndarray:
    """Draw named paths, given as fractions of the frame, with a dot at each of their points."""
    shown = picture.copy()
    for index, (name, path) in enumerate(paths.items()):
        points = np.clip(path[:, :2] * size_of(picture), -1e4, 1e4).round().astype(np.int32)
        cv2.polylines(shown, [points], False, colour(index), 1, cv2.LINE_AA)
        for point in points:
            cv2.circle(shown, point, 2, colour(index), cv2.FILLED, cv2.LINE_AA)
        label(shown, name, points[0] + 6, colour(index))
    return shown


def sheet(frames: list[tuple[str, np.ndarray]]) -> np.ndarray:
    """Captioned frames in a grid."""
    width, height = size_of(frames[0][1])
    columns = min(len(frames), math.ceil(math.sqrt(len(frames))))
    scale = min(1.0, SHEET_WIDTH / (columns * max(width, height)))
    width, height = max(1, round(width * scale)), max(1, round(height * scale))
    grid = np.zeros((math.ceil(len(frames) / columns) * (height + 2), columns * (width + 2), 3), np.uint8)
    for index, (caption, frame) in enumerate(frames):
        top, left = index // columns * (height + 2), index % columns * (width + 2)
        grid[top : top + height, left : left + width] = resized(frame, (width, height))
        label(grid, caption, (left, top))
    return grid
