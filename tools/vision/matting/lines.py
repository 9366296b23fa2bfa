"""Carrying what surrounds a hole across it, along the courses whose two ends agree.

Places are complex numbers, x + iy.
"""

import cv2
import numpy as np

from ..masks import grown, radius_of

NOISE = 6
"""Squared levels by which two ends may differ at no cost."""
ONE_END = 400
"""What it costs, in squared levels, to go by one end of a gap; ten times that if there is another."""
FURTHER = 12
"""How far beyond each end a line must run on."""
LINE = 30
"""How much a course gains by a line that comes out again, over one whose ends are only plain."""
EDGES = 400
"""Points from which the directions of lines are read."""


def carried_across(picture: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`picture` with `piece` of `hole` blended from its sides, and from 0 to 1 where a line runs through it.

    The first three channels are compared, and all are carried.
    """
    rows, columns = np.nonzero(piece)
    middle, soft = complex(round(columns.mean()), round(rows.mean())), cv2.GaussianBlur(picture[..., :3], (0, 0), 1)
    both, places = np.dstack([soft, picture]), columns + 1j * rows - middle
    total, weights = 0, 0
    for course in _courses(soft, piece, hole, middle):
        values, weight = _along(both, hole, middle, places, *course)
        total, weights = total + values, weights + weight
    result = np.dstack([picture, np.zeros(piece.shape, np.float32)])
    result[piece] = total / weights
    return result[..., :-1], result[..., -1]


def _courses(soft: np.ndarray, piece: np.ndarray, hole: np.ndarray, middle: complex) -> list[tuple[complex, float]]:
    """Directions and curvatures at `middle`: some all round, and those that the edges near the hole have."""
    count = 2 * min(2 + round(radius_of(piece) / 5), 12)
    angles, rings, clear = np.pi * np.arange(count) / count, [], ~grown(hole, 3)
    # Squared slopes add up across a thin line, whose two sides slope opposite ways.
    squares = ((cv2.Scharr(soft, -1, 1, 0) + 1j * cv2.Scharr(soft, -1, 0, 1)) ** 2).sum(-1) * clear
    squares = cv2.blur(np.real(squares).copy(), (7, 7)) + 1j * cv2.blur(np.imag(squares).copy(), (7, 7))
    if (weights := (abs(squares) * (grown(piece, 16) & clear)).astype(float).ravel()).any():
        chosen = np.random.default_rng(0).choice(hole.size, EDGES, p=weights / weights.sum())
        normals, (rows, columns) = np.sqrt(np.sign(squares.flat[chosen])), np.unravel_index(chosen, hole.shape)
        angles = np.append(angles, np.quantile(np.angle(1j * normals), (np.arange(2 * count) + 0.5) / (2 * count)))
        if abs(centre := _centre_of_rings(normals, columns + 1j * rows - middle)) > radius_of(piece):
            rings = [(-1j * centre / abs(centre), 1 / abs(centre))]
    return [(np.exp(1j * angle), 1e-7) for angle in angles] + rings


def _along(
    picture: np.ndarray, hole: np.ndarray, middle: complex, places: np.ndarray, direction: complex, bend: float
) -> tuple[np.ndarray, np.ndarray]:
    """For `places` about `middle`: the blend along the parallel lines or rings of one course, and its weight."""
    # In these coordinates the lines are rows.
    polar = 1 + 1j * bend * places / direction
    along, across = np.angle(polar) / bend, np.round((1 - abs(polar)) / bend).astype(int)
    left, top = int(along.min()) - 3, across.min()

    def sampled(
        values: np.ndarray, row: np.ndarray, column: np.ndarray, border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        at = middle + direction * ((1 - bend * (row + top)) * np.exp(1j * bend * (column + left)) - 1) / (1j * bend)
        return cv2.remap(
            values, np.dstack([np.real(at), np.imag(at)]).astype(np.float32), None, cv2.INTER_LINEAR, None, border
        )

    # 0 is beyond the picture, 1 is hole and 2 is known.
    rows, columns = np.ogrid[: across.max() - top + 1, : int(along.max()) - left + 4]
    kinds = sampled(2 - hole.view(np.uint8), rows, columns, cv2.BORDER_CONSTANT)
    cells = across - top, np.round(along).astype(int) - left
    gaps = np.zeros(kinds.shape, np.int8)
    gaps[:, 1:-1] = kinds[:, 1:-1] == 1
    gaps[cells] = 1
    starts, stops = (np.diff(gaps, prepend=0) == step for step in (1, -1))
    (row, before), after = np.nonzero(starts), np.nonzero(stops)[1]
    ends, outward = np.array([before - 1, after]), np.array([[-1], [1]])
    known = (kinds[row, ends] == 2) & (kinds[row, (ends + outward).clip(0, kinds.shape[1] - 1)] > 0)
    length, ends = after - before + 1, ends + outward / 2

    # Each end is a short profile across the course, here and further out.
    beside = row[:, None] + np.arange(-3, 4)
    profiles = np.array([sampled(picture, beside, end[:, None]) for end in [*ends, *(ends + FURTHER * outward)]])
    tones = profiles[..., :3].copy()
    shapes = tones - tones.mean(2, keepdims=True)
    # The pairs are the two ends, and each end with what lies further out.
    misses = ((tones[[0, 0, 1]] - tones[1:]) ** 2).reshape(3, len(row), -1).mean(2)
    alike = (shapes[[0, 0, 1]] * shapes[1:]).reshape(3, len(row), -1).mean(2).clip(0)
    alike[1:] *= sampled(hole.view(np.uint8), row[None], ends + FURTHER * outward) == 0

    # A gap is filled from both ends, or from either alone, as it must be at the frame.
    costs = NOISE + np.array([misses[0] + 0.35 * misses[1:].sum(0), *(ONE_END * (1 + 9 * known[::-1]) + misses[1:])])
    # A line with one end is believed if it leaves the frame, or is clean, level and comes out a few rows off.
    above, below = (sampled(picture, row[None] + step, ends)[..., :3] for step in (-10, 10))
    steps = (below - above).sum(-1)
    again = (steps.prod(0) > 0.3 * steps**2) & (alike[1:] > 20 * misses[1:] + 100)
    belief = np.where(known[::-1], 300 * again * (direction == 1), 1)
    lines = np.array([LINE * alike.min(0), *(belief * alike[1:])]) / costs
    worth = ((1 + lines) ** 2 / costs / length) ** 2 * np.array([known.all(0), *known]) + 1e-20
    gap = np.cumsum(starts).reshape(starts.shape)[cells] - 1
    share = ((cells[1] - before[gap] + 1) / length[gap]).astype(np.float32)
    (both, *alone), sides = worth.astype(np.float32)[:, gap], np.array([1 - share, share])
    weights = (sides * both + sides**3 * alone) / (sides.prod(0) + 0.02)
    values = np.dstack([profiles[:2, :, 3, 3:], np.minimum(lines[[0, 0]] / LINE, 1)]).astype(np.float32)
    return np.einsum("ep,epc->pc", weights, values[:, gap]), weights.sum(0)[:, None]


def _centre_of_rings(normals: np.ndarray, places: np.ndarray) -> complex:
    """Of the concentric rings that most edges follow."""
    # The centre lies on each edge's normal. Pairs of edges propose one.
    terms = np.column_stack([np.imag(normals), -np.real(normals), np.imag(normals * places.conj())])

    def support(centres: np.ndarray) -> np.ndarray:
        return np.exp(-((np.sin(np.angle((centres[:, None] - places) / normals)) / 0.08) ** 2))

    x, y, w = np.cross(terms[::2], terms[1::2]).T
    centres = -(x + 1j * y) / (w + 1e-9)
    centre = centres[support(centres).sum(1).argmax()]
    for _ in range(3):
        weighted = terms * support(np.array([centre])).T
        centre = complex(*np.linalg.lstsq(weighted[:, :2], weighted[:, 2])[0])
    return centre
