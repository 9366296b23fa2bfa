"""Asking SAM about the objects that the template lost or doubts, as it does whatever walks, bends or turns away.

SAM learns each object from the plan's own rendering, and is then shown the video. It is told nothing of the path.
"""

import cmath
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...vision.colour import relit
from ...vision.masks import deepest, dilate, inner_distance, largest_component, rim_of
from ...vision.tracking import sam_tracker
from .tracked import CHANGED, TrackedVideo
from .trajectories import ELONGATED, RECOLOURED, Trajectory, axis_angle

STEP, LONGEST_STEP = 0.15, 0.6
"""Seconds between the frames that SAM is shown, and the most across which its sightings are joined."""
SHADES = np.array([0.5, 0.65, 0.8, 1, 1.2, 1.5])[:, None, None]
OTHER_COLOUR = 40
"""The distance in RGB from every colour of an object, in every shade, past which a pixel is not of its colours."""
SMALLEST = 20
"""Pixels."""

Cutout = tuple[np.ndarray, np.ndarray]
"""An image, and an object's mask in it."""


class Deviation(NamedTuple):
    """How an object differs from the planned one. NaN for what cannot be told."""

    right: float = math.nan
    down: float = math.nan
    cut_off: bool = False
    other_colours: float = math.nan
    growth: float = math.nan
    turn: float = math.nan
    stretch: float = math.nan


def track_with_sam(tracked: TrackedVideo, tracks: list[Trajectory], video: Path, model: str) -> None:
    """Put what SAM sees in place of the template's doubtful sightings. The first tracks matter most."""
    expected = tracked.expected
    times = tracked.times
    tracks = tracks[: sam_tracker.most_objects()]
    chosen = _frames_for(np.any([track.doubtful for track in tracks], axis=0), tracked, len(tracks))
    prompts: dict[float, list[str]] = {}
    for track in tracks:
        # SAM loses a small object that leaps, so it starts from the last clear sighting before the doubts.
        clear = np.flatnonzero((track.on_path & track.in_view & track.clear)[: chosen[0] + 1])
        prompts.setdefault(float(times[clear[-1] if len(clear) else track.in_view.argmax()]), []).append(track.name)
    prompts = dict(sorted(prompts.items()))
    shown = [
        (image, {name: _without_limbs(labels == expected.label(name)) for name in names})
        for names, (image, labels) in zip(prompts.values(), expected.labelled(np.array([*prompts])), strict=True)
    ]
    frames = [frame for t, frame in expected.read(video) if t in times[chosen]]
    found = sam_tracker.follow_masks(model, shown, frames)
    sightings: dict[str, list[Deviation]] = {track.name: [] for track in tracks}
    for n, frame, masks, (image, labels) in zip(chosen, frames, found, expected.labelled(times[chosen]), strict=True):
        changed = _changed(tracked, n, frame)
        for track in tracks:
            mask = masks[track.name]
            planned = labels == expected.label(track.name)
            # When its object is gone, SAM may settle on a part of the scenery.
            there = mask.sum() >= SMALLEST and changed[mask].mean() > 0.3
            sightings[track.name].append(_sighting(track, n, (frame, mask), (image, planned)) if there else Deviation())
    for track in tracks:
        _merge_sightings(track, chosen, np.array(sightings[track.name], float))


def _frames_for(doubtful: np.ndarray, tracked: TrackedVideo, objects: int) -> np.ndarray:
    """The doubtful frames, and one to each side, thinned evenly to what can be afforded."""
    wanted = np.flatnonzero(np.convolve(doubtful, np.ones(3))[1:-1])
    count = min(sam_tracker.most_frames(objects), 1 + math.ceil(len(wanted) * tracked.interval / STEP))
    return np.unique(wanted[np.linspace(0, len(wanted) - 1, count).round().astype(int)])


def _changed(tracked: TrackedVideo, n: int, frame: np.ndarray) -> np.ndarray:
    """Where a frame is not the bare background."""
    expected = tracked.expected
    t = tracked.times[n]
    camera = (tracked.cameras[n] @ expected.camera(t))[:2]
    bare = cv2.warpAffine(expected.plate(t), camera, expected.size, borderMode=cv2.BORDER_REFLECT)
    lit = relit(frame, bare, degree=1, contrast=False)
    return cv2.absdiff(cv2.blur(lit, (5, 5)), cv2.blur(bare, (5, 5))).max(2) > CHANGED


def _sighting(track: Trajectory, n: int, found: Cutout, planned: Cutout) -> Deviation:
    """It is measured against the plan's rendering, which the frame's edge and other objects cut in the same way."""
    body = _without_limbs(found[1])
    planned_body = _without_limbs(planned[1])
    cut = bool(rim_of(found[1]).any())
    if body.sum() < SMALLEST:
        return Deviation()
    centre, size, axis, elongation = _moments(body)
    if planned_body.sum() < SMALLEST:
        right, down = centre - track.plan[n, :2]
        return Deviation(right, down, cut)
    planned_centre, planned_size, planned_axis, planned_elongation = _moments(planned_body)
    right, down = centre - planned_centre
    growth = size / planned_size
    other_colours = _other_colours(found[0][body], planned[0][planned[1]])
    unlike = other_colours > RECOLOURED
    misplaced = math.hypot(right, down) > 3 * track.near[n]
    # Any one sign may be the video's fault. These pairs mean that SAM has some other object.
    if ((unlike or misplaced) and _is_another_object(track, n, centre)) or (unlike and not 0.5 < growth < 2):
        return Deviation()
    if cut or rim_of(planned[1]).any():
        return Deviation(right, down, cut, other_colours)
    # A plan says where an object goes and how it grows or turns, but not about which of its points.
    x, y, scale, rotation = track.plan[n, :4]
    first = track.plan[0]
    lever = complex(planned_centre[0] - x, planned_centre[1] - y)
    slip = lever - lever / cmath.rect(scale / first[2], math.radians(rotation - first[3]))
    right, down = min((right, down), (right + slip.real, down + slip.imag), key=lambda offset: math.hypot(*offset))
    turn = float(axis_angle(axis - planned_axis)) if min(elongation, planned_elongation) > ELONGATED else math.nan
    return Deviation(right, down, cut, other_colours, growth, turn, elongation / planned_elongation)


def _is_another_object(track: Trajectory, n: int, position: np.ndarray) -> bool:
    """Whether the template has another object there."""
    poses = {name: track.tracked.seen[name]["pose"][n] for name in track.expected.trackable.keys() - {track.name}}
    radii = {name: track.expected.look(name, 0).radius * pose[2] for name, pose in poses.items()}
    return any(math.dist(poses[name][:2], position) < 0.7 * radii[name] for name in poses)


def _without_limbs(mask: np.ndarray) -> np.ndarray:
    """Without its thin parts: limbs swing, and a cue or a string that the mask took in goes its own way."""
    if not mask.any():
        return mask
    middle, depth = deepest(mask)
    reach = int(0.55 * depth)
    return mask & dilate(largest_component(inner_distance(mask) > reach, middle), reach + 1)


def _moments(mask: np.ndarray) -> tuple[np.ndarray, float, float, float]:
    """The centre, the size, the long axis in degrees, and the elongation."""
    points = np.argwhere(mask)[:, ::-1] + 0.5
    spreads, axes = np.linalg.eigh(np.cov(points.T) + 0.1 * np.eye(2))
    axis = math.degrees(math.atan2(axes[1, 1], axes[0, 1]))
    return points.mean(0), math.sqrt(len(points)), axis, math.sqrt(spreads[1] / spreads[0])


def _other_colours(pixels: np.ndarray, own: np.ndarray) -> float:
    pixels, own = (one[:: 1 + len(one) // 200].astype(np.float32) for one in (pixels, own))
    # A glint or a rim of background is not one of its colours: a twentieth of the object must be near.
    gaps = np.linalg.norm(pixels[:, None, None] - (SHADES * own).clip(max=255), axis=3).min(1)
    return float((np.quantile(gaps, 0.05, axis=1) > OTHER_COLOUR).mean())


def _merge_sightings(track: Trajectory, chosen: np.ndarray, rows: np.ndarray) -> None:
    """Between two sightings that are close in time, the object is taken to be as far from its plan as they are."""
    seen = track.seen
    times = track.times
    plan = track.plan
    # Interpolation carries a NaN to both sides, so no sighting is joined across a loss.
    joined = np.column_stack([np.interp(times, times[chosen], column) for column in rows.T])
    joined[chosen] = rows
    frames = np.arange(len(times))
    before = np.searchsorted(chosen, frames, "right") - 1
    after = np.searchsorted(chosen, frames)
    spans = times[chosen[after.clip(max=len(chosen) - 1)]] - times[chosen[before.clip(0)]]
    for n in np.flatnonzero(track.doubtful & (spans <= LONGEST_STEP) & ~np.isnan(joined[:, 0])):
        right, down, cut, other_colours, growth, turn, stretch = joined[n]
        position = plan[n, :2] + (right, down)
        if track.placed[n] and math.dist(position, track.positions[n]) > 2 * track.tight[n]:
            continue  # The template has it on its path, so SAM has some other object.
        position = seen["pose"][n, :2].copy() if track.placed[n] else position
        seen["pose"][n] = *position, plan[n, 2] * np.nan_to_num(growth, nan=1), plan[n, 3] + np.nan_to_num(turn)
        seen["cut_off"][n] = cut > 0
        seen["also_as_planned"][n] = False
        seen["by_sam"][n] = True
        seen["stretch"][n] = stretch
        seen["other_colours"][n] = other_colours
