"""What a video must show and has no trajectory: shards, particles and liquid, and the props that nobody named."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ...motion import solve
from ...motion.curves import dot
from ...motion.matter import Particles
from ...motion.plan import Layer
from ...vision.masks import dilate
from ...workspace.verdict import Check
from ..findings import where
from .expected import THUMBNAIL, Expected
from .tracked import CHANGED, TrackedVideo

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
            for n, bare in zip(chosen, _without(expected, layer, times[chosen]), strict=True)
        ]
        if sum(cover.sum() for cover in covers) < FEWEST_PIXELS:
            continue
        found = sum(_found(cover, _differing(frames[n], frames[0])) for n, cover in zip(chosen, covers, strict=True))
        share = found / sum(cover.sum() for cover in covers)
        fault = "is not where the plan has it" if share < THERE else None
        if isinstance(layer.matter, Particles) and not fault:
            plan = expected.solution.plan
            way = plan.point(*layer.matter.arrow[1]) - plan.point(*layer.matter.arrow[0])
            planned, seen = (dot(way, _drift(one, chosen, covers)) for one in (drafts, frames))
            # What is too quick to be followed in the draft cannot be held against the video.
            fault = "does not go the planned way" if planned > 0.3 * abs(way) and seen < 0.2 * planned else None
        detail = f"The matter of {layer.name} {fault or 'is as planned'}: {share:.0%} of it shows near its place."
        score = 0.0 if fault else round(float(share), 3)
        status = "failed" if fault else "passed"
        checks.append(Check(name="mass", status=status, object=layer.name, detail=detail, score=score))
    return checks


def _without(expected: Expected, layer: Layer, times: np.ndarray) -> list[np.ndarray]:
    plan = expected.solution.plan
    visible = (0, layer.breaks_at) if layer.breaks_at < plan.seconds else layer.visible
    bare = solve(plan.with_layer(layer.model_copy(update={"matter": None, "visible": visible})))
    return list(replace(expected, solution=bare).frames(times))


def _differing(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.absdiff(one, other).max(axis=2) > DIFFERING


def _found(planned: np.ndarray, changed: np.ndarray) -> int:
    """How many of the planned pixels have enough change near them."""
    side = round(REACH * len(planned))
    wanted, seen = (cv2.blur(one.astype(np.float32), (side, side)) for one in (planned, changed))
    return int((seen >= SPARSEST * wanted)[planned].sum())


def _drift(frames: dict[int, np.ndarray], chosen: np.ndarray, covers: list[np.ndarray]) -> complex:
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


def check_props(watched: TrackedVideo) -> Check | None:
    planned = watched.planned_thumbnails
    # A shadow or a reflection rightly goes with its object.
    stirred = dilate(np.ptp(planned, axis=0).max(2) > CHANGED, NEARBY)
    for prop, frame in dissolving(watched.thumbnails, ~stirred & (_contrast(planned[0]) > FAINT)):
        t = watched.times[frame]
        detail = f"What the first frame shows at {where(prop)} has faded away by {t:.2f} s. Nothing moved it or hid it."
        middle = (np.argwhere(prop).mean(0)[::-1] + 0.5) / THUMBNAIL * watched.expected.size
        return Check(name="vanished", detail=detail, t=t, marks={"planned": middle})
    return None


def dissolving(frames: np.ndarray, watch: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Each object that fades away for good and has enough of it in `watch`, and the frame in which it is gone.

    What moves off, or is covered, goes from one side and leaves something new beside it. What fades does neither.
    """
    lost = (_contrast(frames[0]) > BOLD) & (_contrast(frames[-1]) < FAINT)
    count, patches = cv2.connectedComponents(lost.astype(np.uint8))
    props = [prop for n in range(1, count) if ((prop := patches == n) & watch).mean() >= SMALLEST_PROP]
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
