"""Writes the tables of docs/arrows.md from the registry of motions and the arrow syntax.

python examples/arrow_reference.py
"""

# pyright: reportMissingImports=false

import re
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from phyrpr.tools.errors import InputError
from phyrpr.tools.motion.laws.law import Parameter
from phyrpr.tools.motion.laws.primitives import check_values
from phyrpr.tools.spec.arguments import COLOURS, Like
from phyrpr.tools.spec.arrows import KEYS, parse_arrows
from phyrpr.tools.spec.motions import ANCHORED, MOTIONS
from phyrpr.tools.spec.requests import MotionRequest, motion_of

PAGE = Path(__file__).parents[1] / "docs/arrows.md"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

LIKES = [like for part in get_args(Like) for like in get_args(part) or [part]]
KEY_HELP = {
    "with": ("X,Y", "Also move the object at this point. Repeatable"),
    "without": ("X,Y", "Leave the part at this point where it is. Repeatable"),
    "hit": ("yes, no", "Collide with everything on the path, or with nothing"),
    "mask": ("FILE", "Move exactly what this mask or cut-out marks"),
    "box": ("L,T,R,B", "Move the object in this box; or the region that added particles cross"),
    "at": (
        "T,T[,T...]",
        "The time at each point, in seconds: a delay, a change of speed or a pause. With one point, START,END",
    ),
    "scale": ("F", "The size at the head, as a factor"),
    "turn": ("DEG, path", "The rotation at the head, clockwise; or keep facing along the path"),
    "pivot": ("X,Y", "Where the object is attached"),
    "goal": ("X,Y", "Where the object that is hit should stop. The head then only picks that object"),
    "image": ("FILE", "Add this cut-out, centred on the tail"),
    "like": (", ".join(LIKES), "Add a plain object, a stream to `pour`, or `particles`"),
    "size": ("W[,H]", "The size of an added cut-out, ball or box, in pixels"),
    "colour": (f"R,G,B, or {', '.join(COLOURS)}", "Of what is added, poured or tinted. Or `color=`"),
    "count": ("N", "The number of shards or particles"),
    "mass": ("F", "With a plain arrow or `topple`: its mass in collisions, where the scene's median object has 1"),
}
ARROW_HELP = {
    "linear": "Eases to the head and stops",
    "drifting": "Starts from rest, and reaches the head as the clip ends",
    "ballistic": "Lands at the head",
    "bounce": "Comes to rest at the head",
    "roll": "Slows to rest at the head",
    "pendulum": "A hanging bob is pushed, and turns back at the head; one that is held out makes the drawn swing",
    "spring": "Is released at the tail, and settles at the head. Drawn there and back, it is poked",
    "orbit": "Makes half a circle, over the top",
    "path": "Eases through the points",
    "hold": "One point. Other objects rebound from it",
    "hinge": "The tail's point rotates to the head",
    "spin": "How far the tail's point goes in a second",
    "sway": "Is pushed to the head, and released",
    "flutter": "The wind. Half the frame's height is a strong one",
    "flow": "How far it streams in two seconds. It may curve",
    "topple": "The side to which it falls. It waits for another arrow's object that would hit it",
    "shatter": "With one point, it breaks where it is: at `at=`'s END, or else when it is hit, or else after a moment",
    "cut": "The line of the cut. It waits for another arrow's object that would hit it",
    "particles": "Their direction. With one point, their natural one",
    "pour": "Into the container there, or as a puddle",
    "splash": "Lands at the head",
    "bend": "`pivot=` or a `hold:` says where it is clamped",
    "dent": "The tail is on its edge",
    "melt": "One point will do",
    "inflate": "One point will do",
    "deflate": "One point will do",
    "tint": "With `colour=`: one point, or the stroke",
    "ride": "One point",
}
TRIED = ("hit=yes", "at=1,2", "scale=2", "turn=30", "pivot=0.1,0.1", "goal=0.9,0.9", "count=9", "colour=red", "mass=9")
"""The keys that say how an object moves. The others select or add it, and go with any motion."""
REFUSED_LATER = {
    "spin": {"hit"},
    "sway": {"hit"},
    "flutter": {"hit"},
    "flow": {"hit", "pivot"},
}
"""By inference or planning, which need a photo."""


def takes(name: str, key: str) -> bool:
    """Whether the product accepts this key on an arrow that names this motion."""
    for points in ("0.2,0.2,0.8,0.8", "0.2,0.2"):
        try:
            (arrow,) = parse_arrows(f"{name}:{points} {key}")
            motion = motion_of(MotionRequest(object="object", arrow=1), arrow, (0.2, 0.2), 1)
            check_values(name, parameters_of(name), getattr(motion, "parameters", {}))
        except InputError:
            continue
        return True
    return False


def parameters_of(name: str) -> dict[str, Parameter]:
    return ANCHORED.get(name, {}) | MOTIONS[name].parameters


def keys() -> str:
    rows = [[f"`{key}=`", KEY_HELP[key][0], KEY_HELP[key][1]] for key in sorted(KEYS.keys() - {"color"})]
    return table(["Key", "Value", "Meaning"], rows)


def motions() -> str:
    rows = []
    for name, kind in MOTIONS.items():
        label = f"`{name}`" + " \u2020" * kind.needs_gravity
        summary = kind.summary.split(". ")[0].rstrip(".")
        accepted = [key.partition("=")[0] for key in TRIED if takes(name, key)]
        accepted = [key for key in accepted if key not in REFUSED_LATER.get(name, ())]
        rows.append([label, summary, ARROW_HELP[name], ", ".join(accepted)])
    return table(["Motion", "What it is", "With an arrow", "Keys"], rows)


def parameters() -> str:
    sharing: dict[str, list[str]] = {}
    for name in MOTIONS:
        if listed := ". ".join(f"`{key}`: {one.meaning}" for key, one in parameters_of(name).items()):
            sharing.setdefault(listed, []).append(f"`{name}`")
    return table(["Motion", "Parameters"], [[", ".join(names), listed] for listed, names in sharing.items()])


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    header, *lines = (f"| {' | '.join(row)} |\n" for row in (headings, *rows))
    return header + "|---" * len(headings) + "|\n" + "".join(lines)


def updated(page: str) -> str:
    tables = {"keys": keys, "motions": motions, "parameters": parameters}
    return GENERATED.sub(lambda block: block[1] + tables[block[2]]() + block[3], page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
