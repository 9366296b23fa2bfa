"""The user's arrows: all that one can say, and how it is typed."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from ..errors import InputError, explain
from ..motion.base import TIME, Pair, Part, is_none
from ..motion.laws.primitives import PRIMITIVES
from .arguments import SOLIDS, Addition, Like, NamedColour
from .motions import ON_THE_SPOT

FARTHEST = 20
"""In frames. A point may lie outside the image, but one this far off is a slip."""
FORM = "[MOTION:]X,Y,X,Y[,X,Y...] [key=value ...]"
LIKE_A_COMMA = re.compile(r"\s*(?:(?:,|-+>|=>|\u2192|\bto\b)\s*)+")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
VALUE = rf"{NUMBER}(?:\s?(?:s|sec|px|deg)\b|\u00b0)?"
"""A number, which may be followed by its unit."""
TOKEN = re.compile(
    r"""(?P<file>mask|image)\s*=\s*(?P<mask>"[^"]*"|'[^']*'|[^=]*?\.[a-z]{3,4}(?![^\s;,])|[^\s;]+)"""
    rf"|(?P<key>[a-z]+)\s*=\s*(?P<value>[a-z]+|[(\[]?{VALUE}(?:\s*,\s*{VALUE})*[)\]]?)"
    rf"|(?P<numbers>(?:{NUMBER}|[(\[])(?:{NUMBER}|[\s,;()\[\]\u2192]|-+>|=>|to\b)*)"
    r"|(?P<motion>[a-z_]+)\s*:?|[\s,;]+|(?P<stray>.)",
    re.IGNORECASE,
)


class Arrow(Part):
    """In the photo's pixels as it is typed, and as fractions of the frame in a run."""

    points: list[Pair] = Field(min_length=2)
    """From the tail, which is on the object, to the head."""
    motion: str | None = None
    hit: bool | None = None
    """Whether it strikes what is in its path. Left out, only on evidence."""
    mask: str | None = None
    """An image that is white on what moves: the user's file as it is typed, and the run's own copy in a run."""
    box: tuple[float, float, float, float] | None = None
    include: list[Pair] = []
    """On more that goes along."""
    exclude: list[Pair] = []
    """On parts that stay."""
    at: Annotated[list[float] | None, TIME] = None
    """The time at each point, in seconds."""
    scale: float | None = Field(default=None, ge=0.01, le=100)
    """The size at the head."""
    turn: float | Literal["path"] | None = None
    """Degrees clockwise at the head, or keep facing the way."""
    pivot: Pair | None = None
    goal: Pair | None = Field(default=None, exclude_if=is_none)
    """Where what it hits ends. The arrow then only says what it hits."""
    image: str | None = Field(default=None, exclude_if=is_none)
    """A cut-out to add, centred on the tail. It is named as `mask` is."""
    like: Like | None = Field(default=None, exclude_if=is_none)
    """What to add there instead."""
    size: Pair | None = Field(default=None, exclude_if=is_none)
    """The width and the height within which an added object fits."""
    colour: NamedColour | None = Field(default=None, exclude_if=is_none)
    count: int | None = Field(default=None, exclude_if=is_none)
    """Of shards or particles."""
    mass: float | None = Field(default=None, ge=0.001, le=1000, exclude_if=is_none)
    """In collisions. 1 is that of the scene's median object."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.at is not None and len(self.at) == len(set(self.points)) == 1:
            raise ValueError("an arrow that stays on one point takes at=START,END")
        if self.at is not None and len(self.at) != len(self.points):
            raise ValueError(f"at= needs a time for each of its {len(self.points)} points, and has {len(self.at)}")
        if self.at and (self.at[0] < 0 or any(a >= b for a, b in pairwise(self.at))):
            raise ValueError("the times of at= must be 0 or more, and increase")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("box= must be LEFT,TOP,RIGHT,BOTTOM")
        if self.mask and (self.box or self.include or self.exclude):
            raise ValueError("mask= says exactly what moves, so leave out box=, with= and without=")
        if len(set(self.points)) == 1 and self.motion not in ON_THE_SPOT and self.scale is None and self.turn is None:
            raise ValueError("it has no length. Put its head where the object should go")
        if self.mass and (self.motion not in (None, "topple") or self.hit is False):
            raise ValueError("mass= counts only in a collision: give it with a plain arrow or topple:, and no hit=no")
        return self

    @model_validator(mode="after")
    def _adds_one_object(self) -> Self:
        solid = bool(self.image) or self.like in SOLIDS
        needs = None if solid or not self.like else "pour" if self.like == "water" else "particles"
        if needs and self.motion != needs:
            raise ValueError(f"like={self.like} goes with {needs}:")
        if self.image and (self.like or (self.colour and self.motion in (None, *PRIMITIVES))):
            raise ValueError("image= says how it looks, so leave out like= and colour=")
        selects = self.mask or self.include or self.exclude or (self.box and needs != "particles")
        if (self.image or self.like) and selects:
            raise ValueError("what is added is not in the photo, so leave out mask=, box=, with= and without=")
        if self.size and not (solid and min(self.size) > 0):
            raise ValueError("size= is for image=, like=ball and like=box, and must be over 0")
        return self

    @property
    def addition(self) -> Addition | None:
        """Its object, if that is not in the photo."""
        if not (self.image or self.like):
            return None
        return Addition(centre=self.points[0], **self.model_dump(include={"like", "image", "size", "box", "colour"}))

    @property
    def is_plain(self) -> bool:
        """Whether it says only where, and leaves how and when open."""
        return all(key is None for key in (self.motion, self.at, self.scale, self.turn, self.goal))

    @property
    def collides(self) -> bool | None:
        return True if self.goal else self.hit

    def with_files(self, rename: Callable[[str], str]) -> "Arrow":
        return self.replace(**{key: rename(file) for key in ("mask", "image") if (file := getattr(self, key))})

    def mapped(self, move: Callable[[Pair], Pair]) -> "Arrow":
        """With every position in it moved."""
        positions = {name: [move(point) for point in getattr(self, name)] for name in ("points", "include", "exclude")}
        box = self.box and (*move(self.box[:2]), *move(self.box[2:]))
        single = {name: move(point) for name in ("pivot", "goal") if (point := getattr(self, name))}
        size = self.size and tuple(np.subtract(move(self.size), move((0, 0))).tolist())
        return self.replace(**positions | single | {"box": box, "size": size})


KEYS = {"with": "include", "without": "exclude", "color": "colour"}
"""The field that each typed key sets."""
KEYS |= {name: name for name in Arrow.model_fields if name not in ("points", "motion", "include", "exclude")}


def in_frame(arrow: Arrow, photo: tuple[int, int], shown: tuple[float, float, float, float]) -> Arrow:
    """An arrow in the photo's pixels as fractions of the frame, which shows the box `shown` of that photo."""
    left, top, right, bottom = shown
    width, height = photo
    for x, y in [] if arrow.addition else [arrow.points[0], *arrow.include, *arrow.exclude]:
        if not (0 <= x <= width and 0 <= y <= height):
            raise InputError(f"The point {x:g},{y:g} must be on an object, but the picture is {width}x{height} pixels.")
    placed = arrow.mapped(lambda point: ((point[0] - left) / (right - left), (point[1] - top) / (bottom - top)))
    if not (arrow.addition or all(0 <= n <= 1 for n in placed.points[0])):
        raise InputError(
            "An arrow starts in a part of the photo that the video's size crops off: it shows x from "
            f"{left:g} to {right:g} and y from {top:g} to {bottom:g}. Give a --size of the photo's shape."
        )
    if np.abs([*placed.points, placed.pivot or (0, 0), placed.goal or (0, 0)]).max() > FARTHEST:
        raise InputError(f"An arrow leads over {FARTHEST} frames away from the picture of {width}x{height} pixels.")
    return placed


def typed(arrow: Arrow) -> str:
    """As `parse_arrows` reads it."""

    def written(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, str):
            return f'"{value}"' if " " in value else value
        return ",".join(f"{number:g}" for number in np.ravel(value))

    given = {key: getattr(arrow, name) for key, name in KEYS.items() if key != "color"}
    given = {key: value if key in ("with", "without") else [value] for key, value in given.items()}
    keys = [f"{key}={written(value)}" for key, values in given.items() for value in values if value is not None]
    return " ".join([f"{arrow.motion}:" * bool(arrow.motion) + written(arrow.points), *keys])


def parse_arrows(text: str) -> list[Arrow]:
    """One or more arrows, however their numbers are bracketed and separated."""
    arrows: list[dict[str, Any]] = []
    motion = None
    try:
        for token in TOKEN.finditer(text.replace("\u2212", "-")):
            if token["numbers"]:
                for run in _runs(token["numbers"], 2 if motion in ON_THE_SPOT else 4):
                    points = _points(run * 2 if motion in ON_THE_SPOT and len(run) == 2 else run)
                    arrows.append({"points": points, "motion": motion})
                    motion = None
            elif token["stray"] or (token.lastgroup and motion) or ((token["key"] or token["file"]) and not arrows):
                raise ValueError(f"{token[0].strip()!r} is out of place")
            elif token["motion"]:
                motion = token["motion"].lower()
            elif token.lastgroup:
                _set(arrows[-1], (token["key"] or token["file"]).lower(), token["value"] or token["mask"].strip("\"'"))
        if motion or not arrows:
            raise ValueError(f"{motion!r} is out of place" if motion else "it has no points")
        return [Arrow(**arrow) for arrow in arrows]
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise InputError(
            f"The arrow {text!r} cannot be read: {cause}. Give {FORM} in pixels, such as 400,265,150,265."
        ) from None


def _runs(text: str, shortest: int) -> list[list[float]]:
    """Semicolons, or else spaces, part one arrow from the next, if every part is a whole arrow."""
    text = LIKE_A_COMMA.sub(",", re.sub(r"[()\[\]]", " ", text))
    for gap in (r"[;\n]", r"[;\s]"):
        runs = [run for part in re.split(gap, text) if (run := _numbers(part))]
        if len(runs) > 1 and len(runs[0]) >= shortest and all(len(run) >= 4 for run in runs[1:]):
            return runs
    return [_numbers(text)]


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(NUMBER, text, re.IGNORECASE)]


def _points(numbers: list[float]) -> list[tuple[float, float]]:
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError(f"it needs an X and a Y for two points or more, and has {len(numbers)} numbers")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _set(arrow: dict[str, Any], key: str, value: str) -> None:
    if key not in KEYS:
        raise ValueError(f"{key}= is not a key. There are: {', '.join(KEYS)}")
    name = KEYS[key]
    numbers = _numbers(value)
    if name in ("include", "exclude"):
        if not numbers or len(numbers) % 2:
            raise ValueError(f"{key}= needs X,Y")
        arrow.setdefault(name, []).extend(zip(numbers[::2], numbers[1::2], strict=True))
    elif name in arrow:
        raise ValueError(f"{key}= is given twice")
    else:
        numbers *= 2 if key == "size" and len(numbers) == 1 else 1
        single = numbers[0] if key in ("scale", "turn", "count", "mass") and len(numbers) == 1 else value.lower()
        listed = key in ("box", "at", "pivot", "goal", "size") or (name == "colour" and numbers)
        arrow[name] = value if key in ("mask", "image") else numbers if listed else single
