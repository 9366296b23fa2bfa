"""From a click to the whole object, by SAM alone.

SAM's best guess at a point is often a part, such as the number on a ball, and its largest is often a group, such as
the rack. What tells them apart is a second point: a plain spot of the ball gives the whole ball, while no spot of
the rack gives the rack.
"""

import math

import numpy as np

from ..masks import (
    Point,
    area,
    box_of,
    contours_of,
    deepest,
    disc,
    grown,
    inside,
    main_piece,
    overlap,
    share_in,
)
from ..shapes import likeness
from .edges import outline_in, sharpest_in
from .outlines import FIRM, LARGE, around, is_background, is_surface, outlined, surest, tidied
from .sam import Encoded, Guess

SURE = 0.5
"""The score from which SAM's guess is believed."""
TWIN = 0.85
"""The likeness from which two neighbours are a group, not the parts of one thing."""
CONFIRMED = 0.88
"""The sureness from which an outline from a box overrules a smaller one from a click."""
GROWTH = 1.08
SECOND_LOOKS = 3


def whole_from(encoded: Encoded, point: Point, guesses: list[Guess]) -> np.ndarray | None:
    """The whole object that SAM's `guesses` at `point` are about, or None if they are about background."""
    chosen = surest(guesses)
    best = main_piece(chosen.mask, point)
    if is_background(chosen.mask) or is_surface(chosen.mask):
        return None
    sureness, asked, leads, believed = chosen.score, np.zeros_like(best), guesses, _believed(guesses)
    for looks_left in range(SECOND_LOOKS, -1, -1):
        for guess in believed:
            piece = _larger(guess, best, point)
            if piece is None or is_surface(guess.mask):
                continue
            if area(piece) < LARGE * piece.size or guess.score > SURE:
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
        believed = _believed(seen) + ([guess] if guess.firmness > FIRM else [])
        leads = [lead for lead in [*leads, *seen] if lead.firmness > 0.6]
    best = _confirmed(encoded, best, guesses, point)
    mask = tidied(encoded.picture, _boxed(encoded, best))
    if not mask.any() or overlap(main_piece(mask), best) < 0.6:
        mask = best
    if sureness > 0.9 or (outline := outline_in(encoded.picture, mask)).is_clear(share=1.2 - sureness):
        return mask
    # A thumbnail that has been enlarged has no sharp edge anywhere.
    return mask if outline.is_clear(sharpest_in(encoded.picture), share=1.2 - sureness) else None


def _boxed(encoded: Encoded, mask: np.ndarray) -> Guess:
    """SAM's outline from the mask's box. One that wavers may be cut short by that box, and gets a roomier one."""
    guess = outlined(encoded, box := box_of(mask))
    if guess.firmness > FIRM and share_in(mask, guess.mask) > 0.9:
        return guess
    room = 0.12 * math.sqrt(area(mask))
    wider = encoded.in_box((box[0] - room, box[1] - room, box[2] + room, box[3] + room))
    sure = wider.firmness > FIRM and wider.score > max(0.93, guess.score - 0.02)
    return wider if sure and share_in(mask, wider.mask) > 0.9 and area(wider.mask) < 1.6 * area(mask) else guess


def _confirmed(encoded: Encoded, part: np.ndarray, guesses: list[Guess], point: Point) -> np.ndarray:
    """A larger reading that the click left in doubt, if SAM is sure of it from a box.

    The boxes are those of its wavering guesses, and one with room above, for a load such as a basket's laundry.
    """
    left, top, right, bottom = box_of(part)
    margin = 0.1 * (right - left)
    wavering = [guess.mask for guess in guesses if guess.firmness > 0.5 and _larger(guess, part, point) is not None]
    boxed = [_boxed(encoded, mask) for mask in wavering if area(mask) < LARGE * mask.size]
    loaded = outlined(encoded, (left - margin, top - 0.7 * (bottom - top), right + margin, bottom))
    for guess in (guess for guess in [*boxed, loaded] if guess.sureness > CONFIRMED):
        whole = inside(contours_of(tidied(encoded.picture, guess)), part.shape)
        if share_in(part, whole) < 0.9 or area(whole) < 1.2 * area(part):
            continue
        encloses = guess is not loaded and share_in(grown(part, 4), whole) > 0.99
        if encloses or (area(whole) < 2.5 * area(part) and not _is_a_pair(whole, part)):
            return whole
    return part


def _larger(guess: Guess, mask: np.ndarray, point: Point) -> np.ndarray | None:
    """The guess as one piece, if it could be a whole of which `mask` is a part."""
    piece = main_piece(guess.mask, point)
    if area(piece) < GROWTH * area(mask) or share_in(mask, piece) < 0.85:
        return None
    return None if is_background(piece) or _is_a_pair(piece, mask) else piece


def _is_a_pair(whole: np.ndarray, part: np.ndarray) -> bool:
    rest = main_piece(whole & ~grown(part, 2))
    return share_in(part, rest) < 0.1 and likeness(part, rest, 1.2) > TWIN


def _believed(guesses: list[Guess]) -> list[Guess]:
    return [guess for guess in guesses if guess.score > max(SURE, surest(guesses).score - 0.2)]
