"""The motions that can be asked of an object, and the one registry of their names.

Each has only the fields that it honours. Points are fractions of the frame.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from ..errors import InputError
from ..motion.anchored import Axis
from ..motion.base import RATE, TIME, Colour, OptionalSeconds, Pair, Part, Seconds
from ..motion.laws.law import Parameter
from ..motion.laws.primitives import BY_NAME, PRIMITIVES
from ..motion.matter import MAX_PARTICLES, MAX_SHARDS
from ..motion.plan import Event
from .arguments import GRID, Arguments

Parameters = Annotated[dict[str, float], BY_NAME]
Times = Annotated[list[float] | None, TIME]


class Timing(Part):
    start: OptionalSeconds = None
    after: str | None = None
    """An object to wait for. Times then count from its arrival."""

    def implied_events(self, name: str) -> list[Event]:
        """Those that must happen for it to have been honoured, and that no other check measures."""
        return []


class AlongArrow(Timing):
    """What an arrow says of any motion."""

    points: list[Pair]
    law: str | None = None
    at: Times = None
    end: OptionalSeconds = None
    pace: float = 1.0
    parameters: Parameters = {}


class Trajectory(AlongArrow):
    """A rigid object's, by a law."""

    kind: Literal["trajectory"] = "trajectory"
    scale: float | None = None
    turn: float | None = None
    faces_its_way: bool | None = None
    hit: bool | None = None
    release: bool = False
    airborne: bool = False
    """In the ground view: whether the arrow lifts it, and does not lead into depth."""

    @property
    def is_plain(self) -> bool:
        """Whether it says only where, and leaves how and when open."""
        said = (self.law, self.at, self.scale, self.turn, self.start, self.end, self.after, self.faces_its_way or None)
        return all(value is None for value in said) and not self.release

    @property
    def is_an_untimed_throw(self) -> bool:
        return self.law == "ballistic" and not (self.at or self.end or self.parameters)


class Milestone(Arguments):
    t: Seconds = Field(ge=0)
    state: int | None = Field(default=None, description="A storyboard state that gives its pose")
    x: float | None = Field(default=None, description="Of the centre. What is left out stays as before")
    y: float | None = None
    floor: float | None = Field(default=None, description="Ground view, aloft: the y of the ground beneath")
    scale: float | None = Field(default=None, gt=0)
    rotation: float | None = Field(default=None, description="Degrees clockwise")
    opacity: float = Field(default=1.0, ge=0, le=1)

    def position(self, before: Pair) -> Pair:
        """In fractions of the frame."""
        return before[0] if self.x is None else self.x / GRID, before[1] if self.y is None else self.y / GRID

    def moved(self, dx: float, dy: float) -> "Milestone":
        x = None if self.x is None else self.x + dx * GRID
        y = None if self.y is None else self.y + dy * GRID
        return self.replace(x=x, y=y)


class Keyframed(Timing):
    """Through milestones or, with none, through the storyboard's states."""

    kind: Literal["keyframed"] = "keyframed"
    milestones: list[Milestone] = []
    primitives: list[str] = []
    end: OptionalSeconds = None
    parameters: Parameters = {}
    approximate_times: bool = False
    faces_its_way: bool | None = None
    release: bool = False


class Push(Timing):
    """Launched as given, and then simulated."""

    kind: Literal["push"] = "push"
    velocity: Annotated[Pair, RATE]
    """In frame heights a second."""
    spin: Annotated[float, RATE] = 0.0
    by_mass: bool = False
    pivot: Pair | None = None


class Aim(Timing):
    """Launched so as to be at a position at a time."""

    kind: Literal["aim"] = "aim"
    position: Pair
    end: Seconds
    rebound: bool = False


class Launch(Timing):
    """Launched in whatever way makes the scene's events happen."""

    kind: Literal["launch"] = "launch"
    points: list[Pair] = []
    """An arrow that says which way."""
    law: str | None = None
    pace: float = 1.0
    """How much harder than the gentlest launch to try first."""
    goal: Pair | None = None
    """Where what it hits ends."""
    struck: str | None = None

    def implied_events(self, name: str) -> list[Event]:
        events = [Event(kind="topples", object=name)] if self.law == "topple" else []
        if self.goal and self.struck:
            events.append(Event(kind="touches", object=name, other=self.struck))
            events.append(Event(kind="rests", object=self.struck, position=self.goal))
        return events


class Anchor(Part):
    """Where an object is attached, and all that moves with it."""

    mask: str
    """The file of all that moves, which may be more or less than was segmented."""
    pivot: Pair
    end: Pair
    """The tip of a stem, or the other end of a pinned edge."""
    centre: Pair
    outline: list[Pair]
    """About the segmented object's centre, in frame heights."""
    measures: dict[str, float]


class Anchored(AlongArrow):
    """Dragged along `points` while it stays attached."""

    kind: Literal["anchored"] = "anchored"
    pivot: Pair | None = None
    axis: Axis | None = None
    hit: bool | None = None
    release: bool = False
    milestones: list[Milestone] = []
    """A hinge's, within `at`."""
    anchor: Anchor | None = None


class Splashing(Trajectory):
    """Thrown into a liquid."""

    kind: Literal["splashing"] = "splashing"  # pyright: ignore[reportIncompatibleVariableOverride]
    colour: Colour | None = None

    def model_post_init(self, context: object) -> None:
        self.law = "ballistic"


class MatterMotion(AlongArrow):
    """Its object does not stay one rigid body."""


class Shattering(MatterMotion):
    kind: Literal["shattering"] = "shattering"

    def implied_events(self, name: str) -> list[Event]:
        return [Event(kind="breaks", object=name)]


class Drifting(MatterMotion):
    kind: Literal["drifting"] = "drifting"


class Pouring(MatterMotion):
    kind: Literal["pouring"] = "pouring"
    colour: Colour | None = None
    inside: list[Pair] = []
    """The vessel's inner wall."""
    clear: bool = False
    seen: Colour | None = None
    """The colour that shows through it."""
    into: str | None = None
    """The container at the head."""


class Pull(Part):
    """One more arrow on the same object."""

    points: list[Pair]
    at: Times = None


class Deforming(MatterMotion):
    kind: Literal["deforming"] = "deforming"
    others: list[Pull] = []
    pins: list[Pair] = []
    pivot: Pair | None = None
    scale: float | None = None
    colour: Colour | None = None
    milestones: list[Milestone] = []
    anchor: Anchor | None = None


class Riding(Timing):
    """Carried by another object."""

    kind: Literal["riding"] = "riding"
    points: list[Pair]
    law: str
    carrier: str | None = None


OfMatter = Splashing | Shattering | Drifting | Pouring | Deforming | Riding
Motion = Annotated[Trajectory | Keyframed | Push | Aim | Launch | Anchored | OfMatter, Field(discriminator="kind")]


def has_times(motion: Motion) -> bool:
    """Whether someone said when it arrives."""
    return isinstance(motion, Keyframed) or bool(getattr(motion, "at", None) or getattr(motion, "end", None))


def is_simulated(motion: Motion) -> bool:
    """Whether it ends by handing its object to physics."""
    return isinstance(motion, Push | Aim | Launch) or getattr(motion, "release", False)


@dataclass(frozen=True)
class MotionKind:
    summary: str
    type: type[Timing]
    parameters: dict[str, Parameter] = field(default_factory=dict)
    needs_gravity: bool = False
    """Whether it makes `auto` a side view."""
    on_the_spot: bool = False
    """Whether its arrow may be a single point."""


TURN = {"turn": Parameter("degrees clockwise", low=-3600, high=3600)}
EASING = {key: PRIMITIVES["linear"].parameters[key] for key in ("ease_in", "ease_out")}
SPEED = {"speed": Parameter("of the wind or the stream", 1, -1, low=0.01, high=5)}
SWINGING = TURN | {
    "period": Parameter("seconds for one full cycle", 0, 1, low=0.2, high=60),
    "damping": Parameter("how fast it dies away, per second", 0, -1, low=0, high=50),
}
CHANNELS = {name: Parameter("of its colour", low=0, high=255) for name in ("red", "green", "blue")}
SIZE = CHANNELS | {"scale": Parameter("its size at the end", low=0.05, high=20)}
BURST = {"burst": Parameter("how hard the pieces fly apart; 1 is usual", low=0, high=5)}
LIQUID = CHANNELS | {
    "full": Parameter("the share of its vessel that it fills; for added water, of the container", low=0.01, high=5),
    "level": Parameter("the share of the container at the head that is already filled", low=0, high=1),
    "density": Parameter("relative to what is already there", low=0.01, high=20),
}
MOTIONS = {
    name: MotionKind(
        law.summary,
        Trajectory,
        {key: law.parameters[key] for key in law.meanings},
        needs_gravity=law.falls or name in ("pendulum", "spring"),
    )
    for name, law in PRIMITIVES.items()
} | {
    "hinge": MotionKind("Turns about its pivot and stays: a door, a lid, a lever.", Anchored, TURN),
    "spin": MotionKind(
        "Keeps turning about its pivot: a rotor, a wheel.",
        Anchored,
        {"rate": Parameter("degrees clockwise a second", 0, -1, low=-7200, high=7200)} | TURN | EASING,
    ),
    "sway": MotionKind("Is pushed and let go, and bends on its base: a flower, a branch, a neck.", Anchored, SWINGING),
    "flutter": MotionKind("Is pinned along an edge, in a wind: cloth, a flag, hair.", Anchored, SPEED),
    "flow": MotionKind(
        "Streams within its region: smoke, steam, water, fire.",
        Anchored,
        SPEED | {"swirl": Parameter("how far eddies carry it aside", 1, 0, low=0, high=0.2)},
    ),
    "topple": MotionKind("Falls over, toward the head.", Launch, needs_gravity=True),
    "shatter": MotionKind(
        "Goes to the head, and breaks there.",
        Shattering,
        BURST | {"count": Parameter("of shards", low=2, high=MAX_SHARDS)},
        needs_gravity=True,
        on_the_spot=True,
    ),
    "cut": MotionKind("Parts in two along the arrow.", Shattering, BURST, needs_gravity=True),
    "particles": MotionKind(
        "Many small objects go this way: copies of it, or snow, rain, leaves, sparks, bubbles, smoke or sand.",
        Drifting,
        {
            "count": Parameter("of particles", low=0, high=MAX_PARTICLES),
            "size": Parameter("of each; 1 is usual", low=0.1, high=10),
        },
        needs_gravity=True,
        on_the_spot=True,
    ),
    "pour": MotionKind("Tips, and what it holds lands at the head.", Pouring, LIQUID, needs_gravity=True),
    "splash": MotionKind("Is thrown into the liquid at the head.", Splashing, needs_gravity=True),
    "bend": MotionKind("The tail's point goes to the head, while it stays where it is held.", Deforming, SIZE),
    "dent": MotionKind("Is pressed in from the tail to the head: a cushion, a can.", Deforming, SIZE),
    "melt": MotionKind(
        "Sinks into a puddle, until its top is at the head.", Deforming, SIZE, needs_gravity=True, on_the_spot=True
    ),
    "inflate": MotionKind("Swells by the arrow's length.", Deforming, SIZE, on_the_spot=True),
    "deflate": MotionKind("Sags by the arrow's length.", Deforming, SIZE, on_the_spot=True),
    "tint": MotionKind(
        "Changes its colour: all over, outward from its pivot, or along the arrow.", Deforming, SIZE, on_the_spot=True
    ),
    "ride": MotionKind("Is carried by the moving object that it touches.", Riding, on_the_spot=True),
}
"""All that an arrow, a director or the studio may name."""
ANCHORED = {name: kind.parameters for name, kind in MOTIONS.items() if kind.type is Anchored} | {"pendulum": SWINGING}
"""The parameters of each motion of an attached object. A pendulum is one if it hangs at rest, and a law if not."""
POSES = {"hinge": "rotation", "bend": "position", "dent": "position", "inflate": "scale", "deflate": "scale"}
"""The attached and deforming motions that can pause or go back, and what each changes."""
ON_THE_SPOT = {"hold", *(name for name, kind in MOTIONS.items() if kind.on_the_spot)}


def motion_named(name: str) -> MotionKind:
    if name not in MOTIONS:
        raise InputError(f"{name!r} is not a motion. Choose from: {', '.join(MOTIONS)}.")
    return MOTIONS[name]
