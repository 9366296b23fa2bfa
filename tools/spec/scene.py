"""The record of what was asked. Every interface adds to it, `infer` completes it, and the planner reads only it."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from ..motion.anchored import Wheel
from ..motion.appearance import Tether
from ..motion.base import ACCELERATION, RATE, Model, OptionalSeconds, Pair, Part, Seconds, View
from ..motion.plan import CameraState, Container, Event, Occluder, Pocket, State, Surface
from .arguments import Addition, Arguments
from .arrows import Arrow
from .edits import HandEdits
from .motions import Anchor, Anchored, Deforming, Motion, Shattering

FAR_LEFT, FAR_RIGHT = -9.0, 10.0


class Look(Arguments):
    visible_from: OptionalSeconds = Field(default=None, ge=0)
    visible_until: OptionalSeconds = Field(default=None, gt=0)
    ball: bool | None = Field(default=None, description="Whether it rolls as a sphere")
    squash: float | None = Field(default=None, ge=0, le=0.6, description="Height lost in an impact: volleyball 0.25")
    shadow: bool | None = None
    behind: list[str] = Field(default=[], description="Segmented objects that hide it")
    liquid: Literal["poured", "still"] | None = Field(
        default=None, description="In a container, with its level from its masks. poured adds a stream"
    )
    spout_x: float | None = Field(default=None, description="Where that stream starts")
    spout_y: float = 0


class Ledge(NamedTuple):
    """What an object stands on, in fractions of the frame. None is an end, or a floor below it, that is not in view."""

    left: float | None = None
    right: float | None = None
    floor: float | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return FAR_LEFT if self.left is None else self.left, FAR_RIGHT if self.right is None else self.right


class Footing(NamedTuple):
    start: Ledge = Ledge()
    landing: Ledge = Ledge()
    """Under the lowest point of an object's planned motion."""
    level: float | None = None
    """The y of the floor, for an object that starts in the air."""
    shards: Ledge = Ledge()
    """Under the place where it breaks."""


class Inference(Part):
    """A value that nobody gave."""

    object: str | None = None
    field: str
    value: str
    reason: str
    alternative: str = ""
    """How to ask for the other choice."""
    other_arrow: Arrow | None = None
    """What gives that choice, in place of the object's arrow. In fractions of the frame."""

    def __str__(self) -> str:
        subject = f"{self.object}'s {self.field}" if self.object else f"The {self.field}"
        return f"{subject} is {self.value}, because {self.reason}. {self.alternative}".strip()


class ObjectSpec(Part):
    name: str
    mask: str
    """Its file, in the first keyframe that shows it. An added object has none."""
    addition: Addition | None = None
    outline: list[Pair]
    poses: dict[int, State]
    """In each storyboard state in which it is seen or placed."""
    label: str | None = None
    """The detector's, where that was needed."""
    self_propelled: bool = False
    role: Literal["mover", "loose", "fixed", "obstacle"] = "mover"
    """An obstacle is loose, but nobody named it: it is left in the background unless one of them moves."""
    pivot: Pair | None = None
    """Where a loose one is pinned."""
    material: dict[str, float] = {}
    look: Look = Look()
    arrow: int | None = None
    """The number of the user's arrow that it follows."""
    motions: list[Motion] = []
    """One after another."""
    breaks: Shattering | None = None
    """After a launch or a release, where physics takes it."""
    footing: Footing = Footing()
    soft_shadow: bool = True
    """Whether it gets a shadow where the photo shows none of its own."""
    tether: Tether | None = None
    wheels: list[Wheel] = []

    @property
    def rest(self) -> State:
        """As it is first seen."""
        return self.poses[min(self.poses)]

    @property
    def motion(self) -> Motion | None:
        """Its only motion. None if it has none or several."""
        return self.motions[0] if len(self.motions) == 1 else None

    @property
    def hits(self) -> set[bool]:
        """What its motions say of `hit`, which holds for all of them."""
        return {hit for motion in self.motions if (hit := getattr(motion, "hit", None)) is not None}

    @property
    def anchored(self) -> Anchored | None:
        return next((motion for motion in self.motions if isinstance(motion, Anchored)), None)

    @property
    def anchor(self) -> Anchor | None:
        """Of its attached or deforming motion."""
        return next((motion.anchor for motion in self.motions if isinstance(motion, Anchored | Deforming)), None)


class Environment(Model):
    """None is what nobody set."""

    horizon: float | None = None
    gravity: Annotated[float | None, ACCELERATION] = None
    surfaces: list[Surface] = []
    slowing: Annotated[float | None, ACCELERATION] = None
    walls: bool = True
    wind: Annotated[Pair | None, RATE] = None
    pockets: list[Pocket] = []
    camera: list[CameraState] = []
    slowdown: float = 1.0
    """How many times as long the video has become since it was first planned. Defaults follow the first length."""


class SceneSpec(Environment):
    seconds: Seconds
    aspect: float
    view: View | None = None
    objects: list[ObjectSpec] = []
    containers: list[Container] = []
    occluders: list[Occluder] = []
    backdrop: str = ""
    """The file of the first keyframe, without the objects' tethers."""
    events: list[Event] = []
    edits: HandEdits = HandEdits()
    inferences: list[Inference] = []

    def object(self, name: str) -> ObjectSpec:
        return next(one for one in self.objects if one.name == name)

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.objects]

    @property
    def planned(self) -> list[ObjectSpec]:
        """Those whose motion was not edited by hand."""
        return [one for one in self.objects if not self.edits.moves(one.name)]

    def record(self, name: str | None, field: str, value: str, reason: str, alternative: str = "") -> None:
        """A guess about an object or, with no name, the scene."""
        self.inferences.append(Inference(object=name, field=field, value=value, reason=reason, alternative=alternative))

    def was_inferred(self, field: str) -> bool:
        return any(one.field == field for one in self.inferences)
