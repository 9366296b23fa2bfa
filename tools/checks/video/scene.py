"""Whether a video shows the plan's scene all the way through, in its own light and colours."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...vision.light import relit
from ...workspace.verdict import Check
from .advice import HOLD_LESS, MILDER, NEW_SEED, ONE_SHOT
from .watching import CHANGED, Watched, snapshot

FLASH, FLASH_SECONDS = 20, 0.3
"""Grey levels by which the whole picture jumps, and the longest that it stays so."""
CUT = 0.3
"""The share of pixels that change at once."""
TINT = 18
"""A distance in Lab's a and b."""
PASTED = 3.0
"""Grey levels. Compression alone leaves the objects about half as far from the draft's."""


def check_scene(watched: Watched, camera_strays: bool) -> list[Check]:
    """The faults of the whole picture. Frames that one explains are not held against the video again."""
    shown, planned, times = watched.thumbnails, watched.planned_thumbnails, watched.times
    flashes, burnt = _flashes(watched), _burnt(watched)
    burnt &= ~flashes
    foreign, findings = ~(watched.recognised | flashes | burnt), []

    def found(name: str, frames: np.ndarray, what: str, advice: str) -> None:
        if frames.any():
            at = times[frames]
            detail = f"{what} in {len(at)} of {len(times)} frames, first at {at[0]:.2f} s."
            findings.append(Check(name=name, detail=detail, advice=advice, t=at[len(at) // 2], weight=frames.mean()))

    steady = np.flatnonzero(~flashes & ~burnt)
    # Noise and a blank frame are no shots to cut to.
    shots = _contrasts(shown) > np.minimum(8, _contrasts(planned) / 2)
    cuts = [n for n in steady[_cuts(shown[steady], planned[steady])] if shots[n] and not foreign[n - 1]]
    if cuts:
        t, later = float(times[cuts[0]]), np.arange(len(times)) >= cuts[0]
        detail = f"The video cuts to {'another scene' if foreign[cuts[0]] else 'another shot'} at {t:.2f} s."
        findings.append(Check(name="cut", detail=detail, advice=ONE_SHOT, t=t, weight=later.mean()))
        foreign &= ~later
    found("scene", foreign, "The video does not show the plan's scene", ONE_SHOT)
    found("burnout", burnt, "The picture burns out to white", MILDER)
    found("flash", flashes, "The picture flashes", NEW_SEED)
    if not (findings or camera_strays) and watched.lasts(tinted := np.array([*map(_tinted, shown, planned)])):
        found("colour", tinted, "The picture's colours drift from the plan's", MILDER)
    return findings


def check_pasted(watched: Watched) -> Check | None:
    """Whether the objects look just as the draft has them. That is a fault only in a video that should be refined."""
    times, gaps = np.array(list(watched.snapshots)), []
    for shown, (picture, labels) in zip(watched.snapshots.values(), watched.expected.labelled(times), strict=True):
        planned, near = snapshot(picture), snapshot(255 * (labels > 0).astype(np.uint8)) > 0
        near = cv2.dilate(near.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0 if near.any() else ~near
        # In grey, since compression smears colour.
        greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (relit(shown, planned, degree=0), planned)]
        gaps.append(cv2.absdiff(greys[0], greys[1])[near].mean())
    if not gaps or np.quantile(gaps, 0.75) > PASTED:
        return None
    detail = f"The video is the draft again: its objects are within {max(gaps):.0f} grey levels of the pasted ones."
    return Check(name="pasted", detail=detail, advice=HOLD_LESS, t=times[len(times) // 2])


def _flashes(watched: Watched) -> np.ndarray:
    lift = watched.thumbnails.mean((1, 2, 3)) - watched.planned_thumbnails.mean((1, 2, 3))
    reach = max(1, round(FLASH_SECONDS / max(watched.interval, 0.01)))
    usual = np.median(sliding_window_view(np.pad(lift, reach, mode="edge"), 2 * reach + 1), axis=1)
    return abs(lift - usual) > FLASH


def _burnt(watched: Watched) -> np.ndarray:
    """Much more of the picture is at the top of its range than planned, and its contrast has gone with it."""
    both = watched.thumbnails, watched.planned_thumbnails
    white, contrast = [(one.min(3) > 225).mean((1, 2)) for one in both], [*map(_contrasts, both)]
    lift = both[0].mean((1, 2, 3)) - both[1].mean((1, 2, 3))
    burnt = (white[0] - white[1] > 0.3) & ((contrast[0] < 0.4 * contrast[1]) | (lift > 80))
    # The frames that lead into it are washed out, and not another scene.
    return burnt | (burnt.any() & (lift > FLASH) & ~watched.recognised)


def _cuts(shown: np.ndarray, planned: np.ndarray) -> np.ndarray:
    """The frames that differ from the one before far more than the plan's do, and than their neighbours."""
    if len(shown) < 3:
        return np.zeros(0, int)
    jumps, meant = (
        np.array([(cv2.absdiff(a, b).max(2) > CHANGED).mean() for a, b in pairwise(pictures)])
        for pictures in (shown, planned)
    )
    around = sliding_window_view(np.pad([jumps, meant], ((0, 0), (2, 2))), 5, axis=1)
    return 1 + np.flatnonzero((jumps - around[1].max(1) > CUT) & (jumps > 3 * np.median(around[0], axis=1)))


def _tinted(shown: np.ndarray, planned: np.ndarray) -> bool:
    """A model may relight a scene. It may not halve or double its light or its saturation, or change its hue."""
    gain = float((np.median(planned) + 20) / (np.median(shown) + 20))
    seen, meant = (
        cv2.cvtColor(picture, cv2.COLOR_RGB2LAB)[..., 1:].reshape(-1, 2).astype(int)
        for picture in (cv2.convertScaleAbs(shown, alpha=gain), planned)
    )
    tint = np.quantile(np.linalg.norm(seen - meant, axis=1), 2 / 3)
    # Medians, so that no object has a say. The floor keeps a grey scene's noise out of the ratio.
    spreads = [np.median(np.linalg.norm(one - np.median(one, axis=0), axis=1)) + 4 for one in (seen, meant)]
    return bool(tint > TINT or abs(np.log2([gain, spreads[0] / spreads[1]])).max() > 0.9)


def _contrasts(pictures: np.ndarray) -> np.ndarray:
    return np.array([cv2.meanStdDev(picture)[1].mean() for picture in pictures])
