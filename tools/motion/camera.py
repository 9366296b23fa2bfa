"""The camera's pan and zoom over time."""

import numpy as np

from .curves import gentle_slopes, spline
from .plan import CameraState, Plan
from .tracks import Track

MOST_ZOOM = 2.0
"""A pan never zooms further than this by itself: the image would blur."""
LAG = np.linspace(-0.4, 0.4, 9)
"""Seconds over which a followed object's position is averaged, so that the camera does not shake with it."""


def camera_at(plan: Plan, tracks: dict[str, Track], t: np.ndarray) -> np.ndarray:
    """Rows of [x, y, zoom]. It starts and stops gently."""
    if not plan.camera:
        return np.tile((0.5, 0.5, 1.0), (len(t), 1))
    followed = sorted({shot.follow for shot in plan.camera if shot.follow})
    shots = {
        shot.t: (*_aim(shot), np.log(_zoom(plan, tracks, shot)), *(shot.follow == name for name in followed))
        for shot in plan.camera
    }
    knots = np.array(sorted(shots))
    if len(knots) == 1:
        rows = np.tile(shots[knots[0]], (len(t), 1))
    else:
        inner = np.r_[0, np.ones(len(knots) - 2), 0]
        columns = np.array([shots[knot] for knot in knots]).T
        rows = np.stack([spline(knots, one, inner * gentle_slopes(knots, one))(t) for one in columns], axis=-1)
    offset = rows[:, :2] - 0.5
    zoom = np.exp(rows[:, 2:3])
    if plan.border == "zoom":
        zoom = np.where(offset.any(axis=1, keepdims=True), np.maximum(zoom, _zoom_for(offset)[:, None]), zoom)
    room = 0.5 - 0.5 / np.maximum(zoom, 1) if plan.border != "fill" else np.inf
    for name, share in zip(followed, rows[:, 3:].T, strict=True):
        positions = tracks[name](np.clip(t[:, None] + LAG, 0, plan.seconds).ravel())[:, :2].reshape(len(t), -1, 2)
        offset += np.clip(share[:, None] * (positions.mean(axis=1) - 0.5), -room, room)
    return np.hstack([0.5 + (np.clip(offset, -room, room) if plan.border == "stop" else offset), zoom])


def camera_note(plan: Plan, tracks: dict[str, Track]) -> str | None:
    """What the image's edges do to the camera, if anything."""
    t = np.linspace(0, plan.seconds, 101)
    asked = camera_at(plan.replace(border="fill"), tracks, t)
    rows = camera_at(plan, tracks, t)
    facts = []
    if (rows[:, 2] > 1.005 * asked[:, 2]).any():
        facts.append(f"zooms in to {rows[:, 2].max():.2f} times to have room to pan")
    if np.abs(rows[:, :2] - asked[:, :2]).max() > 0.005:
        stops = "stops at the picture's edge; the user can set plan.json's `border` to zoom or fill to go further"
        lags = "cannot keep what it follows in the middle near the edge; the user can set plan.json's `border` to fill"
        facts.append(stops if plan.border == "stop" else lags)
    if (np.abs(rows[:, :2] - 0.5) + 0.5 / rows[:, 2:] > 0.502).any():
        facts.append(
            "looks beyond the picture, where the edge is blurred outward; the user can set plan.json's `border` to stop"
        )
    return " ".join(f"The camera {fact}." for fact in facts) or None


def _aim(shot: CameraState) -> tuple[float, float]:
    return (0.5, 0.5) if shot.follow else (shot.x, shot.y)


def _zoom(plan: Plan, tracks: dict[str, Track], shot: CameraState) -> float:
    """One zoom for all of a followed object's path, or it would pump as the object crossed the middle."""
    if plan.border != "zoom" or (shot.follow and shot.zoom != 1):
        return shot.zoom
    positions = tracks[shot.follow](np.linspace(0, plan.seconds, 41))[:, :2] if shot.follow else np.array([_aim(shot)])
    return max(shot.zoom, float(_zoom_for(positions - 0.5).max())) if (positions != 0.5).any() else shot.zoom


def _zoom_for(offsets: np.ndarray) -> np.ndarray:
    """The least that keeps the frame within the image, when its middle is this far from the image's."""
    return 1 / np.maximum(1 - 2 * np.abs(offsets).max(axis=1), 1 / MOST_ZOOM)
