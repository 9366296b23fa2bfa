"""What the player shows: the current videos, and each object's planned and measured paths."""

import csv
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...tools.checks.video.refined import measured_tracks
from ...tools.render.overlays import colour
from ...tools.workspace.artifacts import Artifact, Draft, Refined, Video
from ...tools.workspace.store import Workspace

MOST_POINTS = 240
"""On a drawn path. Longer ones are thinned, which keeps the page small."""

Paths = dict[str, np.ndarray]
"""Each object's rows of [t, x, y], in seconds and the draft's pixels; NaN where it is not seen."""


@dataclass(frozen=True)
class PlayerVideo:
    label: str
    artifact: Video
    measured: Paths


@dataclass(frozen=True)
class Playback:
    clips: list[PlayerVideo]
    planned: Paths
    size: tuple[int, int]
    fps: int
    seconds: float
    colours: dict[str, str]


def css_colour(index: int) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour(index))


def colours_of(ws: Workspace, names: Iterable[str]) -> dict[str, str]:
    """By the order in which the run first met each name, so that an object keeps its colour whatever others go."""
    files = sorted(ws.root.glob("artifacts/masks-*.json"), key=lambda file: (len(file.name), file.name))
    met = [name for file in files for name in _names_in(file)]
    return {name: css_colour(number) for number, name in enumerate(dict.fromkeys([*met, *names]))}


@lru_cache(maxsize=4096)
def _names_in(file: Path) -> list[str]:
    """An artifact never changes. A damaged one only shifts the colours."""
    try:
        masks = json.loads(file.read_bytes())
        return [*masks["prompts"], *masks["masks"]]
    except (ValueError, KeyError, TypeError):
        return []


def motion_of(ws: Workspace) -> Playback | None:
    if not (draft := ws.current(Draft)):
        return None
    videos = {"Draft": draft, "Refined": ws.current(Refined)}
    size = draft.size
    fps = draft.fps
    clips = [PlayerVideo(label, video, _measured(ws, video, size)) for label, video in videos.items() if video]
    planned = _planned(ws, draft)
    colours = {name: colour for name, colour in colours_of(ws, planned).items() if name in planned}
    return Playback(clips, planned, size, fps, (draft.frames - 1) / fps, colours)


def line(rows: np.ndarray, columns: tuple[int, int], scale: tuple[float, float] = (1, 1), dots: bool = False) -> str:
    """An SVG path through two columns of `rows`, broken where the object is not seen."""
    points = rows[:, columns] * scale
    commands = []
    joined = False
    for x, y in points[np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS)).round().astype(int)]:
        if seen := bool(np.isfinite(x + y)):
            commands.append(f"M{x:.1f} {y:.1f}h0" if dots else f"{'L' if joined else 'M'}{x:.1f} {y:.1f}")
        joined = seen
    return "".join(commands)


def _measured(ws: Workspace, video: Artifact, size: tuple[int, int]) -> Paths:
    if not (tracks := measured_tracks(ws, video.id)):
        return {}
    positions = {name: [point or [np.nan] * 2 for point in path] for name, path in tracks["measured"].items()}
    return {name: np.column_stack([tracks["times"], np.multiply(rows, size)]) for name, rows in positions.items()}


def _planned(ws: Workspace, draft: Draft) -> Paths:
    tracks: dict[str, list[list[float]]] = {}
    with ws.path(draft.tracks).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            position = [float(row[axis]) if float(row["opacity"]) > 0 else np.nan for axis in "xy"]
            tracks.setdefault(row["object"], []).append([float(row["t"]), *position])
    paths = {name: np.array(rows) for name, rows in tracks.items()}
    # Objects that never move would only crowd the plots.
    return {name: rows for name, rows in paths.items() if np.any(rows[:, 1:] != rows[0, 1:])} or paths
