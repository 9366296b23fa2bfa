"""The `inspect` tool."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from .arguments import Region
from .errors import InputError
from .keyframes import picture_of
from .motion import solve
from .plans import plan_of
from .render.overlays import with_paths
from .render.video import read_video
from .render_coarse import contact_sheet
from .vision.images import resized, size_of
from .workspace import Artifact, Result, Workspace

ZOOMED_SIDE = 640


def inspect(
    ws: Workspace,
    artifact: Annotated[str, Field(description="The id of a keyframe, a draft or a refined video")],
    times: Annotated[Sequence[float], Field(max_length=12, description="For a video, the seconds to show")] = (0.0,),
    region: Annotated[Region | None, Field(description="A part to enlarge")] = None,
    paths: Annotated[bool, Field(description="Draw the planned paths over a video")] = False,
) -> Result:
    """Look closer at a keyframe, or at chosen moments of a video."""
    source = ws.get(artifact)
    if source.kind == "keyframe":
        frames = [(source.id, picture_of(ws, source))]
    elif "video" in source.files:
        frames = _frames_at(ws, source, times or [0.0])
        if paths:
            plan = plan_of(ws, source)
            planned = solve(plan).on_screen(np.linspace(0, plan.seconds, 41))
            frames = [(caption, with_paths(frame, planned)) for caption, frame in frames]
    else:
        raise InputError(f"{artifact} has no picture. Inspect a keyframe, a draft or a refined video.")
    if region:
        left, top, right, bottom = region.in_pixels(size_of(frames[0][1]))
        zoom = ZOOMED_SIDE / max(right - left, bottom - top)
        size = max(1, round((right - left) * zoom)), max(1, round((bottom - top) * zoom))
        frames = [(caption, resized(frame[top:bottom, left:right], size)) for caption, frame in frames]
    return Result(f"Showing {source.id}.", pictures=[contact_sheet(ws, source.id, frames)])


def _frames_at(ws: Workspace, video: Artifact, times: Sequence[float]) -> list[tuple[str, np.ndarray]]:
    nearest: dict[float, tuple[float, np.ndarray]] = {}
    for t, frame in read_video(ws.path(video.files["video"])):
        nearest |= {at: (t, frame) for at in times if at not in nearest or abs(t - at) < abs(nearest[at][0] - at)}
    return [(f"{t:.2f} s", frame) for t, frame in nearest.values()]
