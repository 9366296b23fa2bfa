"""What the measurements are worth with no critic: the planted faults that they catch, and the sound cases they fail.

Keyframes and masks are made here, and go through the real tools. Plans and videos have modules of their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from ...tools.checks.measure import measure
from ...tools.registry import call_tool
from ...tools.render.image_model import BACKGROUND
from ...tools.spec.arguments import GRID, Region, Target
from ...tools.vision.colour import SAME, colours_of, palette_of
from ...tools.vision.images import encode, open_photo, size_of
from ...tools.vision.masks import bounding_box, dilate, inner_distance, largest_component
from ...tools.vision.shapes import shape_of
from ...tools.workspace.accessors import add_keyframe, add_masks
from ...tools.workspace.services import Services
from ...tools.workspace.store import Workspace
from ...tools.workspace.verdict import Check, failures
from ..scenes import COLOURS, KINDS, DrawnScene, draw, random_stage
from . import Drawing, Rows, as_jpeg, chosen, labelled_photo, plan_faults, planted_videos

PHOTOS = ("car", "curling", "dominoes", "pool")
SPOILED = ("unchanged", "repainted", "missing", "doubled", "swapped", "misplaced", "cropped")
SOUND = (
    "moved",
    "nudged",
    "resized",
    "all moved",
    "dusk",
    "lamp",
    "frost",
    "morphed",
    "leaves",
    "enters",
    "new setting",
)
BAD_MASKS = ("empty", "part", "merged", "whole frame")
SOUND_MASKS = ("alone", "touching", "large")
FIRST_SEED = 5000
"""The checks were tuned on seeds below this."""
PARTS: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "keyframes": (SPOILED, SOUND),
    "masks": (BAD_MASKS, SOUND_MASKS),
    "plans": ([*plan_faults.FAULTS], [*plan_faults.SOUND]),
    "videos": (planted_videos.FAULTS, planted_videos.WEAR),
}
"""The faulty ones, and the sound ones."""


def faults(data: Path | None = None, each: int = 8, seed: int = FIRST_SEED, only: list[str] | None = None) -> Rows:
    """--each planted faults of every kind, and as many sound cases, in keyframes, masks, plans and videos.

    With --data, a third of the keyframes and masks are in photos.
    """
    for part in chosen(only or [*PARTS], PARTS, "part"):
        yield from _verdicts(part, range(seed, seed + each * len(PARTS[part][0])), data)


def video_faults(count: int = 104, seed: int = FIRST_SEED) -> Rows:
    """Finished videos with a planted fault, and as many sound ones."""
    return _verdicts("videos", range(seed, seed + count), None)


def _verdicts(part: str, seeds: range, data: Path | None) -> Rows:
    """A fault that is left unchecked is not caught."""
    for seed in seeds:
        for group, kinds in zip(("faulty", "sound"), PARTS[part], strict=True):
            kind = kinds[seed % len(kinds)]
            with TemporaryDirectory() as folder:
                failed = {check.name for check in failures(_checks(part, kind, seed, Path(folder), data))}
            names = ", ".join(sorted(failed))
            yield {"group": f"{group} {part}", "case": f"{seed} {kind}", "fails": bool(failed), "notes": names}


def _checks(part: str, kind: str, seed: int, folder: Path, data: Path | None) -> list[Check]:
    if part == "plans":
        return plan_faults.plan_case((plan_faults.FAULTS | plan_faults.SOUND)[kind], seed)
    if part == "videos":
        return planted_videos.video_case(folder, kind, seed)
    return (mask_case if part == "masks" else keyframe_case)(Workspace(folder), kind, seed, data)


@dataclass(frozen=True)
class Pose:
    """One of a scene's objects, somewhere. The place is in fractions of the frame."""

    thing: int
    x: float
    y: float
    turn: float = 0.0
    scale: float = 1.0
    disguise: int = 0
    """Other than 0, something else is drawn in its place."""


@dataclass(frozen=True)
class PosedScene:
    poses: list[Pose]
    radii: list[float]
    """Each object's reach from its centre, in frame heights."""
    aspect: float
    draw: Callable[[list[Pose], bool], Drawing]
    """The image and its masks, for some poses, on its own backdrop or on another."""

    def free_place(self, rng: np.random.Generator, thing: int, poses: list[Pose], away: float = 0.3) -> Pose:
        """A pose in the frame that is `away` from the object's poses among these, and clearest of the rest."""
        margin = np.minimum(self.radii[thing] / np.array([self.aspect, 1]), 0.45)
        tries = rng.uniform(margin, 1 - margin, (200, 2))
        gaps = [
            np.linalg.norm((tries - (pose.x, pose.y)) * (self.aspect, 1), axis=1)
            - max(self.radii[thing] + self.radii[pose.thing] + 0.02, away * (pose.thing == thing))
            for pose in poses
        ]
        return Pose(thing, *tries[np.minimum(np.min(gaps, axis=0), 0).argmax()])


def random_scene(seed: int, data: Path | None) -> PosedScene:
    """One in three is a photo, if there are photos. Of our own, some have look-alikes and some one large object."""
    rng = np.random.default_rng([seed, 2])
    if data and rng.random() < 1 / 3:
        return _photo_scene(data, PHOTOS[rng.integers(len(PHOTOS))])
    size = [(832, 480), (640, 640), (480, 832)][rng.choice(3, p=[0.6, 0.3, 0.1])]
    style = rng.random()
    radii = np.multiply((0.2, 0.26) if style < 0.12 else (0.05, 0.12), min(1, size[0] / size[1]))
    stage = random_stage(seed, 1 if style < 0.12 else int(rng.integers(1, 5)), size=size, radii=tuple(radii))
    if style > 0.8:
        model = min(stage.things, key=lambda thing: thing.radius)
        stage = replace(stage, things=tuple(replace(model, x=thing.x, y=thing.y) for thing in stage.things))
    return _drawn_scene(stage)


def _drawn_scene(stage: DrawnScene) -> PosedScene:
    def drawn(poses: list[Pose], elsewhere: bool) -> Drawing:
        things = []
        for pose in poses:
            own = stage.things[pose.thing]
            thing = replace(own, x=pose.x, y=pose.y, rotation=own.rotation + pose.turn, radius=own.radius * pose.scale)
            colours = [colour for colour in COLOURS if colour != own.colour]
            other = {"kind": KINDS[pose.disguise % len(KINDS)], "colour": colours[pose.disguise % len(colours)]}
            things.append(replace(thing, **other) if pose.disguise else thing)
        return draw(replace(stage, things=tuple(things), seed=stage.seed + elsewhere))

    poses = [Pose(n, thing.x, thing.y) for n, thing in enumerate(stage.things)]
    radii = [thing.radius * (1.4 if thing.kind == "block" else 1.05) for thing in stage.things]
    return PosedScene(poses, radii, stage.size[0] / stage.size[1], drawn)


@cache
def _photo_scene(data: Path, name: str) -> PosedScene:
    photo, masks = labelled_photo(data, name)
    size = size_of(photo)
    plate = cv2.inpaint(photo, (~dilate(~dilate(np.any(masks, axis=0), 16), 12)).astype(np.uint8), 3, cv2.INPAINT_NS)
    other = cv2.resize(open_photo(data / "photos/shelf.png"), size)
    home = [Pose(n, shape.x, shape.y) for n, shape in enumerate(map(shape_of, masks))]

    def drawn(poses: list[Pose], elsewhere: bool) -> Drawing:
        picture = (other if elsewhere else plate).copy()
        shown = []
        for pose in poses:
            start = home[pose.thing]
            mask = masks[pose.thing]
            matrix = cv2.getRotationMatrix2D((start.x * size[0], start.y * size[1]), -pose.turn, pose.scale)
            matrix[:, 2] += np.multiply((pose.x - start.x, pose.y - start.y), size)
            paint = cv2.warpAffine(255 - photo[..., [1, 2, 0]] if pose.disguise else photo, matrix, size)
            alpha = cv2.warpAffine(cv2.blur(mask.astype(np.float32), (2, 2)), matrix, size)
            picture = cv2.blendLinear(paint, picture, alpha, 1 - alpha)
            shown = [*(earlier & (alpha <= 0.5) for earlier in shown), alpha > 0.5]
        return picture, shown

    reach = [cv2.minEnclosingCircle(cv2.findNonZero(mask.astype(np.uint8)))[1] / size[1] for mask in masks]
    return PosedScene(home, reach, size[0] / size[1], drawn)


def keyframe_case(ws: Workspace, kind: str, seed: int, data: Path | None = None) -> list[Check]:
    rng = np.random.default_rng([seed, 3])
    scene = random_scene(seed, data)
    before = [scene.poses[n] for n in rng.permutation(len(scene.poses))]
    wanted, changes = _asked(kind, scene, before, rng)
    picture, masks = scene.draw(before, False)
    edit = edit_of(kind, scene, before, wanted, rng)
    # A director names the objects that move, and only some of the others.
    named = range(len(wanted) if kind == "all moved" else int(rng.integers(1, len(before) + 1)))
    names = [f"thing{n}" for n in named]
    states = [[(names[n], poses[n]) for n in named] for poses in (before, wanted)]
    if kind == "enters":
        states[1].append(("newcomer", wanted[-1]))
    ws.services = Services(draw=lambda *_: encode(edit))
    add_keyframe(ws, 0, picture, size_of(picture))
    call_tool(ws, "write_storyboard", storyboard(states, rng))
    add_masks(ws, 0, {names[n]: _rough(masks[n], rng) for n in named})
    arguments = {"source": "keyframe-1", "state": 1, "instruction": kind, "changes": changes}
    made = call_tool(ws, "edit_image", arguments).artifact
    return measure(ws, made) if made else []


def edit_of(
    kind: str, scene: PosedScene, before: list[Pose], wanted: list[Pose], rng: np.random.Generator
) -> np.ndarray:
    """What the image model draws when asked for `wanted`. Whatever goes wrong befalls the first object."""
    mover, *rest = wanted
    poses = {
        "unchanged": before,
        "missing": rest,
        "doubled": [before[0], *wanted],
        "swapped": [replace(mover, disguise=int(rng.integers(1, 43))), *rest],
        "misplaced": [scene.free_place(rng, mover.thing, wanted, away=0.4), *rest],
    }.get(kind, wanted)
    picture = scene.draw(poses, kind in ("repainted", "new setting"))[0].astype(np.float32)
    y, x = np.ogrid[0 : 1 : picture.shape[0] * 1j, 0 : 1 : picture.shape[1] * 1j]
    spot = np.hypot(x - rng.uniform(0.3, 0.7), y - rng.uniform(0.3, 0.7))[..., None]
    if kind == "dusk":
        picture *= rng.uniform(0.4, 0.7) * np.array([1.15, 0.95, 0.8]) * (1.2 - 0.4 * x[..., None])
    elif kind == "lamp":
        picture *= 0.75 + np.array([0.6, 0.5, 0.3]) * np.exp(-((spot / 0.3) ** 2))
    elif kind == "frost":
        frozen = (spot < 0.25) & ~np.any(scene.draw(poses, False)[1], axis=0)[..., None]
        picture = np.where(frozen, 0.3 * picture + rng.normal(160, 12, spot.shape), picture)
    return degraded(picture.clip(0, 255).astype(np.uint8), rng, zoom=rng.uniform(1.25, 1.4) if kind == "cropped" else 1)


def degraded(picture: np.ndarray, rng: np.random.Generator, zoom: float = 1.0) -> np.ndarray:
    """As an image model returns it: resized, shifted, cropped, slightly bent and relit, noisy and compressed."""
    size = np.array(size_of(picture))
    out = tuple((size * rng.uniform(0.9, 1.2) * rng.uniform(0.97, 1.03, 2)).astype(int))
    spans = 1 / (zoom * rng.uniform(1, 1.06, 2))
    corner = rng.uniform(-0.01, 1.01 - spans)
    grids = np.meshgrid(*((corner[n] + spans[n] * (np.arange(out[n]) + 0.5) / out[n]) * size[n] - 0.5 for n in (0, 1)))
    across, down = (grid.astype(np.float32) + _smooth(rng, out, 12, 0.5) for grid in grids)
    edit = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    curves = 255 * (np.arange(256)[:, None] / 255) ** rng.uniform(0.93, 1.07) * rng.uniform(0.97, 1.03, 3)
    light = rng.uniform(0.93, 1.07) + _smooth(rng, out, 3, 0.02)
    edit = cv2.LUT(edit, curves[None].astype(np.float32)) * light[..., None]
    edit += rng.standard_normal(edit.shape, np.float32) * rng.uniform(1, 5)
    return as_jpeg(edit.clip(0, 255).astype(np.uint8)[..., ::-1], int(rng.integers(60, 95)))[..., ::-1].copy()


def _smooth(rng: np.random.Generator, size: tuple[int, ...], cells: int, spread: float) -> np.ndarray:
    return cv2.resize(rng.normal(0, spread, (cells, cells)).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)


def storyboard(states: list[list[tuple[str, Pose]]], rng: np.random.Generator) -> dict[str, Any]:
    """The arguments of `write_storyboard`, with centres as rough as a director's."""

    def roughly(name: str, pose: Pose) -> dict[str, Any]:
        x, y = rng.normal((pose.x * GRID, pose.y * GRID), 20).tolist()
        return {"object": name, "x": x, "y": y}

    listed = [
        {"t": t, "description": f"State {t}.", "centres": [roughly(*placed) for placed in state]}
        for t, state in enumerate(states)
    ]
    return {"states": listed, "objects": list(dict(placed for state in states for placed in state)), "view": "top"}


def box_around(mask: np.ndarray, errors: np.ndarray | float = 0.0) -> dict[str, float]:
    """As `segment` takes it, with each edge off by a share of the side."""
    edges = np.array(bounding_box(mask))
    edges = (edges + errors * np.tile(edges[2:] - edges[:2], 2)) / np.tile(size_of(mask), 2) * GRID
    return dict(zip(Region.model_fields, edges.tolist(), strict=True))


def mask_case(ws: Workspace, kind: str, seed: int, data: Path | None = None) -> list[Check]:
    """A mask in a first keyframe or a later one, asked for with a rough box or with a point."""
    rng = np.random.default_rng([seed, 4])
    scene = random_scene(seed, data)
    before = [scene.poses[n] for n in rng.permutation(len(scene.poses))]
    poses = [scene.free_place(rng, before[0].thing, before), *before[1:]]
    if kind == "large":
        poses = [replace(poses[0], x=0.5, y=0.5, scale=rng.uniform(0.4, 0.6) / scene.radii[poses[0].thing])]
    if kind in ("merged", "touching"):
        poses = _touching(scene, poses, rng)
    picture, (whole, *others) = scene.draw(poses, False)
    mask = _rough(_spoiled_mask(kind, picture, whole, others, rng), rng)
    picture = (picture + rng.normal(0, rng.uniform(1, 4), picture.shape)).clip(0, 255).astype(np.uint8)
    if later := rng.random() < 0.4:
        first, masks = scene.draw(before, False)
        source = add_keyframe(ws, 0, first, size_of(first))
        call_tool(ws, "write_storyboard", storyboard([[("thing", before[0])], [("thing", poses[0])]], rng))
        add_masks(ws, 0, {"thing": masks[0]})
        keyframe = add_keyframe(ws, 1, picture, size_of(picture), inputs={source.slot: source.id})
        ws.save_verdict(keyframe.id, [Check(name="objects", status="passed")])
    else:
        add_keyframe(ws, 0, picture, size_of(picture))
    box = box_around(whole, rng.uniform(-0.1, 0.1, 4))
    x, y = rng.choice(np.argwhere(whole & mask if (whole & mask).any() else whole))[::-1] / size_of(picture) * GRID
    target = {"box": box} if rng.random() < 0.5 else {"x": x, "y": y}
    return measure(
        ws, add_masks(ws, int(later), {"thing": mask}, {"thing": Target.model_validate({"name": "thing"} | target)})
    )


def _asked(kind: str, scene: PosedScene, before: list[Pose], rng: np.random.Generator) -> tuple[list[Pose], list[str]]:
    """The poses that the director asks for, and what it says will change. It does not announce light or frost."""
    start, *rest = before
    moved = replace(scene.free_place(rng, start.thing, before), turn=rng.uniform(-90, 90))
    if kind == "all moved":
        placed: list[Pose] = []
        for pose in before:
            placed.append(replace(scene.free_place(rng, pose.thing, [pose, *placed]), turn=rng.uniform(-180, 180)))
        return placed, []
    poses = {
        "nudged": [replace(start, y=start.y - 0.5 * scene.radii[start.thing], turn=rng.uniform(-20, 20)), *rest],
        "resized": [replace(moved, scale=rng.choice([0.6, 0.75, 1.3, 1.6])), *rest],
        "morphed": [replace(moved, disguise=int(rng.integers(1, 43))), *rest],
        "leaves": [replace(start, x=rng.choice([-0.5, 1.5])), *rest],
        "enters": [*before, moved],
    }.get(kind, [moved, *rest])
    return poses, {"morphed": ["thing0"], "new setting": [BACKGROUND]}.get(kind, [])


def _touching(scene: PosedScene, poses: list[Pose], rng: np.random.Generator) -> list[Pose]:
    """The first object, and a second that is slid up against it."""
    first = replace(poses[0], x=0.5, y=0.5)
    second = poses[-1]
    angle = rng.uniform(0, 2 * np.pi)
    own = dilate(scene.draw([first], False)[1][0], 1)
    near = 0.0
    far = scene.radii[first.thing] + scene.radii[second.thing] + 0.02

    def beside(distance: float) -> Pose:
        return replace(second, x=0.5 + distance * np.cos(angle) / scene.aspect, y=0.5 + distance * np.sin(angle))

    for _ in range(7):
        middle = (near + far) / 2
        near, far = (middle, far) if (scene.draw([beside(middle)], False)[1][0] & own).any() else (near, middle)
    return [first, beside(near)]


def _spoiled_mask(
    kind: str, picture: np.ndarray, whole: np.ndarray, others: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    either = rng.random() < 0.5
    things = np.any([whole, *others], axis=0)
    if kind == "empty":
        room = inner_distance(~things)
        return room > room.max() - 12 if either else np.zeros_like(whole)
    if kind == "whole frame":
        return ~things if either else np.ones_like(whole)
    if kind == "merged":
        return cv2.morphologyEx((whole | others[0]).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0
    if kind != "part":
        return whole
    # A patch of one colour, such as a label or a number, if there is one. If not, what lies on one side of a cut.
    colours = colours_of(picture)
    for colour in palette_of(colours[whole]).colours[1:] if either else []:
        patch = largest_component(whole & (np.linalg.norm(colours - colour, axis=2) < SAME))
        if 0.1 < patch.sum() / whole.sum() < 0.6:
            return patch
    along = np.tensordot(rng.normal(size=2), np.indices(whole.shape), 1)
    return whole & (along < np.quantile(along[whole], rng.uniform(0.25, 0.6)))


def _rough(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With its edge a pixel or so off, as a segmenter's is."""
    wobble = cv2.resize(rng.uniform(0.25, 0.75, (40, 40)).astype(np.float32), size_of(mask))
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.5) > wobble
