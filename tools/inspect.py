"""The `inspect` tool."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from .checks.video.refined import measured_tracks
from .errors import InputError
from .render.overlays import (
    FOUND_INK,
    PLANNED_INK,
    SHEET_WIDTH,
    contact_sheet,
    grid_of,
    ring,
    trail,
    with_masks,
    with_rulers,
)
from .render.video import read_video
from .spec.arguments import GRID, Region, on_grid
from .vision.images import resized, size_of
from .workspace.accessors import image_of, keyframes_until, masks_of, plan_of, solution_of
from .workspace.artifacts import Keyframe, Masks, Video
from .workspace.store import Workspace
from .workspace.tool import Result, tool

LONGEST_SIDE = 896
MOMENTS = 6


@tool()
def inspect(
    ws: Workspace,
    artifact: Annotated[str, Field(description="An id, such as draft-1")],
    times: Annotated[Sequence[float], Field(max_length=12, description="A video's seconds. Default: six, evenly")] = (),
    region: Annotated[Region | None, Field(description="A part to enlarge")] = None,
    paths: Annotated[bool, Field(description="Draw a video's planned and measured paths")] = False,
) -> Result:
    """Look closer at a keyframe, masks or a video. Rulers count from 0 to 1000."""
    source = ws.get(artifact)
    notes = []
    if isinstance(source, Keyframe):
        frames = [(0.0, image_of(ws, source, detail=bool(region)))]
    elif isinstance(source, Masks):
        frames = [(0.0, image_of(ws, keyframes_until(ws, source)[-1]))]
    elif isinstance(source, Video):
        seconds = plan_of(ws, source).seconds
        if late := [t for t in times if not 0 <= t <= seconds + 0.1]:
            raise InputError(f"{source.id} runs from 0 to {seconds:g} s, so it has no frame at {late[0]:g} s.")
        frames = _frames_at(ws, source, sorted(times) or np.linspace(0, seconds, MOMENTS).tolist())
    else:
        raise InputError(f"{artifact} has no picture. Inspect a keyframe, masks, a draft or a refined video.")

    size = size_of(frames[0][1])
    left, top, right, bottom = box = region.in_pixels(size) if region else (0, 0, *size)
    # Overlays are drawn at the size that the sheet shows, so that their words stay legible.
    zoom = min(LONGEST_SIDE, SHEET_WIDTH / grid_of(len(frames))[0]) / max(right - left, bottom - top)

    def enlarged(picture: np.ndarray) -> np.ndarray:
        shape = max(1, round((right - left) * zoom)), max(1, round((bottom - top) * zoom))
        return resized(picture[top:bottom, left:right], shape).copy()

    frames = [(t, enlarged(frame)) for t, frame in frames]
    if isinstance(source, Masks):
        masks = {name: enlarged(mask.astype(np.uint8) * 255) > 127 for name, mask in masks_of(ws, source).items()}
        frames = [(0.0, with_masks(frames[0][1], {name: mask for name, mask in masks.items() if mask.any()}))]
    elif paths and isinstance(source, Video):
        notes = _draw_paths(ws, source, frames, np.multiply(size, zoom), np.multiply((left, top), zoom))
    edges = np.divide(box, size * 2) * GRID
    shown = [
        (f"{t:.2f} s" if isinstance(source, Video) else source.id, with_rulers(frame, edges)) for t, frame in frames
    ]
    return Result("\n".join([f"Showing {source.id}.", *notes]), pictures=[contact_sheet(ws, source.id, shown)])


def _frames_at(ws: Workspace, video: Video, times: Sequence[float]) -> list[tuple[float, np.ndarray]]:
    nearest: dict[float, tuple[float, np.ndarray]] = {}
    for t, frame in read_video(ws.path(video.video)):
        nearest |= {at: (t, frame) for at in times if at not in nearest or abs(t - at) < abs(nearest[at][0] - at)}
        if t >= times[-1]:
            break
    return list(dict(nearest.values()).items())


def _draw_paths(
    ws: Workspace, video: Video, frames: list[tuple[float, np.ndarray]], scale: np.ndarray, corner: np.ndarray
) -> list[str]:
    """Draw each moving object's paths, and its place at the time. Returns the same places in words."""
    solution = solution_of(ws, video)
    tracks = measured_tracks(ws, video.id)
    planned = solution.on_screen(np.linspace(0, solution.plan.seconds, 200))
    movers = [name for name, path in planned.items() if np.ptp(path[:, :2], axis=0).max() > 0.005]
    notes = [f"White is the planned path{', and magenta the measured one' if tracks else ''}."]
    for t, frame in frames:
        places = []
        for name in movers:
            now = solution.on_screen(t)[name][0, :2]
            trail(frame, planned[name][:, :2] * scale - corner, PLANNED_INK)
            ring(frame, now * scale - corner, 6, name if len(movers) <= 4 else "", PLANNED_INK)
            places.append(f"{name} planned at {on_grid(*now)}")
            if tracks and name in tracks["measured"]:
                path = np.array([point or (np.nan, np.nan) for point in tracks["measured"][name]])
                found = path[abs(np.subtract(tracks["times"], t)).argmin()]
                trail(frame, path * scale - corner, FOUND_INK)
                ring(frame, found * scale - corner, 9, "", FOUND_INK)
                places[-1] += ", not found" if np.isnan(found[0]) else f", found at {on_grid(*found)}"
        notes.append(f"{t:.2f} s: {'; '.join(places) or 'nothing moves'}.")
    return notes
