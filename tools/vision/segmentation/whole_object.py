"""From a box or a click to the whole object.

SAM's best guess at a point is often a part, such as the number on a ball, and its largest is often a group, such as
the rack. What tells them apart is a second point: a plain spot of the ball gives the whole ball, while no spot of
the rack gives the rack.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ...errors import InputError
from ..images import Box
from ..masks import (
    Point,
    area,
    box_of,
    contours_of,
    deepest,
    disc,
    grown,
    holds,
    hull_of,
    inside,
    main_piece,
    overlap,
    share_in,
)
from ..shapes import likeness, shape_of
from .edges import CLEAR, SAME_COLOUR, outline_in, sharpest_in, steepness
from .sam import Encoded, Guess

REACH = 0.025
"""How far outside an object a click still counts, as a share of the picture's shorter side."""
SURE = 0.5
"""The score from which SAM's guess is believed."""
ON_THE_FRAME = 0.33
"""Background has more than this share of its outline on the picture's edge."""
LARGE = 0.12
"""The share of the picture from which a region with things on it is a surface, such as a table's cloth."""
FIRM = 0.9
"""The firmness of a real outline. SAM draws a whole firmly even when it scores it low."""
TWIN = 0.85
"""The likeness from which two neighbours are a group, not the parts of one thing."""
GROWTH = 1.08
SECOND_LOOKS = 3


def object_in(
    encoded: Encoded, box: Box, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
) -> np.ndarray | None:
    """The mask of the object in a tight box, or None if only background is there."""
    mask = tidied(encoded.picture, encoded.in_box(box, around(encoded, box)))
    return _corrected(encoded, mask, include, exclude)


def object_at(
    encoded: Encoded, point: Point, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
) -> np.ndarray | None:
    """The mask of the object at or just beside `point`, or None if only background is there.

    `include` and `exclude` correct it: points on what it should also hold, and on what it should not.
    """
    guesses = encoded.at_point(point)
    mask = whole_from(encoded, point, guesses)
    if mask is None and (mask := _beside(encoded, point, surest(guesses).mask)) is not None:
        point = deepest(mask)[0]
    return _corrected(encoded, mask, [point, *include], exclude) if include or exclude else mask


def object_named(
    encoded: Encoded, text: str, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
) -> np.ndarray | None:
    """The one object that `text` names. Among several, it is the one under a point of `include`."""
    named = encoded.by_name(text)
    meant = [mask for mask in named if any(holds(mask, point) for point in include)][:1] or named
    if len(meant) > 1:
        places = ", ".join(f"({shape.x * 1000:.0f}, {shape.y * 1000:.0f})" for shape in map(shape_of, meant[:12]))
        raise InputError(f"{text!r} fits {len(meant)} things, at {places}. Give the x and y of the one you mean.")
    return _corrected(encoded, meant[0], include, exclude) if meant else None


def whole_from(encoded: Encoded, point: Point, guesses: list[Guess]) -> np.ndarray | None:
    """The whole object that SAM's `guesses` at `point` are about, or None if they are about background."""
    chosen = surest(guesses)
    best = main_piece(chosen.mask, point)
    # Scattered patches of one stuff are background too, such as the gaps in a fence.
    if _is_background(chosen.mask) or area(best & chosen.mask) <= area(chosen.mask) / 2 or _is_surface(chosen.mask):
        return None
    sureness, asked = chosen.score, np.zeros_like(best)
    leads, believed = guesses, _believed(guesses)
    for looks_left in range(SECOND_LOOKS, -1, -1):
        for guess in believed:
            piece = _larger(guess, best, point)
            if piece is not None and _is_one_thing(guess, piece, best, at_part=guess in guesses):
                best, sureness = piece, max(sureness, guess.score)
        larger = [(guess, piece) for guess in leads if (piece := _larger(guess, best, point)) is not None]
        larger = [(guess, piece) for guess, piece in larger if deepest(piece & ~best & ~asked)[1] > 1.5]
        larger = [(guess, piece) for guess, piece in larger if guess.firmness > FIRM or area(piece) > 1.25 * area(best)]
        if not (larger and looks_left):
            break
        guess, piece = max(larger, key=lambda pair: (pair[0].firmness > FIRM, pair[0].firmness > 0.6, -area(pair[1])))
        spot, depth = deepest(piece & ~best & ~asked)
        seen = encoded.at_point(spot, around(encoded, box_of(piece)))
        there = main_piece(surest(seen).mask, spot)
        asked |= disc(best.shape, spot, depth) | there
        if surest(seen).score > 0.9 and share_in(best, there) < 0.1 and likeness(best, there) > TWIN:
            break
        believed = _believed(seen) + ([guess] if guess.firmness > FIRM else [])
        leads = [lead for lead in [*leads, *seen] if lead.firmness > 0.6]
    if sureness < SURE / 2:
        return None
    best = _enclosing(encoded, best, guesses, point)
    mask = tidied(encoded.picture, _boxed(encoded, best))
    if not mask.any() or overlap(main_piece(mask), best) < 0.6:
        mask = best
    if sureness > 0.9 or (outline := outline_in(encoded.picture, mask)).is_clear(share=1.2 - sureness):
        return mask
    # A thumbnail that has been enlarged has no sharp edge anywhere.
    return mask if outline.is_clear(sharpest_in(encoded.picture), share=1.2 - sureness) else None


def _boxed(encoded: Encoded, mask: np.ndarray) -> Guess:
    """SAM's outline from the mask's box. One that wavers may be cut short by that box, and gets a roomier one."""
    guess = encoded.in_box(box := box_of(mask), around(encoded, box))
    if guess.firmness > FIRM and share_in(mask, guess.mask) > 0.9:
        return guess
    room = 0.12 * math.sqrt(area(mask))
    wider = encoded.in_box((box[0] - room, box[1] - room, box[2] + room, box[3] + room))
    sure = wider.firmness > FIRM and wider.score > max(0.93, guess.score - 0.02)
    return wider if sure and share_in(mask, wider.mask) > 0.9 and area(wider.mask) < 1.6 * area(mask) else guess


def _enclosing(encoded: Encoded, part: np.ndarray, guesses: list[Guess], point: Point) -> np.ndarray:
    """A small whole that lies all around the part, as a stone around its handle, if SAM is sure of it from its box."""
    for guess in guesses:
        piece = _larger(guess, part, point) if guess.firmness > 0.6 else None
        if piece is not None and area(piece) < LARGE / 2 * piece.size and share_in(grown(part, 4), piece) > 0.99:
            boxed = _boxed(encoded, piece)
            if boxed.score > 0.95 and boxed.firmness > FIRM and overlap(boxed.mask, piece) > 0.75:
                return main_piece(boxed.mask)
    return part


def tidied(picture: np.ndarray, guess: Guess) -> np.ndarray:
    """The guess's mask without specks, and with holes only where the background shows, as in a handle."""
    pieces = contours_of(mask := guess.mask)
    solid = inside([p for p in pieces if cv2.contourArea(p) >= 0.15 * cv2.contourArea(pieces[0])], mask.shape)
    holes = [hole for hole in contours_of(solid & ~mask) if cv2.contourArea(hole) > max(20, 0.004 * area(solid))]
    behind = picture[grown(solid, 8) & ~grown(solid, 3)] if holes and guess.firmness > FIRM else []
    for hole in (inside([hole], mask.shape) & ~mask for hole in holes if len(behind)):
        if np.mean(abs(behind - np.median(picture[hole], axis=0)).max(1) < 1.5 * SAME_COLOUR) > 0.2:
            solid &= ~hole
    return solid


def surest(guesses: list[Guess]) -> Guess:
    return max(guesses, key=lambda guess: guess.score)


def around(encoded: Encoded, box: Box) -> Box:
    """As much of the picture as SAM needs to see to outline what is in `box`."""
    margin = max(0.8 * math.sqrt(abs((box[2] - box[0]) * (box[3] - box[1]))), 0.05 * max(encoded.picture.shape))
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def _is_background(mask: np.ndarray) -> bool:
    """Walls, floors and sky run out of the picture."""
    top, bottom, left, right = (area(edge.max(0)) for edge in (mask[:3], mask[-3:], mask.T[:3], mask.T[-3:]))
    outline = sum(cv2.arcLength(cv2.convexHull(piece), True) for piece in contours_of(mask)[:1])
    # Half of a small thing may lie beyond one edge.
    cut_once = sum(map(bool, (top, bottom, left, right))) == 1 and area(mask) < LARGE / 2 * mask.size
    return bool(left and right) or top + bottom + left + right > (0.42 if cut_once else ON_THE_FRAME) * outline


def _larger(guess: Guess, mask: np.ndarray, point: Point) -> np.ndarray | None:
    """The guess as one piece, if it could be a whole of which `mask` is a part."""
    piece = main_piece(guess.mask, point)
    if area(piece) < GROWTH * area(mask) or share_in(mask, piece) < 0.85:
        return None
    return None if _is_background(piece) else piece


def _believed(guesses: list[Guess]) -> list[Guess]:
    return [guess for guess in guesses if guess.score > max(SURE, surest(guesses).score - 0.2)]


def _is_one_thing(guess: Guess, whole: np.ndarray, part: np.ndarray, at_part: bool) -> bool:
    """False for a surface on which the part merely lies. `at_part` says that the guess came from a point on it."""
    if area(whole) < 8 * area(part) and (guess.score > 0.1 or area(whole) < LARGE * whole.size):
        return True
    if area(whole) < LARGE * whole.size:
        return guess.firmness > FIRM or share_in(part, guess.mask) > 0.85
    credible = guess.score > 0.1 and (at_part or area(whole) < 0.4 * whole.size)
    return credible and guess.firmness > FIRM and not _is_surface(guess.mask)


def _is_surface(mask: np.ndarray) -> bool:
    if area(mask) < LARGE * mask.size:
        return False
    holes = [hole for hole in contours_of(main_piece(mask) & ~mask) if cv2.contourArea(hole) > 5e-5 * mask.size]
    return len(holes) >= 2 and area(mask) > 0.6 * area(hull_of(mask))


def _beside(encoded: Encoded, point: Point, ground: np.ndarray) -> np.ndarray | None:
    """The object next to a point that lies on `ground`: in a gap of that ground, or across the nearest edge."""
    reach = REACH * min(ground.shape)
    near = disc(ground.shape, point, reach)
    left, top, right, bottom = box_of(near)
    rows, columns = np.mgrid[top:bottom, left:right] + 0.5
    away = np.hypot(columns - point[0], rows - point[1])
    edges = steepness(encoded.picture[top:bottom, left:right]) * (away > 1.5) * near[top:bottom, left:right]
    if edges.max() < CLEAR / 2:
        return None
    edge = np.unravel_index((edges * (1 - 0.6 * away / reach)).argmax(), edges.shape)
    onward = 1 + 0.4 * reach / away[edge]
    across = point[0] + (columns[edge] - point[0]) * onward, point[1] + (rows[edge] - point[1]) * onward
    gaps = disc(ground.shape, point, 2 * reach) & ~ground
    in_gap, depth = deepest(main_piece(gaps, point) & gaps)
    for spot in [in_gap, across] if depth > 1.5 else [across]:
        if (mask := whole_from(encoded, spot, encoded.at_point(spot))) is not None and (mask & near).any():
            return mask
    return None


def _corrected(
    encoded: Encoded, mask: np.ndarray | None, include: Sequence[Point], exclude: Sequence[Point]
) -> np.ndarray | None:
    """Add what lies at each point of `include`, and take away what lies at each of `exclude`."""
    mask = np.zeros(encoded.picture.shape[:2], bool) if mask is None else mask
    for points, opposed, adding in [(include, exclude, True), (exclude, include, False)]:
        for point in points:
            if holds(mask, point) != adding:
                whole = whole_from(encoded, point, encoded.at_point(point)) if adding else None
                if whole is not None and holds(whole, point) and not any(holds(whole, other) for other in opposed):
                    mask = mask | whole
                    continue
                part = _part_at(encoded, point, opposed, around(encoded, box_of(mask)) if not adding else None)
                mask = mask & ~part if not adding else mask if _is_background(part) else mask | part
    return mask if mask.any() else None


def _part_at(encoded: Encoded, point: Point, without: Sequence[Point], within: Box | None) -> np.ndarray:
    for guess in sorted(encoded.at_point(point, within), key=lambda guess: -guess.score):
        piece = main_piece(guess.mask, point) & guess.mask
        if holds(piece, point) and not any(holds(piece, other) for other in without):
            return piece
    return disc(encoded.picture.shape, point, 2)
