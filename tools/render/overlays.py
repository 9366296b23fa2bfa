"""Images that explain: masks, paths and labels drawn over frames, and sheets of frames."""

import math
from collections.abc import Container, Sequence

import cv2
import numpy as np

from ..motion.events import events_in
from ..motion.solver import Solution
from ..motion.tracks import OPACITY, in_sight
from ..vision.images import Size, encode, resized, size_of
from ..workspace.store import Workspace
from ..workspace.tool import Picture

COLOURS = [(255, 90, 220), (0, 230, 255), (255, 220, 0), (80, 255, 80), (255, 120, 0), (150, 130, 255)]
PLANNED_INK, FOUND_INK = (255, 255, 255), COLOURS[0]
SHEET_WIDTH = 1400
FRAMES_SHOWN = 9
KEY_FRAMES, MOMENTS_SHOWN = 12, 5
FONT = cv2.FONT_HERSHEY_SIMPLEX


def colour(index: int) -> tuple[int, int, int]:
    return COLOURS[index % len(COLOURS)]


def label(image: np.ndarray, text: str, at: tuple[float, float], ink: tuple[int, ...] = (255, 255, 255)) -> None:
    """Write on a dark patch, kept inside the image."""
    rows, columns = _patch(image, text, at)
    image[rows, columns] = 0
    cv2.putText(image, text, (columns.start + 2, rows.stop - 5), FONT, 0.5, ink, 1, cv2.LINE_AA)


def trail(image: np.ndarray, points: np.ndarray, ink: tuple[int, ...]) -> None:
    """Draw a line through points in pixels, edged with black to show on anything. It breaks where they are NaN."""
    known = np.flatnonzero(~np.isnan(points[:, 0]))
    runs = np.split(points[known].clip(-1e4, 1e4).round().astype(np.int32), np.flatnonzero(np.diff(known) > 1) + 1)
    for shade, thickness in [((0, 0, 0), 4), (ink, 2)]:
        cv2.polylines(image, [run for run in runs if len(run)], False, shade, thickness, cv2.LINE_AA)


def ring(image: np.ndarray, centre: np.ndarray, radius: float, text: str, ink: tuple[int, ...]) -> None:
    """Circle and label a point in pixels, unless it is NaN."""
    if not np.isnan(centre).any():
        turns = np.linspace(0, 2 * np.pi, 49)
        trail(image, centre + radius * np.column_stack([np.cos(turns), np.sin(turns)]), ink)
        if text and ((centre > -radius) & (centre < np.add(size_of(image), radius))).all():
            label(image, text, (centre[0] - 4 * len(text), centre[1] - radius - 22), ink)


def with_masks(image: np.ndarray, masks: dict[str, np.ndarray]) -> np.ndarray:
    """Outline and name each mask. All else is dimmed, so that a part that was missed stands out."""
    busy = np.any([np.zeros(image.shape[:2], bool), *masks.values()], axis=0)
    shown = np.where(busy[..., None], image, cv2.convertScaleAbs(image, alpha=0.7))
    for index, mask in enumerate(masks.values()):
        contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(shown, contours, -1, colour(index), 2, cv2.LINE_AA)
    for index, (name, mask) in enumerate(masks.items()):
        _name(shown, name, cv2.boundingRect(mask.astype(np.uint8)), colour(index), busy)
    return shown


def with_paths(image: np.ndarray, paths: dict[str, np.ndarray], named: Container[str] | None = None) -> np.ndarray:
    """Draw named paths, given as fractions of the frame: a dot at each point, a ring at the first, a cross at the last.

    With points at even times, the spacing of the dots shows the speed. Only the `named` are labelled, if given.
    """
    shown = image.copy()
    busy = np.zeros(image.shape[:2], bool)
    points = [np.clip(path[:, :2] * size_of(image), -1e4, 1e4).round().astype(np.int32) for path in paths.values()]
    for index, path in enumerate(points):
        trail(shown, path, colour(index))
        for shade, edge in [((0, 0, 0), 1), (colour(index), 0)]:
            for point in path:
                cv2.circle(shown, point, 3 + edge, shade, cv2.FILLED, cv2.LINE_AA)
            cv2.circle(shown, path[0], 7, shade, 2 + 2 * edge, cv2.LINE_AA)
            if math.dist(path[0], path[-1]) > 7:
                cv2.drawMarker(shown, path[-1], shade, cv2.MARKER_TILTED_CROSS, 12, 2 + 2 * edge, cv2.LINE_AA)
    for index, (name, path) in enumerate(zip(paths, points, strict=True)):
        if named is None or name in named:
            _name(shown, name, (*path[0] - 8, 16, 16), colour(index), busy)
    return shown


def with_rulers(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Mark round numbers along the bottom and right edges. `box` is the image's left, top, right and bottom."""
    shown = image.copy()
    width, height = size_of(image)
    for axis, side in enumerate((width, height)):
        low = box[axis]
        high = box[axis + 2]
        step = next((step for step in (1, 2, 5, 10, 20, 50, 100, 200) if step / (high - low) * side >= 45), 500)
        for value in range(math.floor(low / step + 1) * step, math.ceil(high), step):
            at = (value - low) / (high - low) * side
            tick = [(width - 44, at), (width, at)] if axis else [(at, height - 30), (at, height)]
            trail(shown, np.array(tick), PLANNED_INK)
            label(shown, str(value), (width, at - 9) if axis else (at - 15, height))
    return shown


def grid_of(count: int) -> tuple[int, int]:
    """The columns and rows of a sheet."""
    columns = math.ceil(math.sqrt(count))
    return columns, math.ceil(count / columns)


def sheet(frames: list[tuple[str, np.ndarray]]) -> np.ndarray:
    """Captioned frames in a grid."""
    width, height = size_of(frames[0][1])
    columns, rows = grid_of(len(frames))
    scale = min(1.0, SHEET_WIDTH / (columns * max(width, height)))
    width, height = max(1, round(width * scale)), max(1, round(height * scale))
    grid = np.zeros((rows * (height + 2), columns * (width + 2), 3), np.uint8)
    for index, (caption, frame) in enumerate(frames):
        top, left = index // columns * (height + 2), index % columns * (width + 2)
        grid[top : top + height, left : left + width] = _thumbnail(frame, (width, height))
        label(grid, caption, (left, top))
    return grid


def _thumbnail(frame: np.ndarray, size: Size) -> np.ndarray:
    """By way of a whole multiple of `size`, from which OpenCV averages several times faster."""
    multiple = max(len(frame) // size[1], 1)
    return resized(cv2.resize(frame, (multiple * size[0], multiple * size[1])), size)


def _patch(image: np.ndarray, text: str, at: tuple[float, float]) -> tuple[slice, slice]:
    size = np.add(cv2.getTextSize(text, FONT, 0.5, 1)[0], (4, 7))
    left, top = np.clip(at, 0, np.maximum(size_of(image) - size, 0)).astype(int).tolist()
    return slice(top, top + int(size[1])), slice(left, left + int(size[0]))


def _name(image: np.ndarray, name: str, box: Sequence[int], ink: tuple[int, ...], busy: np.ndarray) -> None:
    """Label a box from a side that is not `busy`, or else on its middle. The label's place becomes busy."""
    left, top, width, height = box
    across, down = np.add(cv2.getTextSize(name, FONT, 0.5, 1)[0], (4, 7))
    x, y = left + (width - across) / 2, top + (height - down) / 2
    sides = [(x, top - down - 2), (x, top + height + 2), (left + width + 2, y), (left - across - 2, y)]
    at = next((side for side in sides if busy[_patch(image, name, side)].mean() < 0.02), (x, y))
    busy[_patch(image, name, at)] = True
    label(image, name, at, ink)


def spread(frames: int) -> list[int]:
    """The frames of a video that stand for it on a sheet."""
    return sorted({round(n * (frames - 1) / (FRAMES_SHOWN - 1)) for n in range(FRAMES_SHOWN)})


def key_frames(solution: Solution, times: np.ndarray) -> set[int]:
    """The frames that stand for a plan: its ends, its events and first impacts, and then wherever most has changed."""
    change = np.zeros(len(times) - 1)
    for rows in solution.at(times).values():
        seen = in_sight(rows) * rows[:, OPACITY]
        steps = np.linalg.norm(np.diff(rows, axis=0) * (1, 1, 0.2, 1e-3, 0), axis=1)
        change = np.maximum(change, np.minimum(steps, 0.5) * np.maximum(seen[1:], seen[:-1]))
    for mass in (one for one in solution.masses.values() if one.cells):
        positions = np.array([mass.at(t).positions for t in times.tolist()])
        change = np.maximum(change, (np.abs(np.diff(positions, axis=0)) * (np.imag(positions[1:]) < 1)).mean(axis=1))
    bursts = [mass.start + after for mass in solution.masses.values() if mass.start for after in (0.1, 0.4)]
    moments = [*bursts, *(one.t for one in events_in(solution) if one.t), *(one.t for one in solution.contacts)]
    marked = dict.fromkeys(int(np.abs(times - t).argmin()) for t in moments)
    chosen = {0, len(times) - 1, *list(marked)[:MOMENTS_SHOWN]}
    # Time counts too, and more where a warp, a liquid or particles change with no track to show it.
    steady = 0.6 if solution.warps or not all(one.cells for one in solution.masses.values()) else 0.25
    along = np.r_[0, np.cumsum(change / max(change.sum(), 0.2) + steady / max(len(change), 1))]
    while len(chosen) < min(KEY_FRAMES, len(times)):
        chosen.add(int(np.abs(along[:, None] - along[list(chosen)]).min(axis=1).argmax()))
    return chosen


def contact_sheet(ws: Workspace, caption: str, frames: list[tuple[str, np.ndarray]]) -> Picture:
    return Picture(path=ws.store(encode(sheet(frames), ".jpg"), "frames.jpg"), caption=caption)
