"""What a director may ask of an object, and the motion that a request and its arrow come to.

A request is flat, since models fill in a union badly. A field that its motion does not have is refused.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..errors import InputError, blaming
from ..motion.anchored import Axis
from ..motion.base import RATE, OptionalSeconds, Pair, Seconds
from ..motion.laws.primitives import TIME_POWERS, check_values
from .arguments import GRID, Arguments, Name, Spot
from .arrows import Arrow
from .milestones import from_milestones, give_poses, honoured
from .motions import (
    ANCHORED,
    POSES,
    Aim,
    Anchored,
    Deforming,
    Keyframed,
    Launch,
    MatterMotion,
    Milestone,
    Motion,
    Pull,
    Push,
    Riding,
    Timing,
    Trajectory,
    motion_named,
)
from .scene import Look

SELECTORS = ("milestones", "arrow", "toward", "push", "aim", "launch", "stays")
"""A request has at most one of these."""
NOT_OF_HANDLES = {"hit", "scale", "turn", "pivot", "goal", "colour", "count", "mass"}
REPEATING = ("spring", "pendulum", "sway", "spin", "flutter", "flow", "particles")
"""These have a pace besides their end. Any other motion's is set by that."""
WORDS = {key: f"{key}=" for key in ("at", "scale", "turn", "goal", "colour")}
WORDS |= {"law": "primitives", "faces_its_way": "turn=path"}
"""For the fields that people know by another name."""


class HeldValue(Arguments):
    name: str
    value: float

    def time_scaled(self, factor: float) -> "HeldValue":
        return HeldValue(name=self.name, value=self.value * factor ** TIME_POWERS.get(self.name, 0))


class PushRequest(Arguments):
    vx: Annotated[float, RATE] = Field(ge=-20 * GRID, le=20 * GRID, description="Units of x a second")
    vy: Annotated[float, RATE] = Field(ge=-20 * GRID, le=20 * GRID, description="Units of y. 0 and 0 drop it")
    spin: Annotated[float, RATE] = Field(default=0, ge=-7200, le=7200, description="Degrees clockwise a second")
    t: Seconds = Field(default=0, ge=0)
    by_mass: bool = Field(default=False, description="Divide the speeds by its mass")


class AimRequest(Arguments):
    x: float
    y: float
    t: Seconds = Field(gt=0)
    rebound: bool = Field(default=False, description="Go off a surface first")


class MotionRequest(Arguments):
    """Give one of: milestones (or none, for the storyboard's states), arrow, toward, push, aim, launch, stays."""

    object: Name
    primitives: list[str] = Field(
        default=[], description="One motion's name, or one for each segment between milestones"
    )
    milestones: list[Milestone] = []
    approximate_times: bool = Field(default=False, description="Solve for the inner milestones' times")
    parameters: list[HeldValue] = Field(default=[], description="Values to hold, in frame heights and seconds")
    release: bool = Field(default=False, description="Let it go at its end, to fall and collide")
    arrow: int | None = Field(default=None, description="The user's arrow, by number")
    hit: bool | None = Field(default=None, description="For an arrow: collide with all in its path, or with nothing")
    pace: float = Field(default=1, ge=0.2, le=3, description="From 0.2 to 3: slow to fast, or soft to hard")
    launch: bool = Field(default=False, description="Search for a launch that meets the events")
    push: PushRequest | None = Field(default=None, description="Launch it just so")
    aim: AimRequest | None = Field(default=None, description="Launch it so that its centre is at x, y at time t")
    stays: Literal["loose", "fixed"] | None = Field(default=None, description="loose: still until something hits it")
    start: OptionalSeconds = Field(default=None, ge=0)
    end: OptionalSeconds = Field(default=None, gt=0)
    after: Name | None = Field(default=None, description="An object to wait for. Times then count from its arrival")
    faces_its_way: bool | None = Field(default=None, description="Whether it turns with its path")
    toward: Spot | None = Field(default=None, description="Where its centre goes, as an arrow's head")
    pivot: Spot | None = Field(default=None, description="Where it is attached; with stays: loose or push, pinned")
    axis: Axis | None = Field(default=None, description="A hinge's: view for a lever, upright a door, level a lid")
    look: Look | None = None

    @model_validator(mode="after")
    def _one_selector(self) -> Self:
        given = [name for name in SELECTORS if getattr(self, name) or (name == "arrow" and self.arrow == 0)]
        if len(given) > 1 and given != ["toward", "launch"]:
            raise ValueError(f"give {self.object} only one of {' and '.join(given)}")
        return self


def motion_of(request: MotionRequest, arrow: Arrow | None, centre: Pair, aspect: float) -> Motion | None:
    """None for an object that stays. `centre` is where it is first seen."""
    kind, fields = _kind_and_fields(request, arrow, centre, aspect)
    if unused := _unused(kind, fields):
        what = "stays" if kind is None else fields.get("law") or kind.__name__.lower()
        listed = " or ".join(WORDS.get(name, name) for name in sorted(unused))
        timed = " with its times given" * bool(kind and unused & kind.model_fields.keys() & {"pace", "start", "end"})
        raise InputError(f"{request.object}: {what}{timed} takes no {listed}. Leave that out.")
    if kind and issubclass(kind, MatterMotion):
        with blaming(request.object):
            check_values(fields["law"], motion_named(fields["law"]).parameters, fields.get("parameters", {}))
    return kind and kind(**fields)  # pyright: ignore[reportReturnType]


def handles_of(name: str, first: Motion | None, arrows: list[Arrow]) -> Deforming:
    """Several arrows on one object, of which `first` is the motion of the first. Each point goes to its head."""
    for arrow in arrows:
        if arrow.motion not in (None, "bend", "hold") or arrow.model_dump(include=NOT_OF_HANDLES, exclude_none=True):
            raise InputError(
                f"{name} has several arrows, so each can only be plain, bend: or hold:, with at=. "
                "If they are on different objects, give each box=. One motion after another needs a director."
            )
    clamps = any(arrow.motion == "bend" for arrow in arrows)
    pins = [arrow.points[0] for arrow in arrows if arrow.motion == "hold" and clamps]
    pulls = [Pull(points=one.points, at=one.at) for one in arrows if one.points[0] not in pins]
    timing = first.model_dump(include={"start", "end", "after", "pace"}) if first else {}
    return Deforming(law="bend", points=pulls[0].points, at=pulls[0].at, others=pulls[1:], pins=pins, **timing)


def without_unused(request: MotionRequest, arrow: Arrow | None, centre: Pair = (0.5, 0.5)) -> MotionRequest:
    """Without the fields that would be refused, for a request that was accepted under another arrow or release."""
    kind, fields = _kind_and_fields(request, arrow, centre, 1, strict=False)
    if (look := request.look) and (kind is Anchored or look.liquid):
        request = request.replace(look=Look(**look.model_dump(exclude={"ball", "squash", "shadow"})))
    elif look and kind is Deforming:
        request = request.replace(look=look.replace(ball=None, squash=None))
    if kind not in (None, Keyframed):
        request = request.replace(milestones=honoured(request.milestones, centre, fields.get("law")))
    overruled = _overruled(request, arrow)
    request = request.replace(parameters=[one for one in request.parameters if one.name not in overruled])
    unused = _unused(kind, fields)
    unused |= {"primitives"} if "law" in unused or (arrow and arrow.motion) else set()
    unused |= {"hit"} if arrow and arrow.hit is not None else set()
    return MotionRequest(**request.model_dump(exclude=unused))


def _overruled(request: MotionRequest, arrow: Arrow | None) -> set[str]:
    """The parameters for which something else says how far it turns or swells."""
    names = {one.name for one in request.parameters}
    is_posed = give_poses(request.milestones) and not POSES.keys().isdisjoint(request.primitives)
    if is_posed:
        return names & {"turn", *["scale"] * (POSES.get(request.primitives[0]) == "scale")}
    if any(one.rotation for one in request.milestones) or (arrow and arrow.turn is not None):
        return names & {"turn", "rate"}
    return names & {"turn"} if "rate" in names else set()


def _unused(kind: type[Timing] | None, fields: dict[str, Any]) -> set[str]:
    unused = fields.keys() - (kind.model_fields if kind else set())
    unused |= fields.keys() & {"start", "after"} if kind is Riding else set()
    if "end" in fields and fields.get("law") not in REPEATING:
        unused |= fields.keys() & {"pace"}
    # The user's times bind.
    return unused | (fields.keys() & {"pace", "start", "end"} if "at" in fields else set())


def _kind_and_fields(
    request: MotionRequest, arrow: Arrow | None, centre: Pair, aspect: float, strict: bool = True
) -> tuple[type[Timing] | None, dict[str, Any]]:
    """All that was said, by the names of a motion's fields."""
    fields = request.model_dump(exclude={"object", "look", *SELECTORS}, exclude_defaults=True)
    if request.parameters:
        fields["parameters"] = {one.name: one.value for one in request.parameters}
    if request.pivot:
        fields["pivot"] = request.pivot.fractions
    kinds = {motion_named(name).type for name in request.primitives}
    if request.stays:
        if request.stays == "loose":
            fields.pop("pivot", None)
        return None, fields
    if push := request.push:
        fields |= {"velocity": (push.vx / GRID * aspect, push.vy / GRID), "spin": push.spin, "by_mass": push.by_mass}
        return Push, fields | ({"start": push.t + (request.start or 0)} if push.t else {})
    if aim := request.aim:
        if "end" in fields and strict:
            raise InputError(f"{request.object}: aim's t is its end. Leave end out.")
        return Aim, fields | {"position": (aim.x / GRID, aim.y / GRID), "end": aim.t, "rebound": aim.rebound}
    if not (arrow or request.toward or request.launch or request.pivot) and kinds <= {Trajectory}:
        return Keyframed, fields | {"milestones": request.milestones}
    if len(set(request.primitives)) == 1:
        fields["law"] = fields.pop("primitives")[0]
    elif request.primitives and (arrow or request.toward) and strict:
        raise InputError(f"{request.object}: an arrow or toward takes one primitive. Several go with milestones.")
    if arrow:
        fields = _with_arrow(request.object, fields, arrow, strict)
    elif request.toward:
        fields["points"] = [centre, request.toward.fractions]
    elif not request.launch:
        with blaming(request.object):
            timed = from_milestones(request.milestones, centre, fields.get("law"), strict)
            if strict and (twice := timed.keys() & fields.keys()):
                raise InputError(f"its milestones give its {min(twice)}. Leave that out")
        fields = timed | fields
    if strict and (twice := _overruled(request, arrow)):
        source = "its milestones" if request.milestones else "its arrow or its rate"
        raise InputError(f"{request.object}: its {min(twice)} follows from {source}. Leave it out.")
    law = fields.get("law")
    if law == "hold" and arrow and len(set(arrow.points)) > 1 and strict:
        raise InputError(f"{request.object}: hold keeps it where it is, so its arrow has one point. Write hold:X,Y.")
    if law == "ride" and len(set(fields.get("points", []))) > 1 and strict:
        raise InputError(f"{request.object}: it rides where it is carried, so give one point. Write ride:X,Y.")
    if request.launch or "goal" in fields:
        if law and motion_named(law).type is not Launch:
            fields["primitives"] = fields.pop("law")
        return Launch, fields
    kind = motion_named(law).type if law else Trajectory
    if kind is Trajectory and (law is None or law in ANCHORED) and ("pivot" in fields or (law and not arrow)):
        kind = Anchored
    if kind is Anchored and "turn" in fields:
        fields["parameters"] = fields.get("parameters", {}) | {"turn": fields.pop("turn")}
    return kind, fields


def _with_arrow(name: str, fields: dict[str, Any], arrow: Arrow, strict: bool) -> dict[str, Any]:
    of_the_object = {
        "mask",
        "box",
        "include",
        "exclude",
        "image",
        "like",
        "size",
        "mass",
        *["colour"] * bool(arrow.like),
    }
    said = arrow.model_dump(exclude={"motion", "count", *of_the_object}, exclude_none=True)
    if arrow.count is not None:
        fields = fields | {"parameters": fields.get("parameters", {}) | {"count": arrow.count}}
    said |= {"law": arrow.motion} if arrow.motion else {}
    if said.get("turn") == "path":
        said["faces_its_way"] = bool(said.pop("turn"))
    elif "turn" in said and "faces_its_way" in fields and strict:
        raise InputError(f"{name}: its arrow's turn= binds. Leave faces_its_way out.")
    for key in sorted(said.keys() & fields.keys()) if strict else ():
        if said[key] != fields[key]:
            raise InputError(f"{name}: its arrow already gives {WORDS.get(key, key)}, which binds. Leave that out.")
    return fields | said
