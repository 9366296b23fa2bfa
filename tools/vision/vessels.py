"""Cups, bowls and bins as an image shows them: the mouth, the room inside, and what the front wall hides."""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from .edges import edginess, slopes_of
from .images import as_bytes
from .masks import area, bounding_box, dilate, hull_of, largest_component

WALL = 0.05
"""The thickness of a wall, as a share of the mouth's radius."""
STEM = 0.4
"""Where a vessel has narrowed to this share of its mouth, its stem or foot begins."""
TANGENT = 0.5
"""The slope at which the rim's ellipse is measured. Walls are steeper, and so do not disturb it."""
HEAPED = 0.95
"""The share of its hull that the part above a mouth fills, below which it is a heap."""
RIM_EDGE = 0.05
"""How clearly an edge must follow an arc to be the rim: 1 is perfectly, and chance is below 0."""
HAZE, GLINT = 0.22, 0.48
"""How much clear glass hides, where it is plain and where it glints. Below a half, an object counts as seen."""
SAME_COLOUR, NEAR_COLOUR, FACETS = 18, 50, 1.8
"""Distances in Lab between a wall and what is beside it, and the grey levels of fine detail that glass has."""


@dataclass(frozen=True)
class Vessel:
    """It is taken to be round and upright, so a handle or a spoon is no part of it. Lengths are pixels."""

    mask: np.ndarray
    axis: float
    lip: int
    """The row of the mouth's middle."""
    radii: np.ndarray
    """For each row from there down."""
    dip: float
    """How far below the lip the near side of the rim is seen."""

    @property
    def mouth(self) -> np.ndarray:
        rows, columns = np.ogrid[: self.mask.shape[0], : self.mask.shape[1]]
        return np.hypot((columns - self.axis) / self.radii[0], (rows - self.lip) / max(self.dip, 0.5)) <= 1

    @property
    def front(self) -> np.ndarray:
        return self.mask & ~self.mouth & (np.arange(len(self.mask)) >= self.lip)[:, None]

    def takes(self, way: np.ndarray, radius: float, thrown: bool) -> bool:
        """Whether an object fits, and its path ends here. Unless it is thrown, it must come by the mouth."""
        head = way[-1] - complex(self.axis, self.lip)
        width = self.radii[0]
        across = self.radii[min(max(round(head.imag), 0), len(self.radii) - 1)]
        if radius > 0.9 * width or abs(head.real) > across or not -self.dip - radius < head.imag < len(self.radii):
            return False
        if thrown:
            return True
        x = np.concatenate([np.linspace(a, b, 50) for a, b in pairwise(way)]) - complex(self.axis, self.lip)
        above = x[np.imag(x) < 0]
        return bool(len(above) and abs(above[-1].real) < width)

    def inside(self, bottomless: bool = False) -> np.ndarray:
        """The inner wall as x + iy: down from the left lip, and up to the right one."""
        radius = self.radii[0]
        radii = self.radii
        if bottomless:  # A net stretches to let through what its ring took.
            radii = np.maximum(radii, 0.9 * radius)
        else:
            depth = np.flatnonzero(np.r_[radii, 0] < STEM * radius)[0]
            # The outline ends at the near edge of the base, and objects lie on its middle.
            radii = radii[: max(round(depth - 0.7 * self.dip - 3 * WALL * radius), depth // 2, 2)]
        rows = np.unique(np.linspace(0, len(radii) - 1, 6).round().astype(int))
        arms = np.maximum(radii[rows], STEM * radius) - WALL * radius
        levels = 1j * (self.lip + rows)
        return self.axis + np.r_[levels - arms, (levels + arms)[::-1]]


def vessel_of(mask: np.ndarray) -> Vessel:
    left, top, right, bottom = bounding_box(mask)
    # SAM often leaves out what a vessel holds, or what is seen through it.
    part = mask[top:bottom, left:right]
    spans = np.maximum.accumulate(part, axis=1) & np.maximum.accumulate(part[:, ::-1], axis=1)[:, ::-1]
    starts = spans.argmax(axis=1)
    ends = spans.argmax(axis=1) + spans.sum(axis=1)
    axes = np.arange(0, right - left + 0.5, 0.5)[:, None]
    halves = np.maximum(np.minimum(axes - starts, ends - axes), 0)
    # A handle shifts the middle of its own rows only, so the axis is where most rows are in balance.
    # Those may be the most, but they have a gap.
    weights = np.where(part.sum(axis=1) < 0.97 * spans.sum(axis=1), 0.1, 1)
    balance = (halves * np.exp(-np.abs((starts + ends) / 2 - axes) / (0.02 * (right - left) + 1))) @ weights
    axis = float(axes[balance.argmax(), 0])
    radii = np.maximum(halves[balance.argmax()], 1)
    first = int(np.argmax(radii > 0.15 * radii.max()))
    row = int(np.argmax((radii - TANGENT * np.arange(len(radii)))[first : first + max(len(radii) // 2, 1)]))
    slant = min(TANGENT * row / radii[first + row], 0.25)
    dip = min(row * (1 - slant) / (1 - 2 * slant), (len(radii) - first) / 2.5)
    lip = first + round(dip)
    # A rim is a smooth arc. A ragged one is a heap that stands above it, and says nothing of the slant.
    crown = np.maximum.accumulate(part[first:lip], axis=0)
    if dip > 0.3 * radii.max() and crown.sum() < HEAPED * hull_of(np.pad(crown, 1)).sum():
        dip = 0.15 * radii.max()
    whole = mask.copy()
    whole[top:bottom, left:right] |= np.abs(np.arange(right - left) + 0.5 - axis) < radii[:, None] - 1
    return Vessel(largest_component(whole), left + axis, top + lip, radii[min(lip, len(radii) - 1) :], dip)


def looks_clear(image: np.ndarray, vessel: Vessel, kind: str) -> bool:
    """Glass has the colours of what is beside it. Cups are often glass, so fine detail in one is evidence too."""
    rows = np.flatnonzero(vessel.radii > STEM * vessel.radii[0])
    rows = rows[rows >= min(vessel.dip, rows[-1] / 2), None]
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)

    def colours(arms: np.ndarray) -> np.ndarray:
        columns = (vessel.axis + np.array([-arms, arms])).astype(int).clip(0, image.shape[1] - 1)
        return lab[vessel.lip + rows, columns].mean(axis=2)

    radii = vessel.radii[rows]
    steps = np.linspace(0.2, 0.7, 12)
    apart = np.median(np.linalg.norm(colours(radii * steps) - colours(radii + vessel.radii[0] * steps), axis=2))
    faceted = kind == "cup" and vessel.front.any() and np.median(_detail(image, vessel)[vessel.front]) > FACETS
    return kind == "wine glass" or bool(apart < (NEAR_COLOUR if faceted else SAME_COLOUR))


def shows_its_inside(image: np.ndarray, vessel: Vessel) -> bool:
    """Whether a wide, flat ellipse at its top is much darker than the wall just below. A lid would be lit."""
    radius = vessel.radii[0]
    mouth = vessel.mouth
    if radius < 0.8 * vessel.radii.max() or not max(0.08 * radius, 2) < vessel.dip < 0.6 * radius:
        return False
    if vessel.mask[:, [0, -1]].any():  # A floor or a table runs out of the frame.
        return False
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    wall = vessel.front & dilate(mouth, round(2 * vessel.dip))
    symmetric = 2 * vessel.radii.sum() > 0.85 * area(vessel.mask[vessel.lip :])
    return bool(symmetric and wall.any() and np.quantile(grey[mouth], 0.6) < 0.7 * np.quantile(grey[wall], 0.4))


def cover_of(image: np.ndarray, vessel: Vessel, clear: bool) -> np.ndarray:
    """A grey mask of how much its front hides. The glints and facets of glass hide more than the rest of it."""
    vessel = _at_its_rim(image, vessel)
    if not clear:
        return as_bytes(255.0 * vessel.front)
    glints = np.clip(_detail(image, vessel) / 12, 0, 1)
    return as_bytes(255 * vessel.front * (HAZE + (GLINT - HAZE) * glints))


def _at_its_rim(image: np.ndarray, vessel: Vessel) -> Vessel:
    """With the near side of its mouth on the highest clear edge, since an outline tells the slant only roughly."""
    angles = np.linspace(0.15, 0.85, 40) * np.pi
    # A heap or a lid stands above the rim, whose arc is then flatter than its depth in the outline would say.
    depths, flatness = (one.reshape(-1, 1) for one in np.mgrid[0.55:1.1:40j, 1:0.2:5j])
    dips = vessel.dip * depths * flatness
    lips = vessel.lip + vessel.dip * (2 * depths - 1) - dips
    arcs = vessel.axis + 0.95 * vessel.radii[0] * np.cos(angles) + 1j * (lips + dips * np.sin(angles))
    ways = np.gradient(arcs, axis=1)
    fits = edginess(slopes_of(image), arcs, ways / abs(ways)).mean(axis=1)
    if fits.max() < RIM_EDGE:
        return vessel
    best = np.argmax(fits > 0.8 * fits.max())
    return replace(vessel, lip=round(lips[best, 0]), dip=float(dips[best, 0]))


def _detail(image: np.ndarray, vessel: Vessel) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.abs(grey - cv2.GaussianBlur(grey, (0, 0), max(vessel.radii[0] / 25, 1)))
