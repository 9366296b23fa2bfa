"""Whether each object that moves gets where it should, whole and in sight, and leaves nothing of itself behind."""

import cv2
import numpy as np

from ...motion import Solution
from ...motion.physics.containers import entered_by
from ...vision.images import size_of
from ...vision.masks import area, disc, grown, share_in
from ...workspace.arguments import on_grid
from ...workspace.arrows import Arrow
from ...workspace.verdict import Check
from ..plan.arrows import TOLERANCE, struck_by, taken_over
from .stills import Figure, Stills

FEWEST_PIXELS = 24
"""Of a still. Less cannot be told from compression."""
WHOLE = 0.65
"""The share of an object that must be drawn. Blur and a squash take some."""
SEEN_FOR = 1 / 3
"""The share of the clip for which what physics takes out of the frame must first be seen."""
LONG_ENOUGH = 2
"""Seconds. A fall takes no longer in a long clip."""
GHOST = 0.7
"""The correlation of fine detail from which a place still shows what it showed."""
NO_STRIKE = "Fit its arrow with hit: false, which only carries it to the head."


def arrival(stills: Stills, figure: Figure, arrow: Arrow, solution: Solution) -> Check | None:
    """`arrives` for a thing that is carried to its arrow's head, `strikes` for a blow, and `falls` for a fall."""
    name, last = figure.layer.name, len(stills.times) - 1
    contained = entered_by(solution.plan, figure.layer, solution.tracks[name])
    if contained or struck_by(figure.layer, solution) or taken_over(figure.layer, solution) is not None:
        return _consequence(stills, figure, solution)
    head = np.multiply(arrow.points[-1], size_of(figure.mask))
    there = disc(figure.mask.shape, tuple(head), 2 * TOLERANCE * len(figure.mask))
    if not all(0 <= n <= 1 for n in arrow.points[-1]) or figure.layer.behind or solution.plan.camera:
        return None
    if len(set(arrow.points)) > 1 and not stills.stirred.any():
        planned = any(area(place ^ figure.mask) >= FEWEST_PIXELS for place in figure.places)
        detail = f"{name} is never seen to move."
        return (
            stills.fault("arrives", last, detail, "Fit it again with its arrow.", figure.mask, name)
            if planned
            else None
        )
    if (stills.occupied[last] & there).any() or share_in(figure.places[last], stills.occupied[last]) > WHOLE:
        return Check(name="arrives", status="passed", object=name)
    detail = f"{name} is not drawn at its arrow's head, {on_grid(*arrow.points[-1])}, at the end."
    return stills.fault("arrives", last, detail, "Fit it again with its arrow.", there, name)


def wholeness(stills: Stills, figure: Figure, arrow: Arrow | None) -> Check | None:
    name, last = figure.layer.name, len(stills.times) - 1
    shown = [n for n, place in enumerate(figure.places) if figure.opaque[n] and area(place) >= FEWEST_PIXELS]
    if not shown:
        return None
    # What passes behind something is meant to be hidden, but not all the way.
    pick = max if figure.layer.behind else min
    drawn, still = pick((share_in(figure.places[n], grown(stills.occupied[n], 1)), n) for n in shown)
    if drawn < WHOLE and not (figure.layer.behind and drawn):
        detail = f"Only {drawn:.0%} of {name} is drawn at {stills.times[still]:.2f} s."
        return stills.fault("whole", still, detail, "Segment it again, then fit it.", figure.places[still], name)
    sent_out = arrow is None or figure.layer.free_from == np.inf or np.abs(np.subtract(arrow.points, 0.5)).max() > 0.5
    gone = max(n for n, share in enumerate(figure.in_frame) if share > 0.25 or n == 0)
    if not sent_out and gone < last and stills.times[gone + 1] <= min(SEEN_FOR * stills.times[last], LONG_ENOUGH):
        detail = f"{name} has left the frame by {stills.times[gone + 1]:.1f} s, though its arrow stays inside."
        return stills.fault("whole", gone + 1, detail, f"Lower its pace. {NO_STRIKE}", figure.mask, name)
    return Check(name="whole", status="passed", object=name)


def trace(stills: Stills, figure: Figure, photo: np.ndarray) -> Check | None:
    """Whether the place that it has left still shows it."""
    inner = ~grown(~figure.mask, 1)
    left = [inner & ~grown(occupied, 2) for occupied in stills.occupied]
    still = max(range(len(left)), key=lambda n: (area(left[n]), n))
    if area(place := left[still]) < max(FEWEST_PIXELS, area(inner) / 4):
        return None
    before, after = (_detail(picture)[place] for picture in (photo, stills.pictures[still]))
    kept = float((before * after).sum() / max(np.linalg.norm(before) * np.linalg.norm(after), 1e-6))
    if kept < GHOST or share_in(place, stills.changed[still]) > 0.5:
        return Check(name="trace", status="passed", object=figure.layer.name)
    detail = f"{figure.layer.name} still shows where it started, at {stills.times[still]:.2f} s."
    advice = "The background must not hold it. Correct its mask, or the picture given with --background."
    return stills.fault("trace", still, detail, advice, place, figure.layer.name)


def _consequence(stills: Stills, figure: Figure, solution: Solution) -> Check:
    name, last = figure.layer.name, len(stills.times) - 1
    struck = struck_by(figure.layer, solution)
    # Its own going must show, and if it hits things that can give way, theirs too.
    own = grown(np.any(figure.places, axis=0), 1)
    if any(solution.plan.layer(other).loose for other in struck):
        others = np.any([stills.occupied[0] & ~occupied for occupied in stills.occupied], axis=0) & ~figure.mask
        if area(others | (stills.stirred & ~own)) < 0.03 * area(figure.mask):
            detail = f"{name} stops short of its arrow's head against {min(struck)}, which hardly moves."
            return stills.fault("strikes", last, detail, f"Raise its pace. {NO_STRIKE}", figure.places[last], name)
    kind = "strikes" if struck else "falls"
    if not stills.stirred.any():
        return stills.fault(kind, last, f"{name} is never seen to move.", NO_STRIKE, figure.mask, name)
    return Check(name=kind, status="passed", object=name)


def _detail(picture: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 1.5)
