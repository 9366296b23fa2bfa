"""`plan.json`, the paper's motion script (Eq. 4).

Positions and sizes run from 0 to 1 over the frame, x right and y down. Times are seconds, and angles are degrees
clockwise. Speeds and accelerations are in frame heights on both axes, so the frame's shape does not bend the physics.
"""

import json
import math
import re
from itertools import pairwise
from typing import Annotated, Literal, Self

import json5
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, ValidationError, model_validator

from ..errors import InputError, explain
from .anchored import Mesh
from .appearance import Background, LayerImages
from .base import ACCELERATION, RATE, OptionalSeconds, Pair, Part, Seconds, View, is_none
from .curves import as_complex
from .laws.law import Primitive
from .laws.primitives import BY_NAME, LAWS, check_parameters
from .matter import Matter, Pour, Shards

USUAL_CLIP = 5.0
MAX_OBJECTS = 100


class Material(Part):
    restitution: float = Field(default=0.85, ge=0, le=1)
    friction: float = Field(default=0.1, ge=0)


class Surface(Material):
    """A straight floor, shelf or cushion."""

    start: Pair
    end: Pair
    under: list[str] = []
    """The layers that it holds up, as objects at different depths stand at different heights. Empty means all."""


class Container(Part):
    """A cup, a bin or a hoop that stays in the background, seen from the side."""

    name: str
    inside: list[Pair] = Field(min_length=4)
    """Its inner wall: down from the left lip, and up to the right one."""
    bottomless: bool = False
    """Whether the middle segment of that is open."""
    image: str
    """A mask of the whole frame: white where its front wall hides what has gone in, and grey where that shows."""
    catches: list[str] = []
    """The layers that meet it. Empty means all."""


class Pocket(Part):
    """A hole in the ground, seen from above or at a slant. What comes over it sinks out of sight."""

    name: str
    centre: Pair
    radius: float = Field(gt=0, le=1)
    """In frame heights, across the image."""


EventKind = Literal["reaches", "touches", "topples", "enters", "bounces", "falls", "breaks", "leaves", "rests"]


class Event(Part):
    """Something that should happen, and that can be measured on tracks."""

    kind: EventKind
    object: str
    other: str | None = None
    """The layer that it touches, or the container or pocket that it enters."""
    position: Pair | None = None
    """Where its centre reaches, bounces or rests."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.kind in ("touches", "enters")) != (self.other is not None) or self.other == self.object:
            raise ValueError(f"{self.object} {self.kind}: touches and enters, and only they, name another object")
        if self.position is None and self.kind == "reaches":
            raise ValueError(f"{self.object} reaches: give the position")
        if self.position and self.kind not in ("reaches", "bounces", "rests"):
            raise ValueError(f"{self.object} {self.kind}: only reaches, bounces and rests have a position")
        return self

    def __str__(self) -> str:
        at = self.position and "({:.0f}, {:.0f})".format(*(1000 * n for n in self.position))
        words = [self.object, self.kind, self.other, "at" if at and self.kind != "reaches" else None, at]
        return " ".join(filter(None, words))


class Scene(Part):
    view: View = "top"
    horizon: float | None = Field(default=None, ge=-1000, le=1000)
    """In the ground view, the y of the ground's vanishing line. Left out, objects keep their size."""
    focal: float = Field(default=1.5, ge=0.2, le=100)
    """The lens's focal length in frame heights, which says how far a step up the image goes along the ground."""
    gravity: Annotated[float | None, ACCELERATION] = Field(default=None, ge=0)
    """Frame heights per second squared. Left out, it is fitted to the motion."""
    surfaces: list[Surface] = []
    slowing: Annotated[float, ACCELERATION] = Field(default=0.06, ge=0)
    """How fast the ground slows simulated bodies that are seen from the top, in frame heights per second squared."""
    drag: Annotated[float, RATE] = Field(default=0.0, ge=0)
    """The same in proportion to their speed, per second."""
    walls: bool = True
    """Whether simulated bodies that are seen from the top rebound from the frame's edges."""
    containers: list[Container] = []
    pockets: list[Pocket] = []
    wind: Annotated[Pair | None, RATE] = None
    """In frame heights a second. It drags each simulated body by its size, and so moves a heavy one less."""
    slowdown: Seconds = Field(default=1.0, ge=0.001, le=1000)
    """How many times as long it has become. The simulator runs at the first speed, since a collapse is chaotic."""


class CameraState(Part):
    """The point of the scene at the middle of the frame, and the magnification."""

    t: Seconds
    x: float = 0.5
    y: float = 0.5
    zoom: float = Field(default=1.0, gt=0, le=20)
    follow: str | None = None
    """A layer to keep in the middle, in place of x and y."""


class State(Part):
    """The paper's [x, y, s, r, alpha] at a milestone; x and y are the object's centre."""

    t: Seconds = Field(default=0.0, ge=0)
    x: float
    y: float
    s: float = Field(default=1.0, gt=0, le=100)
    r: float = 0.0
    alpha: float = Field(default=1.0, ge=0, le=1)
    floor: float | None = Field(default=None, exclude_if=is_none)
    """In the ground view, for an object in the air: the y at which the ground straight beneath it is seen."""

    def row(self) -> tuple[float, float, float, float, float]:
        return self.x, self.y, self.s, self.r, self.alpha


class Fitted(Part):
    """Motion through key states, by one primitive for each segment between two of them, or one for all."""

    kind: Literal["fitted"] = "fitted"
    states: list[State] = Field(min_length=2)
    primitives: list[str]
    parameters: Annotated[dict[str, float], BY_NAME] = {}
    """Values to hold; the primitives' other parameters are fitted."""
    release: OptionalSeconds = Field(default=None, ge=0)
    """When it is let go, with the speed that it has, to be simulated. Until then nothing deflects it."""
    until: OptionalSeconds = Field(default=None, gt=0, exclude_if=is_none)
    """When it stops. Left out, a law that repeats or drifts goes on after its last state."""
    velocity: Annotated[Pair | None, RATE] = None
    """Given, it is let go with this velocity and `spin`, and not with its own."""
    spin: Annotated[float, RATE] = 0.0
    facing: float | None = None
    """The way that it faces in the photo, in degrees clockwise from the right. Given, it turns to face its path."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(a.t >= b.t for a, b in pairwise(self.states)):
            raise ValueError(f"the states' times must increase, but are {[state.t for state in self.states]}")
        if len(self.primitives) not in (1, segments := len(self.states) - 1):
            raise ValueError(f"give one primitive, or one for each of the {segments} segments")
        try:
            check_parameters(self.primitives, self.parameters)
        except InputError as error:
            raise ValueError(str(error)) from None
        return self

    @property
    def segments(self) -> list[str]:
        """The primitive of each."""
        return self.primitives * (len(self.states) - 1) if len(self.primitives) == 1 else self.primitives


class Simulated(Part):
    """A body that is launched at `state.t` or, with no velocity, lies still until something touches it."""

    kind: Literal["simulated"] = "simulated"
    state: State
    velocity: Annotated[Pair | None, RATE] = None
    spin: Annotated[float, RATE] = 0.0
    """Degrees a second."""
    by_mass: bool = False
    """Whether those are the speeds of a mass of 1, so that a heavier body starts more slowly."""
    pivot: Pair | None = None
    """Where it is pinned, so that it can only turn."""


class Fixed(Part):
    """It never moves, and simulated bodies rebound from it."""

    kind: Literal["fixed"] = "fixed"
    state: State


class Layer(LayerImages):
    outline: list[Pair] = []
    """Its shape around its centre, in frame heights, at scale 1 and no rotation."""
    material: Material = Material()
    mass: float | None = Field(default=None, gt=0)
    """Relative to the others'. Left out, it follows the area."""
    slowing: Annotated[float | None, ACCELERATION] = Field(default=None, ge=0)
    """In place of the scene's."""
    brakes: bool = False
    """Whether it skids to a stop after a collision, as a car or a person does and a puck does not."""
    solid: bool = True
    """Whether it collides at all."""
    concave: bool = False
    """Whether it collides by its outline, hollows and all, and not by the hull of that."""
    balanced: bool = False
    """Whether its collider has a flat foot under its centre, which perspective or thin legs leave out of an outline."""
    above_horizon: bool = False
    """Ground view: whether its centre is above eye level, so that it sinks in the image as it goes away."""
    passes: list[str] = []
    """The layers that it passes in front of or behind."""
    motion: Annotated[Fitted | Simulated | Fixed, Field(discriminator="kind")]
    matter: Matter | None = Field(default=None, exclude_if=is_none)
    """The shards, particles or liquid that come of it."""
    rides: str | None = Field(default=None, exclude_if=is_none)
    """A layer that carries it, in place of its own motion."""
    label: str | None = Field(default=None, exclude_if=is_none)
    """What the detector took it for."""

    @model_validator(mode="after")
    def _can_break(self) -> Self:
        if isinstance(self.matter, Shards) and len(self.outline) < 3:
            raise ValueError(f"{self.name} needs an outline to break")
        return self

    @property
    def breaks_at(self) -> float:
        """Infinity for never."""
        if not isinstance(self.matter, Shards):
            return math.inf
        return self.states[-1].t if self.matter.t is None else self.matter.t

    @property
    def states(self) -> list[State]:
        return self.motion.states if isinstance(self.motion, Fitted) else [self.motion.state]

    @property
    def start(self) -> State:
        return self.states[0]

    @property
    def free_from(self) -> float:
        """From when physics moves it; infinity for never."""
        if isinstance(self.motion, Simulated):
            return self.motion.state.t
        return self.motion.release if isinstance(self.motion, Fitted) and self.motion.release is not None else math.inf

    @property
    def loose(self) -> bool:
        """Whether it lies still until something touches it."""
        return isinstance(self.motion, Simulated) and self.motion.velocity is None and not self.motion.spin

    @property
    def stays_anchored(self) -> bool:
        """Whether its warp is all of its motion."""
        return self.warp is not None and isinstance(self.motion, Fixed)

    @property
    def laws(self) -> list[Primitive]:
        """Those of its planned motion."""
        return [LAWS[name] for name in self.motion.primitives] if isinstance(self.motion, Fitted) else []

    @property
    def resizes(self) -> bool:
        """Whether it only melts, swells or shrinks where it stands."""
        return self.stays_anchored and isinstance(self.warp, Mesh) and not self.warp.handles and self.warp.height != 1

    @property
    def falls(self) -> bool:
        """Whether any of its planned motion is free under gravity."""
        return any(law.falls for law in self.laws)

    def is_shown(self, t: np.ndarray) -> np.ndarray:
        first, last = self.visible or (-math.inf, math.inf)
        return (first <= t) & (t <= min(last, self.breaks_at))

    def collides(self, other: "Layer | Surface") -> bool:
        if not self.solid or len(self.outline) < 3:
            return False
        if isinstance(other, Surface):
            return not other.under or self.name in other.under
        passes = other.name in self.passes or self.name in other.passes
        return other.solid and len(other.outline) >= 3 and not passes


class Occluder(Part):
    """An object in the background that hides the moving layers while they are further away."""

    image: str
    """A mask of the whole frame."""
    floor: float
    """The y at which it stands."""


class Plan(Part):
    format: Literal[1] = 1
    seconds: Seconds = Field(ge=0.25, le=120)
    aspect: float = Field(gt=0)
    """The frame's width over its height."""
    scene: Scene = Scene()
    camera: list[CameraState] = []
    border: Literal["stop", "zoom", "fill"] = "stop"
    """Where a pan would look beyond the image, the camera stops, zooms in, or sees a blur of its edge."""
    backgrounds: list[Background] = Field(min_length=1)
    occluders: list[Occluder] = []
    layers: list[Layer] = Field(default=[], max_length=MAX_OBJECTS)
    """From back to front."""
    events: list[Event] = []
    """What should happen, in order."""

    @model_validator(mode="after")
    def _names_are_sound(self) -> Self:
        if len(set(self.names)) < len(self.layers):
            raise ValueError(f"each layer needs its own name, but they are {self.names}")
        if unknown := {shot.follow for shot in self.camera if shot.follow} - set(self.names):
            raise ValueError(f"the camera follows {min(unknown)!r}, but the layers are {self.names}")
        for layer in self.layers:
            if layer.rides and (layer.rides not in self.names or self.layer(layer.rides).rides):
                raise ValueError(f"{layer.name} rides on {layer.rides!r}, which must be a layer that rides on none")
            into = layer.matter.into if isinstance(layer.matter, Pour) else None
            if into and into not in [one.name for one in self.scene.containers]:
                raise ValueError(f"{layer.name} pours into {into!r}, which is not one of the scene's containers")
        return self

    @property
    def names(self) -> list[str]:
        return [layer.name for layer in self.layers]

    def renamed(self, names: dict[str, str]) -> "Plan":
        plan = self.model_copy(deep=True)
        for layer in plan.layers:
            layer.name, *layer.passes = (names.get(name, name) for name in (layer.name, *layer.passes))
            layer.rides = layer.rides and names.get(layer.rides, layer.rides)
        for surface in plan.scene.surfaces:
            surface.under = [names.get(name, name) for name in surface.under]
        for container in plan.scene.containers:
            container.catches = [names.get(name, name) for name in container.catches]
        for event in plan.events:
            event.object = names.get(event.object, event.object)
            event.other = event.other and names.get(event.other, event.other)
        for shot in plan.camera:
            shot.follow = shot.follow and names.get(shot.follow, shot.follow)
        return plan

    def pictures(self) -> list[str]:
        """The files that it names."""
        scenery = [part.image for part in (*self.backgrounds, *self.occluders, *self.scene.containers)]
        return scenery + [name for one in self.layers for name in one.pictures()]

    def point(self, x: float, y: float) -> complex:
        """A position in the frame as x + iy in frame heights, where physics is done."""
        return complex(x * self.aspect, y)

    def points(self, pairs: ArrayLike) -> np.ndarray:
        return as_complex(np.multiply(pairs, (self.aspect, 1)))

    def layer(self, name: str) -> Layer:
        return next(layer for layer in self.layers if layer.name == name)

    def with_motions(self, motions: "dict[str, Fitted | Simulated | Fixed]") -> "Plan":
        return self.replace(layers=[one.replace(motion=motions.get(one.name, one.motion)) for one in self.layers])

    def with_layer(self, layer: Layer) -> "Plan":
        return self.replace(layers=[layer if one.name == layer.name else one for one in self.layers])

    def with_scene(self, **changes: object) -> "Plan":
        return self.replace(scene=self.scene.replace(**changes))

    def to_json(self) -> str:
        """Indented, but with each state and each list of numbers on one line."""
        text = json.dumps(self.model_dump(mode="json"), indent=2, ensure_ascii=False)
        flat = r'[\[{]\n(?:\s*(?:"\w+": )?[-\d.e+]+,?\n)+\s*[\]}]'
        return re.sub(flat, lambda match: json.dumps(json.loads(match[0])), text) + "\n"


def _parsed(content: bytes) -> object:
    """JSON5 allows comments and trailing commas, but is read a thousand times more slowly."""
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        return json5.loads(error.doc)


def read_plan(content: bytes) -> Plan:
    try:
        return Plan.model_validate(_parsed(content))
    except ValidationError as error:
        raise InputError(f"plan.json has a mistake. {explain(error)}") from None
    except ValueError as error:
        raise InputError(f"plan.json is not valid JSON: {str(error).replace('<string>:', 'line ')}") from None


def tempo_of(plan: Plan) -> float:
    """How much faster than usual objects must happen to fit the clip. A long clip is not slowed to fill it."""
    return USUAL_CLIP / min(plan.seconds, 1.2 * USUAL_CLIP * plan.scene.slowdown)
