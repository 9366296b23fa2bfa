"""The `render_coarse` tool (Eq. 6 and 7)."""

import numpy as np

from .motion.camera import camera_note
from .render.compositor import render_frames
from .render.overlays import contact_sheet, key_frames
from .render.tracks import tracks_csv
from .render.video import video_writer
from .workspace.accessors import solution_of
from .workspace.artifacts import Draft, Keyframe, PlanVersion
from .workspace.options import frame_count
from .workspace.store import Workspace
from .workspace.tool import Result, tool

PROGRESS_FRAMES = 20
"""Each report of progress is also a chance to stop."""


@tool()
def render_coarse(ws: Workspace) -> Result:
    """Render the plan into the draft video, its mask and its tracks. Takes about a second and costs nothing."""
    ws.attempt(Draft)
    solution = solution_of(ws, ws.need(PlanVersion))
    size = ws.need(Keyframe).size
    fps = ws.options.fps
    times = np.arange(frame_count(solution.plan.seconds, fps)) / fps
    chosen = key_frames(solution, times)
    shown = []
    with ws.scratch() as video, ws.scratch() as mask:
        with video_writer(video, size, fps) as write_picture, video_writer(mask, size, fps) as write_mask:
            for index, (picture, occupancy) in enumerate(render_frames(solution, ws.root, size, times)):
                write_picture(picture)
                write_mask(occupancy)
                if index and index % PROGRESS_FRAMES == 0:
                    ws.services.progress("render_coarse", index, len(times))
                if index in chosen:
                    shown.append((f"{times[index]:.2f} s", picture))
        video = ws.store_file(video, "coarse.mp4")
        mask = ws.store_file(mask, "mask.mp4")
    tracks = ws.store(tracks_csv(solution, size, times).encode(), "tracks.csv")
    draft = ws.add(Draft(video=video, mask=mask, tracks=tracks, size=size, fps=fps, frames=len(times)))
    text = f"{draft.id}: {len(times)} frames of {size[0]}x{size[1]}."
    if note := camera_note(solution.plan, solution.tracks):
        ws.services.note(note)
        text = f"{text} {note}"
    return Result(text, draft, [contact_sheet(ws, draft.id, shown)])
