"""The video checks: on planted faults, on real footage, and on what real video models made of crude drafts.

The planted videos are drawn by `scenes`, with its own shading and shadows, and never by the renderer that the checks
read. Every one, faulty or sound, is worn by noise, compression, a change of light or small deformations.
"""

import json
import shutil
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from ... import agent
from ...tools.checks.video.report import check_video
from ...tools.motion import Plan, Solution, solve
from ...tools.motion.tracks import ROTATION, SCALE, X, Y
from ...tools.render.video import encode_video, read_video
from ...tools.vision.images import Size, encode, size_of
from ...tools.vision.masks import dilate
from ...tools.vision.matting.inpaint import inpaint
from ...tools.vision.shapes import outline_of, shape_of
from ...tools.workspace.files import write_whole
from ...tools.workspace.verdict import Check
from ..scenes import DrawnScene, Thing, draw, random_stage
from . import Rows, Timer, as_jpeg, chosen, draft_of

Move = Callable[[np.ndarray], np.ndarray]
"""From times to rows of [right, down, degrees] since the start, and perhaps growth. Distances are fractions."""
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
FAULTS = ("path", "timing", "frozen", "slowed", "copy", "vanished", "camera", "return")
WEAR = ("noise", "compression", "relighting", "deformation", "all wear")
SIZES = ((416, 240), (320, 320), (480, 272))
SECONDS = 3.0


def plan_of_masks(picture: np.ndarray, masks: dict[str, np.ndarray], folder: Path, seconds: float) -> dict[str, Any]:
    """A plan, as plain data, in which each mask is a layer that stays put. Its images are saved in `folder`."""
    size = np.array(size_of(picture))
    layers = []
    hole = dilate(np.any(list(masks.values()), axis=0), 3)
    write_whole(folder / "background.png", encode(inpaint(picture, hole)))
    for name, mask in masks.items():
        left, top, *extent = cv2.boundingRect(mask.astype(np.uint8))
        shape = shape_of(mask)
        cut_out = np.dstack([picture, 255 * mask.astype(np.uint8)])[top : top + extent[1], left : left + extent[0]]
        write_whole(folder / f"{name}.png", encode(cut_out))
        anchor = (size * (shape.x, shape.y) - (left, top)) / extent
        look = {"image": f"{name}.png", "size": tuple(extent / size), "anchor": tuple(anchor)}
        motion = {"kind": "fixed", "state": {"x": shape.x, "y": shape.y}}
        layers.append({"name": name, "appearances": [look], "outline": outline_of(mask), "motion": motion})
    backgrounds = [{"image": "background.png"}]
    return {"seconds": seconds, "aspect": size[0] / size[1], "backgrounds": backgrounds, "layers": layers}


def moving(plan: dict[str, Any], moves: dict[str, Move]) -> Solution:
    """The plan with these layers carried along any path, lawful or not."""
    still = solve(Plan.model_validate(plan))

    def track(name: str) -> Callable[[np.ndarray], np.ndarray]:
        def rows(t: np.ndarray) -> np.ndarray:
            states = still.tracks[name](t).copy()
            steps = moves[name](t)
            states[:, [X, Y, ROTATION, SCALE][: steps.shape[1]]] += steps
            return states

        return rows

    return replace(still, tracks=still.tracks | {name: track(name) for name in moves})


@dataclass
class Shoot:
    """A stage whose last objects move, and the plan that says how."""

    seed: int
    stage: DrawnScene
    moves: list[Move]
    solution: Solution


def shoot_of(seed: int, folder: Path, size: Size | None = None) -> Shoot:
    rng = np.random.default_rng([seed, 2])
    size = size or SIZES[rng.integers(len(SIZES))]
    stage = random_stage(seed, 3, ("top", "side")[rng.integers(2)], size)
    count = rng.integers(1, len(stage.things) + 1)
    picture, masks = draw(stage)
    names = [f"{thing.kind}{n}" for n, thing in enumerate(stage.things[-count:], 1)]
    moves = [_move(rng, stage, thing) for thing in stage.things[-count:]]
    plan = plan_of_masks(picture, dict(zip(names, masks[-count:], strict=True)), folder, SECONDS)
    if rng.random() < 0.2:
        plan["camera"] = [{"t": 0}, {"t": SECONDS, "x": rng.uniform(0.45, 0.55), "zoom": rng.uniform(1.12, 1.25)}]
    return Shoot(seed, stage, moves, moving(plan, dict(zip(names, moves, strict=True))))


def _move(rng: np.random.Generator, stage: DrawnScene, thing: Thing) -> Move:
    """A slide, a throw, hops or a swing, across about half of the frame."""
    across = np.sign(0.5 - thing.x) * rng.uniform(0.3, 0.45)
    down = 0 if stage.view == "side" else rng.uniform(0.2, 0.8) - thing.y
    rise = rng.uniform(0.5, 0.85) * (thing.y - 0.15)
    turn = rng.uniform(-1, 1) * (500 if thing.kind == "ball" else 120)
    style = rng.integers(4)
    lasts = rng.uniform(0.75, 1) * SECONDS

    def move(t: np.ndarray) -> np.ndarray:
        u = np.clip(t / lasts, 0, 1)
        along = (1 - (1 - u) ** 2, u, u, np.sin(2.1 * u) ** 2)[style]
        height = (0, 4 * u * (1 - u), abs(np.sin(3 * np.pi * u)) * (1 - 0.8 * u), 0.3 * np.sin(np.pi * along))[style]
        return np.column_stack([across * along, down * along - rise * height, turn * along])

    return move


def filmed(shoot: Shoot, fault: str | None = None, wear: str = "") -> bytes:
    """The shoot as a video file. A fault in an object strikes the one in front."""
    rng = np.random.default_rng([shoot.seed, 3])
    width, height = shoot.stage.size
    fps = int(rng.choice([10, 12, 16]))
    onset = rng.uniform(1.2, 2)
    strength = rng.random()
    side = rng.choice([-1, 1])
    times = np.arange(round(SECONDS * fps) + 1) / fps
    last = shoot.stage.things[-1]
    clock = {
        "timing": np.maximum(times - 0.4 - 0.5 * strength, 0),
        "frozen": np.minimum(times, (onset - 0.9) * (strength > 0.5)),
        "slowed": times * (0.4 + 0.3 * strength),
        "return": times * np.clip((onset + 0.5 - times) / 0.5, 0, 1),
    }.get(fault or "", times)
    moves = np.stack([move(clock) for move in shoot.moves], 1)
    cameras = shoot.solution.camera(times)
    if fault == "path":
        way = 1 if last.y + moves[:, -1, 1].mean() < 0.5 else -1
        moves[:, -1, 1] += way * (0.1 + 0.15 * strength) * np.sin(np.pi * times / SECONDS / (1.5 + side / 2))
    if fault == "camera":
        pan = side * (0.06 + 0.08 * strength)
        zoom = 0.12 + 0.12 * strength
        cameras += np.outer(times / SECONDS, [(pan * height / width, 0, 0), (0, pan, 0), (0, 0, zoom)][rng.integers(3)])
    if wear in ("deformation", "all wear"):
        moves[..., 1] += 0.012 * np.sin(5 * times)[:, None]

    def frame(t: float, offsets: np.ndarray, camera: np.ndarray) -> np.ndarray:
        still = shoot.stage.things[: -len(offsets)]
        movers = shoot.stage.things[-len(offsets) :]
        movers = [
            replace(thing, x=thing.x + right, y=thing.y + down, rotation=thing.rotation + turn)
            for thing, (right, down, turn) in zip(movers, offsets, strict=True)
        ]
        picture = draw(
            replace(shoot.stage, things=(*still, *movers[: -1 if fault == "vanished" and t > onset else None]))
        )[0]
        if fault == "copy":
            doubled = draw(replace(shoot.stage, things=(*still, last, *movers)))[0]
            solid = min(1, 0.5 + strength)
            picture = cv2.addWeighted(doubled, solid, picture, 1 - solid, 0)
        shift = (0.5 - camera[2] * camera[:2]) * (width, height)
        view = np.column_stack([camera[2] * np.eye(2), shift + (camera[2] - 1) / 2])
        picture = cv2.warpAffine(picture, view, (width, height), borderMode=cv2.BORDER_REFLECT)
        return worn_frame(picture, wear, t / SECONDS, np.random.default_rng([shoot.seed, 4]))

    return encode_video(map(frame, times, moves, cameras), (width, height), fps)


def worn_frame(picture: np.ndarray, wear: str, progress: float, rng: np.random.Generator) -> np.ndarray:
    """`rng` starts alike for each frame, so that the wear is steady."""
    height, width = picture.shape[:2]
    if wear in ("deformation", "all wear"):
        bends = rng.normal(0, 0.005 * height, (2, 6, 10, 2)).astype(np.float32)
        bend = cv2.resize(
            bends[0] * np.float32(np.sin(4 * progress)) + bends[1] * np.float32(progress), (width, height)
        )
        grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
        across, down = cv2.split(grid + bend)
        picture = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    if wear in ("relighting", "all wear"):
        light = rng.uniform(-0.25, 0.2) + rng.uniform(-0.06, 0.06, 3) + rng.uniform(-0.08, 0.08, (2, 2, 1))
        gain = cv2.resize((1 + light * (0.3 + 0.7 * progress)).astype(np.float32), (width, height))
        picture = cv2.multiply(picture, gain, dtype=cv2.CV_8U)
    if wear in ("noise", "all wear"):
        grain = np.random.default_rng(round(progress * 1e6)).standard_normal(picture.shape, np.float32)
        picture = cv2.add(picture, grain * np.float32(rng.uniform(3, 9)), dtype=cv2.CV_8U)
    if wear in ("compression", "all wear"):
        picture = as_jpeg(picture, int(rng.integers(20, 50)))
    return picture


def video_case(folder: Path, kind: str, seed: int) -> list[Check]:
    shoot = shoot_of(seed, folder)
    (video := folder / "video.mp4").write_bytes(filmed(shoot, kind, WEAR[seed % len(WEAR)]))
    return check_video(shoot.solution, folder, video).checks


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
