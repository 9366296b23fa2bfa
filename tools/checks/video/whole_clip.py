"""Checks of a video as a whole: its length, its camera, and whether it shows the plan's scene throughout."""

import math
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...vision.colour import relit
from ...workspace.verdict import Check
from .tracked import CHANGED, LASTING, TrackedVideo, snapshot

MAX_DRIFT = 0.03
"""In frame heights."""
FLASH, FLASH_SECONDS = 20, 0.3
"""Grey levels by which the whole image jumps, and the longest that it stays so."""
CUT = 0.3
"""The share of pixels that change at once."""
TINT = 18
"""A distance in Lab's a and b."""
BLACK, WHITE = np.zeros(3), np.full(3, 226.0)
PASTED = 3.0
"""Grey levels. Compression alone leaves the objects about half as far from the draft's."""


def check_length(watched: TrackedVideo) -> Check | None:
    length = watched.times[-1]
    seconds = watched.expected.span[1]
    if length + watched.interval >= 0.9 * seconds:
        return None
    detail = f"The video ends at {length:.2f} s, and the plan at {seconds:.2f} s."
    advice = "Make it as long as the plan, or give it as many frames as the draft."
    return Check(name="length", status="failed", detail=detail, advice=advice, t=length)


def note_on_time(watched: TrackedVideo) -> Check | None:
    seconds = watched.expected.solution.plan.seconds
    pace = watched.expected.pace
    detail = (
        f"The video takes {seconds / pace:.2f} s and the plan {seconds:.2f} s, so they were compared frame by frame. "
        f"Times are the plan's. For the planned speed, play it at {1 / pace:.0%} of its rate."
    )
    return None if pace == 1 else Check(name="rate", status="passed", detail=detail)


def check_change(watched: TrackedVideo) -> Check | None:
    """By pixels alone, so it also holds for what has no path: a spin, a rising liquid, a change of setting."""

    def changes(frames: list[np.ndarray]) -> np.ndarray:
        return np.array(frames, np.int16) - frames[0]

    plan = watched.expected.solution.plan
    times = np.array(list(watched.snapshots))
    shown = changes(list(watched.snapshots.values()))
    planned = changes([snapshot(frame) for frame in watched.expected.frames(times)])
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
        return Check(name="frozen", status="failed", detail=detail, t=times[at], score=score)
    return Check(name="change", status="passed", detail=detail, score=score) if pathless else None


def drift_of(watched: TrackedVideo) -> float | None:
    """The camera's greatest lasting distance from the planned one, in frame heights."""
    measured = np.sort(watched.drift[~np.isnan(watched.drift)])
    frames = max(1, min(math.ceil(LASTING / max(watched.interval, 1e-3)), len(watched.times) // 5))
    return float(measured[-frames]) / watched.expected.extent[1] if len(measured) >= frames else None


def check_camera(watched: TrackedVideo) -> Check | None:
    drift = drift_of(watched)
    measured = ~np.isnan(watched.drift)
    # Landmarks on water or smoke drift a little and dissolve. Those of a camera that moves stay, or go far.
    if drift is not None and drift > MAX_DRIFT * (1 if measured.mean() > 0.5 else 2):
        index = int(np.nanargmax(watched.drift))
        middle = np.divide(watched.expected.size, 2)
        matrix = watched.cameras[index]
        height = watched.expected.extent[1]
        right, down = (matrix[:2] @ (*middle, 1) - middle) / height
        zoom = math.hypot(*matrix[:2, 0])
        roll = math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))
        parts = {
            f"{abs(right):.0%} {'right' if right > 0 else 'left'}": abs(right) > 0.01,
            f"{abs(down):.0%} {'down' if down > 0 else 'up'}": abs(down) > 0.01,
            f"magnified {zoom:.2f} times": abs(zoom - 1) > 0.02,
            f"turned {roll:.0f} degrees": abs(roll) > 1,
        }
        detail = (
            f"At {watched.times[index]:.2f} s the background is {watched.drift[index] / height:.0%} of the frame's "
            f"height from where the planned camera puts it ({', '.join(part for part in parts if parts[part])})."
        )
        check = Check(name="camera", status="failed", detail=detail)
        check.t = watched.times[index]
        check.marks = {"planned": middle, "found": matrix[:2] @ (*middle, 1)}
        return check
    if drift is not None and measured.mean() > 0.7:
        detail = f"The background stays within {drift:.1%} of the frame's height of its planned place."
        return Check(name="camera", status="passed", detail=detail)
    if watched.blank:
        return None
    if not watched.expected.solution.plan.camera and watched.recognised.all():
        detail = "The background moves by itself. It keeps its layout, but a slight drift of the camera would not show."
        return Check(name="layout", status="passed", detail=detail)
    detail = f"The background could not be matched in {(~measured).sum()} of {len(measured)} frames."
    return Check(name="camera", status="unchecked", detail=detail)


def check_scene(watched: TrackedVideo, camera_strays: bool) -> list[Check]:
    """The faults of the whole image. Frames that one explains are not held against the video again."""
    shown = watched.thumbnails
    planned = watched.planned_thumbnails
    times = watched.times
    flashes = _flashes(watched)
    burnt = _burnt(watched)
    burnt &= ~flashes
    foreign = ~(watched.recognised | flashes | burnt)
    findings = []

    def found(name: str, frames: np.ndarray, what: str) -> None:
        if frames.any():
            at = times[frames]
            detail = f"{what} in {len(at)} of {len(times)} frames, first at {at[0]:.2f} s."
            findings.append(Check(name=name, detail=detail, t=at[len(at) // 2], weight=frames.mean()))

    steady = np.flatnonzero(~flashes & ~burnt)
    # Noise and a blank frame are no shots to cut to.
    shots = _contrasts(shown) > np.minimum(8, _contrasts(planned) / 2)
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
    if not (findings or camera_strays) and watched.lasts(tinted := _tints(watched)):
        found("colour", tinted, "The picture's colours drift from the plan's")
    return findings


def check_pasted(watched: TrackedVideo) -> Check | None:
    """Whether the objects look just as the draft has them. That is a fault only in a video that should be refined."""
    times = np.array(list(watched.snapshots))
    gaps = []
    for shown, (image, labels) in zip(watched.snapshots.values(), watched.expected.labelled(times), strict=True):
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


def _flashes(watched: TrackedVideo) -> np.ndarray:
    lift = _levels(watched.thumbnails) - _levels(watched.planned_thumbnails)
    reach = max(1, round(FLASH_SECONDS / max(watched.interval, 0.01)))
    return abs(lift - running_median(lift, reach)) > FLASH


def running_median(values: np.ndarray, reach: int) -> np.ndarray:
    return np.median(sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1), axis=1)


def _burnt(watched: TrackedVideo) -> np.ndarray:
    """Much more of the image is at the top of its range than planned, and its contrast has gone with it."""
    both = watched.thumbnails, watched.planned_thumbnails
    white = [np.array([cv2.mean(cv2.inRange(one, WHITE, WHITE + 29))[0] / 255 for one in images]) for images in both]
    contrast = [*map(_contrasts, both)]
    lift = _levels(both[0]) - _levels(both[1])
    burnt = (white[0] - white[1] > 0.3) & ((contrast[0] < 0.4 * contrast[1]) | (lift > 80))
    # The frames that lead into it are washed out, and not another scene.
    return burnt | (burnt.any() & (lift > FLASH) & ~watched.recognised)


def _cuts(shown: np.ndarray, planned: np.ndarray) -> np.ndarray:
    """The frames that differ from the one before far more than the plan's do, and than their neighbours."""
    if len(shown) < 3:
        return np.zeros(0, int)
    jumps, meant = (
        np.array(
            [1 - cv2.mean(cv2.inRange(cv2.absdiff(a, b), BLACK, BLACK + CHANGED))[0] / 255 for a, b in pairwise(images)]
        )
        for images in (shown, planned)
    )
    around = sliding_window_view(np.pad([jumps, meant], ((0, 0), (2, 2))), 5, axis=1)
    return 1 + np.flatnonzero((jumps - around[1].max(1) > CUT) & (jumps > 3 * np.median(around[0], axis=1)))


def _tints(watched: TrackedVideo) -> np.ndarray:
    """In a long clip, one frame stands for those of a moment too short to count."""
    count = len(watched.times)
    step = max(1, min(count // 200, int(LASTING / max(watched.interval, 1e-3))))
    return np.repeat([*map(_tinted, watched.thumbnails[::step], watched.planned_thumbnails[::step])], step)[:count]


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


def _levels(images: np.ndarray) -> np.ndarray:
    return np.array([sum(cv2.mean(image)) / 3 for image in images])


def _contrasts(images: np.ndarray) -> np.ndarray:
    return np.array([cv2.meanStdDev(image)[1].mean() for image in images])
