"""A plan in words and a picture, for the director to judge."""

import numpy as np

from ..motion.camera import camera_note
from ..motion.physics.containers import entered_by
from ..motion.plan import Fitted
from ..motion.solving import Solution
from ..motion.tracks import ROTATION, SCALE, in_sight
from ..render.overlays import with_paths
from ..vision.images import encode
from ..workspace.accessors import picture_of
from ..workspace.arguments import GRID, on_grid
from ..workspace.artifacts import Keyframe, PlanVersion
from ..workspace.motion_requests import MotionRequest
from ..workspace.store import Workspace
from ..workspace.tool import Picture, Result
from .attachments import warp_in_words
from .perspective import KEPT


def plan_result(ws: Workspace, artifact: PlanVersion, solution: Solution) -> Result:
    plan, edits = solution.plan, artifact.edits
    asked = {edits.names.get(motion.object, motion.object): motion for motion in artifact.motions}
    notes = [f"{edits.names.get(name, name)} is kept as it was edited by hand." for name in edits.layers]
    names = sorted((layer.name for layer in plan.layers), key=lambda name: (name not in asked, len(name), name))
    sampled = solution.at(times := np.linspace(0, plan.seconds, 51))
    lines = [f"{name}: {_told(solution, name, asked.get(name), times, sampled[name])}" for name in names]
    if plan.scene.view == "top" and plan.scene.walls and any(hit.other is None for hit in solution.contacts):
        notes = [*notes, "Bodies rebound from the frame's edges. To let them leave, turn off set_scene's walls."]
    if plan.scene.view == "ground":
        known = plan.scene.horizon is not None
        notes.append(f"The horizon is at y = {(plan.scene.horizon or 0) * GRID:.0f}." if known else KEPT)
    notes += filter(None, [camera_note(plan, solution.tracks)])
    rows = solution.at(np.linspace(0, plan.seconds, 41))
    first = picture_of(ws, ws.need(Keyframe))
    drawing = with_paths(first, {name: rows[name] for name in names}, named=asked)
    caption = f"{artifact.id}: the paths, with a dot every {plan.seconds / 40:.3g} s"
    picture = Picture(path=ws.store(encode(drawing, ".jpg"), "paths.jpg"), caption=caption)
    return Result("\n".join([f"{artifact.id}:", *lines, *notes]), artifact, [picture])


def _told(solution: Solution, name: str, asked: MotionRequest | None, times: np.ndarray, rows: np.ndarray) -> str:
    """What the director needs in order to judge one object's motion."""
    plan, layer = solution.plan, solution.plan.layer(name)
    start, end = rows[[0, -1]]
    facts = [f"from {on_grid(*start[:2])} to {on_grid(*end[:2])}" if solution.moves(name) else "stays still"]
    moving, in_frame = np.abs(np.diff(rows[:, :2], axis=0)).max(1) > 5e-4, in_sight(rows)
    if in_frame.any() and not in_frame[-1]:
        facts.append(f"leaves the frame at {times[in_frame][-1]:.1f} s")
    elif moving.any():
        facts.append("still moving at the end" if moving[-1] else f"at rest from {times[1:][moving][-1]:.1f} s")
    if layer.warp:
        facts = [warp_in_words(layer.warp)]
    elif layer.liquid:
        facts = [f"its level is {level.height:.0%} at {level.t:g} s" for level in layer.liquid.levels]
    elif len(layer.appearances) > 1:
        facts.append("changes its look")
    if (
        plan.scene.view != "top"
        and not (layer.ball or layer.warp)
        and abs(turn := end[ROTATION] - start[ROTATION]) >= 10
    ):
        facts.append(f"ends turned by {turn:.0f} degrees")
    if abs((grown := end[SCALE] / start[SCALE]) - 1) > 0.05:
        facts.append(f"ends at {grown:.2g} times its size")
    if isinstance(layer.motion, Fitted):
        facts += [f"{key} {value:.3g}" for key, value in solution.parameters[name].items()]
        if asked and asked.approximate_times:
            facts.append("states at " + " ".join(f"{state.t:.2f}" for state in layer.motion.states) + " s")
        if (bend := solution.bends[name]).share >= 0.01:
            when = layer.motion.states[bend.state].t
            facts.append(f"law bent by {bend.share:.0%} at {when:.2f} s, where it alone gives {on_grid(*bend.lawful)}")
    if container := entered_by(plan, layer, solution.tracks[name]):
        facts.append(f"goes into {container.name}")
    if plan.scene.view != "top" and (top := rows[rows[:, 1].argmin()])[1] < min(start[1], end[1]) - 0.02:
        facts.append(f"highest at {on_grid(*top[:2])}")
    if hits := [contact for contact in solution.contacts if contact.name == name]:
        facts.append(f"first meets {hits[0].other or 'a surface'} at {hits[0].t:.2f} s")
    if later := hits[1:7]:
        facts.append(f"has further impacts at {' '.join(f'{hit.t:.2f}' for hit in later)} s")
    return ", ".join(facts)
