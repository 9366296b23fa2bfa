"""A plan as the inputs of other motion-control tools."""

import io
import json
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..motion import Plan, Solution, solve
from ..motion.solving import OPACITY, ROTATION, SCALE
from ..vision.images import encode
from ..vision.sizes import Size, size_like
from ..workspace.accessors import plan_of, prompt_of
from ..workspace.artifacts import Keyframe, PlanVersion
from ..workspace.files import claim_folder, whole, write_whole
from ..workspace.store import Workspace
from .bent_points import bent_points
from .compositor import render_frames
from .video import video_writer

FRAMES, FPS = 81, 16
"""What both tools' Wan models make. A plan of another length is stretched to it."""
POINTS_PER_OBJECT = 6
BACKGROUND = np.mgrid[0.1:0.9:4j, 0.1:0.9:4j].reshape(2, -1).T
"""Points of the first frame that say what the camera does. Without still ones, the model may move it."""


def export(ws: Workspace, format: str, folder: Path, edited: Plan | None = None) -> list[Path]:
    """Write the current plan, or an `edited` one, in a format, into a new or empty folder. Returns the files."""
    if format not in FORMATS:
        raise InputError(f"{format!r} is not an export format. Choose from: {', '.join(FORMATS)}.")
    if not (plan := ws.latest(PlanVersion)):
        raise InputError(f"{ws.root} has no plan to export yet.")
    solution, size = solve(edited or plan_of(ws, plan)), ws.need(Keyframe).size
    size = size_like(size, size[0] * size[1], 16)
    times = np.linspace(0, solution.plan.seconds, FRAMES)
    first, _ = next(render_frames(solution, ws.root, size, times))
    write_whole(claim_folder(folder) / "first_frame.png", encode(first))
    write_whole(folder / "prompt.txt", prompt_of(ws))
    FORMATS[format](ws, solution, size, times, folder)
    return sorted(folder.iterdir())


def _ttm(ws: Workspace, solution: Solution, size: Size, times: np.ndarray, folder: Path) -> None:
    with (
        whole(folder / "motion_signal.mp4") as video,
        whole(folder / "mask.mp4") as mask,
        video_writer(video, size, FPS) as write_picture,
        video_writer(mask, size, FPS) as write_mask,
    ):
        for picture, occupancy in render_frames(solution, ws.root, size, times):
            write_picture(picture)
            write_mask(occupancy)


def _wan_move(ws: Workspace, solution: Solution, size: Size, times: np.ndarray, folder: Path) -> None:
    tracks, visible = point_tracks(solution, size, times)
    for name, array in [("tracks.npy", tracks.astype(np.float32)), ("visibility.npy", visible)]:
        np.save(file := io.BytesIO(), array[None])
        write_whole(folder / name, file.getvalue())
    for_comfyui = [[{"x": x, "y": y} for x, y in track] for track in tracks.swapaxes(0, 1).round(2).tolist()]
    write_whole(folder / "tracks.json", json.dumps(for_comfyui))


def point_tracks(solution: Solution, size: Size, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points that show in the first frame: their pixels (frames, points, 2) and whether each shows (frames, points)."""
    states, camera = solution.on_screen(times), solution.camera(times)[:, None]
    grid = camera[0, :, :2] + (BACKGROUND - 0.5) / camera[0, :, 2]
    tracks, visible = (
        [(0.5 + (grid - camera[..., :2]) * camera[..., 2:]) * size],
        [np.ones((len(times), len(grid)), bool)],
    )
    for layer in solution.plan.layers:
        rows, outline = states[layer.name], np.array(layer.outline, np.float32).reshape(-1, 2)
        shown = rows[:, OPACITY] > 0.5
        rigid = _carried(outline, rows, size), _carried(_points_within(outline), rows, size), True
        covers, points, on_it = bent_points(solution, layer, size, times) if layer.warp else rigid
        if len(outline) > 2:
            covers = covers.astype(np.float32)
            for behind, shows in zip(tracks, visible, strict=True):
                for frame in np.flatnonzero(shown):
                    shows[frame] &= [cv2.pointPolygonTest(covers[frame], p, False) < 0 for p in behind[frame].tolist()]
        tracks.append(points)
        visible.append(np.repeat(shown[:, None], points.shape[1], axis=1) & on_it)
    pixels = np.concatenate(tracks, axis=1)
    shows = np.concatenate(visible, axis=1) & ((pixels >= 0) & (pixels < size)).all(-1)
    if not shows[0, 0 if solution.plan.camera else len(grid) :].any():
        raise InputError("Wan-Move follows points of the first frame, and no object shows there. Export as ttm.")
    return pixels[:, shows[0]], shows[:, shows[0]]


def _points_within(outline: np.ndarray) -> np.ndarray:
    """The centre, and points spread toward the rim, which tell the model how the object turns."""
    if len(outline) < 3:
        return np.zeros((1, 2))
    spread = outline[np.unique(np.linspace(0, len(outline), POINTS_PER_OBJECT - 1, endpoint=False).astype(int))]
    candidates = [[0.0, 0.0], *(0.6 * spread).tolist()]
    return np.array([point for point in candidates if cv2.pointPolygonTest(outline, point, False) > 0] or outline[:1])


def _carried(points: np.ndarray, rows: np.ndarray, size: Size) -> np.ndarray:
    """Points around an object's centre, in frame heights, as pixels in each frame."""
    turn = rows[:, SCALE] * np.exp(1j * np.radians(rows[:, ROTATION])) * size[1]
    offsets = np.outer(turn, points @ (1, 1j))
    return (rows[:, :2] * size)[:, None] + np.stack([np.real(offsets), np.imag(offsets)], axis=-1)


FORMATS: dict[str, Callable[[Workspace, Solution, Size, np.ndarray, Path], None]] = {"ttm": _ttm, "wan-move": _wan_move}
