"""A finished video against its plan: the findings in order, and the images that show them."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np

from ...errors import SetupError
from ...motion import Solution
from ...render.overlays import FOUND_INK, PLANNED_INK, ring, sheet, trail
from ...render.video import encode_video
from ...vision.images import encode
from ...vision.tracking.sam_tracker import USUAL_MODEL
from ...workspace.verdict import Check, EventTime, failures
from ..findings import advise
from .expected import Expected, expected_for
from .paths import check_object, events_of
from .sam_fallback import track_with_sam
from .tracked import TrackedVideo, track_video
from .trajectories import DRIVEN_LAG, Trajectory, lag_for, trajectories_of
from .whole_clip import (
    MAX_DRIFT,
    check_camera,
    check_change,
    check_length,
    check_masses,
    check_pasted,
    check_props,
    check_scene,
    drift_of,
    note_on_time,
)

NO_SAM = "tracker"
CAUSES = ("scene", "cut", "burnout", "flash", "colour", "length", "camera", "recoloured", "shape")
SYMPTOMS = ("copy", "lingers", "turn", "size")
"""Findings are listed with the causes first and the symptoms last. Faults of a path come between."""
Keep = Callable[[bytes, str], str]
"""Saves a file's content under a name, and returns its path."""
_one_at_sam = threading.Lock()
"""A batch checks several videos at once, and SAM keeps what it has seen."""


@dataclass
class VideoReport:
    checks: list[Check]
    adherence: float
    """How well it does what was asked, from 0 to 1."""
    events: list[EventTime]
    times: np.ndarray
    planned: dict[str, np.ndarray]
    measured: dict[str, np.ndarray]
    """Rows of [x, y] as fractions of the plan's frame; NaN where the object is lost."""
    track_error: float | None
    """The mean distance from the plan where objects were found, in frame heights."""
    coverage: float
    """Of the times that an object should be seen, the share in which it was found."""
    drift: float | None
    """How far the camera strays from the planned one, in frame heights."""
    video: Path
    asked_sam: bool
    with_paths: str | None = None
    """A copy of the video with the planned and the measured paths drawn on."""

    @property
    def status(self) -> Literal["passed", "failed", "unchecked"]:
        if failures(self.checks):
            return "failed"
        return "passed" if all(check.status == "passed" for check in self.checks) else "unchecked"

    @property
    def findings(self) -> list[Check]:
        """Every check that failed or could not be made."""
        return [check for check in self.checks if check.status != "passed"]

    @property
    def rank(self) -> tuple[int, bool, bool, float]:
        return rank_of(self.checks, self.adherence)


def rank_of(checks: list[Check], adherence: float) -> tuple[int, bool, bool, float]:
    """Lower is better: by verdict; then a spoiled image or the draft again comes last; then by adherence."""
    status = max((("passed", "unchecked", "failed").index(check.status) for check in checks), default=0)
    spoiled = any(check.name in CAUSES for check in failures(checks))
    return status, spoiled, any(check.name == "pasted" for check in checks), -adherence


def check_video(
    solution: Solution,
    folder: Path,
    video: Path,
    keep: Keep | None = None,
    *,
    frame_counts: Collection[int] = (),
    segmenter: str = USUAL_MODEL,
    refined: bool = False,
    draw_paths: bool = False,
    strict: bool = False,
) -> VideoReport:
    """`folder` holds the plan's images, and `keep` saves each failure's.

    A video that has one of `frame_counts` may be the plan at another rate. A `refined` one must not be the draft again.
    """
    expected = expected_for(solution, folder, video, frame_counts)
    expected.strict = strict
    tracked = track_video(expected, expected.read(video))
    findings, trajectories = _findings(tracked, video, segmenter)
    events, missing = events_of(tracked, trajectories)
    findings += [] if failures(findings) else missing
    if not failures(findings) and (pasted := check_pasted(tracked)):
        noted = Check(name=pasted.name, status="passed", detail="This is the draft itself, and not a refined video.")
        findings.append(pasted if refined else noted)
    findings = _merged(findings)
    times = tracked.times
    faults = failures(findings)
    for fault in faults:
        fault.t = round(float(fault.t or 0), 3)
    advise(findings)
    if keep and faults:
        illustrate(tracked, video, faults, keep)
    gaps = [gap for c in trajectories.values() for gap in (c.seen["pose"] - c.plan[:, :4])[c.found & c.in_view, :2]]
    missed = sum((track.due & ~track.found).sum() for track in trajectories.values())
    return VideoReport(
        findings,
        _adherence(tracked, trajectories, events, findings),
        events,
        times,
        planned={name: expected.fractions(expected.state(name, times)) for name in tracked.seen},
        measured={name: expected.fractions(seen["pose"]) for name, seen in tracked.seen.items()},
        track_error=float(np.linalg.norm(gaps, axis=1).mean()) / expected.extent[1] if gaps else None,
        coverage=float(len(gaps) / (len(gaps) + missed)) if missed else 1.0,
        drift=drift_of(tracked),
        video=video,
        asked_sam=any(seen["by_sam"].any() for seen in tracked.seen.values()),
        with_paths=keep(with_paths_drawn(tracked, video), "paths.mp4") if keep and draw_paths else None,
    )


def check_part(expected: Expected, video: Path, segmenter: str) -> list[Check]:
    """The faults of a video that shows only `expected.part`. What cannot be measured is left to the whole."""
    tracked = track_video(expected, expected.read(video))
    return failures(_merged(_findings(tracked, video, segmenter)[0]))


def _findings(tracked: TrackedVideo, video: Path, segmenter: str) -> tuple[list[Check], dict[str, Trajectory]]:
    camera = check_camera(tracked)
    tracks = trajectories_of(tracked)
    findings = [finding for finding in (note_on_time(tracked), check_length(tracked)) if finding]
    strays = [camera] if camera and camera.status == "failed" else []
    if spoiled := check_scene(tracked, bool(strays)):
        # Nothing that was measured through a spoiled image can be trusted, but a camera may have left the scene.
        return [*findings, *spoiled, *(strays if spoiled[0].name == "scene" else [])], tracks
    findings += [finding for finding in (check_change(tracked), camera) if finding]
    if any(finding.name == "frozen" for finding in findings):
        return findings, tracks
    if len(tracked.times) < 3:
        return [*findings, _unchecked("The video has too few frames to follow anything in.")], tracks
    tracks, verdicts = _followed(tracked, tracks, video, None if failures(findings) else segmenter)
    expected = tracked.expected
    verdicts += check_masses(expected, video, tracked.times)
    if not strays and (lost_prop := check_props(tracked)):
        findings.append(lost_prop)
    verdicts += [_unchecked(f"{name} is too small to follow.", name) for name, one in expected.looks.items() if not one]
    lost = [one for one in verdicts if one.status == "unchecked" and one.object in expected.bystanders]
    findings += [one for one in verdicts if not any(one is other for other in lost)]
    if lost:
        detail = f"Not followed, and not asked to move: {', '.join(str(one.object) for one in lost)}."
        findings.append(Check(name="bystanders", status="passed", detail=detail))
    if not (verdicts or tracks or expected.solution.plan.camera or any(one.name == "change" for one in findings)):
        findings.append(_unchecked("The plan has nothing to follow."))
    return findings, tracks


def _followed(
    tracked: TrackedVideo, tracks: dict[str, Trajectory], video: Path, segmenter: str | None
) -> tuple[dict[str, Trajectory], list[Check]]:
    """Each object's track and verdict. Without a `segmenter`, the video has failed already and doubts are dropped."""
    expected = tracked.expected
    verdicts = [*map(check_object, tracks.values())]
    altered = any(track.tracked.lasts(track.shows("altered")) for track in tracks.values())
    if not altered and all(verdict.status == "passed" for verdict in verdicts):
        return tracks, verdicts
    # The plan's own rendering is tracked too, to learn where the template cannot be trusted.
    rendering = zip(tracked.times, expected.frames(tracked.times), strict=True)
    controls = trajectories_of(track_video(expected, rendering, rendered=True))
    tracks = trajectories_of(tracked, controls)
    verdicts = [*map(check_object, tracks.values())]
    doubted = [
        track
        for track, verdict in zip(tracks.values(), verdicts, strict=True)
        if verdict.status == "failed"
        or track.tracked.lasts(track.shows("altered"))
        or (verdict.status == "unchecked" and track.name not in expected.bystanders)
        if track.in_doubt
    ]
    if not (doubted and segmenter):
        return tracks, [one for one in verdicts if one.object not in {track.name for track in doubted}]
    try:
        with _one_at_sam:
            track_with_sam(
                tracked, sorted(doubted, key=lambda track: track.name in expected.bystanders), video, segmenter
            )
    except SetupError as error:
        return tracks, [*verdicts, Check(name=NO_SAM, status="unchecked", detail=str(error))]
    tracks = trajectories_of(tracked, controls)
    return tracks, [*map(check_object, tracks.values())]


def _adherence(
    tracked: TrackedVideo, tracks: dict[str, Trajectory], events: list[EventTime], checks: list[Check]
) -> float:
    """The mean of the scores of the paths, the events and any pathless change, times the share of sound frames."""
    expected = tracked.expected
    seconds = expected.solution.plan.seconds
    lag = lag_for(DRIVEN_LAG, seconds)
    parts = [
        [_closeness(track, lag) for track in tracks.values() if track.name not in expected.bystanders],
        [0.0 if one.measured is None else 1 / (1 + ((one.measured - one.planned) / lag) ** 2) for one in events],
        [check.score for check in checks if check.score is not None],
    ]
    scores = [np.mean(part) for part in parts if part] or [1.0]
    sound = tracked.recognised
    if any(check.name == "camera" and check.status == "failed" for check in checks):
        sound = sound & ~(tracked.drift > MAX_DRIFT * expected.extent[1])
    length = min(1.0, (tracked.times[-1] + tracked.interval) / seconds)
    return round(float(np.mean(scores) * sound.mean() * length), 3)


def _closeness(track: Trajectory, lag: float) -> float:
    """A frame scores 1 on the plan, a half at the limit of what is driven, and 0 if the object is lost or spoiled."""
    lags = np.linspace(-2, 2, 41)[:, None]
    misfits = (track.gaps(track.times - lag * lags) / track.stray) ** 2 + lags**2
    intact = track.found & ~track.shows("recoloured") & ~track.shows("ghost")
    scores = np.where(intact, 1 / (1 + misfits.min(0)), 0)[track.due | track.believed]
    return float(scores.mean()) if len(scores) else 0.0


def _unchecked(why: str, name: str | None = None) -> Check:
    return Check(name="path", status="unchecked", detail=why, object=name)


def _order(finding: Check) -> int:
    if finding.name in CAUSES:
        return CAUSES.index(finding.name)
    return len(CAUSES) + (finding.name in SYMPTOMS)


def _merged(findings: list[Check]) -> list[Check]:
    """One finding for each kind of trouble, the main cause first: the worst case, and the names of the rest."""
    merged = [finding for finding in findings if finding.status == "passed"]
    troubles = sorted((f for f in findings if f.status != "passed"), key=lambda f: (f.status, _order(f), f.name))
    for _, same in groupby(troubles, key=lambda f: (f.status, f.name)):
        worst, *rest = sorted(same, key=lambda finding: -finding.weight)
        if rest:
            worst.detail += f" Likewise {', '.join(str(finding.object) for finding in rest)}."
        merged.append(worst)
    return merged


def illustrate(tracked: TrackedVideo, video: Path, findings: list[Check], keep: Keep) -> None:
    """Give each finding an image: the plan beside the video, at its moment."""
    expected = tracked.expected
    waiting = sorted(findings, key=lambda finding: finding.t or 0)
    for t, frame in expected.read(video):
        if not waiting:
            break
        for finding in [finding for finding in waiting if (finding.t or 0) <= t + 5e-4]:
            waiting.pop(0)
            planned = next(expected.frames(np.array([t]))).copy()
            shown = frame.copy()
            radius = 0.04 * expected.size[1]
            name = finding.object
            if name and name in expected.trackable:
                radius = 1.3 * expected.look(name, t).radius * expected.state(name, t)[2]
                trail(planned, expected.state(name, tracked.times)[:, :2], PLANNED_INK)
                _draw_paths(shown, tracked, name)
            for text, point in finding.marks.items():
                ring(shown, point, radius, text, PLANNED_INK if text == "planned" else FOUND_INK)
            pair = sheet([(f"plan, {t:.2f} s", planned), (f"video, {t:.2f} s", shown)])
            finding.picture = keep(encode(pair, ".jpg"), f"{finding.name}.jpg")


def with_paths_drawn(tracked: TrackedVideo, video: Path) -> bytes:
    """The video as it was measured, with the planned paths in white and the measured ones in magenta."""
    expected = tracked.expected
    width, height = (side + side % 2 for side in expected.size)

    def drawn(index: int, t: float, frame: np.ndarray) -> np.ndarray:
        frame = np.pad(frame, ((0, height - frame.shape[0]), (0, width - frame.shape[1]), (0, 0)), mode="edge")
        for name, seen in tracked.seen.items():
            _draw_paths(frame, tracked, name)
            ring(frame, expected.state(name, t)[:2], 6, "", PLANNED_INK)
            ring(frame, seen["pose"][index, :2], 9, "", FOUND_INK)
        return frame

    frames = (drawn(index, t, frame) for index, (t, frame) in enumerate(expected.read(video)))
    return encode_video(frames, (width, height), max(1, round(1 / (tracked.interval or 1))))


def _draw_paths(image: np.ndarray, tracked: TrackedVideo, name: str) -> None:
    trail(image, tracked.expected.state(name, tracked.times)[:, :2], PLANNED_INK)
    trail(image, tracked.seen[name]["pose"][:, :2], FOUND_INK)
