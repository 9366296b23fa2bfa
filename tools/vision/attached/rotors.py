"""A rotor or a wheel: its hub, its slant, and which of its arms is the tower."""

import numpy as np

from ...motion.curves import distance_to_segment
from ..masks import area, inner_distance, pieces_of, share_in
from .places import centre_of, places_in, sampled
from .probes import Probe

LONGER = 1.4
"""An arm that is this many times as long as the others is what they stand on."""
CIRCLE = np.exp(2j * np.pi * np.arange(180) / 180)


def hub_of(mask: np.ndarray) -> complex:
    """Where its arms meet; the middle of a thing that has none."""
    places, depth = places_in(mask), inner_distance(mask)[mask]
    size = np.abs(places - places.mean()).max()
    if depth.max() > 0.3 * size:
        return complex(places.mean())
    places = places[:: 1 + len(places) // 600]
    rings = np.array([sampled(mask, places[:, None] + size * share * CIRCLE) > 0.5 for share in (0.1, 0.15, 0.22, 0.3)])
    arms = (rings & ~np.roll(rings, 1, axis=-1)).sum(-1)
    # From the hub, each arm lies in the same direction at every distance.
    straight = rings.all(0).sum(-1) / np.maximum(rings.any(0).sum(-1), 1)
    worth = np.minimum(arms.min(0), 4) * (0.2 + straight)
    if arms.min(0).max() < 3:
        return centre_of(mask)
    near = np.abs(places_in(mask) - places[worth.argmax()]) < 0.08 * size + 2
    return complex(places_in(mask)[near & (depth >= 0.92 * depth[near].max())].mean())


def rotor_of(mask: np.ndarray, hub: complex, box: np.ndarray | None, probe: Probe) -> np.ndarray:
    """What turns about the hub. `box` is a mask of where the user said that it is."""
    wholes = [
        guess
        for guess, _ in probe.at(hub)
        if share_in(mask, guess) > 0.7 and area(guess if box is None else guess & box) < 4 * area(mask)
    ]
    whole = np.any([mask, *wholes], axis=0)
    places = places_in(np.ones_like(mask)).reshape(mask.shape)
    away = np.abs(places - hub)
    reach = away[whole if box is None else whole & box].max()
    splits = ([*pieces_of(whole & (away > share * reach), 0.01 * area(whole))] for share in (0.08, 0.15, 0.25, 0.4))
    if len(arms := max(splits, key=len)) < 3:
        return mask if box is None else mask & box
    lengths = np.array([away[arm].max() for arm in arms])
    stays = [
        length > LONGER * np.median(np.delete(lengths, n)) or (box is not None and share_in(arm, box) < 0.7)
        for n, (arm, length) in enumerate(zip(arms, lengths, strict=True))
    ]
    blades = [arm for arm, still in zip(arms, stays, strict=True) if not still]
    if not blades:
        return mask
    # Near the hub the tower and the housing lie behind the blades, which run straight in.
    roots = [
        distance_to_segment(places, hub, centre_of(blade & (away < 1.5 * away[blade].min())))
        < inner_distance(blade).max() + 1
        for blade in blades
    ]
    rotor = whole & np.any([*blades, *roots], axis=0)
    return rotor if box is None else rotor & box


def slant_of(rotor: np.ndarray, hub: complex) -> tuple[float, float]:
    """Its ellipse's short axis over the long one, and the long one's direction in degrees.

    Seen face on, whatever has three or more like arms spreads equally every way. So does a disc.
    """
    arms = places_in(rotor) - hub
    spread = np.mean(np.abs(arms) ** 2)
    stretch = np.mean(arms**2) / spread
    tilt = np.sqrt(max(1 - abs(stretch), 0) / (1 + abs(stretch)))
    lopsided = abs(arms.mean()) > 0.25 * np.sqrt(spread)
    return (1.0, 0.0) if lopsided or not 0.3 < tilt < 0.95 else (float(tilt), float(np.angle(stretch, deg=True) / 2))
