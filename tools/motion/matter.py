"""A layer's `matter`: shards, particles or liquid as the plan gives them, and as the solver does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from .base import Box, Colour, OptionalSeconds, Pair, Part, Seconds, View
from .curves import as_complex, dot

MAX_SHARDS = 400
MAX_PARTICLES = 20_000
MAX_COPIES = 400
"""Of particles that are drawn from an image, which costs far more than a dot."""
WATER = (188, 212, 226)
PUDDLE = 0.2
"""A puddle's height over its width, as it is seen from the side."""
ParticleKind = Literal["snow", "rain", "leaves", "sparks", "bubbles", "smoke", "sand"]


class Seeded(Part):
    seed: int = Field(default=0, ge=0)


class Shards(Seeded):
    """The layer breaks into pieces of its own image."""

    kind: Literal["shards"] = "shards"
    count: int = Field(default=24, ge=2, le=MAX_SHARDS)
    t: OptionalSeconds = Field(default=None, ge=0)
    """When it breaks. Left out, at its last state."""
    cut: tuple[Pair, Pair] | None = None
    """A line over the photo along which it parts in two, in place of `count` pieces."""
    burst: float = Field(default=1.0, ge=0, le=5)
    """How hard the pieces fly apart."""
    ledge: Pair | None = None
    """The left and right ends of what it breaks on. Left out, that is a surface, or else ground that runs on."""
    floor: float | None = None
    """The y at which the pieces land that fall off that. Left out, they leave the frame."""


class Particles(Seeded):
    """They set out at the time of the layer's first state."""

    kind: Literal["particles"] = "particles"
    like: ParticleKind | None = None
    """Left out, they are copies of the layer."""
    count: int = Field(ge=0, le=MAX_PARTICLES)
    arrow: tuple[Pair, Pair]
    travel: Seconds = Field(gt=0)
    """The time that they take over the arrow's length."""
    box: Box | None = None
    """The region that they cross. Left out, leaves and copies cross the frame, and others come from the tail."""
    lasts: OptionalSeconds = Field(default=None, gt=0)
    """For how long new ones come. Left out, to the end."""
    size: float = Field(default=1.0, ge=0.1, le=10)
    """Relative to the usual for their kind."""

    @property
    def are_sprites(self) -> bool:
        return self.like in (None, "leaves")

    def model_post_init(self, context: object) -> None:
        if self.arrow[0] == self.arrow[1]:
            raise ValueError("the two ends of the particles' arrow must differ")
        if self.are_sprites and self.count > MAX_COPIES:
            raise ValueError(f"that is {self.count} leaves or copies; the limit is {MAX_COPIES}")


class Pour(Seeded):
    """A liquid that runs out as the layer tips or, with no `inside`, from the layer's position."""

    kind: Literal["pour"] = "pour"
    inside: list[Pair] = []
    """The layer's inner wall in the photo: down from the left lip, and up to the right one."""
    full: float = Field(default=0.7, gt=0, le=5)
    """The share of that which it fills or, with no `inside`, of the container that it runs into and may overflow."""
    clear: bool = False
    """Whether it shows through the layer's wall."""
    target: Pair
    """Where it lands."""
    into: str | None = None
    """The container that it lands in. Left out, it makes a puddle."""
    level: float = Field(default=0.0, ge=0, le=1)
    """The share of that container that the photo shows filled, with a liquid of density 1."""
    density: float = Field(default=1.0, gt=0)
    """A lighter liquid lies on a heavier one."""
    colour: Colour = WATER

    def model_post_init(self, context: object) -> None:
        if 0 < len(self.inside) < 3 or (self.inside and self.full > 1):
            raise ValueError("a vessel's inside needs three points or more, and is at most full")


class Splash(Seeded):
    """Drops fly up where the layer goes into a container or, if it enters none, at its last state."""

    kind: Literal["splash"] = "splash"
    count: int = Field(default=160, ge=1, le=MAX_PARTICLES)
    colour: Colour = WATER


Matter = Annotated[Shards | Particles | Pour | Splash, Field(discriminator="kind")]


@dataclass(frozen=True)
class Pieces:
    """At one moment."""

    positions: np.ndarray
    rotations: np.ndarray
    """Radians."""
    sizes: np.ndarray
    """The scale of a sprite, or the radius of a dot."""
    opacities: np.ndarray


@dataclass(frozen=True)
class Pool:
    """Liquid at rest."""

    where: Literal["vessel", "container", "ground"]
    corners: np.ndarray


@dataclass(frozen=True)
class Mass:
    start: float
    weights: np.ndarray
    """The area of each piece, or any equal numbers."""
    at: Callable[[float], Pieces]
    pools: Callable[[float], list[Pool]] = lambda t: []
    cells: list[np.ndarray] = field(default_factory=list)
    """For shards: the part of the image that each shows, around the layer's centre."""
    origins: np.ndarray | None = None
    """For shards: the centre of each in that image."""
    ripples: tuple[complex, float] | None = None
    """For a splash in open water: where its surface was broken, and the radius of what broke it."""

    def centre(self, t: float) -> complex | None:
        """Of all that shows."""
        pieces = self.at(t)
        weights = self.weights * pieces.opacities
        moment = complex(weights @ pieces.positions)
        total = float(weights.sum())
        for pool in self.pools(t):
            moment += area_of(pool.corners) * complex(pool.corners.mean())
            total += area_of(pool.corners)
        return moment / total if total else None


def puddle_of(centre: complex, area: float, view: View, seed: int) -> np.ndarray:
    """The corners of one that covers this area of the image."""
    ring = np.exp(2j * np.pi * np.arange(48) / 48)
    lobes = as_complex(np.random.default_rng(seed).normal(size=(5, 2)).clip(-1.5, 1.5))
    rim = ring * (1 + np.real(ring[:, None] ** np.arange(2, 7) @ (0.14 * lobes / np.arange(2, 7))))
    rim = np.real(rim) + 1j * np.imag(rim) * (1 if view == "top" else PUDDLE)
    return centre + rim * np.sqrt(area / area_of(rim))


def area_of(corners: np.ndarray) -> float:
    return abs(float(dot(1j * corners, np.roll(corners, -1)).sum())) / 2


@dataclass(frozen=True)
class Kind:
    count: int
    size: float
    """The radius of a dot, or the scale of a sprite."""
    travel: float
    """The usual seconds over an arrow's length."""
    heading: complex
    """The arrow that they follow if none is given, in frame heights."""
    sway: float = 0.0
    """How far eddies carry one aside, in frame heights."""
    spread: float = 0.0
    """How far their speeds and directions differ at a source. A kind with none fills the frame."""
    weight: float = 0.0
    """The share of gravity that the air leaves them."""
    growth: float = 0.0
    """The sizes that one gains in its life."""


KINDS: dict[ParticleKind | None, Kind] = {
    "snow": Kind(500, 0.004, 1.5, 0.03 + 0.3j, sway=0.015),
    "rain": Kind(700, 0.0014, 0.22, 0.04 + 0.35j),
    "leaves": Kind(70, 1.0, 1.0, 0.3 + 0.15j, sway=0.04),
    "bubbles": Kind(70, 0.018, 2.0, 0.03 - 0.3j, sway=0.015),
    "sparks": Kind(220, 0.0022, 0.7, -0.25j, spread=0.3, weight=0.3),
    "smoke": Kind(700, 0.008, 2.2, 0.04 - 0.45j, sway=0.03, spread=0.1, growth=3),
    "sand": Kind(2000, 0.0026, 0.7, 0.4j, spread=0.02, weight=1),
    None: Kind(24, 1.0, 1.3, 0.35 + 0.1j, sway=0.04),
}


def crosses_the_frame(like: str | None) -> bool:
    """Whether particles of this kind fill the frame, so that their arrow gives only a direction."""
    return any(name == like and not kind.spread for name, kind in KINDS.items() if name)
