"""Planted faults and sound cases for plans, with states as rough as masks give them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...tools.checks.plan.verdict import check_plan
from ...tools.motion import PRIMITIVES, Plan, solve
from ...tools.motion.appearance import Appearance, Background
from ...tools.motion.arrow_paths import along_arrow, path_of
from ...tools.motion.physics.colliders import RING
from ...tools.motion.plan import CameraState, Fitted, Fixed, Layer, Scene, Simulated, State, Surface
from ...tools.planning.sequencing import paced
from ...tools.planning.supports import usual_materials, with_floors
from ...tools.workspace.verdict import Check

JITTER = 0.004


class PlanSketch:
    """A plan being put together, with random sizes and times. `u` is a share of the clip; x and y, of the frame."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 5])
        self.aspect, self.seconds = self.rng.choice([1, 4 / 3, 26 / 15]), self.rng.choice([3.0, 5.0, 5.0, 8.0])
        self.radius, self.floor = self.between(0.03, 0.08), self.between(0.8, 0.92)
        self.rest = self.floor - self.radius
        self.layers: list[Layer] = []
        self.scene = Scene(view="side", surfaces=[Surface(start=(0, self.floor), end=(1, self.floor))])
        self.camera: list[CameraState] = []
        self.heads: dict[str, complex] = {}

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def one_of(self, *names: str) -> str:
        return str(self.rng.choice(names))

    def from_above(self) -> None:
        self.scene = Scene(view="top")

    def add(self, motion: Any, half: tuple[float, float] | None = None, **fields: Any) -> Layer:
        """A ball, or a box with these half sides."""
        ring = [(point.real, point.imag) for point in (self.radius * RING).tolist()]
        box = half and [(half[0] * x, half[1] * y) for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]]
        fields = {"appearances": [Appearance(image="", size=(1, 1))]} | fields
        self.layers.append(Layer(name=f"thing{len(self.layers)}", outline=box or ring, motion=motion, **fields))
        return self.layers[-1]

    def through(self, primitives: str, *keys: tuple[float, ...], **fields: Any) -> Fitted:
        """Each key is u, x, y and perhaps a scale."""
        states = [
            State(t=u * self.seconds, x=self.rng.normal(x, JITTER), y=self.rng.normal(y, JITTER), s=(*scale, 1)[0])
            for u, x, y, *scale in keys
        ]
        return Fitted(states=states, primitives=primitives.split(), **fields)

    def plan(self) -> Plan:
        backgrounds = [Background(image="")]
        plan = Plan(seconds=self.seconds, aspect=self.aspect, scene=self.scene, backgrounds=backgrounds)
        return plan.model_copy(update={"layers": self.layers, "camera": self.camera})

    def checked(self) -> list[Check]:
        plan = self.plan()
        for name, material in usual_materials(plan).items():
            plan.layer(name).material = material
        return check_plan(solve(paced(with_floors(plan))), self.heads)


def _arrow(s: PlanSketch) -> None:
    """Any primitive, along an arrow."""
    name = s.one_of(*PRIMITIVES)
    s.scene = Scene(view="side" if s.rng.random() < 0.5 else "top")
    start = State(x=s.between(0.25, 0.4), y=s.between(0.35, 0.45))
    arrow = [(start.x, start.y), (start.x + s.between(0.1, 0.3), start.y + s.between(0.05, 0.2))]
    layer = s.add(along_arrow(start, arrow, name, s.aspect, s.seconds))
    s.heads[layer.name] = path_of(start, arrow, s.aspect)[-1]


def _throw(s: PlanSketch) -> None:
    start = s.between(0.5, s.rest)
    top = s.between(0.1, 0.35)
    end = s.between(0.35, 0.8)
    apex = np.sqrt(start - top) / (np.sqrt(start - top) + np.sqrt(s.rest - top))
    s.add(s.through("ballistic", (0, 0.15, start), (apex * end, 0.15 + 0.7 * apex, top), (end, 0.85, s.rest)))


def _bounce(s: PlanSketch, kept: float = 0.0) -> None:
    kept = kept or s.between(0.5, 0.8)
    drop = s.between(0.25, 0.4)
    fall = s.between(0.1, 0.2)
    keys = [(0, drop), (1, 0), (1 + kept, drop * kept**2), (1 + 2 * kept, 0)]
    s.add(s.through("bounce", *((n * fall, 0.2 + 0.1 * n, s.rest - height) for n, height in keys)))


def _swing(s: PlanSketch, kept: float = 0.0) -> None:
    kept = kept or s.between(0.8, 1)
    half = s.between(0.1, 0.2)
    reach = s.between(0.12, 0.18)
    if s.rng.random() < 0.5:
        s.add(s.through("spring", *((n * half, 0.5, 0.45 - reach * (-kept) ** n) for n in range(4))))
        return
    angles = [(0, -3 * reach), (0.5, 0), (1, 3 * reach * kept), (2, -3 * reach * kept**2), (3, 3 * reach * kept**3)]
    keys = [(n * half, 0.5 + 0.5 * np.sin(angle) / s.aspect, 0.1 + 0.5 * np.cos(angle)) for n, angle in angles]
    s.add(s.through("pendulum", *keys))


def _off_a_shelf(s: PlanSketch, lands: bool = True) -> None:
    shelf = s.between(0.3, 0.5)
    edge = s.between(0.35, 0.5)
    s.scene.surfaces.append(Surface(start=(0, shelf), end=(edge, shelf)))
    keys = [(0, 0.1, shelf - s.radius), (0.3, edge, shelf - s.radius)]
    landing = (0.5, edge + 0.2, s.rest) if lands else (0.9, 0.9, shelf - s.radius)
    s.add(s.through("roll ballistic" if lands else "roll", *keys, landing))


def _break(s: PlanSketch) -> None:
    s.from_above()
    s.radius = s.between(0.03, 0.045)
    s.add(Simulated(state=State(x=0.1, y=0.5), velocity=(s.between(4, 9) / s.seconds, s.between(-0.03, 0.03))))
    for row in range(s.rng.integers(1, 6)):
        for place in range(row + 1):
            x, y = 0.55 + 1.74 * s.radius * row / s.aspect, 0.5 + 2.01 * s.radius * (place - row / 2)
            s.add(Simulated(state=State(x=x, y=y)))


def _topple(s: PlanSketch) -> None:
    """A stack that a ball hits, or a row of dominoes."""
    s.scene, side, pace = Scene(view="side"), s.between(0.04, 0.06), 5 / s.seconds
    if s.rng.random() < 0.5:
        for n in range(6):
            state = State(x=0.15 + 2.2 * side * n / s.aspect, y=s.floor - 2 * side)
            s.add(Simulated(state=state, spin=0 if n else 150 * pace), (0.35 * side, 2 * side))
        return
    s.add(Simulated(state=State(x=0.1, y=s.rest), velocity=(s.between(1, 2) * pace, -s.between(0, 1) * pace)))
    for row in range(4):
        for place in range(4 - row):
            x, y = 0.5 + 2.1 * side * (place + row / 2) / s.aspect, s.floor - side * (1 + 2 * row)
            s.add(Simulated(state=State(x=x, y=y)), (side, side))


def _changes_look(s: PlanSketch) -> None:
    """An object that inflates, one that melts, and a liquid that a ball drops into."""
    grown = s.between(1.5, 3)
    s.add(s.through("linear", (0, 0.25, s.rest), (0.8, 0.25, s.floor - grown * s.radius, grown)))
    looks = [Appearance(image="", size=(1, 1), t=t) for t in (0, s.seconds)]
    s.add(s.through("linear", (0, 0.6, s.rest), (1, 0.6, s.floor - 0.01)), (s.radius, s.radius), appearances=looks)
    s.add(Fixed(state=State(x=0.87, y=s.floor - 0.15)), (0.1, 0.15), solid=False)
    s.add(s.through("ballistic drifting", (0, 0.87, 0.15), (0.2, 0.87, s.floor - 0.3), (0.5, 0.87, s.rest)))


def _comes_and_goes(s: PlanSketch) -> None:
    """One drives in and out in front of another, while the camera moves."""
    s.scene = Scene(view="side")
    s.add(s.through("linear", (0, -0.2, 0.75), (1, 1.2, 0.75)), (0.15, 0.07))
    s.add(s.through("roll", (0, 0.3, 0.72 - s.radius), (0.8, 0.7, 0.72 - s.radius)), visible=(0.5, s.seconds))
    s.camera = [CameraState(t=0), CameraState(t=s.seconds, x=s.between(0.3, 0.7), zoom=s.between(1.2, 3))]


def _into_a_cup(s: PlanSketch) -> None:
    s.add(Fixed(state=State(x=0.7, y=s.floor - 2.2 * s.radius)), (1.5 * s.radius, 2.2 * s.radius))
    s.add(s.through("ballistic", (0, 0.2, 0.4), (s.between(0.3, 0.6), 0.7, s.rest - 0.01)), passes=["thing0"])


def _through_the_floor(s: PlanSketch) -> None:
    s.scene.surfaces = [Surface(start=(0, level := s.between(0.5, 0.7)), end=(1, level))]
    end = level + s.between(0, 0.25)
    s.add(s.through(s.one_of("ballistic", "linear", "bounce"), (0, 0.3, 0.15), (s.between(0.2, 0.6), 0.6, end)))


def _through_another(s: PlanSketch) -> None:
    s.from_above()
    offset = s.between(-0.8, 0.8) * s.radius
    half = [None, (s.radius, s.radius), (0.01, 0.12)][s.rng.integers(3)]
    s.add(s.through(s.one_of("linear", "roll"), (0, 0.1, 0.5), (s.between(0.4, 0.9), 0.9, 0.5)))
    oncoming = s.through("linear", (0, 0.9, 0.5 + offset), (0.9, 0.1, 0.5 + offset))
    s.add(oncoming if s.rng.random() < 0.4 else Fixed(state=State(x=s.between(0.4, 0.7), y=0.5 + offset)), half)


def _gains_energy(s: PlanSketch) -> None:
    if (choice := s.rng.random()) < 0.7:
        (_bounce if choice < 0.4 else _swing)(s, s.between(1.15, 1.35))
        return
    s.from_above()
    contact = 0.3 - 2 * s.radius / s.aspect
    s.add(s.through("linear", (0, contact - 0.08, 0.5), (0.5, contact, 0.5)))
    s.add(s.through("hold roll", (0, 0.3, 0.5), (0.5, 0.3, 0.5), (s.between(0.7, 1), 0.9, 0.5)))


def _jumps(s: PlanSketch) -> None:
    when = s.between(0.2, 0.7)
    far = s.between(0.1, 0.45)
    keys = [(0, 0.1), (when, 0.3), (when + s.between(0.0005, 0.005), 0.3 + far), (1, 0.45 + far)]
    s.add(s.through("linear", *((u, x, s.rest) for u, x in keys)))


def _hovers(s: PlanSketch) -> None:
    height = s.rest - s.between(0.08, 0.35)
    end = s.between(0.2, 0.5)
    if (choice := s.rng.random()) < 0.3:
        _off_a_shelf(s, lands=False)
    elif choice < 0.7:
        s.add(s.through("ballistic", (0, 0.2, 0.12), (end, 0.6, height)))
    else:
        keys = [(0, 0.2, 0.12), (end / 2, 0.4, height), (end + 0.3, 0.4, height), (1, 0.5, s.rest)]
        s.add(s.through("ballistic hold ballistic", *keys))


def _leaves(s: PlanSketch) -> None:
    """Every state is in the frame, but the law's way between them is not."""
    if s.rng.random() < 0.7:
        end = s.between(0.5, 0.9)
        gravity = 8 * s.between(1.1, 2.5) / (end * s.seconds) ** 2
        s.add(s.through("ballistic", (0, 0.2, s.rest), (end, 0.8, s.rest), parameters={"gravity": gravity}))
        return
    s.from_above()
    turns = np.radians([200, 270, 340])
    keys = [(0.1 * n, 0.5 + 0.4 * np.cos(a) / s.aspect, 0.9 + 0.4 * np.sin(a)) for n, a in enumerate(turns)]
    s.add(s.through("orbit", *keys))


def _too_quick(s: PlanSketch) -> None:
    end = s.between(0.03, 0.14) / s.seconds
    if s.rng.random() < 0.25:
        s.add(Simulated(state=State(x=0.5, y=0.3), velocity=(0, -s.between(4, 9))))
        s.scene.gravity = 0.5
    else:
        s.add(s.through(s.one_of("linear", "ballistic", "path"), (0, 0.2, 0.3), (end, s.between(0.3, 0.9), s.rest)))


Maker = Callable[[PlanSketch], None]
FAULTS: dict[str, Maker] = {
    "through a floor": _through_the_floor,
    "through another": _through_another,
    "gains energy": _gains_energy,
    "jumps": _jumps,
    "hovers": _hovers,
    "leaves the frame": _leaves,
    "too quick": _too_quick,
}
SOUND: dict[str, Maker] = {
    "any primitive": _arrow,
    "throw": _throw,
    "bounce": _bounce,
    "swing": _swing,
    "off a shelf": _off_a_shelf,
    "break": _break,
    "topple": _topple,
    "changes look": _changes_look,
    "comes and goes": _comes_and_goes,
    "into a cup": _into_a_cup,
}


def plan_case(make: Maker, seed: int) -> list[Check]:
    make(sketch := PlanSketch(seed))
    return sketch.checked()
