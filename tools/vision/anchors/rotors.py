"""Rotors and wheels: a hub, a slant, which arm is the tower, and the wheels of a vehicle."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ...motion.curves import distance_to_segment
from ...motion.warps.deformation import squeezed
from ..edges import sampled, slopes_of
from ..masks import (
    area,
    centre_of,
    connected_components,
    deepest,
    fraction_inside,
    inner_distance,
    positions_in,
    union,
    window_around,
)
from ..segmentation.outlines import Probe
from .stems import wholes_of

LONGER = 1.4
"""An arm that is this many times as long as the others is what they stand on."""
RINGS = np.geomspace(0.08, 0.35, 4)
"""The distances from a hub at which arms are counted, in the lengths of the longest."""
CIRCLE = np.exp(2j * np.pi * np.arange(180) / 180)
DISC, BLADES = 0.08, 0.6
"""How lobed a disc or a fan is at most, and a propeller at least: 0 for a circle, 0.27 for a square, 1 for spokes."""
WIDTH = 200
"""Pixels, at which a vehicle is looked at."""
RADII = np.geomspace(7, 30, 13)
TILTS = (1.0, 0.8, 0.62, 0.48)
ROUND = 0.72
"""How well the edges must follow a ring, from 0 for chance to 1."""


def hub_of(mask: np.ndarray) -> complex:
    """Where its arms meet; the middle of an object that has none."""
    positions = positions_in(mask)
    depth = inner_distance(mask)[mask]
    size = np.abs(positions - positions.mean()).max()
    if depth.max() > 0.3 * size:
        return complex(positions.mean())
    positions = positions[:: 1 + len(positions) // 600]
    rings = np.array([sampled(mask, positions[:, None] + size * share * CIRCLE) > 0.5 for share in RINGS])
    arms = (rings & ~np.roll(rings, 1, axis=-1)).sum(-1)
    # From the hub, each arm lies in the same direction at every distance.
    straight = rings.all(0).sum(-1) / np.maximum(rings.any(0).sum(-1), 1)
    worth = np.minimum(arms.min(0), 4) * (0.2 + straight)
    if arms.min(0).max() < 3:
        return centre_of(mask)
    near = np.abs(positions_in(mask) - positions[worth.argmax()]) < 0.08 * size + 2
    return complex(positions_in(mask)[near & (depth >= 0.92 * depth[near].max())].mean())


def rotor_of(
    mask: np.ndarray, pivot: complex | None, box: np.ndarray | None, probe: Probe | None
) -> tuple[np.ndarray, complex]:
    """What rotates, and its hub. `box` is a mask of where the user said that it is."""
    if probe is None:
        return mask, hub_of(mask) if pivot is None else pivot
    within = np.ones_like(mask) if box is None else box
    whole = union([mask, *wholes_of(mask, complex(*deepest(mask)[0]) if pivot is None else pivot, probe)])
    hub = hub_of(whole & within) if pivot is None else pivot
    positions = positions_in(np.ones_like(mask)).reshape(mask.shape)
    away = np.abs(positions - hub)
    splits = (
        [*connected_components(whole & (away > cut * away[whole & within].max()), area(whole) / 100)] for cut in RINGS
    )
    if len(arms := max(splits, key=len)) < 3:
        # A box that only clips its rim is a rough one, and parts it from nothing.
        return mask if fraction_inside(mask, within) > 0.9 else mask & within, hub_of(mask) if pivot is None else pivot
    lengths = np.array([away[arm].max() for arm in arms])
    stays = [
        length > LONGER * np.median(np.delete(lengths, n)) or fraction_inside(arm, within) < 2 / 3
        for n, (arm, length) in enumerate(zip(arms, lengths, strict=True))
    ]
    blades = [arm for arm, still in zip(arms, stays, strict=True) if not still]
    if not blades:
        return mask, hub
    if not any(stays):
        return whole & within, hub
    # Near the hub the tower and the housing lie behind the blades, which run straight in.
    roots = [
        distance_to_segment(positions, hub, centre_of(blade & (away < 1.5 * away[blade].min())))
        < inner_distance(blade).max() + 1
        for blade in blades
    ]
    return whole & within & np.any([*blades, *roots], axis=0), hub


def slant_of(rotor: np.ndarray, hub: complex) -> dict[str, float]:
    """Its ellipse's short axis over the long one, and the long one's direction in degrees.

    Seen face on, whatever has three or more like arms spreads equally every way. So does a disc.
    """
    arms = positions_in(rotor) - hub
    spread = np.mean(np.abs(arms) ** 2)
    stretch = np.mean(arms**2) / spread
    tilt = np.sqrt(max(1 - abs(stretch), 0) / (1 + abs(stretch)))
    lopsided = abs(arms.mean()) > 0.25 * np.sqrt(spread)
    long_axis = float(np.angle(stretch, deg=True) / 2)
    if lopsided or not 0.3 < tilt < 0.95 or not _is_a_rotor(squeezed(arms, 1 / tilt, long_axis)):
        return {"tilt": 1.0, "long_axis": 0.0}
    return {"tilt": float(tilt), "long_axis": long_axis}


def _is_a_rotor(arms: np.ndarray) -> bool:
    """Whether pixels around a hub, seen face on, make a disc or distinct blades. A car or a phone is merely long."""
    lobes = max(abs(np.average(np.exp(1j * count * np.angle(arms)), weights=np.abs(arms) ** 2)) for count in (3, 4, 5))
    return not DISC < lobes < BLADES


@dataclass(frozen=True)
class Ring:
    centre: complex
    radius: float
    tilt: float
    """Its width over its height."""
    to_ground: float
    roundness: float


def wheels_in(image: np.ndarray, mask: np.ndarray) -> list[Ring]:
    rows, columns = window = window_around(mask, 2)
    if (width := columns.stop - columns.start) < max(40, 1.15 * (rows.stop - rows.start)):
        return []
    zoom = min(WIDTH / width, 2.0)
    small = cv2.resize(image[window], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    inside = cv2.resize(mask[window].astype(np.uint8), small.shape[1::-1]) > 0
    rings = _rings(small, inside)
    corner = complex(columns.start, rows.start)
    alike = [ring for ring in rings if 0.62 < ring.radius / rings[0].radius < 1.6]
    if np.ptp([0, *((ring.centre - rings[0].centre).real for ring in alike)]) < 0.25 * small.shape[1]:
        return []
    return [Ring(corner + r.centre / zoom, r.radius / zoom, r.tilt, r.to_ground / zoom, r.roundness) for r in alike]


def _rings(image: np.ndarray, mask: np.ndarray) -> list[Ring]:
    """Those that stand on the mask's lower edge, the roundest first."""
    slopes = slopes_of(image, 0.8) @ np.array([1, 1j], np.complex64)
    # Squared, so that an edge counts whichever of its sides is the lighter.
    edges = slopes**2 / (np.abs(slopes) ** 2 + 9)
    rows = np.arange(len(mask))[:, None]
    to_ground = (rows * mask).max(0) - rows + 0.5
    found = []
    for radius in RADII[0.36 * len(mask) > RADII]:
        stands = mask & (to_ground > 0.85 * radius) & (to_ground < 2 * radius)
        for tilt in TILTS:
            kernel = _kernel(radius, tilt)
            fit = sum(cv2.filter2D(part(edges), -1, part(kernel)) for part in (np.real, np.imag)) * stands
            for y, x in np.argwhere((fit > ROUND) & (fit == cv2.dilate(fit, np.ones((9, 9))))).tolist():
                found.append(Ring(complex(x + 0.5, y + 0.5), radius, tilt, float(to_ground[y, x]), float(fit[y, x])))
    rings: list[Ring] = []
    for ring in sorted(found, key=lambda ring: -ring.roundness - 0.1 * np.log(ring.radius)):
        if all(abs(ring.centre - other.centre) > ring.radius + other.radius for other in rings):
            rings.append(ring)
    return rings


@lru_cache(128)
def _kernel(radius: float, tilt: float) -> np.ndarray:
    steps = np.arange(-int(radius) - 2, int(radius) + 3)
    positions = steps / tilt + 1j * steps[:, None]
    weights = np.exp(-((np.abs(positions) - radius) ** 2) / 1.2)
    return (
        weights / weights.sum() * np.exp(2j * np.angle(np.real(positions) / tilt + 1j * np.imag(positions)))
    ).astype("F")
