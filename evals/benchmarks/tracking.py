"""The tracker on real footage, toppling dominoes and a pool break, and how long a check takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import typer

from ...tools.checks.video import VideoReport
from ...tools.motion import Solution
from ...tools.render.video import encode_video, read_video
from ...tools.vision.images import size_of
from .staging import Move, moving, plan_of_masks

CLIPS = {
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


@dataclass
class Trial:
    name: str
    video: Path
    size: tuple[int, int]
    radius: float
    truth: Solution
    reversed: Solution


def real_clip(data: Path, name: str, folder: Path) -> Trial:
    """The tracked part of a clip, saved at 30 fps or less so that every frame is measured. Objects start as discs."""
    first, rate, radius = CLIPS[name]
    rows = np.loadtxt(data / "tracks" / f"{name}.csv", delimiter=",", skiprows=1)
    numbers, fps = np.rint(rows[:, 0] * rate), min(30, round(rate))

    def frames() -> Iterator[np.ndarray]:
        clip = read_video(next((data / "clips").glob(f"{name}.*")))
        return (frame for _, frame in islice(clip, first, first + int(numbers[-1]) + 1))

    picture = next(frames())
    size, times, (down, across) = size_of(picture), numbers / fps, np.indices(picture.shape[:2])
    (video := folder / "clip.mp4").write_bytes(encode_video(frames(), size, fps))
    paths = {f"body{n}": path for n, path in enumerate(np.split(rows[:, 1:], rows.shape[1] // 2, axis=1), 1)}
    masks = {body: np.hypot(across - path[0, 0], down - path[0, 1]) <= radius for body, path in paths.items()}
    plan = plan_of_masks(picture, masks, folder, times[-1])

    def move(path: np.ndarray, backwards: bool) -> Move:
        steps = np.column_stack([(path - path[0]) / size, np.zeros(len(path))])
        return lambda t: np.column_stack([np.interp(times[-1] - t if backwards else t, times, c) for c in steps.T])

    plans = (moving(plan, {body: move(path, back) for body, path in paths.items()}) for back in (False, True))
    return Trial(name, video, size, radius, *plans)


def followed(trial: Trial, report: VideoReport) -> float:
    """The share of frames within half a radius, or 3 pixels, of the truth. A lost frame is a miss."""
    gaps = [
        np.linalg.norm((report.measured[name] - path) * trial.size, axis=1) for name, path in report.planned.items()
    ]
    return float(np.mean(np.array(gaps) <= max(3, trial.radius / 2)))


def main(data: Path | None = None) -> None:
    """How closely the tracker follows real clips, dominoes and a pool break, and the time of a check."""


if __name__ == "__main__":
    typer.run(main)
