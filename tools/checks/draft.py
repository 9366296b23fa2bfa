"""Whether a rendered draft shows what was asked, and nothing else. It is read from its own files."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..motion import Solution, solve
from ..motion.physics.colliders import collider_of
from ..motion.physics.containers import entered_by
from ..motion.plan import Layer
from ..render.compositor import filmed
from ..render.overlays import label, spread, with_masks
from ..render.poses import CameraTransform, camera_transforms
from ..render.sprites import visibility_of
from ..render.video import decode_video
from ..spec.arguments import on_grid
from ..spec.arrows import Arrow
from ..vision.images import Size, encode, resized, size_of
from ..vision.masks import (
    area,
    at_size,
    dilate,
    disc,
    distance_from,
    erode,
    fraction_inside,
    radius_of,
    strongest_channel,
)
from ..workspace.accessors import arrows_of, image_of, object_at_tail, plan_of, read_mask
from ..workspace.artifacts import Draft, Keyframe, Masks, PlanVersion
from ..workspace.store import Workspace
from ..workspace.verdict import Check
from .findings import where
from .plan.arrows import TOLERANCE, is_judged_by_events, struck_by, taken_over

LONGEST_SIDE = 320
CHANGED = 30
"""Grey levels. Compression changes less."""
FEWEST_PIXELS = 24
"""Of a still. Less cannot be told from compression."""
WHOLE = 0.65
"""The share of an object that must be drawn. Blur and a squash take some."""
SEEN_FOR = 1 / 3
"""The share of the clip for which what physics takes out of the frame must first be seen."""
LONG_ENOUGH = 2
"""Seconds. A fall takes no longer in a long clip."""
GHOST = 0.7
"""The correlation of fine detail from which a place still shows what it showed."""
DARK, PLAIN = 0.7, 0.2
"""Shares of the ground's brightness: under the first lies a shadow, and plain ground varies by less than the second."""
FIT_AGAIN = "Fit it again with its arrow."
NO_STRIKE = "Fit its arrow with hit: false, which only carries it to the head."
DISTURBED = 0.02
"""The share of the frame that may change away from the objects, as a long shadow or a string does."""


@dataclass(frozen=True)
class Stills:
    times: np.ndarray
    pictures: list[np.ndarray]
    occupied: list[np.ndarray]
    """Where the draft's mask shows an object."""

    @cached_property
    def changed(self) -> list[np.ndarray]:
        """Where each image differs from the first."""
        return [strongest_channel(cv2.absdiff(image, self.pictures[0])) > CHANGED for image in self.pictures]

    @cached_property
    def stirred(self) -> np.ndarray:
        """Where an object comes or goes."""
        return np.any([occupied ^ self.occupied[0] for occupied in self.occupied], axis=0)

    def fault(
        self, name: str, still: int, detail: str, advice: str, where: np.ndarray, obj: str | None = None
    ) -> Check:
        t = round(float(self.times[still]), 3)
        return Check(name=name, object=obj, t=t, detail=detail, advice=advice, marks={obj or name: where})


@dataclass(frozen=True)
class Figure:
    """A rigid object of the first keyframe, at the stills' size."""

    layer: Layer
    mask: np.ndarray
    regions: list[np.ndarray]
    """What it should cover in each still."""
    in_frame: list[float]
    """The share of it that lies in each."""
    opaque: list[bool]


def stills_of(ws: Workspace, draft: Draft) -> Stills:
    chosen = spread(draft.frames)
    pixels = math.prod(draft.size) * (LONGEST_SIDE / max(draft.size)) ** 2
    pictures, masks = (
        [image() for index, (_, image) in enumerate(decode_video(ws.path(file), pixels)) if index in chosen]
        for file in (draft.video, draft.mask)
    )
    return Stills(np.divide(chosen, draft.fps), pictures, [mask[..., 1] > 127 for mask in masks])


def figure_of(layer: Layer, mask: np.ndarray, rows: np.ndarray, size: Size) -> Figure:
    """`rows` are the layer's states on the screen in each still."""
    small = resized(mask.astype(np.uint8) * 255, size)
    positions = []
    shares = []
    home = np.multiply((layer.start.x, layer.start.y), size) - 0.5
    for x, y, scale, rotation, _ in rows:
        matrix = cv2.getRotationMatrix2D(home.tolist(), -rotation, scale)
        matrix[:, 2] += np.multiply((x, y), size) - 0.5 - home
        positions.append(cv2.warpAffine(small, matrix, size_of(small)) > 127)
        shares.append(area(positions[-1]) / max(area(small > 127) * scale**2, 1))
    return Figure(layer, small > 127, positions, shares, (rows[:, -1] > 0.95).tolist())


def arrival(stills: Stills, figure: Figure, arrow: Arrow, solution: Solution) -> Check | None:
    """`arrives` for an object that is carried to its arrow's head, `strikes` for a blow, and `falls` for a fall."""
    name = figure.layer.name
    last = len(stills.times) - 1
    if is_judged_by_events(arrow) or "sampled" in getattr(figure.layer.motion, "primitives", []):
        return None
    contained = entered_by(solution.plan, figure.layer, solution.tracks[name])
    if contained or struck_by(figure.layer, solution) or taken_over(figure.layer, solution) is not None:
        return _consequence(stills, figure, solution)
    head = np.multiply(arrow.points[-1], size_of(figure.mask))
    there = disc(figure.mask.shape, tuple(head), 2 * TOLERANCE * len(figure.mask))
    if not all(0 <= n <= 1 for n in arrow.points[-1]) or figure.layer.behind or solution.plan.camera:
        return None
    if arrow.at and not figure.regions[last].any():
        return None  # Its law has carried it on, and out of the frame.
    if len(set(arrow.points)) > 1 and not stills.stirred.any():
        planned = any(area(position ^ figure.mask) >= FEWEST_PIXELS for position in figure.regions)
        detail = f"{name} is never seen to move."
        return stills.fault("arrives", last, detail, FIT_AGAIN, figure.mask, name) if planned else None
    if (stills.occupied[last] & there).any() or fraction_inside(figure.regions[last], stills.occupied[last]) > WHOLE:
        return Check(name="arrives", status="passed", object=name)
    detail = f"{name} is not drawn at its arrow's head, {on_grid(*arrow.points[-1])}, at the end."
    return stills.fault("arrives", last, detail, FIT_AGAIN, there, name)


def wholeness(stills: Stills, figure: Figure, arrow: Arrow | None) -> Check | None:
    name = figure.layer.name
    last = len(stills.times) - 1
    shown = [n for n, position in enumerate(figure.regions) if figure.opaque[n] and area(position) >= FEWEST_PIXELS]
    if not shown:
        return None
    drawn, still = min((fraction_inside(figure.regions[n], dilate(stills.occupied[n], 1)), n) for n in shown)
    if drawn < WHOLE:
        detail = f"Only {drawn:.0%} of {name} is drawn at {stills.times[still]:.2f} s."
        return stills.fault("whole", still, detail, "Segment it again, then fit it.", figure.regions[still], name)
    sent_out = arrow is None or figure.layer.free_from == np.inf or np.abs(np.subtract(arrow.points, 0.5)).max() > 0.5
    sent_out |= bool(arrow and arrow.goal)  # A striker has done its part, wherever it then goes.
    gone = max(n for n, share in enumerate(figure.in_frame) if share > 0.25 or n == 0)
    if not sent_out and gone < last and stills.times[gone + 1] <= min(SEEN_FOR * stills.times[last], LONG_ENOUGH):
        detail = f"{name} has left the frame by {stills.times[gone + 1]:.1f} s, though its arrow stays inside."
        return stills.fault("whole", gone + 1, detail, f"Lower its pace. {NO_STRIKE}", figure.mask, name)
    return Check(name="whole", status="passed", object=name)


def trace(stills: Stills, figure: Figure, photo: np.ndarray) -> Check | None:
    """Whether the place that it has left still shows it."""
    inner = erode(figure.mask, 1)
    left = [inner & ~dilate(occupied, 2) for occupied in stills.occupied]
    still = max(range(len(left)), key=lambda n: (area(left[n]), n))
    if area(position := left[still]) < max(FEWEST_PIXELS, area(inner) / 4):
        return None
    before, after = (_detail(image)[position] for image in (photo, stills.pictures[still]))
    kept = float((before * after).sum() / max(np.linalg.norm(before) * np.linalg.norm(after), 1e-6))
    name = figure.layer.name
    advice = "The background must not hold it. Correct its mask, or the picture given with --background."
    if kept >= GHOST and fraction_inside(position, stills.changed[still]) <= 0.5:
        detail = f"{name} still shows where it started, at {stills.times[still]:.2f} s."
        return stills.fault("trace", still, detail, advice, position, name)
    if (stain := _stain(stills, figure.mask)) is None:
        return Check(name="trace", status="passed", object=name)
    # A dark object that stood behind it looks the same, so this is said and blocks nothing.
    detail = f"A dark patch stays at {where(stain)}, where {name} started. "
    detail += "It may be its shadow, a smear or a part of it."
    advice = "If so, correct its mask, or give --background."
    doubt = stills.fault("trace", still, detail, advice, stain, name)
    return doubt.replace(status="unchecked")


def _stain(stills: Stills, mask: np.ndarray) -> np.ndarray | None:
    """A dark patch on plain ground that reaches into the place which an object has left."""
    radius = radius_of(mask)
    away = distance_from(mask)
    still = max(range(len(stills.times)), key=lambda n: (area((away < radius) & ~stills.occupied[n]), n))
    free = ~dilate(stills.occupied[still], 3)
    grey = cv2.cvtColor(stills.pictures[still], cv2.COLOR_RGB2GRAY)
    if not (around := (away < 1.5 * radius) & free).any():
        return None
    ground = float(np.median(grey[around]))
    _, patches = cv2.connectedComponents(((grey < DARK * ground - 5) & free).astype(np.uint8))
    for number in np.unique(patches[mask & (patches > 0)]):
        patch = patches == number
        rim = dilate(patch, 5) & ~dilate(patch, 2)
        plain = (abs(grey - ground) < PLAIN * ground) & free
        large = area(patch) > max(FEWEST_PIXELS, area(mask) / 8)
        attached = fraction_inside(patch, mask) > 0.1 and away[patch].max() < 1.5 * radius
        if large and attached and fraction_inside(rim, plain) > 0.7:
            return patch
    return None


def _consequence(stills: Stills, figure: Figure, solution: Solution) -> Check:
    name = figure.layer.name
    last = len(stills.times) - 1
    struck = struck_by(figure.layer, solution)
    # Its own going must show, and if it hits objects that can give way, theirs too.
    own = dilate(np.any(figure.regions, axis=0), 1)
    if any(solution.plan.layer(other).loose for other in struck):
        others = np.any([stills.occupied[0] & ~occupied for occupied in stills.occupied], axis=0) & ~figure.mask
        if area(others | (stills.stirred & ~own)) < 0.03 * area(figure.mask):
            detail = f"{name} stops short of its arrow's head against {min(struck)}, which hardly moves."
            return stills.fault("strikes", last, detail, f"Raise its pace. {NO_STRIKE}", figure.regions[last], name)
    kind = "strikes" if struck else "falls"
    if not stills.stirred.any():
        return stills.fault(kind, last, f"{name} is never seen to move.", NO_STRIKE, figure.mask, name)
    return Check(name=kind, status="passed", object=name)


def _detail(image: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 1.5)


def _shaded_rows(stills: Stills, solution: Solution) -> np.ndarray:
    """Where a tumbling body's soft shadow is drawn, which reaches far to each side of it."""
    plan = solution.plan
    rows = np.linspace(0, 1, len(stills.pictures[0]))[:, None]
    grounds = solution.ground(stills.times)
    shaded = np.zeros(rows.shape, bool)
    for layer in (one for one in plan.layers if one.shadow and one.free_from < plan.seconds):
        shaded |= (abs(rows - grounds[layer.name]) < 0.3 * collider_of(plan, layer).reach).any(axis=1, keepdims=True)
    return shaded


def calm(stills: Stills, reflected: bool, shaded: np.ndarray | bool = False) -> Check | None:
    """What is `reflected` also changes the ground beneath it. What is `shaded` is not watched."""
    stirred = []
    watched = 0.0
    for occupied, changed in zip(stills.occupied, stills.changed, strict=True):
        objects = occupied | stills.occupied[0]
        objects = np.logical_or.accumulate(objects) if reflected else objects
        away = distance_from(objects) > 0.6 * math.sqrt(max(area(occupied), area(stills.occupied[0]))) + 4
        away &= np.logical_not(shaded)
        stirred = [*stirred, changed & away]
        watched = max(watched, float(away.mean()))
    if watched <= DISTURBED:
        return None
    still = int(np.argmax([area(one) for one in stirred]))
    if (share := float(stirred[still].mean())) <= DISTURBED:
        return Check(name="calm", status="passed")
    detail = f"{share:.0%} of the frame changes far from any object, around {where(stirred[still])}."
    return stills.fault("calm", still, detail, "Correct the masks, or give --background.", stirred[still])


def measure_draft(ws: Workspace, draft: Draft) -> list[Check]:
    """What was edited by hand is drawn as its editor wishes, so only the scene around it is measured."""
    version = ws.source(draft, PlanVersion)
    masks = ws.latest(Masks)
    plan = plan_of(ws, draft)
    if not (version and masks and plan.layers):
        return []
    solution = solve(plan)
    stills = stills_of(ws, draft)
    size = size_of(stills.pictures[0])
    rows = solution.on_screen(stills.times)
    occlusions = solution.occlusions(stills.times)
    lenses = camera_transforms(solution, size, stills.times)
    edits = version.edits
    steady = not plan.camera and len(plan.backgrounds) == 1 and "backgrounds" not in edits.plan
    files = {edits.names.get(name, name): file for name, file in masks.files.items() if name not in edits.layers}
    asked = {edits.names.get(motion.object, motion.object) for motion in version.motions}
    movers = [layer for layer in plan.layers if layer.name in asked & set(files) and _is_rigid(layer)]
    pixels = {layer.name: read_mask(ws, files[layer.name]) for layer in movers if solution.moves(layer.name)}
    arrows = {} if version.edited_by_hand else {object_at_tail(pixels, one): one for one in arrows_of(ws)}
    photo = resized(image_of(ws, ws.need(Keyframe)), size)
    has_matter = any(layer.liquid or layer.matter for layer in plan.layers)
    reflected = any(layer.reflection for layer in plan.layers)
    checks = [calm(stills, reflected, _shaded_rows(stills, solution)) if steady and not has_matter else None]
    for name, mask in pixels.items():
        figure = figure_of(plan.layer(name), mask, rows[name], size)
        arrow = arrows.get(name)
        checks += [
            arrow and arrival(stills, figure, arrow, solution),
            wholeness(stills, _visible(ws, figure, occlusions[name], lenses), arrow),
            trace(stills, figure, photo) if steady else None,
        ]
    made = [check for check in checks if check]
    for check in (check for check in made if check.marks):
        check.picture = ws.store(encode(_drawn(stills, check), ".jpg"), "fault.jpg")
    return made


def _visible(ws: Workspace, figure: Figure, occlusions: dict[str, np.ndarray], lenses: list[CameraTransform]) -> Figure:
    """Without the parts that the plan puts behind an occluder."""
    positions = list(figure.regions)
    for occluder, hides in occlusions.items():
        visibility = visibility_of(occluder, ws.root, size_of(figure.mask))
        for still in np.flatnonzero(hides):
            positions[still] = positions[still] & (filmed(visibility, lenses[still]) > 127)
    return replace(figure, regions=positions)


def _is_rigid(layer: Layer) -> bool:
    return len(layer.appearances) == 1 and not (layer.warp or layer.liquid)


def _drawn(stills: Stills, check: Check) -> np.ndarray:
    image = stills.pictures[int(np.abs(stills.times - (check.t or 0)).argmin())]
    size = 2 * image.shape[1], 2 * image.shape[0]
    shown = with_masks(resized(image, size), {name: at_size(mask, size) for name, mask in check.marks.items()})
    label(shown, f"{check.name}: {check.t:.2f} s", (0, 0))
    return shown
