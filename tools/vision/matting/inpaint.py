"""Filling the holes that objects leave in an image.

First the colours, lines and roughness around a hole are carried across it. That sketch is smooth, so patches of the
image that look like it then give it their texture.
"""

import math
from collections import Counter

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..colour import colours_of
from ..images import as_bytes, size_of
from ..masks import area, connected_components, dilate, distance_from, mean_channel, radius_of, smoothed, window_around

RIM = 4
"""Pixels beyond a mask that still hold some of the object's colour, through blur, sharpening and compression."""
CELLS = 7000
"""A larger hole is worked out at a lower resolution, so that each costs about the same."""
NOISE = 6
"""Squared levels by which two ends may differ at no cost."""
ONE_END = 800
"""What it costs, in squared levels, to go by one end of a gap; ten times that if there is another."""
FURTHER = 12
"""How far beyond each end a line must run on."""
LINE = 30
"""How much a course gains by a line that comes out again, over one whose ends are only plain."""
COURSES = 12
"""The directions all round that are tried for a large hole. Twice as many are taken from the edges near the hole."""
EDGES = 400
"""Points from which those are read."""
FAINTEST = 32**2
"""A slope of one level a cell, as the square of Scharr's filter."""
SIDE = 9
"""Of a patch, in cells."""
CORE = np.hypot(*np.indices((SIDE, SIDE)) - SIDE // 2) < SIDE // 2
"""The cells that a patch settles. The rest overlap its neighbours."""
SOURCES = 1500
"""The most patches that are compared."""
AFAR = 1.5 * np.array([1, 1, 1, 3, 3], np.float32)
"""The weights of the sketch's colours and roughness, beside 1 for the colours of a known cell."""
AWAY = np.array([30, 7])
"""The cost of a squared cell of distance, down and across. Focus and perspective change with height."""
MARK = 6
"""The most that a patch may change a colour, for each level of roughness."""
VIVID = np.array([40, 15, 15], np.float32)
"""Lightness and chroma beyond which colours are compared by ratio. A change of a sixth suggests another surface."""
PLAIN = 6
"""The roughness under which ground shows the least detail of another surface."""
WEAR = 1.5
"""Each use of a patch makes it this much dearer, so that none is seen to repeat."""


def inpaint(image: np.ndarray, hole: np.ndarray, margin: int = RIM) -> np.ndarray:
    """`image` with new pixels in `hole` and a margin around it, and only there."""
    image = image.copy()
    hole = dilate(hole, margin)
    for piece in connected_components(hole):
        near = window_around(piece, 40 + round(radius_of(piece)))
        if not hole[near].all():
            image[near][piece[near]] = _fill(image[near], piece[near], hole[near])
            hole &= ~piece
    return image


def outpaint(image: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`image` with new pixels in `wanted`, made from those of `known` alone."""
    image = image.copy()
    image[wanted] = _fill(image, wanted, ~known)
    return image


def _fill(image: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """The colours for the pixels of `piece`, which is a part of `hole`."""
    soft = smoothed(image, ~hole, 1)
    cell = math.ceil(math.sqrt(area(piece) / CELLS))
    slopes = np.dstack([mean_channel(abs(cv2.Sobel(soft, -1, *way))) for way in [(1, 0), (0, 1)]])
    # The hole is to be as rough as the median around it, which leaves out lone edges. So a patch with one is too rough.
    medians = cv2.merge([cv2.medianBlur(one, SIDE) for one in cv2.split(as_bytes(slopes[::2, ::2]))])
    usual = cv2.resize(smoothed(medians, ~dilate(hole, SIDE)[::2, ::2], 1), size_of(hole))
    colours = np.where(hole[..., None], soft, image)
    around = shrunk(np.dstack([colours, usual / 2]), cell)
    carried = carried_across(around, shrunk(piece, cell) > 0, shrunk(hole, cell) > 0)
    sketch, lined = (cv2.resize(one, None, fx=cell, fy=cell)[: len(hole), : hole.shape[1]] for one in carried)
    sketch = np.where(piece[..., None], sketch, np.dstack([colours, slopes / 3]))
    plain = 1 - lined[piece, None]
    filled = sketch[piece, :3] + texture_for(sketch, piece, hole)[piece] * plain
    # Its edge fades into the pixels beside it. The sketch is too coarse there, and would outline what was removed.
    edge = np.clip(1 - (distance_from(~piece)[piece, None] - 0.5) / 3, 0, 1)
    return as_bytes(filled + (soft[piece] - filled) * edge * plain)


def carried_across(image: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`image` with `piece` of `hole` blended from its sides, and from 0 to 1 where a line runs through it.

    The first three channels are compared, and all are carried.
    """
    rows, columns = np.nonzero(piece)
    middle = complex(round(columns.mean()), round(rows.mean()))
    soft = cv2.GaussianBlur(image[..., :3], (0, 0), 1)
    both = np.dstack([soft, image])
    positions = columns + 1j * rows - middle
    total = 0
    weights = 0
    for course, count in Counter(_courses(soft, piece, hole, middle)).items():
        values, weight = _along(both, hole, middle, positions, *course)
        total = total + count * values
        weights = weights + count * weight
    result = np.dstack([image, np.zeros(piece.shape, np.float32)])
    result[piece] = total / weights
    return result[..., :-1], result[..., -1]


def _courses(soft: np.ndarray, piece: np.ndarray, hole: np.ndarray, middle: complex) -> list[tuple[complex, float]]:
    """Directions and curvatures at `middle`: some all round, and those that the edges near the hole have."""
    # Squared slopes add up across a thin line, whose two sides slope opposite ways. In grain they cancel.
    clear = ~dilate(hole, 3)
    across, down = (cv2.Scharr(soft, -1, *way) * clear[..., None] for way in [(1, 0), (0, 1)])
    tensor = np.dstack([mean_channel(across**2 - down**2), mean_channel(2 * across * down)])
    squares = cv2.GaussianBlur(tensor, (0, 0), 2).view(np.complex64)[..., 0]
    weights = (abs(squares) * (dilate(piece, FURTHER + RIM) & clear)).astype(float).ravel()
    # Plain ground has no line to carry across, and most of the time goes into looking for one.
    has_edges = weights.max() > FAINTEST
    count = 2 * min(math.ceil(radius_of(piece) / SIDE) + 1, COURSES // 2 if has_edges else 3)
    angles = np.pi * np.arange(count) / count
    rings = []
    if has_edges:
        chosen = np.random.default_rng(0).choice(hole.size, EDGES, p=weights / weights.sum())
        normals = np.sqrt(np.sign(squares.flat[chosen]))
        rows, columns = np.unravel_index(chosen, hole.shape)
        angles = np.append(angles, np.quantile(np.angle(1j * normals), (np.arange(2 * count) + 0.5) / (2 * count)))
        if abs(centre := _centre_of_rings(normals, columns + 1j * rows - middle)) > radius_of(piece):
            rings = [(-1j * centre / abs(centre), 1 / abs(centre))]
    # Directions that part by less than a pixel across the hole are one.
    step = 0.5 / radius_of(piece)
    return [(np.exp(1j * step * round(angle / step)), 1e-7) for angle in angles] + rings


def _along(
    image: np.ndarray, hole: np.ndarray, middle: complex, positions: np.ndarray, direction: complex, bend: float
) -> tuple[np.ndarray, np.ndarray]:
    """For `positions` about `middle`: the blend along the parallel lines or rings of one course, and its weight."""
    # In these coordinates the lines are rows.
    polar = 1 + 1j * bend * positions / direction
    along = np.angle(polar) / bend
    across = np.round((1 - abs(polar)) / bend).astype(int)
    left, top = int(along.min()) - 3, across.min()

    def sampled(
        values: np.ndarray, row: np.ndarray, column: np.ndarray, border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        heading = direction * np.exp(1j * bend * (column + left))
        at = middle + (heading - direction) / (1j * bend) + 1j * heading * (row + top)
        at = at.astype(np.complex64).reshape(len(at), -1, 1).view(np.float32)
        return cv2.remap(values, at, None, cv2.INTER_LINEAR, None, border)

    # 0 is beyond the image, 1 is hole and 2 is known.
    rows, columns = np.ogrid[: across.max() - top + 1, : int(along.max()) + 1 - left + 3]
    kinds = sampled(2 - hole.view(np.uint8), rows, columns, cv2.BORDER_CONSTANT)
    cells = across - top, np.round(along).astype(int) - left
    gaps = np.zeros(kinds.shape, np.int8)
    gaps[:, 1:-1] = kinds[:, 1:-1] == 1
    gaps[cells] = 1
    # Each row ends outside a gap, so starts and stops alternate.
    starts, stops = 1 + np.flatnonzero(np.diff(gaps.ravel())).reshape(-1, 2).T
    row, before = np.divmod(starts, columns.size)
    after = before + stops - starts
    ends = np.array([before - 1, after])
    outward = np.array([[-1], [1]])
    known = (kinds[row, ends] == 2) & (kinds[row, (ends + outward).clip(0, kinds.shape[1] - 1)] > 0)
    length = after - before + 1
    ends = ends + outward / 2

    # Each end is a short profile across the course, here and further out.
    beside = row[:, None] + np.arange(-3, 3 + 1)
    profiles = sampled(image, beside[:, None], np.vstack([ends, ends + FURTHER * outward]).T[..., None])
    profiles = profiles.reshape(len(row), 4, 7, -1).swapaxes(0, 1)
    tones = profiles[..., :3].copy()
    shapes = tones - np.full((7, 7), 1 / 7, np.float32) @ tones
    # The pairs are the two ends, and each end with what lies further out.
    misses = ((tones[[0, 0, 1]] - tones[1:]) ** 2).reshape(3, len(row), -1).mean(2)
    alike = (shapes[[0, 0, 1]] * shapes[1:]).reshape(3, len(row), -1).mean(2).clip(0)
    alike[1:] *= sampled(hole.view(np.uint8), row[None], ends + FURTHER * outward) == 0

    # A gap is filled from both ends, or from either alone, as it must be at the frame.
    costs = NOISE + np.array([misses[0] + misses[1:].sum(0) / 3, *(ONE_END * 10 ** known[::-1] + misses[1:])])
    # A line with one end is believed if it leaves the frame, or is clean and level: a shelf whose corner is hidden.
    is_level_edge = (alike[1:] > 20 * misses[1:] + 100) & (direction == 1)
    belief = np.where(known[::-1], ONE_END * is_level_edge, 1)
    lines = np.array([LINE * alike.min(0), *(belief * alike[1:])]) / costs
    worth = ((1 + lines) ** 2 / costs / length) ** 2 * np.array([known.all(0), *known]) + 1e-20
    gap = starts.searchsorted(cells[0] * columns.size + cells[1], "right") - 1
    share = ((cells[1] - before[gap] + 1) / length[gap]).astype(np.float32)
    both, *alone = worth.astype(np.float32)[:, gap]
    sides = np.array([1 - share, share])
    weights = (sides * both + sides**3 * alone) / (sides.prod(0) + 0.02)
    values = np.dstack([profiles[:2, :, 3, 3:], np.minimum(lines[[0, 0]] / LINE, 1)]).astype(np.float32)
    return np.einsum("ep,epc->pc", weights, values.take(gap, axis=1)), weights.sum(0)[:, None]


def _centre_of_rings(normals: np.ndarray, positions: np.ndarray) -> complex:
    """Of the concentric rings that most edges follow."""
    # The centre lies on each edge's normal. Pairs of edges propose one.
    terms = np.column_stack([np.imag(normals), -np.real(normals), np.imag(normals * positions.conj())])

    def support(centres: np.ndarray) -> np.ndarray:
        arms = (centres[:, None].astype(np.complex64) - positions.astype(np.complex64)) * normals.conj()
        return np.exp(-np.square(np.imag(arms) / (0.08 * abs(arms) + 1e-9)))

    x, y, w = np.cross(terms[::2], terms[1::2]).T
    centres = -(x + 1j * y) / (w + 1e-9)
    centre = centres[support(centres).sum(1).argmax()]
    for _ in range(3):
        weighted = terms * support(np.array([centre])).T
        centre = complex(*np.linalg.lstsq(weighted[:, :2], weighted[:, 2])[0])
    return centre


def shrunk(image: np.ndarray, cell: int) -> np.ndarray:
    """The mean of each square of `cell` pixels."""
    below, beside = (-side % cell for side in image.shape[:2])
    whole = cv2.copyMakeBorder(image.astype(np.float32), 0, below, 0, beside, cv2.BORDER_REPLICATE)
    return cv2.resize(whole, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)


def texture_for(sketch: np.ndarray, piece: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """What to add to the colours of `sketch` in `piece` of `hole`. Its channels are colours and then roughness."""
    cell = max(round(np.sqrt(radius_of(piece)) / 2), 1)
    side = SIDE * cell
    sketch = np.pad(sketch, [(side, side), (side, side), (0, 0)], "edge")
    wanted = shrunk(np.pad(piece, side), cell) > 0
    unknown = shrunk(np.pad(hole, side, constant_values=1), cell) > 0
    colours = sketch[..., :3]
    roughness = mean_channel(sketch[..., 3:])
    coarse = shrunk(sketch, cell)
    coarse_tones = 6 * np.arcsinh(colours_of(as_bytes(cv2.blur(coarse[..., :3], (3, 3)))) / VIVID)
    tones = cv2.resize(coarse_tones, None, fx=cell, fy=cell)
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    planes = np.linalg.qr(np.dstack([*np.meshgrid(steps, steps), np.ones((side, side), np.float32)]).reshape(-1, 3))[0]

    # Each pixel is mostly of the patch whose middle is nearest. The seams are narrow, since a blend is a blur.
    window = np.exp(-np.add.outer((3 * steps) ** 2, (3 * steps) ** 2))[..., None]
    texture = np.zeros_like(colours)
    weights = np.full_like(colours[..., :1], 1e-12)
    for corners in _matches(coarse, coarse_tones, wanted, unknown):
        source, target = (np.s_[row : row + side, column : column + side] for row, column in cell * corners)
        # The sketch keeps its own tone and shading.
        change = (colours[source] - colours[target]).reshape(-1, 3)
        change -= planes @ (planes.T @ change)
        # Plain ground gets no marks, least of all from where the patch has another colour.
        unlike = mean_channel((tones[source] - tones[target]) ** 2)
        allowed = MARK * roughness[target] / (1 + unlike * (PLAIN / (roughness[target] + 1)) ** 2)
        strength = np.minimum(allowed / (np.mean((change**2) ** 2) ** 0.25 + 1e-6), 1)[..., None]
        texture[target] += window * strength * change.reshape(side, side, 3)
        weights[target] += window
    return (texture / weights)[side:-side, side:-side]


def _matches(sketch: np.ndarray, tones: np.ndarray, wanted: np.ndarray, unknown: np.ndarray) -> list[np.ndarray]:
    """The corners of patches, each with that of the place that it covers, from the hole's edge inward.

    A patch should go on from the cells that are known or covered, from afar look like the sketch, and have its `tones`.
    """
    sources = np.argwhere(cv2.dilate(unknown.view(np.uint8), np.ones(CORE.shape), anchor=(0, 0)) == 0)
    sources = sources[np.random.default_rng(0).permutation(len(sources))[: min(2 * area(wanted), SOURCES)]]
    if not len(sources):
        return []
    # Only a patch's detail is copied, so its shading matters less.
    sketch[..., :3] -= 0.5 * cv2.blur(sketch[..., :3], (SIDE, SIDE))
    colours = sketch[..., :3].copy()
    trust = (~unknown).astype(np.float32)
    afar = sliding_window_view(cv2.blur(sketch, (3, 3)) * AFAR, CORE.shape, (0, 1))[..., 1::3, 1::3]
    looks = afar[*sources.T]
    close = sliding_window_view(colours, CORE.shape, (0, 1))[*sources.T]
    # The weighted squared differences are multiplied out, so that one product compares every source.
    offered = np.hstack([part.reshape(len(sources), -1) for part in (looks, close, (close**2).sum(1))])
    lengths = (looks**2).sum((1, 2, 3))
    tones = sliding_window_view(tones, CORE.shape, (0, 1))[..., 1::3, 1::3]
    offered_tones = tones[*sources.T]
    wear = np.ones(len(sources))
    matches = []
    waiting = np.where(wanted, distance_from(~wanted), np.inf)
    while np.isfinite(waiting.min()):
        row, column = target = np.subtract(np.unravel_index(waiting.argmin(), waiting.shape), SIDE // 2)
        position = np.s_[row : row + SIDE, column : column + SIDE]
        seen = colours[position].transpose(2, 0, 1)
        weight = trust[position]
        look = afar[row, column]
        costs = offered @ np.concatenate([-2 * look, -2 * weight * seen, weight], axis=None) + lengths
        costs += (look**2).sum() + (weight * seen**2).sum() + (sources - target) ** 2 @ AWAY
        # A factor, so that the wear of the right surface does not make a neighbouring object the cheaper.
        costs *= 1 + ((offered_tones - tones[row, column]) ** 2).mean((1, 2, 3))
        best = (costs * wear).argmin()
        wear[np.maximum(*abs(sources - sources[best]).T) < 3] *= WEAR
        seen[:, weight == 0] = close[best][:, weight == 0]
        weight[weight == 0] = 0.5
        waiting[position][CORE] = np.inf
        matches.append(np.array([sources[best], target]))
    return matches
