"""What is checked in a video without tracks: its length, its camera, its scene, its props and any loose matter."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...motion import solve
from ...motion.curves import dot
from ...motion.matter import Particles
from ...motion.plan import Layer
from ...vision.colour import relit
from ...vision.masks import connected_components, dilate
from ...vision.tracking.camera_motion import carried
from ...workspace.verdict import Check
from ..findings import where
from .expected import THUMBNAIL, Expected
from .tracked import CHANGED, LASTING, TrackedVideo, running_median, snapshot

MAX_DRIFT = 0.03
"""In frame heights."""
FLASH, FLASH_SECONDS = 20, 0.3
"""Grey levels by which the whole image jumps, and the longest that it stays so."""
CUT = 0.3
"""The share of pixels that change at once."""
TINT = 18
"""A distance in Lab's a and b."""
WHITE = 226
PASTED = 3.0
"""Grey levels. Compression alone leaves the objects about half as far from the draft's."""
MOMENTS = 6
DIFFERING = 20
"""Grey levels by which a pixel of a mass differs from what was there."""
REACH = 0.15
"""In frame heights. The width of the neighbourhood in which a piece may turn up."""
SPARSEST = 0.2
"""The share of the planned cover of a neighbourhood that counts as being there."""
THERE = 0.5
FEWEST_PIXELS = 30
SURROUNDINGS, NEARBY = 11, 3
"""Pixels of a thumbnail. An object is what differs from the median of a square as wide as the first."""
BOLD, FAINT = 60, 20
"""Grey levels by which an object stands out, and by which bare background may."""
SMALLEST_PROP = 0.005
"""As a share of the frame."""
WHOLE, GONE = 0.75, 0.3
"""Shares of an object's contrast."""
MOVED = 0.07
"""The share of its contrast that turns up beside it, from which it has moved or been covered."""


def check_length(tracked: TrackedVideo) -> Check | None:
    length = tracked.times[-1]
    seconds = tracked.expected.span[1]
    if length + tracked.interval >= 0.9 * seconds:
        return None
    detail = f"The video ends at {length:.2f} s, and the plan at {seconds:.2f} s."
    advice = "Make it as long as the plan, or give it as many frames as the draft."
    return Check(name="length", detail=detail, advice=advice, t=length)


def note_on_time(tracked: TrackedVideo) -> Check | None:
    seconds = tracked.expected.solution.plan.seconds
    pace = tracked.expected.pace
    detail = (
        f"The video takes {seconds / pace:.2f} s and the plan {seconds:.2f} s, so they were compared frame by frame. "
        f"Times are the plan's. For the planned speed, play it at {1 / pace:.0%} of its rate."
    )
    return None if pace == 1 else Check(name="rate", status="passed", detail=detail)


def check_change(tracked: TrackedVideo) -> Check | None:
    """By pixels alone, so it also holds for what has no path: a spin, a rising liquid, a change of setting."""

    def changes(frames: list[np.ndarray]) -> np.ndarray:
        return np.array(frames, np.int16) - frames[0]

    plan = tracked.expected.solution.plan
    times = np.array(list(tracked.snapshots))
    shown = changes(list(tracked.snapshots.values()))
    planned = changes([snapshot(frame) for frame in tracked.expected.frames(times)])
    areas, moved = ((abs(change).max(3) > CHANGED).sum((1, 2)) for change in (planned, shown))
    if areas[at := int(areas.argmax())] < 12:
        return None
    pathless = len(plan.backgrounds) > 1 or any(layer.liquid for layer in plan.layers)
    share = moved.max() / areas[at]
    least = 0.1
    if pathless:
        wanted = planned[at] * (abs(planned[at]) > CHANGED).astype(float)
        share = max(0, (shown[at] * wanted).sum() / (wanted**2).sum())
        least = 0.5
    detail = f"By {times[at]:.2f} s the video shows {share:.0%} of the planned change."
    score = round(min(1.0, float(share)), 3)
    if share < least:
        return Check(name="frozen", detail=detail, t=times[at], score=score)
    return Check(name="change", status="passed", detail=detail, score=score) if pathless else None


def drift_of(tracked: TrackedVideo) -> float | None:
    """The camera's greatest lasting distance from the planned one, in frame heights."""
    layers = tracked.expected.solution.plan.layers
    if any(layer.flows and math.prod(layer.appearances[0].size) > 0.5 for layer in layers):
        return None  # Most landmarks are meant to stream.
    measured = np.sort(tracked.drift[~np.isnan(tracked.drift)])
    frames = max(1, min(math.ceil(LASTING / max(tracked.interval, 1e-3)), len(tracked.times) // 5))
    return float(measured[-frames]) / tracked.expected.extent[1] if len(measured) >= frames else None


def check_camera(tracked: TrackedVideo) -> Check | None:
    drift = drift_of(tracked)
    measured = ~np.isnan(tracked.drift)
    # Landmarks on water or smoke drift a little and dissolve. Those of a camera that moves stay, or go far.
    if drift is not None and drift > MAX_DRIFT * (1 if measured.mean() > 0.5 else 2):
        index = int(np.nanargmax(tracked.drift))
        middle = np.divide(tracked.expected.size, 2)
        matrix = tracked.cameras[index]
        height = tracked.expected.extent[1]
        found = carried(matrix, middle)
        right, down = (found - middle) / height
        zoom = math.hypot(*matrix[:2, 0])
        roll = math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))
        parts = {
            f"{abs(right):.0%} {'right' if right > 0 else 'left'}": abs(right) > 0.01,
            f"{abs(down):.0%} {'down' if down > 0 else 'up'}": abs(down) > 0.01,
            f"magnified {zoom:.2f} times": abs(zoom - 1) > 0.02,
            f"turned {roll:.0f} degrees": abs(roll) > 1,
        }
        detail = (
            f"At {tracked.times[index]:.2f} s the background is {tracked.drift[index] / height:.0%} of the frame's "
            f"height from where the planned camera puts it ({', '.join(part for part in parts if parts[part])})."
        )
        return Check(name="camera", detail=detail, t=tracked.times[index], marks={"planned": middle, "found": found})
    if drift is not None and measured.mean() > 0.7:
        detail = f"The background stays within {drift:.1%} of the frame's height of its planned place."
        return Check(name="camera", status="passed", detail=detail)
    if tracked.blank:
        return None
    if not tracked.expected.solution.plan.camera and tracked.recognised.all():
        detail = "The background moves by itself. It keeps its layout, but a slight drift of the camera would not show."
        return Check(name="layout", status="passed", detail=detail)
    detail = f"The background could not be matched in {(~measured).sum()} of {len(measured)} frames."
    return Check(name="camera", status="unchecked", detail=detail)


def check_scene(tracked: TrackedVideo, camera_strays: bool) -> list[Check]:
    """The faults of the whole image. Frames that one explains are not held against the video again."""
    shown = tracked.thumbnails
    planned = tracked.planned_thumbnails
    times = tracked.times
    (level, contrast, white), (planned_level, planned_contrast, planned_white) = map(_exposure, (shown, planned))
    lift = level - planned_level
    flashes = abs(lift - running_median(lift, max(1, round(FLASH_SECONDS / max(tracked.interval, 0.01))))) > FLASH
    # Much more of the image is at the top of its range than planned, and its contrast has gone with it.
    burnt = (white - planned_white > 0.3) & ((contrast < 0.4 * planned_contrast) | (lift > 80))
    # The frames that lead into it are washed out, and not another scene.
    burnt = (burnt | (burnt.any() & (lift > FLASH) & ~tracked.recognised)) & ~flashes
    foreign = ~(tracked.recognised | flashes | burnt)
    findings = []

    def found(name: str, frames: np.ndarray, what: str) -> None:
        if frames.any():
            at = times[frames]
            detail = f"{what} in {len(at)} of {len(times)} frames, first at {at[0]:.2f} s."
            findings.append(Check(name=name, detail=detail, t=at[len(at) // 2], weight=frames.mean()))

    steady = np.flatnonzero(~flashes & ~burnt)
    # Noise and a blank frame are no shots to cut to.
    shots = contrast > np.minimum(8, planned_contrast / 2)
    cuts = [n for n in steady[_cuts(shown[steady], planned[steady])] if shots[n] and not foreign[n - 1]]
    if cuts:
        t = float(times[cuts[0]])
        later = np.arange(len(times)) >= cuts[0]
        detail = f"The video cuts to {'another scene' if foreign[cuts[0]] else 'another shot'} at {t:.2f} s."
        findings.append(Check(name="cut", detail=detail, t=t, weight=later.mean()))
        foreign &= ~later
    found("scene", foreign, "The video does not show the plan's scene")
    found("burnout", burnt, "The picture burns out to white")
    found("flash", flashes, "The picture flashes")
    if not (findings or camera_strays):
        tinted = tracked.held([_tinted(shown[n], planned[n]) for n in tracked.searched])
        found("colour", tinted & tracked.lasts(tinted), "The picture's colours drift from the plan's")
    return findings


def check_pasted(tracked: TrackedVideo) -> Check | None:
    """Whether the objects look just as the draft has them. That is a fault only in a video that should be refined."""
    times = np.array(list(tracked.snapshots))
    gaps = []
    for shown, (image, labels) in zip(tracked.snapshots.values(), tracked.expected.labelled(times), strict=True):
        planned = snapshot(image)
        near = snapshot(255 * (labels > 0).astype(np.uint8)) > 0
        near = cv2.dilate(near.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0 if near.any() else ~near
        # In grey, since compression smears colour.
        greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (relit(shown, planned, degree=0), planned)]
        gaps.append(cv2.absdiff(greys[0], greys[1])[near].mean())
    if not gaps or np.quantile(gaps, 0.75) > PASTED:
        return None
    detail = f"The video is the draft again: its objects are within {max(gaps):.0f} grey levels of the pasted ones."
    return Check(name="pasted", detail=detail, t=times[len(times) // 2])


def _exposure(images: np.ndarray) -> np.ndarray:
    """Rows of each image's mean level, its contrast, and its share of white."""
    levels, contrasts = np.array([*map(cv2.meanStdDev, images)]).mean((2, 3)).T
    return np.array([levels, contrasts, [_share_within(image, WHITE, 255) for image in images]])


def _share_within(image: np.ndarray, least: float, most: float) -> float:
    """Of its pixels, in every channel."""
    return cv2.mean(cv2.inRange(image, np.full(3, float(least)), np.full(3, float(most))))[0] / 255


def _cuts(shown: np.ndarray, planned: np.ndarray) -> np.ndarray:
    """The frames that differ from the one before far more than the plan's do, and than their neighbours."""
    if len(shown) < 3:
        return np.zeros(0, int)
    jumps, meant = (
        np.array([1 - _share_within(cv2.absdiff(a, b), 0, CHANGED) for a, b in pairwise(images)])
        for images in (shown, planned)
    )
    around = sliding_window_view(np.pad([jumps, meant], ((0, 0), (2, 2))), 5, axis=1)
    return 1 + np.flatnonzero((jumps - around[1].max(1) > CUT) & (jumps > 3 * np.median(around[0], axis=1)))


def _tinted(shown: np.ndarray, planned: np.ndarray) -> bool:
    """A model may relight a scene. It may not halve or double its light or its saturation, or change its hue."""
    gain = (_median(planned) + 20) / (_median(shown) + 20)
    seen, meant = (
        cv2.cvtColor(image, cv2.COLOR_RGB2LAB)[..., 1:].reshape(-1, 2) @ (1, 1j)
        for image in (cv2.convertScaleAbs(shown, alpha=gain), planned)
    )
    tint = (abs(seen - meant) > TINT).mean()
    # Medians, so that no object has a say. The floor keeps a grey scene's noise out of the ratio.
    spreads = [_median(abs(one - complex(_median(one.real), _median(one.imag)))) + 4 for one in (seen, meant)]
    return bool(tint > 1 / 3 or abs(np.log2([gain, spreads[0] / spreads[1]])).max() > 0.9)


def _median(values: np.ndarray) -> float:
    """Several times quicker than numpy's own, at this size."""
    return float(np.sort(values.astype(np.float32), axis=None)[values.size // 2])


def check_masses(expected: Expected, video: Path, times: np.ndarray) -> list[Check]:
    """Each is judged by where it is and which way it goes. `times` are those of the video's frames."""
    if not (layers := [layer for layer in expected.solution.plan.layers if layer.matter]):
        return []
    chosen = np.unique(np.linspace(0, len(times) - 2, MOMENTS + 1).astype(int)[1:])
    wanted = {0, *chosen, *(chosen + 1)}
    frames = {number: frame for number, (_, frame) in enumerate(expected.read(video)) if number in wanted}
    drafts = dict(zip(sorted(wanted), expected.frames(times[sorted(wanted)]), strict=True))
    checks = []
    for layer in layers:
        covers = [
            _differing(drafts[n], bare)
            for n, bare in zip(chosen, _frames_without_matter(expected, layer, times[chosen]), strict=True)
        ]
        areas = [cover.sum() for cover in covers]
        if sum(areas) < FEWEST_PIXELS:
            continue
        found = sum(_matched(cover, _differing(frames[n], frames[0])) for n, cover in zip(chosen, covers, strict=True))
        share = found / sum(areas)
        fault = "is not where the plan has it" if share < THERE else None
        if isinstance(layer.matter, Particles) and not fault:
            plan = expected.solution.plan
            way = plan.point(*layer.matter.arrow[1]) - plan.point(*layer.matter.arrow[0])
            planned, seen = (dot(way, _mean_flow(one, chosen, covers)) for one in (drafts, frames))
            # What is too quick to be followed in the draft cannot be held against the video.
            fault = "does not go the planned way" if planned > 0.3 * abs(way) and seen < 0.2 * planned else None
        detail = f"The matter of {layer.name} {fault or 'is as planned'}: {share:.0%} of it shows near its place."
        score = 0.0 if fault else round(float(share), 3)
        status = "failed" if fault else "passed"
        fullest = float(times[chosen[np.argmax(areas)]]) if fault else None
        checks.append(Check(name="mass", status=status, object=layer.name, detail=detail, score=score, t=fullest))
    return checks


def _frames_without_matter(expected: Expected, layer: Layer, times: np.ndarray) -> list[np.ndarray]:
    plan = expected.solution.plan
    visible = (0, layer.breaks_at) if layer.breaks_at < plan.seconds else layer.visible
    bare = solve(plan.with_layer(layer.model_copy(update={"matter": None, "visible": visible})))
    return list(replace(expected, solution=bare).frames(times))


def _differing(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.absdiff(one, other).max(axis=2) > DIFFERING


def _matched(planned: np.ndarray, changed: np.ndarray) -> int:
    """How many of the planned pixels have enough change near them."""
    side = round(REACH * len(planned))
    wanted, seen = (cv2.blur(one.astype(np.float32), (side, side)) for one in (planned, changed))
    return int((seen >= SPARSEST * wanted)[planned].sum())


def _mean_flow(frames: dict[int, np.ndarray], chosen: np.ndarray, covers: list[np.ndarray]) -> complex:
    """The mean direction in which all that is new since the first frame moves, around the planned cover."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    steps = []
    for number, cover in zip(chosen, covers, strict=True):
        before, after = (cv2.absdiff(frames[n], frames[0]).max(axis=2) for n in (number, number + 1))
        side = round(REACH * len(cover))
        near = cv2.dilate(cover.astype(np.uint8), np.ones((side, side))) > 0
        steps.append(flow.calc(before, after, None)[near & (before > DIFFERING)] @ (1, 1j))  # pyright: ignore[reportCallIssue, reportArgumentType]
    moves = np.concatenate(steps)
    return complex(np.mean(moves / (np.abs(moves) + 0.2))) if len(moves) else 0j


def check_props(tracked: TrackedVideo) -> Check | None:
    planned = tracked.planned_thumbnails
    # A shadow or a reflection rightly goes with its object.
    stirred = dilate(np.ptp(planned, axis=0).max(2) > CHANGED, NEARBY)
    for prop, frame in dissolving(tracked.thumbnails, ~stirred & (_contrast(planned[0]) > FAINT)):
        t = tracked.times[frame]
        detail = f"What the first frame shows at {where(prop)} has faded away by {t:.2f} s. Nothing moved it or hid it."
        middle = (np.argwhere(prop).mean(0)[::-1] + 0.5) / THUMBNAIL * tracked.expected.size
        return Check(name="vanished", detail=detail, t=t, marks={"planned": middle})
    return None


def dissolving(frames: np.ndarray, watch: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Each object that fades away for good and has enough of it in `watch`, and the frame in which it is gone.

    What moves off, or is covered, goes from one side and leaves something new beside it. What fades does neither.
    """
    lost = (_contrast(frames[0]) > BOLD) & (_contrast(frames[-1]) < FAINT)
    props = [prop for prop in connected_components(lost) if (prop & watch).mean() >= SMALLEST_PROP]
    contrasts = np.array([*map(_contrast, frames)] if props else [], np.int16)
    for prop in props:
        left = contrasts[:, prop].mean(1) / contrasts[0, prop].mean()
        start = np.flatnonzero(left > WHOLE).max()
        end = start + np.argmax(left[start:] < GONE)
        going = contrasts[start : end + 1]
        new = (going - going[0] - FAINT).clip(0)[:, dilate(prop, NEARBY)].sum(1).max()
        shares = going[:, prop] / going[0, prop].clip(1)
        half_there = (abs(shares - 0.5) < 0.25).mean(1).max()
        if new < MOVED * going[0, prop].sum() and half_there > 0.5:
            yield prop, int(end)


def _contrast(image: np.ndarray) -> np.ndarray:
    return cv2.absdiff(image, cv2.medianBlur(image, SURROUNDINGS)).max(2)
