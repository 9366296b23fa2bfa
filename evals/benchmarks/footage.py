"""The video checks on real footage, and on what real video models made of crude drafts."""

import json
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ... import agent
from ...tools.checks.video.report import check_video
from ...tools.motion import Solution
from ...tools.render.video import encode_video, read_video
from ...tools.vision.images import size_of
from . import Rows, Timer, chosen, draft_of
from .planted_videos import Move, moving, plan_of_masks

Case = tuple[str, Path, Path, bool]
"""Its group, its run and its video, and whether it should pass."""

CLIPS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("steered.toml").read_text())
FPS, FRAMES = 24, 81
EVERY_FRAME = np.arange(FRAMES)
REORDERED = {
    "reversed": EVERY_FRAME[::-1],
    "frozen half way": EVERY_FRAME.clip(max=FRAMES // 2),
    "half speed": EVERY_FRAME // 2,
}
THROW = "ballistic:323,443,323,287,322,462 at=0,1.25,2.6 hit=no box=311,431,335,455"
"""What the real ball of the unsteered clips does."""
TRACKED = {
    # The clip's frame for the track's first row, the true frame rate, and the radius in pixels.
    "toss_tracker_marked": (2, 15.15, 6),
    "bounce_tennis_sideways": (4, 100, 12),
    "puck_constant_force": (9, 25, 26),
    "pendulum_38cm": (0, 25, 5.5),
    "spring_vertical": (0, 25, 10),
    "roll_cylinder": (1, 15, 26),
    "collision_pucks_oblique": (8, 25, 21),
    "collision_billiards": (11, 29.97, 8),
}


def steered(data: Path, only: str = "", spoil: bool = True, keep: Path | None = None) -> Rows:
    """Verdicts on steered and unsteered clips, and on spoiled copies of the good ones. --keep saves the runs.

    Each plan is made from the draft's panel alone. --only takes names with commas between them.
    """
    known = [*CLIPS, "unsteered"]
    names = chosen(only.split(",") if only else known, known, "clip")
    with TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        cases = (_steered(data, folder, name, spoil) if name in CLIPS else _unsteered(data, folder) for name in names)
        for group, run, video, accepted in chain.from_iterable(cases):
            with Timer() as timer:
                report = agent.check(run, video)
            yield {
                "group": group,
                "case": video.stem,
                "verdict": report.status,
                "right": report.status == ("passed" if accepted else "failed"),
                "adherence": report.adherence,
                "CPU s": timer.cpu,
                "notes": ", ".join(finding.name for finding in report.findings),
            }


def _steered(data: Path, folder: Path, name: str, spoil: bool) -> Iterator[Case]:
    def run_of(name: str) -> Path:
        panels = next(read_video(data / "steered" / f"{name}.mp4"))[1]
        return _run_for(panels[:, : len(panels) * 3 // 2], _arrows_for(name, data), (FRAMES - 1) / FPS, folder / name)

    def saved(frames: np.ndarray, name: str) -> Path:
        if not (path := folder / f"{name}.mp4").exists():
            path.write_bytes(encode_video(frames, size_of(frames[0]), FPS))
        return path

    run = run_of(name)
    results = _panels_of(data / "steered" / f"{name}.mp4")[1:]
    for number, (frames, accepted) in enumerate(zip(results, CLIPS[name]["accepted"], strict=True), 1):
        video = saved(frames, f"{name}{number}")
        yield ("good" if accepted else "bad"), run, video, accepted
        if accepted and spoil:
            for kind, order in REORDERED.items():
                yield kind, run, saved(frames[order], f"{name}{number} {kind}"), False
            other = run_of("owl" if name == "rhino" else "rhino" if name != "snooker" else "car")
            yield "another's motion", _with_motion_of(run, other, folder / f"{name}-borrowed"), video, False


def _unsteered(data: Path, folder: Path) -> Iterator[Case]:
    real = data / "unsteered" / "real.mp4"
    run = _run_for(next(read_video(real))[1], [THROW], 2.6, folder / "throw")
    for video in sorted(real.parent.glob("*.mp4")):
        yield "unsteered", run, video, video == real


def _panels_of(video: Path) -> list[np.ndarray]:
    """The draft's frames, and then each result's. The panels are 3:2, with thin lines between them."""
    frames = np.array([frame for _, frame in read_video(video)])
    width, height = size_of(frames[0])
    panel = height * 3 // 2
    lefts = np.linspace(0, width - panel, width // panel).round().astype(int)
    return [frames[:, :, left : left + panel] for left in lefts]


def _arrows_for(name: str, data: Path) -> list[str]:
    if "arrows" not in CLIPS[name]:
        return [json.loads((data / "steered" / "arrows.json").read_bytes())[name]]
    times = ",".join(f"{t:.4f}" for t in EVERY_FRAME[::4] / FPS)
    return [f"path:{arrow} hit=no scale=1 at={times}" for arrow in CLIPS[name]["arrows"]]


def _run_for(photo: np.ndarray, arrows: list[str], seconds: float, folder: Path) -> Path:
    if not (folder / "run" / "plan.json").exists():
        draft_of(photo, arrows, folder, seconds=seconds, fps=3)
    return folder / "run"


def _with_motion_of(run: Path, other: Path, folder: Path) -> Path:
    """The run's objects, each moved from its own start as the first of the other run's is."""
    plan, borrowed = (json.loads((one / "plan.json").read_bytes()) for one in (run, other))
    motion = next(one["motion"] for one in borrowed["layers"] if one["motion"]["kind"] == "fitted")
    first = motion["states"][0]
    for layer in plan["layers"]:
        if layer["motion"]["kind"] == "fitted":
            start = layer["motion"]["states"][0]
            states = [one | {key: one[key] - first[key] + start[key] for key in "xy"} for one in motion["states"]]
            layer["motion"] = motion | {"states": states}
    plan["events"] = []
    shutil.copytree(run, folder, dirs_exist_ok=True)
    (folder / "plan.json").write_text(json.dumps(plan))
    return folder


def tracking(data: Path, only: list[str] | None = None) -> Rows:
    """The share of real clips' frames that are tracked within half a radius, or 3 pixels. A lost frame is a miss.

    Each clip is also checked against its own track, and against that track reversed.
    """
    for name in chosen(only or [*TRACKED], TRACKED, "clip"):
        first, rate, radius = TRACKED[name]
        rows = np.loadtxt(data / "tracks" / f"{name}.csv", delimiter=",", skiprows=1)
        numbers = np.rint(rows[:, 0] * rate)
        clip = islice(read_video(next(data.glob(f"clips/{name}.*"))), first, first + int(numbers[-1]) + 1)
        frames = [frame for _, frame in clip]
        size = size_of(frames[0])
        # At 30 fps or less, every frame is measured.
        fps = min(30, round(rate))
        with TemporaryDirectory() as scratch:
            (video := Path(scratch, "clip.mp4")).write_bytes(encode_video(frames, size, fps))
            truth = _discs_along(frames[0], numbers / fps, rows[:, 1:], radius, video.parent)
            report = check_video(truth, video.parent, video)
            backward = check_video(_reversed(truth), video.parent, video)
        planned, measured = (np.concatenate(list(paths.values())) for paths in (report.planned, report.measured))
        close = np.linalg.norm((measured - planned) * size, axis=1) <= max(3, radius / 2)
        share = 100 * close[((planned > 0) & (planned < 1)).all(1)].mean()
        yield {
            "group": "clips",
            "case": name,
            "tracked %": share,
            "verdict": report.status,
            "reversed": backward.status,
        }


def _discs_along(picture: np.ndarray, times: np.ndarray, points: np.ndarray, radius: float, folder: Path) -> Solution:
    """`points` has an x and a y column for each disc."""
    down, across = np.indices(picture.shape[:2])
    paths = {f"body{n}": path for n, path in enumerate(np.split(points, points.shape[1] // 2, axis=1), 1)}
    masks = {body: np.hypot(across - path[0, 0], down - path[0, 1]) <= radius for body, path in paths.items()}

    def move(path: np.ndarray) -> Move:
        steps = (path - path[0]) / size_of(picture)
        return lambda t: np.column_stack([np.interp(t, times, column) for column in steps.T])

    return moving(plan_of_masks(picture, masks, folder, times[-1]), {body: move(paths[body]) for body in paths})


def _reversed(solution: Solution) -> Solution:
    end = solution.plan.seconds
    return replace(solution, tracks={name: lambda t, at=at: at(end - t) for name, at in solution.tracks.items()})
