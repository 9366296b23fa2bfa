"""The `fit_primitive` tool (Eq. 4 and 5)."""

from dataclasses import replace
from functools import cache, partial
from typing import Annotated

import numpy as np
from pydantic import Field

from .arguments import GRID, on_grid
from .arrows import Arrow, arrows_of
from .checks.arrows import object_at_tail
from .errors import InputError
from .hand_edits import HandEdits
from .keyframes import picture_of
from .layers import Look, dress, morphs
from .motion import Plan, Solution, solve
from .motion.forms import RING
from .motion.looks import Appearance, Background
from .motion.materials import usual_materials
from .motion.pacing import paced
from .motion.plan import Fitted, Layer, Scene
from .motion.solving import ROTATION, retimed
from .motion.strikes import Order, with_consequences
from .motion.tracks import in_sight
from .motions import Motion, Sightings, milestones_of, motion_for
from .plans import add_plan
from .render.overlays import with_paths
from .segment import masks_of, shapes_of
from .storyboard import states_of
from .tethers import with_string_lengths
from .vision.circles import circle_of
from .vision.images import encode
from .vision.ledges import ledge_in
from .vision.shapes import outline_of, shape_of
from .workspace import Artifact, Picture, Result, Workspace

UNDRESSED = Appearance(image="", size=(1, 1))
"""Stands in until the motion is settled, which decides the objects that need cutting out."""


def fit_primitive(ws: Workspace, motions: Annotated[list[Motion], Field(description="One for each object")]) -> Result:
    """Give objects their motion, in the plan: laws fitted through key states, or launches whose contacts are simulated.

    Objects left out keep the motion they had. The others that `segment` found move if they are hit.
    """
    ws.attempt("plan")
    ws.need("storyboard", "write_storyboard")
    ws.need("keyframe:0", "generate_image")
    seen = _sightings(ws)
    asked = _asked(ws, motions, seen)
    drawn = arrows_of(ws)
    arrows = {name: drawn[motion.arrow - 1] for name, motion in asked.items() if motion.arrow}
    bystanders = {name: Motion(object=name, stays="loose") for name in _bystanders(ws, asked, bool(arrows))}
    edits = HandEdits(ws, asked | bystanders, arrows, seen)
    plan = edits.applied(_undressed(ws, asked | bystanders, arrows, seen))
    plan = _worked_out(ws, plan, {name: asked[name] for name in asked if name not in edits.layers}, arrows)
    aims = {name: motion.aim for name, motion in asked.items() if motion.aim and name not in edits.layers}
    if aims:
        from .motion.aiming import aimed

        for name, aim in aims.items():
            plan = plan.with_motions({name: aimed(plan, name, (aim.x / GRID, aim.y / GRID), aim.t, aim.rebound)})
    elif not edits.scene and _setting(ws).get("slowing") is None:
        plan = paced(plan)
    solution = solve(plan)
    if faults := [bend.fault for name, bend in solution.bends.items() if bend.fault and name not in edits.layers]:
        raise InputError(" ".join(faults))
    if not any(_moves(solution, name) or name in edits.layers for name in bystanders):
        plan = _without(plan, set(bystanders))
    plan = edits.applied(_dressed(ws, plan, asked, seen), dressed=True)

    inputs = ["storyboard", "scene", "arrows", "masks:0", *(artifact.slot for artifact in ws.all_current("masks"))]
    requests = [motion.model_dump(exclude_defaults=True) for motion in asked.values()]
    artifact = add_plan(ws, plan, inputs, motions=requests, **edits.record(plan))
    return _shown(
        ws, artifact, solve(plan), asked, [f"{name} is kept as it was edited by hand." for name in edits.layers]
    )


def _shown(ws: Workspace, artifact: Artifact, solution: Solution, asked: dict[str, Motion], notes: list[str]) -> Result:
    plan = solution.plan
    names = sorted((layer.name for layer in plan.layers), key=lambda name: (name not in asked, len(name), name))
    sampled = solution.at(times := np.linspace(0, plan.seconds, 51))
    lines = [f"{name}: {_told(solution, name, asked.get(name), times, sampled[name])}" for name in names]
    if plan.scene.view == "top" and plan.scene.walls and any(hit.other is None for hit in solution.contacts):
        notes = [*notes, "Bodies rebound from the frame's edges. To let them leave, turn off set_scene's walls."]
    rows = solution.at(np.linspace(0, plan.seconds, 41))
    first = picture_of(ws, ws.need("keyframe:0", "generate_image"))
    drawing = with_paths(first, {name: rows[name] for name in names}, named=asked)
    caption = f"{artifact.id}: the paths, with a dot every {plan.seconds / 40:.3g} s"
    picture = Picture(path=ws.store(encode(drawing, ".jpg"), "paths.jpg"), caption=caption)
    return Result("\n".join([f"{artifact.id}:", *lines, *notes]), artifact, [picture])


def _sightings(ws: Workspace) -> dict[str, Sightings]:
    times, seen = [state.t for state in states_of(ws)], dict[str, Sightings]()
    for masks in ws.all_current("masks"):
        if (state := masks.data["state"]) < len(times):
            for name, shape in shapes_of(masks).items():
                seen.setdefault(name, {})[state] = times[state], shape
    # A state that has no keyframe is taken at the storyboard's word. One that has a keyframe must be measured.
    for number, state in enumerate(states_of(ws)):
        for place in state.centres if not ws.current(f"keyframe:{number}") else ():
            if earlier := [n for n in seen.get(place.object, {}) if n < number]:
                last = seen[place.object][max(earlier)][1]
                seen[place.object][number] = state.t, replace(last, x=place.x / GRID, y=place.y / GRID)
    return seen


def _asked(ws: Workspace, motions: list[Motion], seen: dict[str, Sightings]) -> dict[str, Motion]:
    """This call's motions, and the earlier ones that still apply."""
    arrows, earlier, masks = arrows_of(ws), ws.latest("plan"), ws.current("masks:0")
    for motion in motions:
        if motion.object not in seen:
            raise InputError(
                f"{motion.object} has no mask. Call segment first. Segmented: {', '.join(seen) or 'none'}."
            )
        if motion.arrow is not None and not 1 <= motion.arrow <= len(arrows):
            raise InputError(f"There is no arrow {motion.arrow}. The user gave {len(arrows)}, numbered from 1.")
    if len({motion.object for motion in motions}) < len(motions):
        raise InputError("An object has two motions. Give it one, with a primitive for each stretch.")
    kept = [Motion(**motion) for motion in earlier.data["motions"] if motion["object"] in seen] if earlier else []
    # Arrows may since have been moved, deleted or renumbered: an object follows the one that is on it now.
    pixels = masks_of(ws, masks) if masks and any(motion.arrow for motion in kept) else {}
    numbers = {object_at_tail(pixels, arrow): number for number, arrow in enumerate(arrows, 1)}
    numbers = {name: number for name, number in numbers.items() if number not in [one.arrow for one in motions]}
    kept = [
        motion.model_copy(update={"arrow": numbers[motion.object]}) if motion.arrow else motion
        for motion in kept
        if not motion.arrow or motion.object in numbers
    ]
    return {motion.object: motion for motion in kept + motions}


def _bystanders(ws: Workspace, asked: dict[str, Motion], arrowed: bool) -> list[str]:
    """What may be hit though nobody gave it a motion: the others that were found, and for an arrow, any mask."""
    if not (masks := ws.current("masks:0")):
        return []
    hiding = {name for motion in asked.values() for name in (motion.look or Look()).behind}
    return [
        name for name in (masks.files if arrowed else masks.data.get("others", [])) if name not in {*asked, *hiding}
    ]


def _setting(ws: Workspace) -> dict:
    return scene.data if (scene := ws.latest("scene")) else {}


def _undressed(ws: Workspace, asked: dict[str, Motion], arrows: dict[str, Arrow], seen: dict[str, Sightings]) -> Plan:
    (width, height), setting = ws.need("keyframe:0", "generate_image").data["size"], _setting(ws)
    given = {key: setting[key] for key in Scene.model_fields if setting.get(key) is not None}
    plan = Plan(
        seconds=ws.options.seconds,
        aspect=width / height,
        scene=Scene(view=ws.need("storyboard", "write_storyboard").data["view"], **given),
        camera=setting.get("camera", []),
        backgrounds=[Background(image="")],
    )
    pixels = cache(lambda state: masks_of(ws, ws.need(f"masks:{state}", "segment")))
    for name, motion in asked.items():
        look, appears = motion.look or Look(), seen[name][min(seen[name])][0]
        motion, sightings = Motion(object=name, stays="fixed") if look.liquid else motion, seen[name]
        if morphs(ws, name):  # A change of shape is no turn.
            sightings = {
                state: (t, replace(shape, harmonics=[0.0] * len(shape.harmonics)))
                for state, (t, shape) in sightings.items()
            }
        shown = appears if look.visible_from is None else look.visible_from, look.visible_until or plan.seconds
        layer = Layer(
            name=name,
            appearances=[UNDRESSED],
            visible=shown,
            outline=_outline(pixels(min(sightings))[name]),
            solid=not look.liquid,
            passes=look.behind,
            motion=motion_for(motion, sightings, arrows.get(name), plan.aspect, plan.seconds),
        )
        plan.layers.append(layer)
    for layer, usual in zip(plan.layers, usual_materials(plan).values(), strict=True):
        chosen = dict(setting.get("materials", {}).get(layer.name, {}))
        layer.mass, layer.material = chosen.pop("mass", None), usual.model_copy(update=chosen)
    return plan


def _outline(mask: np.ndarray) -> list[tuple[float, float]]:
    """A round thing's is a circle of its area, since the true circles of balls that touch overlap in a photo."""
    if not (circle := circle_of(mask)):
        return outline_of(mask)
    (column, row, radius), shape, (height, width) = circle, shape_of(mask), mask.shape
    ring = np.sqrt(shape.area / np.pi) * RING
    if shape.area < 0.82 * np.pi * radius**2:  # Much of it is hidden, or outside the frame.
        ring = complex(column + 0.5 - shape.x * width, row + 0.5 - shape.y * height) + radius * RING
    return [(round(point.real / height, 4), round(point.imag / height, 4)) for point in ring.tolist()]


def _worked_out(ws: Workspace, plan: Plan, asked: dict[str, Motion], arrows: dict[str, Arrow]) -> Plan:
    """All that depends on the whole scene: times, strikes and floors."""
    plan = with_string_lengths(ws, plan, list(asked))
    plan = retimed(plan, [name for name, motion in asked.items() if motion.approximate_times])
    orders = {
        name: Order(arrow.points, not (arrow.motion or asked[name].primitives), asked[name].pace)
        for name, arrow in arrows.items()
        if name in asked
    }
    picture = picture_of(ws, ws.need("keyframe:0", "generate_image"))
    return with_consequences(plan, orders, cache(partial(ledge_in, picture)))


def _moves(solution: Solution, name: str) -> bool:
    rows = solution.tracks[name](np.linspace(0, solution.plan.seconds, 41))
    return bool(np.ptp(rows, axis=0).any()) or any(contact.name == name for contact in solution.contacts)


def _without(plan: Plan, names: set[str]) -> Plan:
    surfaces = [
        surface.model_copy(update={"under": [name for name in surface.under if name not in names]})
        for surface in plan.scene.surfaces
        if not surface.under or set(surface.under) - names
    ]
    layers = [layer for layer in plan.layers if layer.name not in names]
    return plan.model_copy(update={"layers": layers}).with_scene(surfaces=surfaces)


def _dressed(ws: Workspace, plan: Plan, asked: dict[str, Motion], seen: dict[str, Sightings]) -> Plan:
    looks = {layer.name: (asked[layer.name].look if layer.name in asked else None) or Look() for layer in plan.layers}
    moments = {
        name: {
            milestone.state: state.t
            for milestone, state in zip(milestones_of(motion, seen[name]), fitted.states, strict=False)
            if milestone.state is not None
        }
        for name, motion in asked.items()
        if isinstance(fitted := plan.layer(name).motion, Fitted) and not motion.arrow
    }
    backgrounds, drawn = dress(ws, plan, looks, moments)
    layers = [plan.layer(thing.name).model_copy(update=dict(thing)) for thing in drawn]
    return plan.model_copy(update={"backgrounds": backgrounds, "layers": layers})


def _told(solution: Solution, name: str, asked: Motion | None, times: np.ndarray, rows: np.ndarray) -> str:
    """What the director needs in order to judge one object's motion."""
    plan, layer = solution.plan, solution.plan.layer(name)
    start, end = rows[[0, -1]]
    facts = [f"from {on_grid(*start[:2])} to {on_grid(*end[:2])}" if _moves(solution, name) else "stays still"]
    moving, in_frame = np.abs(np.diff(rows[:, :2], axis=0)).max(1) > 1e-4, in_sight(rows)
    if in_frame.any() and not in_frame[-1]:
        facts.append(f"leaves the frame at {times[in_frame][-1]:.1f} s")
    elif moving.any():
        facts.append("still moving at the end" if moving[-1] else f"at rest from {times[1:][moving][-1]:.1f} s")
    if layer.liquid:
        facts = [f"its level is {level.height:.0%} at {level.t:g} s" for level in layer.liquid.levels]
    elif len(layer.appearances) > 1:
        facts.append("changes its look")
    if plan.scene.view == "side" and not layer.ball and abs(turn := end[ROTATION] - start[ROTATION]) >= 10:
        facts.append(f"ends turned by {turn:.0f} degrees")
    if isinstance(layer.motion, Fitted):
        facts += [f"{key} {value:.3g}" for key, value in solution.parameters[name].items()]
        if asked and asked.approximate_times:
            facts.append("states at " + " ".join(f"{state.t:.2f}" for state in layer.motion.states) + " s")
        if (bend := solution.bends[name]).share >= 0.01:
            when = layer.motion.states[bend.state].t
            facts.append(f"law bent by {bend.share:.0%} at {when:.2f} s, where it alone gives {on_grid(*bend.lawful)}")
    if hit := next((contact for contact in solution.contacts if contact.name == name), None):
        facts.append(f"first meets {hit.other or 'a surface'} at {hit.t:.2f} s")
    return ", ".join(facts)
