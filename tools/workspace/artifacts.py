"""The kinds of artifact. Each is immutable, fills a slot, and records what it was made from."""

import json
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AliasChoices, BaseModel, Field

from ..motion.base import Model, Seconds, View
from ..motion.plan import Event, EventKind, Plan, read_plan
from ..spec.arguments import Addition, Arguments, Name, Target
from ..spec.arrows import Arrow
from ..spec.edits import HandEdits
from ..spec.requests import MotionRequest
from ..spec.scene import Environment, Inference
from ..vision.images import PixelBox, Size
from ..vision.shapes import Shape
from .files import inside, read_record

File = Annotated[str, "file"]
"""A path in the run folder."""
Role = Literal["loose", "fixed", "front", "behind", "dismissed"]
Json = dict[str, Any]


class Artifact(Model):
    kind: ClassVar[str]
    maker: ClassVar[str]
    """The tool that makes one."""
    follows: ClassVar[tuple[str, ...]] = ()
    """The options whose change makes one stale."""

    id: str = ""
    inputs: dict[str, str | None] = {}
    """The id that each slot it was made from held at the time; None for one that was empty."""
    options: dict[str, Any] = {}

    @classmethod
    def slot_at(cls, state: int) -> str:
        return f"{cls.kind}:{state}" if "state" in cls.model_fields else cls.kind

    @property
    def slot(self) -> str:
        """Its role in the run: a kind such as `plan`, or a kind and a key state such as `keyframe:2`."""
        return self.slot_at(getattr(self, "state", 0))

    @property
    def files(self) -> dict[str, str]:
        return {name: getattr(self, name) for name, one in type(self).model_fields.items() if "file" in one.metadata}


class Centre(Arguments):
    object: Name
    x: float
    y: float


class KeyState(Arguments):
    t: Seconds = Field(description="The first is at 0")
    description: str = Field(description="What a still of it shows")
    centres: list[Centre] = Field(default=[], description="Where each moving object's centre should be")


class Storyboard(Artifact):
    kind, maker = "storyboard", "write_storyboard"
    states: list[KeyState]
    objects: list[str]
    view: View | None = None
    """None leaves it to be inferred."""
    events: list[Event] = []
    arrows: str | None = None
    """The user's arrows when it was written."""
    prompt: str = ""


class Keyframe(Artifact):
    kind, maker = "keyframe", "generate_image or edit_image"
    state: int
    image: File
    detail: File
    """A sharper copy, for video models that work larger than the run."""
    size: Size
    photo: Size | None = None
    """The size of the user's photo, if it is that."""
    shown: PixelBox | None = None
    """The part of that photo which it shows, in the photo's pixels. Left out, the middle."""
    source: str = ""
    """That whole photo, where the run keeps it to be framed anew."""
    marks: str = ""
    """The file of what had been marked on that whole photo when this frame was chosen."""
    instruction: str = ""
    changes: list[str] = []
    """What was meant to change its look."""
    drawn: str = ""
    """The image model's answer, before it was aligned."""
    drift: list[list[float]] | None = None


class CleanPlate(Artifact):
    """The user's own image of the first keyframe without its objects, at that keyframe's size."""

    kind, maker = "background", "the user"
    image: File


class Arrows(Artifact):
    kind, maker = "arrows", "the user"
    arrows: list[Arrow]


class Roles(Artifact):
    """What part the user gave objects of the first keyframe. It binds every director."""

    kind, maker = "roles", "the user"
    roles: dict[str, Role]


class ObstacleSurvey(BaseModel):
    """What the search along the objects' paths made of the objects that it found."""

    passed: dict[str, str] = {}
    """Those that nothing shows to be loose and within reach, and so are no bodies; and whose path each is in."""
    kinds: dict[str, str] = {}
    """What a detector takes them for, such as `cup`."""
    forced: list[str] = []
    """The objects whose path was searched with `hit=yes`."""
    added: dict[str, Arrow] = {}
    """The arrows of the added objects whose path was searched."""


class Masks(Artifact):
    kind, maker = "masks", "segment"
    state: int
    masks: dict[str, str]
    """Each object's file."""
    shapes: dict[str, Shape]
    prompts: dict[str, Target]
    """How each was asked for."""
    confidence: dict[str, float] = Field(default={}, validation_alias=AliasChoices("confidence", "sureness"))
    """For each that was taken from a click, how far the models agree that it is one whole object, from 0 to 1."""
    survey: ObstacleSurvey = ObstacleSurvey()

    @property
    def files(self) -> dict[str, str]:
        return self.masks

    @property
    def by_model(self) -> bool:
        """Masks that were put into the workspace ready-made need no model, and get none."""
        return bool(self.survey.added) or any(target.is_located for target in self.prompts.values())

    @property
    def others(self) -> list[str]:
        """The bodies that were found, and not asked for."""
        return [name for name in self.masks if name not in self.prompts and name not in self.survey.passed]


class SceneSetup(Artifact, Environment):
    kind, maker = "scene", "set_scene"
    materials: dict[str, dict[str, float]] = {}
    containers: dict[str, dict[str, bool]] = {}
    additions: dict[str, Addition] = {}


class EventRecord(BaseModel):
    """An event, and when it happens or why it does not."""

    kind: EventKind
    object: str
    text: str
    t: float | None
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.text} at {self.t:.2f} s" if self.t is not None else f"{self.text}: no, {self.reason}"


class PlanVersion(Artifact):
    kind, maker, follows = "plan", "fit_primitive", ("seconds", "horizon")
    plan: File
    spec: str = ""
    """The file of the complete spec that it was compiled from. A plan of format 1 or 2 has none."""
    motions: list[MotionRequest] = []
    events: list[EventRecord] = []
    inferences: list[Inference] = []
    edits: HandEdits = HandEdits()
    """All in it that is a person's."""
    edited_by_hand: bool = False
    """Whether this very version is."""


class Video(Artifact):
    video: File
    size: Size
    fps: int
    frames: int


class Draft(Video):
    kind, maker, follows = "draft", "render_coarse", ("fps",)
    mask: File
    tracks: File


class Refined(Video):
    kind, maker = "refined", "refine_video"
    sheet: File
    refiner: str = ""
    model: str = ""
    preset: str = ""
    passes: int = 0
    prompt: str = ""
    seed: int = 0
    min_sigma: float = 0.0
    widen: int = 0
    failed_windows: int = 0


MADE = Storyboard, Keyframe, CleanPlate, Arrows, Roles, Masks, SceneSetup, PlanVersion, Draft, Refined
KINDS = {one.kind: one for one in MADE}


def upgraded(root: Path, saved: Json) -> Json:
    if "data" not in saved:
        return saved
    fields = {"id": saved["id"], "inputs": saved["inputs"]} | saved["data"] | saved["files"]
    match saved["slot"].partition(":")[0]:
        case "masks":
            return saved | saved["data"] | {"masks": saved["files"]}
        case "draft":
            return fields | {"options": {"fps": fields["fps"]}}
        case "plan":
            plan = _plan(root, saved)
            return fields | {"options": {"seconds": plan.seconds, "horizon": None}, "edits": _edits(root, saved, plan)}
    return fields


def _plan(root: Path, saved: Json) -> Plan:
    return read_record(inside(root, saved["files"]["plan"]), read_plan)


def _edits(root: Path, saved: Json, plan: Plan) -> HandEdits:
    """Format 1 kept a digest of each part as it was made. The first plan with that digest has the part unedited."""
    numbers = range(1, int(saved["id"].removeprefix("plan-")) + 1)
    versions = [read_record(root / f"artifacts/plan-{number}.json", json.loads) for number in numbers]
    made = {
        part: _plan(root, next(one for one in versions if one["data"]["made"].get(part) == digests))
        for part, digests in saved["data"]["made"].items()
    }
    scene = made.pop("")
    backdrop = made.pop("\n")
    layers = [origin.layer(name) for name, origin in made.items()]
    return HandEdits().after(scene.replace(backgrounds=backdrop.backgrounds, layers=layers), plan)
