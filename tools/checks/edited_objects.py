"""Whether each object is in an edit once, looks like itself, and stands where the storyboard puts it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..spec.arguments import on_grid
from ..vision.colour import SAME, Comparison, Palette, Sighting, distances, palette_of
from ..vision.images import size_of
from ..vision.masks import Point, dilate, disc, radius_of
from ..workspace.verdict import Check
from .findings import where, with_passes

LEEWAY = 0.15
"""How far an object may be from its place, as a share of the frame's mean side. Storyboards are rough."""
SMALLEST = 16
"""The fewest pixels that an object can be known by."""
PLAINLY = 0.72
"""A second copy must be this whole and this alike."""


@dataclass(frozen=True)
class Intent:
    """What the storyboard asks of an object. Points are fractions of the frame."""

    place: Point | None = None
    start: Point | None = None
    """Where it has the object in the first state, which the first keyframe may not bear out."""
    may_leave: bool = False


@dataclass(frozen=True)
class Search:
    """One object, looked for in an edit. Positions are pixels of the comparison."""

    name: str
    mask: np.ndarray
    intent: Intent
    palette: Palette
    before: list[Sighting]
    after: list[Sighting]

    @property
    def radius(self) -> float:
        return radius_of(self.mask)

    @property
    def leeway(self) -> float:
        return LEEWAY * np.sqrt(self.mask.size) + self.radius / 2

    @property
    def places(self) -> list[np.ndarray]:
        """Where it may rightly be: at the storyboard's point, or as far from its start as the storyboard moves it."""
        position = self.intent.place
        start = self.intent.start
        size = size_of(self.mask)
        if position is None:
            return []
        shifted = [_centre(self.mask) + np.subtract(position, start) * size] if start else []
        return [np.multiply(position, size), *shifted]

    @property
    def must_show(self) -> bool:
        size = np.array(size_of(self.mask))
        return not self.intent.may_leave and all(((p > 0) & (p < size)).all() for p in self.places)

    @property
    def stays(self) -> bool:
        return not self.places or self.miss(self.mask) <= self.leeway

    def miss(self, patch: np.ndarray) -> float:
        """How far a patch is from the object's place. In a patch of several, the object may be anywhere."""
        points = np.argwhere(patch)[:, ::-1] if patch.sum() > 1.35 * self.mask.sum() else _centre(patch)[None]
        return min(float(np.linalg.norm(points - position, axis=1).min()) for position in self.places)


def search(comparison: Comparison, name: str, intent: Intent) -> Search | None:
    """None if the object cannot be found by its colours even where it is known to be."""
    mask = comparison.masks[name]
    if mask.sum() < SMALLEST:
        return None
    palette = palette_of(comparison.colours[0][mask])
    before, after = comparison.sightings(palette, int(mask.sum()))
    if not any((sighting.mask & mask).sum() > 0.6 * mask.sum() for sighting in before):
        return None
    return Search(name, mask, intent, palette, before, after)


def check_objects(comparison: Comparison, searches: dict[str, Search | None], newcomers: int = 0) -> list[Check]:
    """`newcomers` is the number of the storyboard's objects that have no mask, and so may appear."""
    known = [one for one in searches.values() if one]
    found = [_unchecked(name, "is too small, or too like its surroundings") for name in searches if not searches[name]]
    # If nothing was to move and nothing did, the edit can only have been about a change of look.
    in_place = all(one.stays for one in known) and all(
        _occupied(comparison, one.mask) for one in known if comparison.changed[one.mask].mean() > 0.1
    )
    counted: set[str] = set()
    for one in known:
        twins = [other for other in known if _alike(comparison, one, other)]
        faults = [] if one.name in counted else list(_miscounted(comparison, one, twins, newcomers, in_place))
        counted |= {twin.name for twin in twins} if faults else set()
        found += faults or ([] if one.name in counted else _misplaced(comparison, one))
    made = ["objects"] * bool(known) + ["place"] * any(one.places and one.after for one in known)
    return with_passes(made, found)


def _alike(comparison: Comparison, one: Search, other: Search) -> bool:
    similar_size = 0.5 < one.mask.sum() / other.mask.sum() < 2
    return one is other or (similar_size and one.palette.likeness(comparison.colours[0][other.mask]) > PLAINLY)


def _miscounted(
    comparison: Comparison, one: Search, twins: list[Search], newcomers: int, in_place: bool
) -> Iterator[Check]:
    plain = [sighting for sighting in one.after if min(sighting.whole, sighting.likeness + 0.1) > PLAINLY]
    # A patch may have run on into scenery of similar colours, which makes it large but unlike.
    there_were = sum(
        max(1, round(s.size * min(1, s.likeness / PLAINLY))) for s in one.before if s.whole > PLAINLY - 0.15
    )
    if len(plain) > max(there_were, 1) + newcomers or _left_behind(comparison, one, twins):
        marks = {f"{one.name} {n}": sighting.mask for n, sighting in enumerate(plain, 1)} or {one.name: one.mask}
        yield Check(
            name="objects",
            object=one.name,
            detail=f"{one.name} is doubled: one more has appeared. It was at {where(one.mask)}; now its like is at "
            f"{' and '.join(map(where, marks.values()))}.",
            advice=f"Edit again, and say that {one.name} is taken away from its old place, which is left empty.",
            marks=marks,
        )
    needed = [twin for twin in twins if twin.must_show]
    if sum(sighting.room for sighting in one.after) >= len(needed) or in_place:
        return

    def unseen(twin: Search) -> float:
        own = twin.places or [_centre(twin.mask)]
        return min((math.dist(_centre(s.mask), own[0]) for s in one.after), default=twin is one)

    yield _absent(comparison, max(needed, key=unseen))


def _left_behind(comparison: Comparison, one: Search, twins: list[Search]) -> bool:
    """Whether it is at its new place and also, untouched, at its old one, which no look-alike was to take."""
    if one.stays or comparison.changed[one.mask].mean() > 0.1:
        return False
    arrived = any(one.miss(sighting.mask) <= one.leeway for sighting in one.after)
    successors = [twin for twin in twins if not twin.stays and twin.miss(one.mask) <= twin.leeway]
    return arrived and not successors


def _absent(comparison: Comparison, one: Search) -> Check:
    position = one.places[-1] if one.places else _centre(one.mask)
    near = disc(one.mask.shape, tuple(position), one.leeway)
    at = on_grid(*position / size_of(one.mask))
    if _camouflaged(comparison, one):
        return _unchecked(one.name, f"has the colours of what lies behind it at {at}")
    intruder = comparison.things[1] & comparison.changed & (near if one.places else True)
    meant = f"If it is meant to change or go out of sight, repeat the call with {one.name!r} in changes: that is free."
    if intruder.sum() > 0.5 * one.mask.sum():
        likeness = one.palette.likeness(comparison.colours[1][intruder])
        detail = f"{one.name} was swapped: what is at {where(intruder)} has {likeness:.0%} of its colours."
        advice = f"Edit again, and describe {one.name} as it looks. {meant}"
        marks = {f"not {one.name}": intruder}
    else:
        detail = f"{one.name} is missing: nothing like it is {'near ' + at if one.places else 'in the picture'}."
        advice = f"Edit again, and say that {one.name} stays whole and in view. {meant}"
        marks = {f"no {one.name}": disc(one.mask.shape, tuple(position), one.radius)}
    return Check(name="objects", object=one.name, detail=detail, advice=advice, marks=marks)


def _misplaced(comparison: Comparison, one: Search) -> list[Check]:
    if not (one.places and one.after and one.intent.place):
        return []
    nearest = min(one.after, key=lambda sighting: one.miss(sighting.mask))
    # One that is to leave the frame is misplaced only if it is still where it was: the others are its look-alikes.
    if one.miss(nearest.mask) <= one.leeway or not (one.must_show or (nearest.mask & one.mask).any()):
        return []
    if _camouflaged(comparison, one):
        return [_unchecked(one.name, "has the colours of what lies behind its place")]
    return [misplaced(one, nearest.mask, "Edit again, and name a visible object next to the place where it belongs.")]


def misplaced(one: Search, patch: np.ndarray, advice: str) -> Check:
    wanted = on_grid(*one.places[0] / size_of(patch))
    return Check(
        name="place",
        object=one.name,
        detail=f"{one.name} is at {where(patch)}, {one.miss(patch) / len(patch):.0%} of the frame's height from where "
        f"the storyboard puts it, {wanted}.",
        advice=advice,
        marks={one.name: patch, "wanted": disc(patch.shape, tuple(one.places[0]), one.radius)},
    )


def _camouflaged(comparison: Comparison, one: Search) -> bool:
    """Whether something has come to the object's place, where much of the object would not show."""
    if one.stays:
        return False
    spot = disc(one.mask.shape, tuple(one.places[-1]), 1.5 * one.radius)
    if (comparison.changed & spot).sum() < 0.1 * one.mask.sum():
        return False
    hidden = distances(one.palette.colours, np.median(comparison.bare[spot], axis=0)[None])[:, 0] < 1.5 * SAME
    arrived = comparison.colours[1][spot & comparison.changed]
    # Camouflage hides colours. It cannot add new ones.
    if (one.palette.labels(arrived) < 0).sum() > 0.3 * one.mask.sum():
        return False
    shows = one.palette.held_by(arrived)
    return float((one.palette.counts * hidden) @ one.palette.worth) > 0.45 and shows > 0.15


def _occupied(comparison: Comparison, mask: np.ndarray) -> bool:
    """Whether something other than the ground around it is at an object's first place."""
    around = comparison.colours[0][dilate(mask, round(radius_of(mask) / 2) + 4) & ~comparison.objects]
    strange = palette_of(around).labels(comparison.colours[1][mask]) < 0 if len(around) else True
    return (comparison.things[1][mask] & strange).mean() > 0.25


def _unchecked(name: str, reason: str) -> Check:
    return Check(name="objects", status="unchecked", object=name, detail=f"{name} {reason}, so it cannot be followed.")


def _centre(mask: np.ndarray) -> np.ndarray:
    return np.argwhere(mask).mean(axis=0)[::-1] + 0.5
