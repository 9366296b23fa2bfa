"""The `render_coarse` tool (Eq. 6 and 7)."""

import numpy as np

from .motion import solve
from .options import frame_count
from .plans import plan_of
from .render.compositor import render_frames
from .render.overlays import sheet
from .render.tracks import tracks_csv
from .render.video import video_writer
from .vision.images import encode
from .workspace import Picture, Result, Workspace

FRAMES_SHOWN = 9
IMPACTS_SHOWN = 3
"""Shown as well, since evenly spaced frames would miss a squash."""


def render_coarse(ws: Workspace) -> Result:
    """Render the plan into the draft video, its mask and its tracks. Takes about a second and costs nothing."""
    ws.attempt("draft")
    solution = solve(plan_of(ws, ws.need("plan", "fit_primitive")))
    size, fps = tuple(ws.need("keyframe:0", "generate_image").data["size"]), ws.options.fps
    times = np.arange(frame_count(solution.plan.seconds, fps)) / fps
    impacts = sorted({round(contact.t * fps) for contact in solution.contacts})[:IMPACTS_SHOWN]
    chosen, shown = {*spread(len(times)), *impacts}, []
    with ws.scratch() as video, ws.scratch() as mask:
        with video_writer(video, size, fps) as write_picture, video_writer(mask, size, fps) as write_mask:
            for index, (picture, occupancy) in enumerate(render_frames(solution, ws.root, size, times)):
                write_picture(picture)
                write_mask(occupancy)
                if index in chosen:
                    shown.append((f"{times[index]:.2f} s", picture))
        files = {
            "video": ws.store_file(video, "coarse.mp4"),
            "mask": ws.store_file(mask, "mask.mp4"),
            "tracks": ws.store(tracks_csv(solution, size, times).encode(), "tracks.csv"),
        }
    draft = ws.add("draft", ["plan"], files, size=size, fps=fps, frames=len(times))
    return Result(
        f"{draft.id}: {len(times)} frames of {size[0]}x{size[1]}.", draft, [contact_sheet(ws, draft.id, shown)]
    )


def spread(frames: int) -> list[int]:
    """The frames of a video that stand for it on a sheet."""
    return sorted({round(n * (frames - 1) / (FRAMES_SHOWN - 1)) for n in range(FRAMES_SHOWN)})


def contact_sheet(ws: Workspace, caption: str, frames: list[tuple[str, np.ndarray]]) -> Picture:
    return Picture(path=ws.store(encode(sheet(frames), ".jpg"), "frames.jpg"), caption=caption)
