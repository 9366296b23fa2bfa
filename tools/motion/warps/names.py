"""The warps by name, for arrows and directors."""

from ...errors import InputError
from ..laws.primitives import PRIMITIVES

WARPS = {
    "hinge": "Turns about its pivot and stays: a door, a lid, a lever.",
    "spin": "Keeps turning about its pivot: a rotor, a wheel.",
    "sway": "Is pushed and let go, and bends on its base: a flower, a branch, a neck.",
    "flutter": "Is pinned along an edge, in a wind: cloth, a flag, hair.",
    "flow": "Streams within its region: smoke, steam, water, fire.",
}
MOTIONS = {name: primitive.summary for name, primitive in PRIMITIVES.items()} | WARPS
"""All that an arrow may name, each with its summary."""


def check_motion(name: str) -> None:
    if name not in MOTIONS:
        raise InputError(f"{name!r} is not a motion. Choose from: {', '.join(MOTIONS)}.")
