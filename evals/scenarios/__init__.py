"""The scenarios that methods are compared on: what is asked, the image that it starts from, and what must happen.

They are read from our TOML, PhyGenBench's JSON or Physics-IQ's CSV.
"""

import inspect
import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError

from ...agent.batch.sheets import read_sheet, read_text
from ...tools.errors import InputError, explain
from ...tools.motion.base import View
from ..scenes import COLOURS, FLOOR, Colour, DrawnScene, Kind, Prop, Thing, standing
from .rules import ROLES, RULES, Axis

ColourName = Literal["red", "blue", "yellow", "purple", "teal", "pink"]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]

WIDTH, HEIGHT = 832, 480
PAINTS = dict(zip(get_args(ColourName), COLOURS[:3] + COLOURS[4:7], strict=True))
OURS = [Path(__file__).with_name(f"{kind}.toml") for kind in ("texts", "photos", "arrows")]
PHYSICS_IQ_COLUMNS = ["scenario", "description", "category", "generated_video_name"]


class PlacedThing(BaseModel, extra="forbid"):
    kind: Kind
    x: float
    radius: float
    y: float | None = None
    on: float | None = None
    """Without `y`, the level that it stands on. Without either, the floor."""
    rotation: float = 0.0

    def painted(self, colour: Colour) -> Thing:
        x = self.x / WIDTH
        radius = self.radius / HEIGHT
        if self.y is None:
            return standing(self.kind, x, radius, colour, FLOOR if self.on is None else self.on / HEIGHT)
        return Thing(self.kind, x, self.y / HEIGHT, radius, colour, self.rotation)


class Scenario(BaseModel, extra="forbid"):
    name: FileName
    topic: str = ""
    prompt: str
    expect: str = ""
    """What must happen, in words. The judge is told; the methods are not."""
    view: View | None = None
    image: Path | None = None
    """A photo, in place of an image drawn from `backdrop`, `objects` and `props`."""
    backdrop: int = 0
    things: dict[ColourName, PlacedThing] = {}
    """Each has a colour of its own, by which it is followed."""
    props: list[Prop] = []
    arrows: list[str] = []
    checks: list[dict[str, Any]] = []
    """What must happen, as rules and their arguments."""
    submission: FileName | None = None
    """The name under which Physics-IQ takes the video."""

    @property
    def kind(self) -> Literal["text", "photo", "arrows"]:
        return "arrows" if self.arrows else "photo" if self.image or self.things or self.props else "text"

    @property
    def scene(self) -> DrawnScene:
        things = tuple(placed.painted(PAINTS[name]) for name, placed in self.things.items())
        return DrawnScene(things, self.view or "top", (WIDTH, HEIGHT), self.backdrop, tuple(self.props))


def load_scenarios(file: Path | None = None, images: Path | None = None, only: Sequence[str] = ()) -> list[Scenario]:
    """Ours, or those of `file`. `only` keeps some names, kinds or topics; `images` holds Physics-IQ's frames."""
    scenarios = [scenario for path in ([file] if file else OURS) for scenario in _read(path, images)]
    if not scenarios:
        raise InputError(f"{file} holds no scenarios.")
    labels = [{label.lower() for label in (one.name, one.kind, one.topic)} for one in scenarios]
    wanted = {label.lower() for label in only}
    if unknown := wanted.difference(*labels):
        raise InputError(f"No scenario has the name, kind or topic {min(unknown)!r}. See: phyrpr eval list")
    return [scenario for scenario, own in zip(scenarios, labels, strict=True) if not wanted or wanted & own]


def _read(path: Path, images: Path | None) -> list[Scenario]:
    try:
        match path.suffix.lower():
            case ".toml":
                return [_ours(path, name, fields) for name, fields in tomllib.loads(read_text(path)).items()]
            case ".json":
                return _phygenbench(path)
            case _:
                return _physics_iq(path, images)
    except KeyError as error:
        raise InputError(f"{path} is neither PhyGenBench's nor Physics-IQ's file: it lacks {error}.") from None
    except (ValueError, TypeError) as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise InputError(f"{path} cannot be read as scenarios: {reason}.") from None


def _ours(path: Path, name: str, fields: dict) -> Scenario:
    scenario = Scenario(name=name, **fields)
    scenario.image = scenario.image and path.parent / scenario.image
    for arguments in map(dict, scenario.checks):
        if (rule := RULES.get(arguments.pop("rule", ""))) is None:
            raise ValueError(f"each check of {name} needs a rule, one of {', '.join(RULES)}")
        inspect.signature(rule).bind(**arguments)
        named = {arguments[role] for role in ROLES if role in arguments}
        if unknown := named.difference(scenario.things):
            raise ValueError(f"{name} has no object called {min(unknown)}")
        if not named and len(scenario.things) < 2:
            raise ValueError(f"{rule.__name__} needs two objects, and {name} has fewer")
        if arguments.get("axis", "x") not in get_args(Axis):
            raise ValueError(f"the axis of {rule.__name__} in {name} must be x or y")
    return scenario


def _phygenbench(path: Path) -> list[Scenario]:
    return [
        Scenario(
            name=f"phygenbench-{number:03d}",
            prompt=entry["caption"],
            topic=entry["main_category"],
            expect=f"The video must show this law at work: {entry['physical_laws']}",
        )
        for number, entry in enumerate(json.loads(read_text(path)), 1)
    ]


def _physics_iq(path: Path, images: Path | None) -> list[Scenario]:
    """Each scene was filmed twice, and only the first take is submitted."""
    takes = [line.cells for line in read_sheet(path, PHYSICS_IQ_COLUMNS) if "take-2" not in line.cells["scenario"]]
    frames = {file.name.partition("_")[0]: file for file in images.iterdir()} if images else {}
    scenarios = []
    for cells in takes:
        number = cells["generated_video_name"].partition("_")[0]
        if images and number not in frames:
            raise InputError(f"{images} has no picture whose name begins {number}_. Give Physics-IQ's switch-frames.")
        scenario = Scenario(
            name=f"physics-iq-{number}",
            prompt=cells["description"],
            topic=cells["category"],
            image=frames.get(number),
            submission=cells["generated_video_name"],
        )
        scenarios.append(scenario)
    return scenarios
