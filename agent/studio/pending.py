"""The page edits the run's own artifacts. They wait in `sketch.json` until a job adds them to the run's history."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...tools.errors import InputError
from ...tools.spec.arguments import GRID, Target
from ...tools.spec.arrows import Arrow
from ...tools.vision.images import read_image
from ...tools.vision.masks import area
from ...tools.vision.shapes import shape_of
from ...tools.workspace.accessors import arrows_of, object_at_tail, roles_of, set_arrows
from ...tools.workspace.artifacts import Arrows, Keyframe, Masks, PlanVersion, Role, Roles, SceneSetup
from ...tools.workspace.files import write_whole
from ...tools.workspace.store import A, Workspace
from ...tools.workspace.stretch import stretch
from ..framing import carry_over, carry_plan
from ..record.run_folder import Version
from ..request import Request, planned_in_words

FILE = "sketch.json"
FRAME = ("keyframe:0", "background")
"""The slots whose artifacts are saved as soon as they are made."""
SEARCH = {"alike", "path", "from_arrow", "flows"}
"""The fields of a target that follow from its arrow."""
NO_SELECTION = {"mask": None, "box": None, "include": [], "exclude": []}
"""On the page the masks say what moves, and the arrows only how."""


@dataclass
class Edited(Workspace):
    """Keeps new artifacts in memory, where they may still change. So edits go on while a job holds the folder."""

    label: str = "Change the marks"
    turn: int | None = None
    """The turn that is taking it in, or that failed to."""
    only_selects: bool = False
    """Then it waits for the next change, so that a click on the photo replaces no video."""
    framed_from: list[str] = field(default_factory=list)
    """The first keyframes that came before this one, if the crop has changed."""

    def add(self, artifact: A) -> A:
        made = artifact.model_copy(update={"id": f"{artifact.kind}-0{len(self.loaded)}", "inputs": {}}, deep=True)
        self.loaded[self.root, made.id] = made
        self.slots[made.slot] = made.id
        return made

    @property
    def frame(self) -> Keyframe:
        if not (frame := self.latest(Keyframe)):
            raise InputError("This run has no picture to mark yet.")
        return frame

    @property
    def masks(self) -> Masks:
        """Those with a prompt are the user's. The run found the others by itself."""
        return self.need(Masks)

    @property
    def roles(self) -> dict[str, Role]:
        return self.need(Roles).roles

    @property
    def scene(self) -> SceneSetup:
        """Of this, the page sets only the camera."""
        return self.need(SceneSetup)

    def picked(self) -> dict[str, Any]:
        return {name: (target.model_dump(), self.masks.files[name]) for name, target in self.masks.prompts.items()}

    def asked(self) -> list[Any]:
        """A copy of all that the page can change, to tell whether it has."""
        parts = [self.options, *arrows_of(self), *self.scene.camera]
        return [*map(self.slots.get, FRAME), self.picked(), dict(self.roles), *(part.model_dump() for part in parts)]


class PendingVersion(Version):
    """An `Edited` as a file."""

    label: str = Edited.label
    only_selects: bool = False
    framed_from: list[str] = []
    artifacts: tuple[Masks, Arrows, Roles, SceneSetup]


def unedited(ws: Workspace) -> Edited:
    """The marks as the run itself has them, whoever made them."""
    edited = Edited(ws.root, ws.options, ws.services, {slot: ws.slots[slot] for slot in FRAME if slot in ws.slots})
    masks = edited.add(ws.current(Masks) or Masks(state=0, masks={}, shapes={}, prompts={}))
    for name, prompt in masks.prompts.items():
        target = Target(**prompt.model_dump(exclude=SEARCH))
        masks.prompts[name] = target if target.is_located else Target(name=name, mask=masks.files[name])
    set_arrows(edited, [arrow if arrow.addition else arrow.model_copy(update=NO_SELECTION) for arrow in arrows_of(ws)])
    edited.add(Roles(roles=roles_of(ws)))
    camera = (ws.latest(SceneSetup) or SceneSetup()).camera
    edited.add(SceneSetup(camera=plan.edits.plan.get("camera", camera) if (plan := ws.latest(PlanVersion)) else camera))
    return edited


def waiting(ws: Workspace) -> Edited | None:
    """The edits that the run has not taken in yet."""
    try:
        saved = json.loads(ws.path(FILE).read_bytes())
        if not (saved := saved if "artifacts" in saved else _from_a_sketch(ws, saved)):
            return None
        fields = dict(PendingVersion.model_validate(saved))
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{ws.path(FILE)} is damaged. Delete it: it holds only marks not yet drafted.") from None
    artifacts = fields.pop("artifacts")
    edited = Edited(ws.root, services=ws.services, **fields)
    for artifact in artifacts:
        edited.add(artifact)
    return edited if ws.slots.get("keyframe:0") in (edited.slots.get("keyframe:0"), *edited.framed_from) else None


def undrafted(ws: Workspace) -> Edited | None:
    """The waiting edits, if the draft is out of date for lack of them."""
    edited = waiting(ws)
    return edited if edited and not edited.only_selects and edited.asked() != unedited(ws).asked() else None


def current_marks(ws: Workspace) -> Edited:
    return waiting(ws) or unedited(ws)


def save(ws: Edited) -> None:
    artifacts = ws.masks, ws.need(Arrows), ws.need(Roles), ws.scene
    write_whole(ws.path(FILE), PendingVersion(**vars(ws), artifacts=artifacts).model_dump_json())


def discard(ws: Workspace) -> None:
    ws.path(FILE).unlink(missing_ok=True)


def adopt(ws: Workspace, edited: Edited, text: str = "") -> Request:
    """Add the edits to `ws`, uncommitted, and return the request for the rest. What is as it was is not redone."""
    options = None if edited.options == ws.options else edited.options
    if edited.options.seconds != ws.options.seconds:
        stretch(ws, edited.options.seconds)
    old = replace(ws, slots=dict(ws.slots))
    if is_reframed := edited.slots.get("keyframe:0") != ws.slots.get("keyframe:0"):
        carry_over(old, ws, edited.frame)
        ws.slots |= {slot: edited.slots[slot] for slot in FRAME if slot in edited.slots}
    masks = ws.current(Masks)
    arrows = _bound_arrows(edited)
    new_arrows = arrows != arrows_of(ws) or not ws.latest(Arrows)
    bound = masks and any(target.from_arrow for target in masks.prompts.values())
    if edited.picked() != unedited(ws).picked() or (new_arrows and bound):
        _add_masks(ws, edited.masks.model_copy(deep=True), masks)
    if is_reframed:
        carry_plan(old, ws, arrows)
    if edited.roles != roles_of(ws):
        ws.add(Roles(roles=edited.roles))
    if edited.scene.camera != unedited(ws).scene.camera:
        ws.add((ws.latest(SceneSetup) or SceneSetup()).replace(camera=edited.scene.camera))
    return Request(text, arrows=arrows if new_arrows else None, options=options)


def _add_masks(ws: Workspace, masks: Masks, earlier: Masks | None) -> None:
    """The very masks that the user saw. If one has changed, the arrows' search for what is in the way is made again."""
    if earlier and masks.files == earlier.files:
        for name in masks.prompts.keys() & earlier.prompts.keys():
            masks.prompts[name].alike = earlier.prompts[name].alike
            masks.prompts[name].path = earlier.prompts[name].path
    elif not planned_in_words(ws):
        files = {name: masks.files[name] for name in masks.prompts}
        masks = Masks(state=0, masks=files, shapes={name: masks.shapes[name] for name in files}, prompts=masks.prompts)
    if masks.files:
        ws.add(masks.replace(inputs={"keyframe:0": ws.slots["keyframe:0"]}, confidence={}))
    else:
        ws.slots.pop(masks.slot, None)


def _bound_arrows(ws: Edited) -> list[Arrow]:
    """What flows is found anew from its arrow, so that arrow has to carry the user's corrections."""

    def bound(arrow: Arrow, target: Target) -> Arrow:
        box = target.box and tuple(edge / GRID for _, edge in target.box)
        spots = {key: [spot.fractions for spot in getattr(target, key)] for key in ("include", "exclude")}
        return arrow.replace(mask=target.mask, box=box, **spots)

    if all(arrow.motion != "flow" for arrow in arrows_of(ws)):
        return arrows_of(ws)
    owned = arrows_by_owner(ws).items()
    return [bound(one, ws.masks.prompts[owner_of(name)]) if one.motion == "flow" else one for name, one in owned]


def arrows_by_owner(ws: Edited) -> dict[str, Arrow]:
    """An added object is named as the autopilot names it, and a further arrow on an object as `neck, point 2`."""
    masks = masks_in(ws, [*ws.masks.prompts])
    arrows = {}
    for number, arrow in enumerate(arrows_of(ws), 1):
        if arrow.addition:
            arrows[f"{arrow.like or 'image'}{number}"] = arrow
        elif owner := object_at_tail(masks, arrow):
            earlier = sum(owner_of(name) == owner for name in arrows)
            arrows[f"{owner}, point {earlier + 1}" if earlier else owner] = arrow
    return arrows


def owner_of(name: str) -> str:
    return re.sub(r", point \d+$", "", name)


def masks_in(ws: Edited, names: list[str]) -> dict[str, np.ndarray]:
    """The smallest first, since where two overlap that one is in front."""
    masks = [(name, mask_at(ws.path(ws.masks.files[name]))) for name in names]
    return dict(sorted(masks, key=lambda named: area(named[1])))


@lru_cache(maxsize=64)
def mask_at(file: Path) -> np.ndarray:
    """A mask's file is named after its content, and so never changes."""
    return read_image(file) > 0


def _from_a_sketch(ws: Workspace, saved: Any) -> dict[str, Any] | None:
    """Earlier releases listed the objects. Format 1 kept every sketch, of which only the last can still be waiting."""
    if isinstance(saved, list):
        if not saved or saved[-1].get("turn"):
            return None
        saved = saved[-1] | {"options": ws.options.replace(view=saved[-1]["view"])}
    objects = {one["target"]["name"]: one for one in saved["objects"]}
    files = {name: one["mask"] for name, one in objects.items()}
    shapes = {name: shape_of(mask_at(ws.path(file))) for name, file in files.items()}
    masks = Masks(state=0, masks=files, shapes=shapes, prompts={name: one["target"] for name, one in objects.items()})
    roles = Roles(roles={name: one["role"] for name, one in objects.items() if one.get("role")})
    slots = {slot: saved[key] for slot, key in zip(FRAME, ("keyframe", "background"), strict=True) if saved.get(key)}
    scene = SceneSetup(camera=saved.get("camera", []))
    return saved | {"slots": slots, "artifacts": (masks, Arrows(arrows=saved["arrows"]), roles, scene)}
