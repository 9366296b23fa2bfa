"""The report's HTML, and its player. Every value is escaped, and the page allows no script or style but its own."""

import base64
import csv
import hashlib
import io
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from PIL import Image

from ...tools.checks.video.refined import measured_tracks
from ...tools.errors import InputError
from ...tools.render.overlays import colour
from ...tools.vision.images import read_image
from ...tools.workspace.artifacts import Artifact, Draft, Keyframe, PlanVersion, Refined, Storyboard, Video
from ...tools.workspace.files import write_whole
from ...tools.workspace.store import Workspace
from ...tools.workspace.tool import Picture
from ..record.outcome import best_video, outcome_of
from ..record.run_folder import open_run
from ..record.trace import Noted, read_trace, total_cost
from ..wording import duration, money
from .decisions import Turn, as_text, turns_of

MOST_POINTS = 240
"""On a drawn path. Longer ones are thinned, which keeps the page small."""
Paths = dict[str, np.ndarray]
"""Each object's rows of [t, x, y], in seconds and the draft's pixels; NaN where it is not seen."""
TURNS_IN_DETAIL = 3
"""The first turn and this many last ones keep their images at full size."""
Source = Callable[..., str]
"""The URL of a file in the run folder, given its path and whether a small copy will do."""
LARGE, SMALL = (1400, 85), (360, 55)
"""An image's longer side in pixels, and its JPEG quality."""
LARGEST_VIDEO = 40 * 2**20
STATIC = Path(__file__).parent / "static"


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


def colours_of(ws: Workspace, names: Iterable[str]) -> dict[str, str]:
    """By the order in which the run first met each name, so that an object keeps its colour whatever others go."""
    files = sorted(ws.root.glob("artifacts/masks-*.json"), key=lambda file: (len(file.name), file.name))
    met = [name for file in files for name in _names_in(file)]
    return {name: "#" + bytes(colour(number)).hex() for number, name in enumerate(dict.fromkeys([*met, *names]))}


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
    clips = [PlayerVideo(label, video, _measured(ws, video, draft.size)) for label, video in videos.items() if video]
    planned = _planned(ws, draft)
    colours = {name: colour for name, colour in colours_of(ws, planned).items() if name in planned}
    return Playback(clips, planned, draft.size, draft.fps, (draft.frames - 1) / draft.fps, colours)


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


def write_report(folder: Path) -> Path:
    """Write `report.html` for the run as it was last published, however far it got."""
    write_whole(path := folder / "report.html", report_of(open_run(folder)))
    return path


def report_of(ws: Workspace) -> str:
    events = read_trace(ws.root)
    turns = turns_of(events)
    try:
        state = {"outcome": outcome_of(ws, ""), "motion": motion_of(ws), "video": best_video(ws)}
        state |= {"plan": ws.current(PlanVersion), "board": (board := ws.latest(Storyboard))}
        state["keyframes"] = [ws.current(Keyframe, number) for number, _ in enumerate(board.states if board else [])]
    except (InputError, OSError) as error:
        # The steps are still worth reading when a file has gone from the folder.
        state = {"damage": getattr(error, "strerror", None) or str(error)}
    style = "".join((STATIC / name).read_text("utf-8") for name in ("parts.css", "report.css"))
    script = "".join((STATIC / name).read_text("utf-8") for name in ("player.js", "report.js"))
    withheld = withheld_pictures(ws, turns)
    return render(
        "report.html",
        cache(lambda path, small=False: "" if path in withheld else embedded(ws, path, small)),
        **dict.fromkeys(["outcome", "motion", "board", "plan", "video", "damage"]) | state,
        name=ws.root.name,
        turns=turns,
        detailed={1, *(turn.number for turn in turns[-TURNS_IN_DETAIL:])},
        cost=total_cost(events),
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; media-src data: file:; base-uri 'none'; form-action 'none'; "
        f"style-src {_digest(style)}; script-src {_digest(script)}",
    )


def render(template: str, source: Source, **values: Any) -> str:
    return _templates().get_template(template).render(source=source, **values)


@cache
def _templates() -> Environment:
    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "bytecode_cache": FileSystemBytecodeCache()}
    templates = Environment(
        loader=FileSystemLoader(STATIC.parent), autoescape=True, undefined=StrictUndefined, **options
    )
    templates.filters |= {"as_text": as_text, "duration": duration, "money": money, "line": line, "date": _date}
    templates.tests["note"] = lambda part: isinstance(part, Noted)
    return templates


def _date(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(at))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def embedded(ws: Workspace, path: str, small: bool = False) -> str:
    """Empty if the file is missing or damaged. A very large video stays in the run folder, and is linked."""
    try:
        file = ws.path(path)
        if file.suffix == ".mp4":
            linked = quote(file.relative_to(ws.root.resolve()).as_posix())
            return linked if file.stat().st_size > LARGEST_VIDEO else _data_url("video/mp4", file.read_bytes())
        if file.suffix == ".jpg" and not small:
            return _data_url("image/jpeg", file.read_bytes())
        return ws.cached(["embedded", path, small], lambda: _data_url("image/jpeg", shrunk(ws, path, small)))
    except (InputError, OSError):
        return ""


def shrunk(ws: Workspace, path: str, small: bool) -> bytes:
    side, quality = SMALL if small else LARGE
    image = Image.fromarray(read_image(ws.path(path))).convert("RGB")
    image.thumbnail((side, side))
    image.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return file.getvalue()


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def withheld_pictures(ws: Workspace, turns: list[Turn]) -> set[str]:
    """The images that were made under another first frame than the present one."""
    is_another = cache(partial(_is_another_photo, ws))
    withheld: list[Picture] = []
    for turn in turns:
        frame = turn.slots.get("keyframe:0")
        withheld += turn.request.pictures if is_another(frame) else []
        for step in turn.steps:
            # A step that a command added may be of another version than its turn.
            withheld += step.pictures if is_another(frame) or is_another(step.video) else []
    return {image.path for image in withheld}


def _is_another_photo(ws: Workspace, artifact_id: str | None) -> bool:
    """Whether an artifact comes from a photo or a crop that the run no longer shows. In doubt, it does."""
    try:
        present = ws.latest(Keyframe)
        lineage = ws.lineage(ws.get(artifact_id)) if artifact_id else []
    except InputError:
        return True
    photos = (one for one in lineage if isinstance(one, Keyframe) and one.photo)
    return any(not present or photo.image != present.image for photo in photos)
