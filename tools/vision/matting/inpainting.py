"""Filling the holes that objects leave in a picture.

PatchMatch copies texture well, but breaks lines. So the lines that run into a hole, straight or in rings, are carried
across it first, with the plain ground between them, and PatchMatch fills what that cannot explain.
Both come out smooth, so the ground's grain is put back last.
"""

import cv2
import numpy as np

from ..images import as_bytes
from ..masks import distance_from, grown, pieces_of, radius_of, smoothed, window_around
from .grain import with_grain

RIM = 4
"""Pixels beyond a mask that still hold some of the object's colour, through blur, sharpening and compression."""
EDGE = 1.5
"""Levels per pixel at which a slope counts as a line."""
MISS = 12
"""The most pixels by which a line's two ends may miss each other."""
PATCHMATCH_AREA = 200 * 200
"""Larger windows are matched at a lower resolution, since the cost grows with the area."""


def filled(picture: np.ndarray, hole: np.ndarray, margin: int = RIM) -> np.ndarray:
    """`picture` with new pixels in `hole` and a margin around it, and only there."""
    picture, hole = picture.copy(), grown(hole, margin)
    whole = hole.copy()
    for piece in pieces_of(hole):
        near = window_around(piece, 16 + round(min(0.8 * radius_of(piece), 48)))
        if hole[near].all():
            continue
        guess, sure = _along_lines(picture[near], piece[near], hole[near])
        picture[near][piece[near]] = guess[piece[near]]
        hole[near] &= ~(piece[near] & sure)
        if (rest := piece[near] & ~sure).any():
            picture[near][rest] = _patch_matched(picture[near], hole[near])[rest]
        hole &= ~piece
    return with_grain(picture, whole)


def _patch_matched(picture: np.ndarray, hole: np.ndarray) -> np.ndarray:
    import patchmatch

    near, result = window_around(hole, 40), picture.copy()
    shrink = min(1, np.sqrt(PATCHMATCH_AREA / hole[near].size))
    small = cv2.resize(picture[near], None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    gap = cv2.resize(hole[near].astype(np.float32), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA) > 0
    patchmatch.set_random_seed(0)
    result[near] = cv2.resize(patchmatch.inpaint(small, gap, patch_size=3), hole[near].shape[::-1])
    return result


def _along_lines(picture: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hole filled along the lines around it, and where both ends of a line agree on that."""
    picture = np.where(hole[..., None], as_bytes(smoothed(picture, ~hole, 1)), picture)
    places = np.add.outer(1j * np.arange(hole.shape[0]), np.arange(hole.shape[1]))
    places -= (middle := places[piece].mean())
    direction, bend = _course(picture, places, piece, hole)
    # In these coordinates the lines are rows: the real part runs along them, and the imaginary part across.
    polar = 1 + 1j * bend * places / direction
    straight = (np.angle(polar) + 1j * (1 - abs(polar))) / bend
    low = complex(np.floor(straight.real.min()), np.floor(straight.imag[piece].min()) - 6)
    along, across = np.meshgrid(
        np.arange(low.real, straight.real.max() + 1), np.arange(low.imag, straight.imag[piece].max() + 7)
    )
    source = middle + direction * ((1 - bend * across) * np.exp(1j * bend * along) - 1) / (1j * bend)
    unknown = _sampled(hole.astype(np.float32), source, cv2.BORDER_CONSTANT) > 0
    guess, doubt = _across_gaps(_sampled(picture, source, cv2.BORDER_REPLICATE), unknown)
    sure = _sampled(doubt, straight - low, cv2.BORDER_REPLICATE) < 1
    return _sampled(guess, straight - low, cv2.BORDER_REPLICATE), ~grown(piece & ~sure, 2)


def _sampled(picture: np.ndarray, at: np.ndarray, border: int) -> np.ndarray:
    x, y = np.real(at).astype(np.float32), np.imag(at).astype(np.float32)
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=border, borderValue=(1,))


def _course(picture: np.ndarray, places: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> tuple[complex, float]:
    """The direction and curvature, at place 0, of the parallel lines or concentric rings that most edges follow."""
    level = (1 + 0j, 1e-6)
    soft = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.5)
    slopes = (cv2.Scharr(soft, -1, 1, 0) + 1j * cv2.Scharr(soft, -1, 0, 1)) / 32
    slope = np.take_along_axis(slopes, abs(slopes).argmax(-1)[..., None], -1)[..., 0]
    reach = radius_of(piece)
    weights = abs(slope) * (abs(slope) > EDGE) * ~grown(hole, 4) * np.exp(-distance_from(piece) / (4 + 0.4 * reach))
    if np.count_nonzero(weights) < 20:
        return level
    rng = np.random.default_rng(0)
    chosen = rng.choice(weights.size, 600, p=weights.ravel().astype(float) / weights.sum(dtype=float))
    normal, place = np.exp(1j * np.angle(slope.flat[chosen])), places.flat[chosen] / reach
    # A course is a rigid flow (x, y, turn), and an edge follows it if the flow there has no part along its normal.
    terms = np.column_stack([np.real(normal), np.imag(normal), (normal.conj() * 1j * place).real])

    def support(flows: np.ndarray) -> np.ndarray:
        speed = abs(flows[:, :1] + 1j * (flows[:, 1:2] + flows[:, 2:] * place))
        return np.exp(-((flows @ terms.T / (speed + 1e-9) / 0.08) ** 2)) * (speed > 1e-9)

    def best(flows: np.ndarray, free: int) -> np.ndarray:
        flow = flows[support(flows).sum(1).argmax()]
        for _ in range(4):
            scatter = (terms * support(flow[None]).T).T @ terms
            flow = np.append(np.linalg.eigh(scatter[:free, :free])[1][:, 0], [0] * (3 - free))
        return flow

    lines, rings = best(np.cross(terms[:100], [0, 0, 1]), 2), best(np.cross(terms[:300], terms[300:]), 3)
    flows = np.array([[1, 0, 0], lines, rings])
    x, y, turn = flows[(support(flows).mean(1) - [0, 0.1, 0.25]).argmax()]
    speed = max(np.hypot(x, y), 1e-3)
    return np.exp(1j * np.arctan2(y, x)), turn / speed / reach or level[1]


def _across_gaps(picture: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row blended from end to end of its gaps, and the doubt in that: above 1, it should not be used."""
    known, (rows, columns), last_column = (~unknown).astype(np.float32), np.indices(unknown.shape), unknown.shape[1] - 1

    def along(values: np.ndarray, length: int) -> np.ndarray:
        share = np.maximum(cv2.blur(known, (length, 1)), 1e-3)[..., None]
        return np.where(unknown[..., None], values, cv2.blur(values * known[..., None], (length, 1)) / share)

    plain = cv2.bilateralFilter(picture, 7, 24, 3).astype(np.float32)
    tone = along(plain, 7)
    before, after = _ends(unknown)
    share = ((columns - before) / np.maximum(after - before, 1)).astype(np.float32)
    ((first, last), met), one_ended = _lined_up(tone, unknown, before, after), unknown & (before == after)
    edges = [cv2.morphologyEx(end, cv2.MORPH_GRADIENT, np.ones((7, 1))).max(-1) for end in (first, last)]
    contrast = np.minimum(*edges) * unknown

    # A line with one end only must have run on for a while.
    further = tone[rows, np.clip(before + 40 * np.sign(before - columns), 0, last_column)]
    other = np.where(one_ended[..., None], further, last)
    # Plain ground may be in a different light at the far end of a wide gap.
    leeway = 1 + np.minimum((after - before) / 150, 1) * (np.maximum(*edges) < 30)
    other *= np.clip((first.sum(-1) + 1) / (other.sum(-1) + 1), 1 / leeway, leeway)[..., None]
    mismatch = abs(other - first).max(-1) / (22 + 0.6 * contrast)
    rough = along(np.minimum(abs(picture - along(plain, 15)), 16), 31).max(-1)
    texture = np.minimum(rough[rows, before], rough[rows, after]) / (4.5 + 0.15 * contrast)
    doubt = np.where(unknown[rows, before], 9, np.maximum(mismatch, texture) * ~met).astype(np.float32)

    inward = columns - np.where(share < 0.5, before, after)
    blend = _without_streaks(first + share[..., None] * (last - first), contrast, one_ended, abs(inward))
    return as_bytes(blend), cv2.blur(doubt, (1, 5))


def _lined_up(
    tone: np.ndarray, unknown: np.ndarray, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The colours at both ends of each gap, and where a strong edge comes out again, if a few rows off.

    The end where that edge runs straighter keeps its row, since the other is likely a corner, as of a shelf.
    """
    gaps, known = np.array([before, after]), (~unknown).astype(np.float32)
    slope = cv2.blur(np.gradient(tone.mean(-1), axis=0) * known, (21, 1)) / np.maximum(cv2.blur(known, (21, 1)), 0.1)
    rows, met = np.arange(len(tone))[:, None], np.zeros_like(unknown)
    ends, slopes = tone[rows, gaps], slope[rows, gaps] * unknown
    strongest = np.array([cv2.dilate(abs(end), np.ones((2 * MISS + 1, 1))) for end in slopes])
    down, across = np.nonzero((strongest.max(0) > 5 * EDGE) & (after - before > 4 * MISS))
    near, steps = strongest.argmax(0)[down, across], np.arange(-MISS, MISS + 1)[:, None]
    line = down + abs(slopes[near, (down + steps).clip(0, len(tone) - 1), across]).argmax(0) - MISS
    line = line.clip(0, len(tone) - 1)
    alike = slopes[1 - near, (line + steps).clip(0, len(tone) - 1), across] / slopes[near, line, across]
    miss = alike.argmax(0) - MISS
    met[down, across] = (alike.max(0) > 0.4) & (8 * abs(miss) < (after - before)[down, across])
    # A miss of a row or two blends well as it is.
    off = met[down, across] & (abs(miss) > 2)
    past = (line + miss + 2 * np.sign(miss)).clip(0, len(tone) - 1)
    to_corner = abs(gaps[1 - near, down, across] - across)
    off &= ((down - line + 0.5) * (down - past) < 0) & (to_corner > 4 * (abs(down - past) - 2))
    ends[1 - near[off], down[off], across[off]] = ends[1 - near[off], past[off], across[off]]
    return ends, cv2.dilate(met.astype(np.uint8), np.ones((1, 2 * MISS + 1))) > 0


def _ends(unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest known column on each side of each pixel. Failing that, the other side's, and then its own."""
    columns = np.arange(width := unknown.shape[1])
    before = np.maximum.accumulate(np.where(unknown, -1, columns), axis=1)
    after = np.minimum.accumulate(np.where(unknown, width, columns)[:, ::-1], axis=1)[:, ::-1]
    before = np.where(before >= 0, before, np.where(after < width, after, columns))
    return before, np.where(after < width, after, before)


def _without_streaks(blend: np.ndarray, contrast: np.ndarray, one_ended: np.ndarray, inward: np.ndarray) -> np.ndarray:
    """Differences between rows that are faint, or at one end only, are not lines."""
    weight = np.where(one_ended, 0.03, 1).astype(np.float32)
    wide = cv2.GaussianBlur(blend * weight[..., None], (1, 61), 13) / cv2.GaussianBlur(weight, (1, 61), 13)[..., None]
    faint = cv2.blur(np.exp(-((cv2.dilate(contrast, np.ones((45, 1))) / 20) ** 4)), (9, 9))
    return blend + (faint * np.minimum(inward / 12, 1))[..., None] * (wide - blend)
