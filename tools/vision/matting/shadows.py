"""Finding cast shadows: ground near an object that is darker than ground of the same hue further off.

A shadow is given as darkness, the logarithm of the light that is lost.
"""

import cv2
import numpy as np

from ..images import size_of
from ..masks import distance_from, grown, pieces_of, radius_of, reached, smoothed, window_around

NEAR, FAR = 1.3, 3.5
"""How far from its object a soft shadow and a deep one are looked for, in the object's radii."""
CELLS = 15
"""Across either distance."""
BLACK = 10
"""Added before dividing by a colour, so that noise in the dark is not read as contrast."""
HUE = 0.1
"""The difference in log colour at which two grounds stop being the same."""
FAINT, DEEP = 0.012, 0.3
"""Less darkness than the first is the ground's own unevenness. Under more than the second, the ground is lost."""


def shadows_of(
    picture: np.ndarray, masks: list[np.ndarray], side: bool, empty: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The darkness, in each colour, of the objects' soft shadows; a mask of their deep ones; and one of dark things.

    `empty` is the scene without the objects, if an image model has drawn it.
    """
    things = np.any(masks, axis=0)
    radius = float(np.median([np.sqrt(radius_of(mask) * distance_from(~mask).max()) for mask in masks]))
    deep, others = _deep(picture, things, radius, side, empty)
    return _soft(picture, things | deep, distance_from(others) < radius / 4, radius, empty), deep, others


def shadow_below(picture: np.ndarray, mask: np.ndarray, things: np.ndarray) -> np.ndarray:
    """The darkness of a soft patch on the floor under an object in the air; zero if there is none."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    cell = max(width / 12, 1)
    grid = max(2, round(picture.shape[1] / cell)), max(2, round(picture.shape[0] / cell))
    colours, darkness = _log(picture, grid), np.zeros(grid[::-1], np.float32)
    free = cv2.resize(things.astype(np.float32), grid, interpolation=cv2.INTER_AREA) == 0
    # Its middle is where the floor is darkest beside the floor to the left and to the right.
    light = cv2.GaussianBlur(colours.mean(-1), (0, 0), sigmaX=4, sigmaY=0.8)
    wide = np.pad(light, ((0, 0), (20, 20)), "edge")
    before, after = wide[:, :-40] - light, wide[:, 40:] - light
    dip = (before + after) / 2 * (np.minimum(before, after) > 0)
    rows, columns = np.ogrid[: grid[1], : grid[0]]
    dip *= free & (rows > (top + 1.1 * height) / cell) & (abs(columns - (left + width / 2) / cell) < 14)
    row, column = np.unravel_index(dip.argmax(), dip.shape)
    across = (columns[0] - column) / 20
    flanks = [flank for flank in (abs(across + 1) < 0.25, abs(across - 1) < 0.25) if flank.any()]
    if 3 * FAINT < dip.max() < 2.5 * DEEP and flanks:
        first, last = (np.median(colours[:, flank], axis=1)[:, None] for flank in (flanks[0], flanks[-1]))
        lost = first + np.clip(across / 2 + 0.5, 0, 1)[:, None] * (last - first) - colours
        trust = _same_hue(lost) * free * (abs(last - first).max(-1) < DEEP)
        depth = cv2.GaussianBlur(lost.mean(-1) * trust, (0, 0), sigmaX=1.5, sigmaY=0.5)
        depth = (np.maximum(depth, 0) * np.clip(4 * (1 - abs(across)), 0, 1)).astype(np.float32)
        patch = reached(depth, (abs(rows - row) < 2) & (abs(columns - column) < 4))
        _, _, broad, tall = cv2.boundingRect((patch > patch.max() / 2).astype(np.uint8))
        # A shadow on a floor is flat and about as wide as its object. Anything else is a thing that lies there.
        if 8 <= broad <= 34 and 2 <= tall <= broad / 2.5:
            darkness = patch * (abs(rows - row) <= 1.5 * tall + 1)
    return cv2.resize(darkness, size_of(picture))


def _deep(
    picture: np.ndarray, things: np.ndarray, radius: float, side: bool, empty: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The deep shadows, and the dark patches nearby that are other things."""
    _, expected, gap = _ground(picture, things, radius, FAR, empty)
    size, deep, others = size_of(picture), np.zeros_like(things), np.zeros_like(things)
    # The darkest nearby guess, or else the dark side of every edge in the ground would count.
    expected = cv2.resize(cv2.erode(smoothed(expected, gap > 0, 0.3), np.ones((3, 3))), size)
    lost = expected - cv2.GaussianBlur(_log(picture, size), (0, 0), 1 + radius / 40)
    depth, gap = (lost * (light := np.exp(expected))).sum(-1) / light.sum(-1), cv2.resize(gap, size)
    clear = (gap < 1) & ~grown(things, 1) & (light.max(-1) > 5 * BLACK)
    touching, cores = grown(things, 2 + round(radius / 8)), clear & (depth > DEEP) & (_same_hue(lost) > 0.5)
    for piece in pieces_of(
        cv2.morphologyEx(cores.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0, radius**2 / 30
    ):
        if depth[piece].max() < 1.5 * DEEP:
            continue
        if _is_a_thing(picture, piece, typical := float(np.median(depth[piece])), things, radius, side):
            others |= _solid(grown(piece & (depth > 0.5 * typical), 2))
        elif touching[piece].any() and gap[piece].max() < 0.7 and piece.sum() < 3 * things.sum():
            deep |= piece
    # Its fringe is fainter, and may be tinted by light from the object.
    fringe = clear & (distance_from(deep) < radius) & (depth > DEEP / 3) & (lost.min(-1) > -DEEP / 3)
    own = distance_from(others) > np.maximum(distance_from(things), radius / 4)
    return reached(((fringe | deep) & own).astype(np.uint8), deep) > 0, others


def _solid(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, (1,), cv2.FILLED) > 0


def _soft(
    picture: np.ndarray, things: np.ndarray, others: np.ndarray, radius: float, empty: np.ndarray | None
) -> np.ndarray:
    colours, expected, gap = _ground(picture, things, radius, NEAR, empty)
    lost = (expected - colours) * (cv2.resize(others.astype(np.float32), size_of(gap)) == 0)[..., None]
    lost = smoothed(lost, (gap > 0) * _same_hue(lost) * (lost.mean(-1) > -DEEP / 2), 0.6)
    depth = np.maximum(lost.mean(-1) - FAINT, 0) * np.clip(4 * (1 - gap), 0, 1).astype(np.float32)
    # A soft shadow is broad. What is narrow is a mark on the ground.
    depth = reached(cv2.morphologyEx(depth, cv2.MORPH_OPEN, np.ones((5, 5))), gap == 0)
    tint = np.maximum(cv2.blur(lost, (5, 5)), 0)
    darkness = tint * (cv2.GaussianBlur(depth, (0, 0), 0.6) / np.maximum(tint.mean(-1), FAINT))[..., None]
    return cv2.resize(darkness, size_of(picture)) * np.minimum(distance_from(others) / 4, 1)[..., None]


def _ground(
    picture: np.ndarray, things: np.ndarray, radius: float, reach: float, empty: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On a coarse grid: the log colours, what they would be unshaded, and the distance from `things` in reaches."""
    size = size_of(picture)
    cell = max(radius * reach / CELLS, max(size) / 200, 1)
    grid = max(2, round(size[0] / cell)), max(2, round(size[1] / cell))
    colours = _log(picture, grid)
    covered = cv2.resize(grown(things, 1).astype(np.float32), grid, interpolation=cv2.INTER_AREA) > 0.05
    groups = list(pieces_of(covered)) or [covered]
    # A crowd darkens more ground than one of its members does.
    spans = [max(reach * np.sqrt(radius / cell * max(distance_from(~group).max(), 1)), 3) for group in groups]
    away = np.stack([distance_from(group) / span for group, span in zip(groups, spans, strict=True)])
    gap, owner = away.min(0), away.argmin(0)
    if empty is not None:
        return colours, np.where(gap[..., None] < 1, _log(empty, grid), colours), gap
    expected = colours.copy()
    for number, span in enumerate(spans):
        near, far = (owner == number) & (gap > 0) & (gap < 1), (gap >= 1) & (gap < 1.3) & (away[number] < 4)
        if near.any() and far.any():
            expected[near] += _darker_by(colours, near, far, span)
    return colours, expected, gap


def _log(picture: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    return np.log(cv2.resize(picture.astype(np.float32), grid, interpolation=cv2.INTER_AREA) + BLACK)


def _same_hue(lost: np.ndarray) -> np.ndarray:
    """From 0 to 1. The deeper a shadow, the more of its light comes from the sky or from the object, and tints it."""
    depth = lost.mean(-1)
    tint = np.linalg.norm(lost - depth[..., None], axis=-1)
    return np.exp(-((tint / (HUE + 0.5 * np.maximum(depth, 0))) ** 4))


def _darker_by(colours: np.ndarray, near: np.ndarray, far: np.ndarray, span: float) -> np.ndarray:
    """How much darker each cell of `near` is than the cells of `far` that are most like it in place and hue."""
    rows, columns = np.indices(near.shape, np.float32) / np.float32(span)
    hues = (colours - colours.mean(-1, keepdims=True)) / HUE
    some = slice(None, None, 1 + int(far.sum()) // 900)
    answers = []
    # Ground is even all round from above, and only along the horizon from the side. A shadow is dark either way.
    for across, down in [(0.9, 0.9), (2, 0.04)]:
        traits = np.dstack([columns / across, rows / down, hues])
        asked, known = traits[near], traits[far][some]
        likeness = asked @ known.T - 0.5 * (known**2).sum(1)
        weights = np.exp(np.maximum(likeness - likeness.max(1, keepdims=True), -30))
        answers.append(weights @ colours[far][some] / weights.sum(1, keepdims=True) - colours[near])
    return np.where((answers[0].sum(1) < answers[1].sum(1))[:, None], *answers)


def _is_a_thing(
    picture: np.ndarray, piece: np.ndarray, depth: float, things: np.ndarray, radius: float, side: bool
) -> bool:
    """Whether a dark patch is no shadow. In doubt it is a thing: better that a shadow stays than a thing goes."""
    near = window_around(piece, 12 + round(radius))
    piece, away = piece[near], distance_from(things[near])
    inside, outside = distance_from(~piece), distance_from(piece)
    inner, around = (inside > 2) & (away > radius / 2), (outside > 4) & (outside < 12) & (away > 4)
    if inner.sum() < max(0.1 * piece.sum(), 8) or not around.any():
        return False
    grey = np.log(cv2.cvtColor(picture[near], cv2.COLOR_RGB2GRAY) + np.float32(BLACK))
    pattern = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3)))
    grain = np.median(pattern[inner]) / (np.median(pattern[around]) + 1e-3)
    marked = np.percentile(pattern[inner], 95) > 3 * np.percentile(pattern[around], 75) + 0.15
    sharp = np.median(cv2.dilate(pattern, np.ones((5, 5)))[piece & (inside < 2) & (away > 4)]) > 0.5 * depth
    _, _, width, height = cv2.boundingRect(piece.astype(np.uint8))
    # A sharp shadow comes out from under its object, lies flat, and has the ground's own grain.
    under = np.count_nonzero((away < 5) & (away >= 4) & piece) > 0.7 * radius
    like_a_shadow = under and 0.6 < grain < 2.5 and not (side and height > 0.6 * width)
    return bool(marked or (sharp and not like_a_shadow))
