"""A layer's `warp` in the plan. Positions are fractions of the frame, as the photo shows them."""

from operator import not_
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .base import ACCELERATION, RATE, TIME, Colour, OptionalSeconds, Pair, Part, Seconds, is_none

Axis = Literal["view", "upright", "level"]
PIVOT_DAMPING = 0.25
"""Per second, for a swing and for a pinned body."""


def _forward(span: Pair) -> Pair:
    if not 0 <= span[0] < span[1]:
        raise ValueError(f"it must start at 0 s or later and end after that, but is {list(span)}")
    return span


Span = Annotated[Pair, AfterValidator(_forward), TIME]
"""From when and until when."""


class AnchoredMotion(Part):
    end: OptionalSeconds = Field(default=None, gt=0, exclude_if=is_none)
    """When it has come to rest, or the layer's own motion takes over. Left out, it goes on."""


class Change(AnchoredMotion):
    """It eases into a new pose."""

    during: Span
    keys: list[Pair] = Field(default=[], exclude_if=not_)
    """For one that pauses or goes back: shares of `during`, each with the share of its turn or its size by then."""

    @model_validator(mode="after")
    def _keys_in_order(self) -> Self:
        if (shares := [0, *(share for share, _ in self.keys)]) != sorted(set(shares)) or shares[-1] > 1:
            raise ValueError("each key starts with a share of `during`, and those must rise from above 0 to at most 1")
        return self


class Hinge(Change):
    kind: Literal["hinge"] = "hinge"
    pivot: Pair
    axis: Axis = "view"
    """Through the pivot: toward the viewer as a lever's, upright as a door's, or level as a lid's."""
    turn: float = Field(ge=-3600, le=3600)
    """Degrees clockwise. About the other axes, positive brings what is right of or below the pivot nearer."""
    ajar: float = Field(default=0.0, ge=-80, le=80)
    """How far the photo shows it turned from facing the camera, about an upright or level axis."""


class Swing(AnchoredMotion):
    """A rigid pendulum. Once it collides, the simulator takes over with the same period and damping."""

    kind: Literal["pendulum"] = "pendulum"
    pivot: Pair
    lean: float = Field(default=0.0, ge=-180, le=180)
    """How far the photo shows it from where it would hang, in degrees clockwise."""
    push: Annotated[float, RATE] = Field(default=0.0, ge=-7200, le=7200)
    """Degrees a second, at `t`."""
    t: Seconds = Field(default=0.0, ge=0)
    period: Seconds = Field(ge=0.1)
    """Of a small swing."""
    damping: Annotated[float, RATE] = Field(default=PIVOT_DAMPING, ge=0, le=50)


class Spin(AnchoredMotion):
    kind: Literal["spin"] = "spin"
    pivot: Pair
    rate: Annotated[float, RATE] = Field(ge=-7200, le=7200)
    """Degrees clockwise a second."""
    tilt: float = Field(default=1.0, ge=0.1, le=1)
    """Seen at a slant its circles are ellipses: their short axis over their long one."""
    long_axis: float = 0.0
    """In degrees clockwise from level."""
    t: Seconds = Field(default=0.0, ge=0)
    ease_in: float = Field(default=0.0, ge=0, le=1)
    ease_out: float = Field(default=0.0, ge=0, le=1)
    """The shares of its time in which it speeds up from rest, and slows to rest."""


class Sway(AnchoredMotion):
    """A cantilever from `pivot` to `tip`. What lies beyond the tip is rigid."""

    kind: Literal["sway"] = "sway"
    pivot: Pair
    tip: Pair
    grip: Pair
    """Where it is pushed."""
    bend: float = Field(ge=-120, le=120)
    """How far the push turns its tip, in degrees clockwise."""
    during: Span
    """The push."""
    let_go: bool = True
    shear: float = Field(default=0.0, ge=0, le=1)
    """At 1 its cross-sections slide and do not turn, which keeps a broad object from being crushed on one side."""
    stiffness: Annotated[float, ACCELERATION] = Field(default=4.0, gt=0, le=1e5)
    """EI / (mass x length^3), per second squared."""
    load: float = Field(default=0.0, ge=0, le=100)
    """The mass at its tip over its own."""
    damping: Annotated[float, RATE] = Field(default=0.6, ge=0, le=50)
    """Of its slowest mode, per second."""

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if self.pivot == self.tip:
            raise ValueError("its pivot and its tip must differ")
        return self


class Flutter(AnchoredMotion):
    kind: Literal["flutter"] = "flutter"
    edge: tuple[Pair, Pair]
    """The ends of the line along which it is pinned."""
    reach: float = Field(gt=0)
    """From that edge to its furthest point, in frame heights."""
    wind: Annotated[Pair, RATE]
    """In frame heights a second."""
    t: Seconds = Field(default=0.0, ge=0)
    """When the wind rises."""


class Flow(AnchoredMotion):
    kind: Literal["flow"] = "flow"
    stream: list[Pair] = Field(min_length=2)
    """A line that it runs along."""
    speed: Annotated[float, RATE] = Field(gt=0, le=5)
    """In frame heights a second."""
    swirl: float = Field(default=0.02, ge=0, le=0.2)
    """How far eddies carry it aside, in frame heights."""
    t: Seconds = Field(default=0.0, ge=0)


class Handle(Part):
    points: list[Pair] = Field(min_length=2)
    """The path of the point of the object that is at the first of them."""
    shares: list[float] | None = None
    """The share of the mesh's `during` at which it is at each. Left out, it starts and stops gently."""

    @model_validator(mode="after")
    def _one_share_each(self) -> Self:
        if self.shares and (len(self.shares) != len(self.points) or sorted(set(self.shares)) != self.shares):
            raise ValueError("give a share for each of its points, in increasing order")
        return self


class Mesh(Change):
    """It follows its handles as rigidly as it can, and changes its size and colour."""

    kind: Literal["mesh"] = "mesh"
    handles: list[Handle] = Field(default=[], max_length=50)
    pins: list[Pair] = []
    """Where it is clamped."""
    dents: bool = False
    """Whether it gives way at its handles, where it would otherwise be stiffest."""
    base: Pair | None = None
    """What stays put as its size changes. Left out, its foot."""
    width: float = Field(default=1.0, ge=0.01, le=100)
    height: float = Field(default=1.0, ge=0.01, le=100)
    """At the end, relative to its own."""
    melts: bool = False
    """Whether it sinks to that height above its `base`, while what it loses runs into a puddle there."""
    tint: Colour | None = None
    stain: list[Pair] = []
    """The point that the tint spreads from, or where a brush is at even times. Left out, it comes all over."""
    brush: float = Field(default=0.04, gt=0, le=1)
    """The width of its stroke, in frame heights."""


Warp = Annotated[Hinge | Swing | Spin | Sway | Flutter | Flow | Mesh, Field(discriminator="kind")]


def start_of(warp: Warp) -> float:
    return warp.during[0] if isinstance(warp, Hinge | Sway | Mesh) else warp.t


def pins_of(warp: Warp) -> list[Pair]:
    """The points that it keeps still: its pivot, or the ends of its edge."""
    if isinstance(warp, Mesh):
        return warp.pins
    return [] if isinstance(warp, Flow) else list(warp.edge) if isinstance(warp, Flutter) else [warp.pivot]


class Wheel(Part):
    centre: Pair
    """From its vehicle's centre, in frame heights."""
    radius: float = Field(gt=0, le=2)
    """Of the part that is seen to turn."""
    tyre: float | None = Field(default=None, gt=0)
    """The radius on which it rolls, if that is larger."""
    tilt: float = Field(default=1.0, ge=0.1, le=1)
    """Its width over its height."""
