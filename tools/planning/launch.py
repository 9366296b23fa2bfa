"""Searching, with the simulator, for the launch that makes events happen.

Geometry gives first guesses, the gentlest first. Newton's method then brings each to the middle of its target, where
a launch still works when it is perturbed. If none works, the nearest miss is varied at random.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from ..errors import InputError
from ..motion.base import Pair
from ..motion.curves import as_rows
from ..motion.events import Measured, events_in
from ..motion.physics.colliders import collider_of, penetration
from ..motion.plan import Event, Fitted, Fixed, Plan, Simulated
from ..motion.segments import usual_gravity
from ..motion.solver import Solution, solve
from ..motion.tracks import ROTATION, centres
from ..spec.motions import Launch
from ..spec.scene import ObjectSpec
from .first_shots import Shot, first_shots, is_supported, timed_shots
from .impulses import WIND_UP
from .motions import KEEPS_TO_THE_GROUND
from .sequencing import delayed

TRIALS = 110
"""Simulations, for a scene of a few bodies. A crowd gets fewer, since each costs more."""
SHOTS_REFINED = 6
NEWTON_STEPS = 5
CENTRED, ON_TIME = 0.004, 0.002
"""In frame heights: near enough to the middle of a target, and to a position that has a time."""
NUDGES = np.array([1.015 * np.exp(0.002j), 0.985 * np.exp(-0.002j)])
"""Of a velocity."""
FASTEST = 8.0
"""Frame heights a second."""
PROMPT = 3.0
"""The time that a topple may take, in units of the root of the body's height over gravity."""


@dataclass(frozen=True)
class Trial:
    shot: Shot
    measured: list[Measured]
    lag: float = 0.0
    """Seconds for which what it knocks over hangs in the balance."""

    @cached_property
    def met(self) -> int:
        """How many of the events happen before the first that does not."""
        return next((number for number, one in enumerate(self.measured) if one.t is None), len(self.measured))

    @property
    def works(self) -> bool:
        return self.met == len(self.measured)

    @property
    def rank(self) -> tuple[int, float]:
        """Lower is better."""
        return -self.met, self.lag if self.works else self.measured[self.met].miss

    @property
    def aimed_at(self) -> int | None:
        """The event to steer by: the first that fails, or if none does, the last that has a target."""
        if not self.works:
            return None if self.measured[self.met].offset is None else self.met
        *earlier, last = self.measured
        # An earlier collision is as thin as it must be for what follows.
        targets = [n for n, one in enumerate(earlier) if one.offset is not None and one.event.kind != "touches"]
        return len(earlier) if last.offset is not None else max(targets, default=None)


@dataclass
class Search:
    plan: Plan
    name: str
    measure: Callable[[Solution], list[Measured]]
    left: int = TRIALS
    trials: list[Trial] = field(default_factory=list)

    def run(self, shot: Shot) -> Trial:
        self.left -= 1
        measured = self.measure(solve(launched(self.plan, self.name, shot)))
        self.trials.append(Trial(shot, measured, _lag_of(self.plan, measured)))
        return self.trials[-1]

    def is_robust(self, trial: Trial) -> bool:
        shot = trial.shot
        nudged = (replace(shot, velocity=shot.velocity * nudge, spin=shot.spin * abs(nudge)) for nudge in NUDGES)
        return trial.works and all(self.run(one).works for one in nudged)


def with_launches(plan: Plan, objects: list[ObjectSpec], events: list[Event]) -> Plan:
    """With each object's launch: one that makes the events happen, or else the one that comes nearest."""
    waiting = {one.name for one in objects}
    for one in objects:
        waiting.remove(one.name)
        asked = one.motions[-1]
        assert isinstance(asked, Launch)
        own = _depending_on(plan, one.name, events, waiting)
        if not own:
            raise InputError(f"{one.name} is to be launched, but no event says what for. List them in the storyboard.")
        if plan.scene.view == "ground":
            _refuse_flight(plan, own)
        plan = _at_its_cue(plan, one.name, asked, own)
        direction = plan.point(*np.subtract(asked.points[-1], asked.points[0])) if asked.points else None
        plan = launched(plan, one.name, find_launch(plan, one.name, own, direction, asked.pace))
    return plan


def _refuse_flight(plan: Plan, events: list[Event]) -> None:
    has_cushion = plan.scene.surfaces or any(isinstance(layer.motion, Fixed) for layer in plan.layers)
    for event in events:
        if event.kind in ("falls", "topples") or (event.kind == "bounces" and not has_cushion):
            raise InputError(f"{event}, but {KEEPS_TO_THE_GROUND}")


def launched(plan: Plan, name: str, shot: Shot) -> Plan:
    velocity = round(float(shot.velocity.real), 5), round(float(shot.velocity.imag), 5)
    layer = plan.layer(name)
    motion = layer.motion.replace(velocity=velocity, spin=round(float(shot.spin), 2))
    layer = layer.replace(motion=motion)
    return plan.with_layer(delayed(layer, float(shot.delay)) if shot.delay else layer)


def find_launch(plan: Plan, name: str, events: list[Event], direction: complex | None = None, pace: float = 1) -> Shot:
    """`direction` is where an arrow points."""
    search = Search(plan, name, partial(_as_meant, name, events), round(TRIALS * min(1, 4 / len(plan.layers)) ** 0.7))
    named = {one for event in events for one in (event.object, event.other)} - {name}
    has_moving_target = any(layer.name in named and layer.laws for layer in plan.layers)
    may_wait = has_moving_target and plan.layer(name).free_from == 0
    for trial in _promising(search, first_shots(plan, name, events, direction, pace), may_wait):
        if not trial.lag and search.is_robust(trial):
            return trial.shot
        # One that works is enough, if a good while brings none that is safer.
        if trial.works and not trial.lag:
            search.left = min(search.left, TRIALS // 4) - 4
        if search.left <= 0:
            break
    return min(search.trials, key=lambda trial: trial.rank).shot


def _lag_of(plan: Plan, measured: list[Measured]) -> float:
    """The gentlest blow that topples a body only just does so, and leaves it teetering."""
    lag = 0.0
    for blow, fall in pairwise(measured):
        if (blow.event.kind, fall.event.kind) == ("touches", "topples") and blow.t is not None and fall.t is not None:
            height = collider_of(plan, plan.layer(fall.event.object)).breadth(1j)
            lag += max(fall.t - blow.t - PROMPT * np.sqrt(height / (usual_gravity(plan) or 1)), 0)
    return lag


def _as_meant(name: str, events: list[Event], solution: Solution) -> list[Measured]:
    """The events of a launch. What rocks back and falls toward the blow has not been knocked over."""
    measured = events_in(solution, events)
    for number, one in enumerate(measured):
        struck = one.event.object
        if one.event.kind == "topples" and one.t is not None and struck != name:
            blow = next((hit.normal[0] for hit in solution.contacts if hit.name == struck and hit.other), 0)
            start, end = solution.tracks[struck](np.array([0, one.t]))[:, ROTATION]
            if blow * np.sign(end - start) < -0.5:
                measured[number] = Measured(one.event, None, 0.5)
    return measured


def aimed(plan: Plan, name: str, position: Pair, t: float, rebound: bool = False) -> Plan:
    """With the launch that brings a body to a position at a time. It goes off a surface if asked to, or if it must."""
    layer = plan.layer(name)
    target = plan.point(*position)
    if not layer.start.t < t <= plan.seconds:
        raise InputError(f"{name} must arrive after {layer.start.t:g} s and by {plan.seconds:g} s, not at {t:g} s.")
    # It must clear what lies loose, unless that is at its target. Other launched bodies would make the search chaotic.
    arrived = replace(collider_of(plan, layer), centre=target)
    loose = [
        one.name for one in plan.layers if one.loose and penetration(arrived, collider_of(plan, one))[0] < -ON_TIME
    ]
    layers = [one for one in plan.layers if one.name in (name, *loose) or one.free_from == np.inf]

    def measure(solution: Solution) -> list[Measured]:
        offset = target - complex(centres(solution.at(t)[name], plan.aspect)[0])
        met = {hit.other for hit in solution.contacts if hit.name == name}
        works = abs(offset) < ON_TIME and met.isdisjoint(loose) and (met or not rebound)
        return [Measured(Event(kind="rests", object=name), t if works else None, abs(offset), offset)]

    search = Search(plan.replace(layers=layers, seconds=t).with_scene(gravity=usual_gravity(plan)), name, measure, 1000)
    for shot in timed_shots(search.plan, layer, target, rebound):
        if (trial := _centred(search, search.run(shot), 2 * NEWTON_STEPS, ON_TIME)).works:
            return launched(plan, name, trial.shot)
    raise InputError(
        f"No launch brings {name} there at {t:g} s, straight or off one surface. "
        "Choose a position that it can reach with nothing in the way, or give it milestones."
    )


def _promising(search: Search, shots: list[Shot], may_wait: bool) -> Iterator[Trial]:
    refined = 0
    for shot in shots[: search.left // 3]:
        trial = search.run(shot)
        if trial.works or (shot.aimed and refined < SHOTS_REFINED):
            refined += 1
            trial = _centred(search, trial)
        yield trial
    random = np.random.default_rng(0)
    for round_ in range(search.left):
        best = min(search.trials, key=lambda trial: trial.rank)
        if round_ % 8 == 0:
            yield _centred(search, best)
        yield search.run(_varied(search.plan, best.shot, may_wait, random))


def _centred(search: Search, trial: Trial, steps: int = NEWTON_STEPS, near: float = CENTRED) -> Trial:
    """Newton's method, on the logarithm of the velocity: its speed and its direction."""
    best = trial
    for _ in range(steps):
        number = trial.aimed_at
        if number is None or search.left < 3 or abs(offset := trial.measured[number].offset or 0j) < near:
            break
        slopes = []
        for nudge in (0.02, 0.002j):
            nudged = search.run(replace(trial.shot, velocity=trial.shot.velocity * np.exp(nudge)))
            moved = nudged.measured[number].offset if nudged.met >= number else None
            slopes.append(0j if moved is None else (moved - offset) / abs(nudge))
        step = complex(*np.linalg.lstsq(as_rows(np.array(slopes)).T, [-offset.real, -offset.imag], rcond=0.02)[0])
        step = complex(np.clip(step.real, -0.4, 0.4), np.clip(step.imag, -0.25, 0.25))
        # A shot that stops short of a pocket would only just get there.
        step += 0.04 * (not trial.works and trial.measured[number].event.kind != "rests" and step.real > 0.01)
        if abs(step) < 1e-4 or abs(velocity := trial.shot.velocity * np.exp(step)) > FASTEST:
            break
        before = trial
        trial = search.run(replace(trial.shot, velocity=velocity))
        if trial.rank > before.rank:
            trial = search.run(replace(before.shot, velocity=before.shot.velocity * np.exp(step / 3)))
        best = min(trial, best, key=lambda one: one.rank)
        if trial.rank > before.rank or before.works:
            break
    return best


def _varied(plan: Plan, shot: Shot, may_wait: bool, random: np.random.Generator) -> Shot:
    size = random.choice([0.005, 0.02, 0.1, 0.35])
    velocity = shot.velocity * np.exp(size * complex(random.normal(), random.normal() * 0.6))
    spin = shot.spin * np.exp(size * random.normal())
    if plan.scene.view == "side":
        spin += 300 * size * random.normal()
    delay = float(np.clip(shot.delay + plan.seconds * size * random.normal(), 0, 0.8 * plan.seconds)) if may_wait else 0
    return Shot(velocity * min(1, FASTEST / (abs(velocity) or 1)), spin, delay)


def _depending_on(plan: Plan, name: str, events: list[Event], waiting: set[str]) -> list[Event]:
    """The events that its launch can change: its own, and those of what lies loose."""

    def is_free(other: str | None) -> bool:
        return other == name or (other in plan.names and other not in waiting and plan.layer(str(other)).loose)

    return [
        event for event in events if is_free(event.object) or (is_free(event.other) and event.object not in waiting)
    ]


def _at_its_cue(plan: Plan, name: str, asked: Launch, events: list[Event]) -> Plan:
    """A ball that is kicked or batted leaves when it is touched. Any other waits a moment, to be seen first."""
    layer = plan.layer(name)
    if not isinstance(layer.motion, Simulated) or asked.start is not None or asked.after:
        return plan
    cue = events[0]
    if cue.kind == "touches" and cue.other == name and cue.object in plan.names:
        (touch,) = events_in(solve(plan, contacts=False), [cue])
        # The launch stands for the blow, so the simulator must not add its own.
        layer = layer.replace(passes=[*layer.passes, cue.object])
        return plan.with_layer(delayed(layer, max((touch.t or plan.seconds) - layer.start.t, 0)))
    has_moving_target = any(isinstance(other.motion, Fitted) for other in plan.layers)
    in_the_air = plan.scene.view == "side" and not (is_supported(plan, layer) or layer.motion.velocity == (0, 0))
    return plan if has_moving_target or in_the_air else plan.with_layer(delayed(layer, WIND_UP * plan.seconds / 2))
