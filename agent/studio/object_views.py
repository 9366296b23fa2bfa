"""Each object as the page draws it: its outline, arrow, role and times, and the ghost of where it would go."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...tools.infer.completion import infer
from ...tools.motion.anchored import Hinge, Mesh, Sway, Swing, Warp, start_of
from ...tools.motion.curves import as_complex, extent_of, reversals, shares_of
from ...tools.motion.laws.law import ARRIVAL
from ...tools.motion.matter import Mass
from ...tools.motion.plan import Fitted, Layer, Plan
from ...tools.motion.solver import solve
from ...tools.motion.tracks import OPACITY
from ...tools.planning.compile import compile_plan
from ...tools.spec.arguments import Target
from ...tools.spec.arrows import Arrow
from ...tools.spec.motions import MOTIONS, Anchored, Pouring
from ...tools.spec.requests import MotionRequest
from ...tools.vision.images import size_of
from ...tools.vision.masks import Point, bounding_box, contours_of, deepest
from ...tools.vision.shapes import shape_of
from ...tools.workspace.accessors import cutout_of, plan_of, set_arrows
from ...tools.workspace.artifacts import KeyState, PlanVersion, Storyboard
from ...tools.workspace.scene_spec import read_spec, requests_in_force
from ...tools.workspace.store import Workspace
from ..report.page import Paths, Playback, colours_of
from ..request import planned_in_words, take_in
from .marking import checked, claim_mask, keys_of
from .pending import NO_SELECTION, Edited, adopt, arrows_by_owner, current_marks, mask_at, owner_of
from .runs import file_url

Json = dict[str, Any]
HANDLES = {"motions": ["", "bend", "hold"], "keys": ["at"]}
"""All that an arrow may say if its object has several."""
MOMENTS = 61
OUTLINE_POINTS = 48
PIECES = 60


def object_views(ws: Edited, plan: Plan | None, motion: Playback | None) -> list[Json]:
    """The user's objects, the arrows that have no mask of their own, and what the run found."""
    arrows = arrows_by_owner(ws)
    masks = ws.masks
    layers = {layer.name: layer for layer in plan.layers} if plan else {}
    paths = _paths(plan, motion) if plan and motion else {}
    colours = colours_of(ws, [*masks.files, *(name for name in arrows if arrows[name].addition)])

    def view(name: str) -> Json:
        arrow = arrows.get(name)
        is_timed = arrow and "at" in keys_of(arrow.motion, bool(arrow.goal))
        return (masked(name) if name in masks.files else maskless(arrows[name])) | {
            "name": name,
            "colour": colours[owner_of(name)],
            "arrow": arrow and arrow.model_dump(exclude=None if arrow.addition else set(NO_SELECTION)),
            "times": _times(arrow, layers.get(owner_of(name)), ws.options.seconds) if arrow and is_timed else None,
            "moves": _span(paths[name]) if name in paths else None,
        }

    def masked(name: str) -> Json:
        target = masks.prompts.get(name, Target(name=name))
        clicks = {"include": target.include, "exclude": target.exclude}
        warp = layers[name].warp if name in layers else None
        return _drawing(ws.path(masks.files[name])) | {
            "centre": (masks.shapes[name].x, masks.shapes[name].y),
            "corrections": [{"kind": kind, "at": spot.fractions} for kind in clicks for spot in clicks[kind]],
            "role": ws.roles.get(name),
            "found": name not in masks.prompts,
            "passed": name in masks.survey.passed,
            "kind": masks.survey.kinds.get(name),
            "held": warp and {"motion": warp.kind if warp.kind in MOTIONS else "bend", "pivot": _pivot(warp)},
            "only": HANDLES if f"{name}, point 2" in arrows else None,
        }

    def maskless(arrow: Arrow) -> Json:
        only = {"motions": _motions_of_added(arrow)} if arrow.addition else HANDLES
        return _added_drawing(ws, arrow) | {"corrections": [], "maskless": True, "only": only}

    return [view(name) for name in dict.fromkeys([*masks.prompts, *arrows, *masks.files])]


def _pivot(warp: Warp) -> Point | None:
    if isinstance(warp, Mesh) and warp.pins:
        x, y = np.mean(warp.pins, axis=0).tolist()
        return x, y
    return getattr(warp, "pivot", None)


def _motions_of_added(arrow: Arrow) -> list[str]:
    if not (arrow.addition and arrow.addition.is_solid):
        return [arrow.motion or ""]
    return ["", *(name for name, kind in MOTIONS.items() if kind.type not in (Anchored, Pouring))]


def _added_drawing(ws: Edited, arrow: Arrow) -> Json:
    """The shape of an added solid. Any other arrow without a mask has only its tail."""
    size = ws.frame.size
    tail = np.multiply(arrow.points[0], size)
    if not (arrow.addition and arrow.addition.is_solid):
        return {"outline": "", "centre": arrow.points[0], "bounds": [*tail, *tail]}
    mask = cutout_of(ws, arrow.addition, size)[..., 3] > 127
    corner = tail - np.divide(size_of(mask), 2)
    shape = shape_of(mask)
    return {
        "outline": _outline(mask, corner),
        "centre": ((corner + np.multiply((shape.x, shape.y), size_of(mask))) / size).tolist(),
        "bounds": [*corner, *(corner + size_of(mask))],
        "picture": arrow.image and file_url(ws.root, arrow.image),
    }


@lru_cache(maxsize=256)
def _drawing(file: Path) -> Json:
    mask = mask_at(file)
    middle = np.divide(deepest(mask)[0], size_of(mask)).tolist()
    return {"outline": _outline(mask, np.zeros(2)), "middle": middle, "bounds": bounding_box(mask)}


def _outline(mask: np.ndarray, corner: np.ndarray) -> str:
    """An SVG path, in the keyframe's pixels."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)
    return "".join("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in ring[:, 0] + corner + 0.5) + "z" for ring in contours)


def _times(arrow: Arrow, layer: Layer | None, seconds: float) -> list[float]:
    """At each of an arrow's points: the user's, or else as they were planned."""
    if arrow.at:
        return arrow.at
    start, end = 0.0, ARRIVAL * seconds
    if layer and layer.warp:
        # As long as its arrow takes when it has no times.
        lasts = layer.warp.period / 4 if isinstance(layer.warp, Swing) else 2.0 if layer.flows else 1.0
        start = start_of(layer.warp)
        end = layer.warp.during[1] if isinstance(layer.warp, Hinge | Sway | Mesh) else start + lasts
    elif layer and isinstance(layer.motion, Fitted) and len(layer.motion.states) > 1:
        times = [state.t for state in layer.motion.states]
        if len(times) == len(arrow.points) and times[-1] <= seconds:
            return times
        start, end = times[0], times[-1]
    way, even = as_complex(np.array(arrow.points)), np.linspace(0, 1, len(arrow.points))
    # A little of the even spread keeps the times of a repeated point apart.
    shares = 0.9 * shares_of(way) + 0.1 * even if extent_of(way) else even
    if layer and isinstance(layer.warp, Sway | Swing) and (turns := reversals(way)):
        # Only its first stroke is a push.
        end = start + (end - start) / shares[turns[0]]
    start, end = (start, min(end, seconds)) if start < seconds else (0, seconds)
    return (start + (end - start) * shares).round(3).tolist()


def _paths(plan: Plan, motion: Playback) -> Paths:
    """The draft's own are as the camera sees them, in which everything moves."""
    if not plan.camera:
        return motion.planned
    times = np.linspace(0, plan.seconds, 81)
    return {name: np.column_stack([times, rows[:, :2] * motion.size]) for name, rows in solve(plan).at(times).items()}


def _span(rows: np.ndarray) -> tuple[float, float] | None:
    """From when until when a path of [t, x, y] moves."""
    moving = np.flatnonzero(np.abs(np.diff(rows[:, 1:], axis=0)).max(axis=1) > 0.01)
    return (float(rows[moving[0], 0]), float(rows[moving[-1] + 1, 0])) if len(moving) else None


def ghosts_of(saved: Workspace, name: str, arrow: Arrow, alone: bool) -> dict[str, Any]:
    """The motion with `arrow` on `name`, at even times. `alone` leaves the others out, and is the quicker."""
    edited = current_marks(saved)
    arrows = arrows_by_owner(edited)
    if name not in arrows:
        claim_mask(edited, name)
    arrows[name] = checked(edited, arrow, arrows.get(name))
    ws = Edited(saved.root, saved.options, saved.services, dict(saved.slots))
    if alone:
        arrows = {key: one for key, one in arrows.items() if owner_of(key) == owner_of(name)}
        arrows = arrows if len(arrows) > 1 else {name: _with_known_motion(ws, name, arrow)}
        edited.masks.prompts = {key: one for key, one in edited.masks.prompts.items() if key == owner_of(name)}
        edited.scene.camera = []
        ws.slots = {slot: ws.slots[slot] for slot in ("keyframe:0", "scene") if slot in ws.slots}
    set_arrows(edited, list(arrows.values()))
    take_in(ws, adopt(ws, edited))
    storyboard = ws.current(Storyboard) or Storyboard(states=[KeyState(t=0, description="")], objects=[])
    # Alone, it keeps the view that all of them together gave.
    view = plan_of(saved, version).scene.view if alone and (version := saved.latest(PlanVersion)) else None
    ws.add(storyboard.replace(view=view or (storyboard.view if planned_in_words(ws) else None)))
    requests = [MotionRequest(object=one, arrow=number) for number, one in enumerate(arrows, 1) if owner_of(one) == one]
    spec = infer(ws, read_spec(ws, requests_in_force(ws, requests)))
    solution = solve(compile_plan(spec))
    times = np.linspace(0, spec.seconds, MOMENTS)
    ghosts: dict[str, Any] = {}
    for one, rows in solution.at(times).items():
        if one in spec.names and solution.moves(one):
            ghosts[one] = {"poses": rows[:, : OPACITY + 1].round(4).tolist()}
            source = spec.object(one).anchor or spec.object(one)
            if (warp := solution.warps.get(one)) and source.mask:
                ghosts[one]["outlines"] = warp.at(_ring(mask_at(ws.path(source.mask))), times).round(4).tolist()
            if mass := solution.masses.get(one):
                ghosts[one]["pieces"] = [_pieces(mass, t, spec.aspect) for t in times]
    return {"seconds": spec.seconds, "objects": ghosts}


def _with_known_motion(ws: Workspace, name: str, arrow: Arrow) -> Arrow:
    """Whether the object is held somewhere is taken from the last plan, as finding that out is slow."""
    if not arrow.is_plain or arrow.pivot:
        return arrow
    layers = plan_of(ws, version).layers if (version := ws.latest(PlanVersion)) else []
    warp = next((layer.warp for layer in layers if layer.name == name), None)
    if arrow.hit is None and warp:
        if warp.kind == "mesh":
            return arrow.replace(motion="bend")
        return arrow.replace(motion=warp.kind, pivot=getattr(warp, "pivot", None))
    return arrow.replace(hit=False)


def _pieces(mass: Mass, t: float, aspect: float) -> list[list[float]]:
    """Where some of its shards, particles or drops are."""
    pieces = mass.at(t)
    some = slice(None, None, max(1, len(pieces.positions) // PIECES))
    shown = pieces.positions[some][pieces.opacities[some] > 0.1]
    return np.column_stack([np.real(shown) / aspect, np.imag(shown)]).round(3).tolist()


def _ring(mask: np.ndarray) -> np.ndarray:
    ring = contours_of(mask)[0][:, 0]
    return (ring[:: max(1, len(ring) // OUTLINE_POINTS)] + 0.5) / mask.shape[::-1]
