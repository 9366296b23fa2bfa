"""Short drawn scenes, put through the real tools with a scripted image model and exact masks."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, draw, standing
from phyrpr.tools.motion.base import View
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.image_model import BACKGROUND
from phyrpr.tools.vision.images import Size, encode, size_of
from phyrpr.tools.workspace.accessors import add_masks
from phyrpr.tools.workspace.options import Options
from phyrpr.tools.workspace.services import Services
from phyrpr.tools.workspace.store import Workspace

OIL, MILK = (222, 176, 48), (246, 244, 238)


@dataclass(frozen=True)
class Still:
    t: float
    picture: np.ndarray
    masks: dict[str, np.ndarray]
    changes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Act:
    view: View
    stills: list[Still]
    motions: list[dict[str, Any]]
    scene: dict[str, Any] | None = None
    empty: np.ndarray | None = None
    """What the image model gives when asked to remove the objects. Without it, it changes nothing."""
    seconds: float = 5


def staged(act: Act, folder: Path) -> Workspace:
    """A workspace with the act's storyboard, keyframes and masks."""
    waiting = [still.picture for still in act.stills]

    def painter(text: str, sources: list[bytes], ratio: str) -> bytes:
        if text.startswith("Remove"):
            return sources[0] if act.empty is None else encode(act.empty)
        return encode(waiting.pop(0))

    ws = Workspace(folder, Options(size=size_of(waiting[0]), seconds=act.seconds), Services(draw=painter))
    states = [{"t": still.t, "description": f"At {still.t} s."} for still in act.stills]
    objects = [motion["object"] for motion in act.motions] or [BACKGROUND]
    call_tool(ws, "write_storyboard", {"states": states, "objects": objects, "view": act.view})
    for state, still in enumerate(act.stills):
        if state == 0:
            call_tool(ws, "generate_image", {"description": "The scene."})
        else:
            edit = {"source": f"keyframe-{state}", "state": state, "instruction": "Later.", "changes": still.changes}
            call_tool(ws, "edit_image", edit)
        if still.masks:
            add_masks(ws, state, still.masks)
    return ws


def planned(act: Act, folder: Path) -> Workspace:
    ws = staged(act, folder)
    if act.scene:
        call_tool(ws, "set_scene", act.scene)
    call_tool(ws, "fit_primitive", {"motions": act.motions})
    return ws


def still_of(stage: DrawnScene, names: list[str], t: float = 0) -> Still:
    picture, masks = draw(stage)
    return Still(t, picture, dict(zip(names, masks, strict=False)))


def reshaped(stage: DrawnScene, name: str, t: float, across: float, down: float, tint: float = 1) -> Still:
    """The stage's one object, stretched about its base."""
    picture, [mask] = draw(stage)
    empty, _ = draw(replace(stage, things=()))
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    matrix = np.array([[across, 0, (1 - across) * (left + width / 2)], [0, down, (1 - down) * (top + height)]])
    alpha = cv2.warpAffine(mask.astype(np.float32), matrix, stage.size)[..., None]
    paint = cv2.warpAffine((picture * mask[..., None]).astype(np.float32), matrix, stage.size) * tint
    return Still(t, (empty * (1 - alpha) + paint).astype(np.uint8), {name: alpha[..., 0] > 0.5}, [name] * (t > 0))


def volleyball(size: Size) -> Act:
    """It inflates, falls, squashes and rebounds."""
    held = DrawnScene((Thing("ball", 0.45, 0.25, 0.12, COLOURS[2]),), "side", size, seed=2)
    landed = held.moved(0, y=FLOOR - 0.12)
    stills = [reshaped(held, "ball", 0, 0.8, 0.4), reshaped(held, "ball", 1.5, 1, 1)]
    stills += [still_of(landed, ["ball"], 2.25), still_of(held.moved(0, y=0.47), ["ball"], 2.8)]
    motion = {"object": "ball", "primitives": ["linear", "bounce", "bounce"], "look": {"squash": 0.3}}
    return Act("side", stills, [motion], empty=draw(replace(held, things=()))[0])


def glass(size: Size, t: float, milk: float, oil: float) -> Still:
    """A tumbler with milk, and oil on it, up to these shares of its height."""
    picture = draw(DrawnScene((), "side", size, seed=4))[0].astype(np.float32)
    rows, columns = (np.mgrid[: size[1], : size[0]] + 0.5) / size[1]
    up = (FLOOR - rows) / 0.5
    across = (columns - size[0] / size[1] / 2) / (0.13 + 0.04 * up)
    up += 0.05 * np.sqrt(np.maximum(1 - across**2, 0))
    inside = (abs(across) < 0.94) & (up > 0.04)
    masks = {}
    picture[(abs(across) < 1) & (up > 0) & (up < 1)] *= 0.9
    for name, colour, low, high in [("milk", MILK, 0, milk), ("oil", OIL, milk, oil)]:
        if (mask := inside & (up > low) & (up < high)).any():
            shade = 1 - 0.18 * across**2 - 0.12 * (up > high - 0.03)
            picture[mask] = shade[mask][:, None] * colour
            masks[name] = mask
    picture[(abs(across + 0.6) < 0.04) & (up > 0.1) & (up < 0.9)] += 18
    return Still(t, picture.clip(0, 255).astype(np.uint8), masks)


def oil_on_milk(size: Size) -> Act:
    stills = [glass(size, 0, 0.4, 0), glass(size, 4, 0.4, 0.8)]
    return Act("side", stills, [{"object": "oil", "look": {"liquid": "poured"}}])


def described_path(size: Size) -> Act:
    """Up, around the bottle and down again, passing behind it."""
    stage = DrawnScene((Thing("puck", 0.15, 0.75, 0.08, COLOURS[1]), Thing("bottle", 0.5, 0.35, 0.25)), "top", size, 1)
    milestones = [{"t": t, "x": x, "y": y} for t, x, y in [(1.2, 280, 350), (2.2, 500, 420), (3.2, 720, 250)]]
    milestones.append({"t": 4.5, "x": 850, "y": 750})
    motion = {"object": "puck", "primitives": ["path"], "milestones": milestones, "look": {"behind": ["bottle"]}}
    return Act("top", [still_of(stage, ["puck", "bottle"])], [motion])


def melting(size: Size) -> Act:
    """A block slumps and darkens, a ball comes into view, and night falls."""
    stage = DrawnScene((standing("block", 0.35, 0.14, COLOURS[5]),), "side", size, seed=3)
    slumped = reshaped(stage, "block", 4, 1.9, 0.3, tint=0.6)
    picture, [ball] = draw(replace(stage, things=(standing("ball", 0.78, 0.08),)))
    picture = np.where(slumped.masks["block"][..., None], slumped.picture, picture * (0.5, 0.55, 0.8)).astype(np.uint8)
    night = Still(4, picture, slumped.masks | {"ball": ball}, ["block", BACKGROUND])
    return Act("side", [still_of(stage, ["block"]), night], [{"object": "block"}, {"object": "ball"}])


def filmed(act: Act) -> Act:
    """The same act, with a camera that closes in and pans."""
    return replace(act, scene={"camera": [{"t": 0}, {"t": act.seconds, "x": 600, "y": 450, "zoom": 1.5}]})
