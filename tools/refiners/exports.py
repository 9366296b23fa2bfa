"""The inputs of other motion-control tools: a plan written as them, and Time-to-Move's read as a draft."""

import hashlib
import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from phyrpr_refine import PRESETS, Method

from ..errors import InputError
from ..motion import Plan, Solution, solve
from ..motion.curves import as_rows
from ..motion.matter import Particles, Shards
from ..motion.plan import Layer
from ..motion.tracks import OPACITY, ROTATION, SCALE
from ..render.compositor import render_frames
from ..render.tracks import bent_points
from ..render.video import read_video, video_writer
from ..vision.images import Size, encode, open_photo, resized, size_like, size_of
from ..workspace.accessors import plan_of, prompt_of
from ..workspace.artifacts import Keyframe, PlanVersion
from ..workspace.files import claim_folder, whole, write_whole
from ..workspace.store import Workspace
from .comfy_workflow import TEMPLATE_MODELS, build_workflow, input_files
from .injection import rendered
from .refiner import Clip
from .windowed import retimed

FRAMES, FPS = 81, 16
"""What Wan makes. A plan of another length is stretched to it, unless the format takes fewer frames."""
POINTS_PER_OBJECT = 6
MOST_PIECES = 40
BACKGROUND = np.mgrid[0.1:0.9:4j, 0.1:0.9:4j].reshape(2, -1).T
"""Points of the first frame that say what the camera does. Without still ones, the model may move it."""
VIDEO, MASK, FIRST_FRAME, PROMPT = "motion_signal.mp4", "mask.mp4", "first_frame.png", "prompt.txt"
MAX_FRAMES = 300
"""More than any backbone makes. Reading stops here, so that a long film cannot fill the memory."""


def export(ws: Workspace, format: str, folder: Path, edited: Plan | None = None) -> list[Path]:
    """Write the current plan, or an `edited` one, in a format, into a new or empty folder. Returns the files."""
    if format not in FORMATS:
        raise InputError(f"{format!r} is not an export format. Choose from: {', '.join(FORMATS)}.")
    if not (plan := ws.latest(PlanVersion)):
        raise InputError(f"{ws.root} has no plan to export yet.")
    solution = solve(edited or plan_of(ws, plan))
    size = ws.need(Keyframe).size
    size = size_like(size, size[0] * size[1], 16)
    seconds = solution.plan.seconds
    length = (FRAMES - 1) / FPS
    times = np.linspace(0, seconds, FRAMES)
    if format == "comfyui" and seconds <= length:
        times = np.arange(4 * math.ceil(seconds * FPS / 4) + 1) / FPS
        length = seconds
    first, _ = next(render_frames(solution, ws.root, size, times))
    write_whole(claim_folder(folder) / FIRST_FRAME, encode(first))
    write_whole(folder / PROMPT, prompt_of(ws))
    FORMATS[format](ws, solution, size, times, folder)
    if abs(seconds - length) > 1 / FPS:
        ws.services.note(
            f"The plan's {seconds:g} s are {'stretched' if seconds < length else 'squeezed'} to {FRAMES} frames, or "
            f"{length:g} s. Play the result at {(FRAMES - 1) / seconds:.3g} frames a second for the planned speed."
        )
    return sorted(folder.iterdir())


def _ttm(ws: Workspace, solution: Solution, size: Size, times: np.ndarray, folder: Path) -> None:
    with (
        whole(folder / VIDEO) as video,
        whole(folder / MASK) as mask,
        video_writer(video, size, FPS) as write_picture,
        video_writer(mask, size, FPS) as write_mask,
    ):
        for image, occupancy in render_frames(solution, ws.root, size, times):
            write_picture(image)
            write_mask(occupancy)


def _wan_move(ws: Workspace, solution: Solution, size: Size, times: np.ndarray, folder: Path) -> None:
    tracks, visible = point_tracks(solution, ws.root, size, times)
    for name, array in [("tracks.npy", tracks.astype(np.float32)), ("visibility.npy", visible)]:
        np.save(file := io.BytesIO(), array[None])
        write_whole(folder / name, file.getvalue())
    # ComfyUI's JSON has no visibility, but it skips points outside the frame. Nor does it rescale them.
    shown = np.where(visible[..., None], tracks, -1).swapaxes(0, 1).round(2).tolist()
    write_whole(folder / "tracks.json", json.dumps([[{"x": x, "y": y} for x, y in track] for track in shown]))
    settings = f"width {size[0]}, height {size[1]} and length {len(times)}"
    write_whole(folder / "comfyui.txt", f"In WanMoveTrackToVideo, set {settings}: the tracks fit no other size.\n")


def _comfyui(ws: Workspace, solution: Solution, size: Size, times: np.ndarray, folder: Path) -> None:
    """The workflow of a first attempt at refinement, on the files of ComfyUI's own template."""
    video, objects = rendered(ws, solution.plan, size, times)
    files = input_files(video, objects, video[0], Method())
    names = {name: name for name in files}
    sampling = PRESETS["fast"].sampling
    nodes = build_workflow(TEMPLATE_MODELS, names, video.shape, prompt_of(ws), ws.options.seed, sampling, Method())
    saved = {"images": ["decode", 0], "filename_prefix": "phyrpr/video", "codec": "vp9", "fps": FPS, "crf": 18}
    nodes["video"] = {"class_type": "SaveWEBM", "inputs": saved}
    write_whole(folder / "workflow.json", json.dumps(nodes, indent=1))
    for name, content in files.items():
        write_whole(folder / name, content)


def point_tracks(solution: Solution, folder: Path, size: Size, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points that show in the first frame: their pixels (frames, points, 2) and whether each shows (frames, points)."""
    camera = solution.camera(times)[:, None]
    grid = camera[0, :, :2] + (BACKGROUND - 0.5) / camera[0, :, 2]
    background = (0.5 + (grid - camera[..., :2]) * camera[..., 2:]) * size
    groups: list[tuple[np.ndarray, np.ndarray | bool]] = [(background, True)]
    for layer, rows in zip(solution.plan.layers, solution.on_screen(times).values(), strict=True):
        if isinstance(layer.matter, Shards | Particles):
            groups.append(_pieces(solution, layer, rows, size, times))
        elif layer.warp:
            groups.append(bent_points(solution, layer, size, times))
        else:
            groups.append((_rigid(layer, rows, size), True))
    pixels = np.hstack([points for points, _ in groups])
    shows = np.hstack([np.broadcast_to(there, points.shape[:2]) for points, there in groups])
    shows &= ((pixels >= 0) & (pixels < size)).all(-1)
    # A point is hidden where the draft shows another layer. A faint particle may leave no label of its own.
    owners = np.repeat(np.arange(len(groups)), [points.shape[1] for points, _ in groups])
    faint = np.array([False, *(isinstance(layer.matter, Particles) for layer in solution.plan.layers)])[owners]
    for n, (_, labels) in enumerate(render_frames(solution, folder, size, times, labels=True)):
        x, y = pixels[n].clip(0, np.subtract(size, 1)).astype(int).T
        shows[n] &= (labels[y, x] == owners) | (faint & (labels[y, x] == 0))
    if not shows[0, 0 if solution.plan.camera else len(grid) :].any():
        raise InputError("Wan-Move follows points of the first frame, and no object shows there. Export as ttm.")
    return pixels[:, shows[0]], shows[:, shows[0]]


def _pieces(
    solution: Solution, layer: Layer, rows: np.ndarray, size: Size, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Some of its shards or particles on the screen, and whether each shows. A particle is followed for one life."""
    mass = solution.masses[layer.name]
    chosen = np.s_[:: 1 + len(mass.weights) // MOST_PIECES]
    moments = [mass.at(t) for t in times.tolist()]
    positions = np.array([one.positions[chosen] for one in moments])
    camera = solution.camera(times)[:, None]
    points = (0.5 + (as_rows(positions) / (solution.plan.aspect, 1) - camera[..., :2]) * camera[..., 2:]) * size
    if mass.origins is not None:
        whole = times <= mass.start
        points[whole] = _carried(as_rows(mass.origins[chosen]), rows, size)[whole]
        return points, np.ones(positions.shape, bool)
    steps = np.abs(np.diff(positions, axis=0, prepend=positions[:1]))
    shows = np.logical_and.accumulate(steps <= 4 * np.median(steps[1:], axis=0)) & np.any(
        [one.opacities[chosen] > 0 for one in moments[: len(times) // 8]], axis=0
    )
    own = _rigid(layer, rows, size)
    return np.hstack([own, points]), np.hstack([np.tile(rows[:, OPACITY, None] > 0.5, own.shape[1]), shows])


def _rigid(layer: Layer, rows: np.ndarray, size: Size) -> np.ndarray:
    """A point in its middle, and some toward the rim, which tell the model how the object turns."""
    if len(layer.outline) < 3:
        return _carried(np.zeros((1, 2)), rows, size)
    outline = shapely.Polygon(layer.outline)
    centre = shapely.Point(0, 0)
    middle = shapely.get_coordinates(centre if outline.intersects(centre) else outline.representative_point())
    chosen = np.unique(np.linspace(0, len(layer.outline), POINTS_PER_OBJECT - 1, endpoint=False).astype(int))
    return _carried(np.vstack([middle, middle + 0.6 * (np.array(layer.outline)[chosen] - middle)]), rows, size)


def _carried(points: np.ndarray, rows: np.ndarray, size: Size) -> np.ndarray:
    """Points around an object's centre, in frame heights, as pixels in each frame."""
    turn = rows[:, SCALE] * np.exp(1j * np.radians(rows[:, ROTATION])) * size[1]
    offsets = np.outer(turn, points @ (1, 1j))
    return (rows[:, :2] * size)[:, None] + np.stack([np.real(offsets), np.imag(offsets)], axis=-1)


FORMATS: dict[str, Callable[[Workspace, Solution, Size, np.ndarray, Path], None]] = {
    "ttm": _ttm,
    "wan-move": _wan_move,
    "comfyui": _comfyui,
}


@dataclass(frozen=True)
class TtmFolder:
    """It is only ever read. Time-to-Move plays its frames at Wan's rate, whatever its files say."""

    video: list[np.ndarray]
    mask: list[np.ndarray]
    first_frame: np.ndarray
    prompt: str

    @property
    def clip(self) -> Clip:
        width, height = size_of(self.video[0])
        return Clip((width + width % 2, height + height % 2), FPS, len(self.video))

    def scaffold(self, size: Size, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shown = np.minimum(np.round(times * FPS).astype(int), len(self.video) - 1)
        video = np.stack([*retimed((resized(frame, size) for frame in self.video), FPS, times)])
        return video, np.stack([resized(self.mask[n], size) for n in shown]) > 127

    def digest(self) -> str:
        content = hashlib.sha256()
        for image in [self.first_frame, *self.video, *self.mask]:
            content.update(image.tobytes())
        return content.hexdigest()


def is_ttm_folder(folder: Path) -> bool:
    return (folder / VIDEO).exists() and not (folder / "run.json").exists()


def read_ttm_folder(folder: Path) -> TtmFolder:
    video = _frames(folder / VIDEO)
    mask = _frames(folder / MASK)
    if len(mask) != len(video):
        raise InputError(f"{folder / MASK} has {len(mask)} frames and {VIDEO} has {len(video)}. They must match.")
    first = open_photo(folder / FIRST_FRAME) if (folder / FIRST_FRAME).exists() else video[0]
    return TtmFolder(video, [frame.max(2) for frame in mask], first, _prompt(folder / PROMPT))


def _frames(file: Path) -> list[np.ndarray]:
    read = [timed for _, timed in zip(range(MAX_FRAMES + 1), read_video(file), strict=False)]
    if not 1 < len(read) <= MAX_FRAMES or read[-1][0] <= 0:
        count = f"over {MAX_FRAMES} frames" if len(read) > MAX_FRAMES else "no motion, being one picture"
        raise InputError(f"{file} has {count}. Give a clip of up to 81 frames, as Wan makes.")
    return [frame for _, frame in read]


def _prompt(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig") if file.exists() else ""
        if "\0" not in text:
            return " ".join(text.split())
    except UnicodeError:
        pass
    raise InputError(f"{file} is not UTF-8 text. Save it again as UTF-8.")
