"""Simulated motion: against measured tracks, by the events and rules that its video shows, and by its cost."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...agent.settings import AUTOPILOT, load_settings
from ...tools.checks.measure import measure
from ...tools.motion import Plan, fit, read_plan, solve
from ...tools.motion.anchored import Handle, Mesh
from ...tools.motion.appearance import Appearance, Background
from ...tools.motion.curves import as_complex
from ...tools.motion.matter import Particles, Pour, Shards, Splash
from ...tools.motion.plan import Fitted, Fixed, Layer, Scene, Simulated, State
from ...tools.motion.tracks import SCALE, centres
from ...tools.planning.first_shots import Shot
from ...tools.planning.launch import launched
from ...tools.registry import call_tool
from ...tools.render.compositor import render_frames
from ...tools.vision.images import encode, open_photo
from ...tools.vision.user_images import drawn
from ...tools.workspace.accessors import add_plan, plan_of
from ...tools.workspace.artifacts import Draft, PlanVersion
from ...tools.workspace.store import Workspace
from ...tools.workspace.verdict import failures
from ..clips import Entry
from ..command import Evaluation, evaluate
from ..methods import methods_named, retries_in
from ..scenarios import HEIGHT, WIDTH, load_scenarios
from ..scenes import DrawnScene, draw
from . import Rows, Timer, draft_of, listed_cases, workspace
from .event_tasks import IMPOSSIBLE, PAINTS, SIZE, SOLVABLE, Random, Task, on_grid, shows_its_events
from .plan_faults import PlanSketch

PUCKS = {"collision_pucks_oblique": (631.7, 749.2, 19, 53.0), "collision_pucks_airtable": (29.8, 31.6, 18, 7.4)}
"""The two masses, the row of the contact, and how far apart the centres are then."""
MISSES = {"falls short": 0.15, "no contact": np.exp(0.6j), "never moves": 0, "wrong order": 1}
"""Factors of the launch's velocity."""
SECONDS, FPS = 5, 16


def motion(data: Path) -> Rows:
    """Laws fitted to a few rows of real tracks, and real collisions of pucks. A track's error is RMS, of its extent."""
    blank = dict.fromkeys(["group", "case", "error %", "linear's error %", "degrees off", "speed off %"])
    for name, case in json.loads((data / "milestones.json").read_bytes()).items():
        fitted, linear = (100 * _fit_error(case, primitive) for primitive in (case["primitive"], "linear"))
        yield blank | {"group": "tracks", "case": name, "error %": fitted, "linear's error %": linear}
    for name in PUCKS if (data / "tracks").is_dir() else ():
        for ratio in _collision(data, name):
            errors = {"degrees off": abs(np.degrees(np.angle(ratio))), "speed off %": 100 * abs(abs(ratio) - 1)}
            yield blank | {"group": "pucks", "case": name} | errors


def _fit_error(case: dict[str, Any], primitive: str) -> float:
    t = np.array(case["t"])
    points = np.c_[case["x"], case["y"]]
    miss = fit(primitive, t[case["key_rows"]], points[case["key_rows"]]).at(t) - points
    return float(np.sqrt((miss**2).sum(axis=1).mean()) / np.linalg.norm(np.ptp(points, axis=0)))


def _collision(data: Path, name: str) -> np.ndarray:
    """Each puck's simulated velocity after the contact over its measured one, as complex numbers."""
    *masses, contact, apart = PUCKS[name]
    rows = np.loadtxt(data / f"tracks/{name}.csv", delimiter=",", skiprows=1)
    t = rows[:, 0]
    positions = as_complex(rows[:, 1:].reshape(-1, 2, 2)) / (10 * apart)
    before = slice(contact - 10, contact - 1)
    after = slice(contact + 2, contact + 11)
    velocities, starts = np.polyfit(t[before] - t[before][0], positions[before], 1)
    seconds = 2 * (t[contact] - t[before][0])
    table = PlanSketch(0)
    table.aspect = 1
    table.radius = 0.05
    table.seconds = max(seconds, 0.25)
    table.scene = Scene(slowing=0, walls=False)
    for z, v, mass in zip(starts, velocities, masses, strict=True):
        table.add(Simulated(state=State(x=z.real, y=z.imag), velocity=(v.real, v.imag)), mass=mass)
    ends = [centres(track, 1) for track in solve(table.plan()).at([0.9 * seconds, seconds]).values()]
    return np.diff(ends)[:, 0] / (0.1 * seconds) / np.polyfit(t[after], positions[after], 1)[0]


def depth(data: Path, first: int | None = None) -> Rows:
    """The error in the final size of real people and cars that move in depth, from one arrow along each track.

    The size is kept, found by the run, or found with the horizon given. A run with no draft is wholly wrong.
    """
    folder, cases = listed_cases(data, "depth")
    for case in cases[:first]:
        photo = open_photo(folder / f"{case['name']}.jpg")
        boxes = np.array(case["boxes"])[[0, -1]]
        arrow = ",".join(f"{n:.0f}" for n in ((boxes[:, 1:3] + boxes[:, 3:5]) / 2).ravel())
        before, after = boxes[:, 4] - boxes[:, 2]
        given = None if case["horizon"] is None else _final_scale(photo, f"{arrow} at=0,{SECONDS}", case["horizon"])
        scales = {"kept %": 1, "found %": _final_scale(photo, arrow, None), "horizon given %": given}
        errors = {how: None if one is None else 100 * abs(one * before / after - 1) for how, one in scales.items()}
        yield {"group": "tracks", "case": case["name"]} | errors


def _final_scale(photo: np.ndarray, arrow: str, horizon: float | None) -> float:
    with TemporaryDirectory() as folder:
        outcome = draft_of(photo, [arrow], Path(folder), horizon=horizon, seconds=SECONDS, fps=1)
        if not outcome.video:
            return 0
        return solve(read_plan((outcome.run / "plan.json").read_bytes())).at([SECONDS])["object1"][0, SCALE]


def scenarios(out: Path | None = None, only: list[str] | None = None) -> Rows:
    """The arrow scenarios as drafts, with no key and no GPU, each held to the scenario's own rules."""
    settings = load_settings(model=AUTOPILOT, refine="none")
    with TemporaryDirectory() as scratch:
        out = out or Path(scratch)
        for scenario in load_scenarios(only=only or ["arrows"]):
            evaluate(Evaluation([scenario], methods_named(["draft"]), settings), out)
            clip = Entry(out / scenario.name, "draft").clip()
            faults = failures(clip.checks) if clip and clip.checks else ["No draft was measured."]
            yield {
                "group": "scenarios",
                "case": scenario.name,
                "passed": not faults,
                "retried": retries_in(out / scenario.name)[0],
                "track error px": clip and clip.track_error and clip.track_error * HEIGHT,
                "notes": " ".join(map(str, faults)),
            }


def events(solvable: int = 207, impossible: int = 50, planted: int = 100, seed: int = 1) -> Rows:
    """How often a launch is found for events, and how often a plan that misses them is caught.

    Each verdict is compared with what a judge of its own sees in the rendered video.
    """
    misses = cycle(MISSES)
    for name, task in [*_tasks(SOLVABLE, solvable, seed), *_tasks(IMPOSSIBLE, impossible, seed)]:
        with TemporaryDirectory() as folder:
            ws = directed(Path(folder), task)
            with Timer() as timer:
                call_tool(ws, "fit_primitive", {"motions": task.motions})
            faults = faults_of(ws)
            seen = is_seen(ws, task) if name in SOLVABLE else None
            group = "impossible" if seen is None else "solvable, and seen" if seen else "solvable, not seen"
            yield {"group": group, "case": name, "passed": not faults, "CPU s": timer.cpu, "notes": " ".join(faults)}
            if seen and planted:
                miss = next(one for one in misses if one != "wrong order" or len(task.events) > 1)
                plan, asked = with_a_miss(plan_of(ws, ws.need(PlanVersion)), task, miss)
                add_plan(ws, plan, motions=ws.need(PlanVersion).motions)
                # A spoilt launch may still succeed by luck, and is then no miss.
                if not is_seen(ws, asked):
                    planted -= 1
                    passed = not faults_of(ws)
                    yield {"group": "planted miss", "case": name, "passed": passed, "CPU s": None, "notes": miss}


def _tasks(kinds: dict[str, Callable[[Random], Task]], count: int, seed: int) -> Iterator[tuple[str, Task]]:
    for number, (name, make) in enumerate(islice(cycle(kinds.items()), count)):
        yield name, make(np.random.default_rng([seed, number]))


def directed(folder: Path, task: Task) -> Workspace:
    """With every call before `fit_primitive` made."""
    image, masks = draw(DrawnScene(tuple(task.things), "side" if task.view == "side" else "top", SIZE))
    wanted = [
        {"object": name, "kind": kind} | (on_grid(target) if isinstance(target, complex) else {"other": target})
        for name, kind, target in task.events
    ]
    ws = workspace(folder, image, dict(zip(PAINTS, masks, strict=False)), task.view, events=wanted, size=SIZE, fps=24)
    call_tool(ws, "set_scene", task.scene)
    return ws


def faults_of(ws: Workspace) -> list[str]:
    return [check.detail for check in failures(measure(ws, ws.need(PlanVersion)))]


def is_seen(ws: Workspace, task: Task) -> bool:
    call_tool(ws, "render_coarse", {})
    return shows_its_events(ws.path(ws.need(Draft).video), task)


def with_a_miss(plan: Plan, task: Task, miss: str) -> tuple[Plan, Task]:
    if miss == "wrong order":
        return plan.model_copy(update={"events": plan.events[::-1]}), replace(task, events=task.events[::-1])
    motion: Any = plan.layer("a").motion
    factor = MISSES[miss]
    return launched(plan, "a", Shot(complex(*motion.velocity) * factor, motion.spin * abs(factor))), task


def matter() -> Rows:
    """The CPU time to solve and draw 5 s of shards, particles, liquid and meshes at 832x480, without encoding."""
    with TemporaryDirectory() as folder:
        Path(folder, "box.png").write_bytes(encode(drawn("box", (144, 144), None)))
        Path(folder, "wall.png").write_bytes(encode(np.full((HEIGHT, WIDTH, 3), 90, np.uint8)))
        appearances = [Appearance(image="box.png", size=(144 / WIDTH, 144 / HEIGHT))]
        outline = [(-0.15, -0.15), (0.15, -0.15), (0.15, 0.15), (-0.15, 0.15)]
        backgrounds = [Background(image="wall.png")]
        times = np.arange(SECONDS * FPS + 1) / FPS
        for name, fields in _kinds_of_matter().items():
            plan = Plan(seconds=SECONDS, aspect=WIDTH / HEIGHT, scene=Scene(view="side"), backgrounds=backgrounds)
            plan.layers = [Layer(name="box", appearances=appearances, outline=outline, **fields)]
            with Timer() as timer:
                for _ in render_frames(solve(plan), Path(folder), (WIDTH, HEIGHT), times):
                    pass
            yield {"case": name, "CPU s": timer.cpu}


def _kinds_of_matter() -> dict[str, dict[str, Any]]:
    """The fields of a layer."""
    start = State(x=0.4, y=0.3)
    fall = Fitted(states=[start, State(t=0.7, x=0.5, y=0.75)], primitives=["ballistic"])
    tip = Fitted(states=[start, State(t=3, x=0.4, y=0.3, r=110)], primitives=["linear"])
    inside = [(0.32, 0.15), (0.33, 0.45), (0.47, 0.45), (0.48, 0.15)]
    arrow = ((0.4, 0.2), (0.5, 0.7))
    kinds: dict[str, dict[str, Any]] = {
        "no matter": {"motion": fall},
        "pour": {"motion": tip, "matter": Pour(inside=inside, target=(0.6, 0.85), clear=True)},
        "splash": {"motion": fall, "matter": Splash()},
        "bend": {"warp": Mesh(during=(0, 5), handles=[Handle(points=[(0.4, 0.2), (0.46, 0.22)])], pins=[(0.4, 0.45)])},
        "melt": {"warp": Mesh(during=(0, 5), melts=True, height=0.3)},
    }
    for count in (40, 400):
        kinds[f"{count} shards"] = {"motion": fall, "matter": Shards(count=count)}
        kinds[f"{count} leaves"] = {"matter": Particles(like="leaves", count=count, arrow=arrow, travel=1, size=0.25)}
    for like in ("snow", "rain", "bubbles", "sparks", "smoke", "sand"):
        box = (0, 0, 1, 1) if like in ("snow", "rain", "bubbles") else None
        for count in (2000, 20_000):
            kinds[f"{count} {like}"] = {"matter": Particles(like=like, count=count, arrow=arrow, travel=1, box=box)}
    return {name: {"motion": Fixed(state=start)} | fields for name, fields in kinds.items()}
